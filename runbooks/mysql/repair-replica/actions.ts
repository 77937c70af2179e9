import type { Changer } from '../../../adapters/mysql/connection.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { type Channel, isReceiving, readChannels, stopChannel } from '../../../adapters/mysql/replication.js';
import { awaitApplied, readExecuted, readPurged } from '../../../adapters/mysql/transactions.js';
import { readWriteMode } from '../../../adapters/mysql/write-mode.js';
import { count } from '../../../adapters/units.js';
import { Reverted } from '../../kit/action.js';
import { pollUntil } from '../../kit/wait.js';
import { requireCopies } from '../lib/actions/relay-log.js';
import { mysqlAction } from '../lib/engine.js';
import { describeThreads, isRunning } from '../lib/set/checks.js';
import { READING_LIMIT_MS } from './diagnose.js';
import { type Failed, proveRows } from './proof.js';

interface Pair {
  member: string;
  primary: string;
}

/** A replica that is hours behind is not waited for with the cluster locked. */
const WATCH_MS = 30_000;

/** The server passes over a GTID that it has already. */
async function commitEmpty(member: Changer, gtid: string): Promise<void> {
  await member.change('SET gtid_next = ?', [gtid]);
  for (const sql of ['BEGIN', 'COMMIT', 'SET gtid_next = AUTOMATIC']) await member.change(sql);
}

async function channelOf(member: Changer): Promise<Channel> {
  const [channel] = await readChannels(member);
  if (!channel || (await readWriteMode(member)).writable)
    throw new Reverted(`${member.member} is no longer a replica.`);
  return channel;
}

export const cover = mysqlAction(
  'cover-errant',
  async ({ primary, gtids }: { primary: string; gtids: string[] }, context) => {
    const [source] = await context.lock(primary);
    const { writable, executed } = await readWriteMode(source);
    if (!writable) throw new Reverted(`${primary} is no longer the primary.`);
    for (const gtid of gtids.filter((each) => !executed.has(each))) await commitEmpty(source, gtid);
    const wanted = GtidSet.parse(gtids.join());
    if (!(await readExecuted(source)).contains(wanted)) throw new Error(`${primary} does not have all of ${wanted}.`);
    return {
      summary: `${primary} has ${wanted}.`,
      figures: [{ label: `Covered on ${primary}`, text: String(wanted), value: gtids.length }],
    };
  },
);

export const skip = mysqlAction('skip-applied', async (args: Failed, context) => {
  const [[member], { gtid }] = [await context.lock(args.member), args];
  if (!(await readExecuted(member)).has(gtid)) {
    // While the applier stands, nothing changes the rows.
    if ((await channelOf(member)).applier === 'running')
      throw new Reverted(`Someone has started the SQL thread of ${args.member}.`);
    const proof = await proveRows(
      args,
      context.cluster,
      AbortSignal.any([context.signal, AbortSignal.timeout(READING_LIMIT_MS)]),
    );
    if (proof.verdict !== 'applied')
      throw new Reverted(`The rows no longer prove that ${gtid} is applied, so it was not skipped.`);
    await commitEmpty(member, gtid);
  }
  return { summary: `${args.member} has ${gtid}.`, figures: [{ label: `Skipped on ${args.member}`, text: gtid }] };
});

export const refetch = mysqlAction('discard-relay-log', async (args: Pair & { delaySeconds: number }, context) => {
  const [member] = await context.lock(args.member);
  const { name } = await channelOf(member);
  await stopChannel(member, name);
  await requireCopies(member, context, args.primary);
  const gone = (await readPurged(await context.readers.of(args.primary))).minus(await readExecuted(member));
  if (!gone.isEmpty) throw new Error(`${args.primary} has purged ${gone}, so the relay log was kept.`);
  await member.change('RESET REPLICA FOR CHANNEL ?', [name]);
  // That has cleared it.
  await member.change('CHANGE REPLICATION SOURCE TO SOURCE_DELAY = ? FOR CHANNEL ?', [args.delaySeconds, name]);
  return { summary: `${args.member} will fetch again what it has not applied.` };
});

export const startThreads = mysqlAction('start-replica', async ({ member: name, primary }: Pair, context) => {
  const [[member], source] = [await context.lock(name), await context.readers.of(primary)];
  let channel = await channelOf(member);
  if (!isRunning(channel)) await member.change('START REPLICA FOR CHANNEL ?', [channel.name]);
  const target = await readExecuted(source);
  const lacking = async (): Promise<string> => count(target.minus(await readExecuted(member)).size, 'transaction');
  let caughtUp = false;
  async function isSettled(): Promise<boolean> {
    caughtUp =
      (channel.delaySeconds > 0 || (await awaitApplied(member, target, 100))) &&
      (await isReceiving(member, channel.name));
    channel = await channelOf(member);
    context.progress({ text: `${name} has ${await lacking()} to apply`, waiting: true });
    return caughtUp || channel.applier === 'stopped' || channel.receiver === 'stopped';
  }
  await pollUntil(isSettled, WATCH_MS, context.signal);
  if (!isRunning(channel))
    return {
      summary: `Replication on ${name} has stopped again: ${describeThreads(channel)}. Ask again for what can be done about that.`,
      endsAs: 'partial',
    };
  const text = caughtUp
    ? `replicates, and ${channel.delaySeconds > 0 ? 'keeps its delay' : 'has caught up'}`
    : `replicates, with ${await lacking()} still to apply`;
  return { summary: `${name} ${text}.`, figures: [{ label: name, text }] };
});
