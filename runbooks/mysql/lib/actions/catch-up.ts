import type { Reader } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { readChannels } from '../../../../adapters/mysql/replication.js';
import { awaitApplied, readExecuted } from '../../../../adapters/mysql/transactions.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { describeThreads, isRunning } from '../set/checks.js';

const LIMIT_MS = 60_000;
const SLICE_MS = 500;

/** Nothing is gained by waiting for a replica that is this near. */
const NEAR_MS = 250;
/** One whose lag shrinks by less than this share from round to round is as near as it will get. */
const LEAST_GAIN = 0.2;

/**
 * Lets the replica chase the primary, in rounds of applying everything that the primary had as the round began. A round's
 * time is a fair forecast of the final catch-up inside a write pause. It has to be within `closeMs`.
 */
export async function chase(
  replica: Reader,
  primary: Reader,
  { closeMs, limitMs }: { closeMs: number; limitMs: number },
  context: MysqlContext,
): Promise<void> {
  const deadline = Date.now() + limitMs;
  for (let lastMs = Number.POSITIVE_INFINITY; ; ) {
    const [target, began] = [await readExecuted(primary), performance.now()];
    const elapsed = (): number => performance.now() - began;
    let applied: boolean;
    do {
      applied = await awaitApplied(replica, target, Math.min(SLICE_MS, closeMs - elapsed()));
      if (applied) break;
      context.signal.throwIfAborted();
      const behind = await describeBacklog(replica, primary, target);
      if (Date.now() > deadline && lastMs > closeMs)
        throw new Error(`${behind} and did not catch up within ${formatDuration(limitMs)}.`);
      context.progress({ text: behind, waiting: true });
    } while (elapsed() < closeMs);

    const roundMs = applied ? Math.min(closeMs, elapsed()) : Number.POSITIVE_INFINITY;
    if (roundMs <= Math.min(NEAR_MS, closeMs / 2)) return;
    if (applied && (roundMs > (1 - LEAST_GAIN) * lastMs || Date.now() > deadline)) return;
    lastMs = roundMs;
  }
}

/** Throws if the replica has stopped. */
async function describeBacklog(replica: Reader, primary: Reader, target: GtidSet): Promise<string> {
  const [channel] = await readChannels(replica);
  if (!channel || !isRunning(channel))
    throw new Error(`Replication stopped on ${replica.member}: ${channel ? describeThreads(channel) : 'no channel'}.`);
  const missing = count(target.minus(await readExecuted(replica)).size, 'transaction');
  return `${replica.member} is ${missing} behind ${primary.member}`;
}

export const catchUp = mysqlAction(
  'catch-up',
  async ({ member, primary, closeMs }: { member: string; primary: string; closeMs: number }, context) => {
    const [replica, source] = await Promise.all([context.readers.of(member), context.readers.of(primary)]);
    await chase(replica, source, { closeMs, limitMs: LIMIT_MS }, context);
    return { summary: `${member} keeps up with ${primary}.` };
  },
);
