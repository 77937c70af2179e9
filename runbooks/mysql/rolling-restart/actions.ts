import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../adapters/errors.js';
import { type Changer, Readers } from '../../../adapters/mysql/connection.js';
import { readBoot, readVariables } from '../../../adapters/mysql/settings.js';
import { readPool, readTransfer, startTransfer } from '../../../adapters/mysql/warm-up.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { inBrief } from '../../kit/checks.js';
import { requireVersion } from '../../kit/upgrade.js';
import { list } from '../../kit/words.js';
import { awaitTransfer, dumpPool } from '../lib/actions/pool-transfer.js';
import { restartUnlessDone } from '../lib/actions/restart.js';
import type { Values } from '../lib/actions/variables.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { readSet } from '../lib/set/read.js';
import { topologyIn } from '../lib/topology/index.js';
import { canDrain } from '../lib/traffic.js';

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

/** Waits, saying why, until the set is whole. Only a replica is ever restarted. */
async function awaitSpare({ member, primary, without }: RestartArgs, context: MysqlContext): Promise<void> {
  for (;;) {
    const set = await Readers.use(context.cluster, (readers) => readSet(readers, { without }));
    if (set.primary && set.primary.name !== primary)
      throw new Error(`${set.primary.name} is the primary now, so ${member} was not restarted.`);
    const topology = topologyIn(context.cluster);
    const checks = [...topology.checkHealth(set), ...topology.restart.checkSpare(set)];
    const failed = checks.find(({ status }) => status === 'fail');
    if (!failed) return;
    context.progress({ text: inBrief(failed), waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}

export async function prepareToStop(args: RestartArgs, context: MysqlContext): Promise<void> {
  await awaitSpare(args, context);
  const [member] = await context.lock(args.member);
  await topologyIn(context.cluster).restart.beforeStop?.(member);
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

export const awaitReplica = mysqlAction('await-restarted', async (args: RestartArgs, context) => {
  const { member: name, primary, warmMs } = args;
  const [[member], { restart }] = [await context.lock(name), topologyIn(context.cluster)];
  await restart.afterStart?.(member);
  const { version = '', ...settings } = await readVariables(member, ['version', ...Object.keys(args.settings)]);
  requireVersion(name, version, args.versions ?? {});
  const wrong = Object.keys(args.settings).filter((variable) => settings[variable] !== args.settings[variable]);
  if (wrong.length > 0) throw new Error(`${name} has restarted, but without its new ${list(wrong)}.`);
  if ((await readTransfer(member, 'load')).state === 'not-started') await startTransfer(member, 'load');
  await awaitTransfer(member, 'load', context, { limitMs: warmMs });

  try {
    await restart.rejoin(member, primary, context);
  } catch (error) {
    if (context.signal.aborted || !canDrain(context.cluster)) throw error;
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
