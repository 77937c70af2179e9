import { setTimeout as sleep } from 'node:timers/promises';
import { sentenceOf } from '../../../../../adapters/errors.js';
import { Readers } from '../../../../../adapters/mysql/connection.js';
import { prepareCausalRead, readGaleraState } from '../../../../../adapters/mysql/galera-state.js';
import { formatDuration } from '../../../../../adapters/units.js';
import { Reverted } from '../../../../kit/action.js';
import { probed } from '../../../../kit/checks.js';
import type { Check, Outcome } from '../../../../kit/plan.js';
import { countdown } from '../../cut-over/args.js';
import { keepSettling, notBegun, type Pair } from '../../cut-over/keep-settling.js';
import { closeEnoughMs } from '../../cut-over/stage.js';
import { type MysqlContext, mysqlAction } from '../../engine.js';
import { Hold } from '../../proxysql/hold.js';
import type { HoldArgs } from '../../proxysql/hold-args.js';
import { Routes } from '../../proxysql/routes.js';
import type { Turn } from '../topology.js';
import { checkNode, checkQuorum, describeState, isFit } from './checks.js';

type Args = Pair & HoldArgs;

const POLL_MS = 500;

/** Nothing changes on a node. The first proxy that is released onto the target is the point of no return. */
export const moveWriter = mysqlAction('galera-switch', (args: Args, context) => {
  const hold = new Hold(args, context);
  return hold.around(async () => {
    if (context.resumed) return keepSettling(args, context, () => decide(args, hold, context));
    const catchUp = await stage(args, hold, context).catch(notBegun(args));
    const left = countdown(args.maxPauseMs);
    try {
      await hold.begin(left);
      hold.ready(args.to);
      await catchUp(left());
    } catch (error) {
      await hold.release(args.from);
      const held = formatDuration(performance.now() - (hold.beganAt ?? 0));
      throw new Reverted(`${sentenceOf(error)} ${args.from} is still the writer. Writes were paused for ${held}.`);
    }
    await hold.release(args.to);
    return moved(args);
  });
});

const moved = ({ from, to }: Pair): Outcome => ({
  summary: `${to} is the writer.`,
  figures: [{ label: 'Writer', text: `${from} → ${to}` }],
});

/** Returns what waits until the target has applied every write. */
async function stage(
  { from, to, maxPauseMs }: Args,
  hold: Hold,
  context: MysqlContext,
): Promise<(ms: number) => Promise<unknown>> {
  await context.announce(hold.upcoming);
  await hold.lock();
  for (const editor of await hold.proxies.lock()) {
    const { writers } = new Routes(context.cluster, await editor.readRuntime());
    if (writers.join() !== from) throw new Error(`${editor.admin.name} no longer sends writes to ${from} alone.`);
  }
  const target = await context.readers.of(to);
  const node = await readGaleraState(target);
  if (!isFit(node)) throw new Error(`${to} is ${describeState(node)}.`);
  const causalRead = await prepareCausalRead(target);
  const catchUp = (ms: number): Promise<unknown> =>
    causalRead(ms).catch(() => Promise.reject(new Error(`${to} did not apply the last writes in time.`)));
  await catchUp(closeEnoughMs(maxPauseMs));
  await hold.stage();
  if (Date.now() > context.startBy) throw new Error('The switch could not begin soon enough after it was due.');
  return catchUp;
}

/** No proxy is released until all hold. So while every one that answers holds, one that is silent may have gone either way. */
async function decide(args: Args, { proxies }: Hold, context: MysqlContext): Promise<Outcome> {
  const seen: Routes[] = [];
  const failure = await proxies
    .each(async (editor) => seen.push(new Routes(context.cluster, await editor.readRuntime())))
    .then(
      () => undefined,
      (error: unknown) => error,
    );
  if (seen.some(({ writers, galera }) => galera?.active && writers.join() === args.to)) return moved(args);
  if (failure && !seen.some(({ galera, isHolding }) => !galera?.active && !isHolding)) throw failure;
  throw new Reverted(`The switch was interrupted before any write went to ${args.to}.`);
}

export async function checkTurn(name: string, { mayStop }: Turn, readers: Readers): Promise<Check[]> {
  const node = await readGaleraState(await readers.of(name));
  // One that an admin has closed or desynced may be set all the same.
  if (!node.inPrimaryComponent) return checkNode(name, node);
  return mayStop ? [checkQuorum(name, node)] : [];
}

export async function awaitChecks(
  read: (readers: Readers) => Promise<Check[]>,
  member: string,
  context: MysqlContext,
): Promise<void> {
  for (; ; await sleep(POLL_MS, undefined, { signal: context.signal })) {
    const checks = await probed('Answers', member, () => Readers.use(context.cluster, read));
    const unmet = checks.find(({ status }) => status !== 'pass');
    if (!unmet) return;
    context.progress({ text: `${member}: ${unmet.seen}`, waiting: true });
  }
}

export const awaitQuorum = mysqlAction('galera-await-turn', async (args: Turn & { member: string }, context) => {
  await awaitChecks((readers) => checkTurn(args.member, args, readers), args.member, context);
  return { summary: `It is the turn of ${args.member}.` };
});
