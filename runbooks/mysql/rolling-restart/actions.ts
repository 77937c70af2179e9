import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../adapters/errors.js';
import { type Changer, Readers } from '../../../adapters/mysql/connection.js';
import { readChannels, startReceiver, stopReceiver } from '../../../adapters/mysql/replication.js';
import { isAcknowledging, readSemiSync } from '../../../adapters/mysql/semi-sync.js';
import { readBoot, readVariables } from '../../../adapters/mysql/settings.js';
import { readPool, readTransfer, startTransfer } from '../../../adapters/mysql/warm-up.js';
import { ensureFenced, readWriteMode } from '../../../adapters/mysql/write-mode.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { requireVersion } from '../../kit/upgrade.js';
import { pollUntil } from '../../kit/wait.js';
import { list } from '../../kit/words.js';
import { chase } from '../lib/actions/catch-up.js';
import { awaitTransfer, dumpPool } from '../lib/actions/pool-transfer.js';
import { restartUnlessDone } from '../lib/actions/restart.js';
import type { Values } from '../lib/actions/variables.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { checkSet, describeThreads, isRunning } from '../lib/set/checks.js';
import { readSet } from '../lib/set/read.js';
import { checkAcknowledgers } from './survey.js';

export interface RestartArgs {
  member: string;
  primary: string;
  without: string[];
  settings: Values;
  lookedAt: number;
  /** The longest to wait for its pool to be reloaded. */
  warmMs?: number;
  /** The version that it has, and the one that the hooks are to install. */
  versions?: { was: string; wanted?: string };
}

const POLL_MS = 500;
const CONNECT_MS = 60_000;

/** Waits, saying why, until the set is whole. Only a replica is ever restarted. */
async function awaitSpare({ member, primary, without }: RestartArgs, context: MysqlContext): Promise<void> {
  for (;;) {
    const set = await Readers.use(context.cluster, (readers) => readSet(readers, { without }));
    if (set.primary && set.primary.name !== primary)
      throw new Error(`${set.primary.name} is the primary now, so ${member} was not restarted.`);
    const checks = [...checkSet(set), ...(set.primary ? checkAcknowledgers(set.primary, set.replicas) : [])];
    const failed = checks.find(({ status }) => status === 'fail');
    if (!failed) return;
    context.progress({ text: [failed.member, failed.title, failed.seen].filter(Boolean).join(': '), waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}

export async function prepareToStop(args: RestartArgs, context: MysqlContext): Promise<void> {
  await awaitSpare(args, context);
  const [member] = await context.lock(args.member);
  if ((await readWriteMode(member)).writable) throw new Error(`${args.member} is writable, so it was not restarted.`);
  // Otherwise it would come back as a second writable member.
  await ensureFenced(member);
  const { state, text } = await dumpPool(member, context);
  if (state === 'failed') throw new Error(`${args.member} could not dump its buffer pool: ${text}`);
}

export const restartReplica = mysqlAction('restart-replica', async (args: RestartArgs, context) => {
  // A repeat takes any restart since the plan for its own.
  const bootedSince = context.resumed ? args.lookedAt : Number.POSITIVE_INFINITY;
  await restartUnlessDone(args.member, { wanted: args.settings, bootedSince }, context, () =>
    prepareToStop(args, context),
  );
  return { summary: `${args.member} has restarted.` };
});

/** A receiver that the boot started too early would never acknowledge, and the next restart would stall every write. */
async function ensureAcknowledging(member: Changer): Promise<void> {
  const [channel] = await readChannels(member);
  if (!channel || !(await readSemiSync(member)).replica || (await isAcknowledging(member))) return;
  await stopReceiver(member, channel.name);
  await startReceiver(member, channel.name);
}

export const awaitReplica = mysqlAction('await-restarted', async (args: RestartArgs, context) => {
  const { member: name, primary, warmMs } = args;
  const [member] = await context.lock(name);
  await ensureFenced(member);
  const { version = '', ...settings } = await readVariables(member, ['version', ...Object.keys(args.settings)]);
  requireVersion(name, version, args.versions ?? {});
  const wrong = Object.keys(args.settings).filter((variable) => settings[variable] !== args.settings[variable]);
  if (wrong.length > 0) throw new Error(`${name} has restarted, but without its new ${list(wrong)}.`);
  await ensureAcknowledging(member);
  if ((await readTransfer(member, 'load')).state === 'not-started') await startTransfer(member, 'load');
  await awaitTransfer(member, 'load', context, { limitMs: warmMs });

  const [channel] = await readChannels(member);
  // With skip_replica_start it does not begin by itself.
  if (channel && !isRunning(channel)) await member.change('START REPLICA');
  const running = async (): Promise<boolean> => (await readChannels(member)).some(isRunning);
  try {
    if (!(await pollUntil(running, CONNECT_MS, context.signal)))
      throw new Error(
        `Replication has not resumed on ${name}: ${(await readChannels(member)).map(describeThreads).join() || 'no channel'}.`,
      );
    const limits = { closeMs: context.cluster.maxLagMs, limitMs: Number.POSITIVE_INFINITY };
    if (!channel?.delaySeconds) await chase(member, await context.readers.of(primary), limits, context);
  } catch (error) {
    if (context.signal.aborted || !context.cluster.hooks.drain) throw error;
    throw Object.assign(error as Error, { message: `${messageOf(error)} It stays drained.` });
  }
  const { now, bootedAt } = await readBoot(member);
  const upgraded = args.versions && version !== args.versions.was ? `as version ${version}, ` : '';
  const pool = await describeReload(member);
  const text = `healthy ${formatDuration((now - bootedAt) * 1000)} after its start, ${upgraded}with ${pool}`;
  return { summary: `${name} is ${text}.`, figures: [{ label: name, text }] };
});

async function describeReload(member: Changer): Promise<string> {
  const [{ state, text }, { usedBytes, bytes }] = [await readTransfer(member, 'load'), await readPool(member)];
  const filled = `${formatSize(usedBytes)} of ${formatSize(bytes)} filled`;
  if (state === 'completed') return `its buffer pool reloaded, ${filled}`;
  return state === 'under-way' ? `its buffer pool still reloading, ${filled}` : `a cold buffer pool (${text})`;
}
