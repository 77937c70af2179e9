import type { Reader } from '../../../../adapters/mysql/connection.js';
import { readChannels } from '../../../../adapters/mysql/replication.js';
import { awaitApplied, readExecuted } from '../../../../adapters/mysql/transactions.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { describeThreads, isRunning } from '../set/checks.js';

const LIMIT_MS = 60_000;
const SLICE_MS = 500;

/**
 * Lets the replica chase the primary until it applies everything that the primary had a moment ago within `closeMs`.
 * That time is a fair forecast of the final catch-up inside a write pause.
 */
export async function chase(
  replica: Reader,
  primary: Reader,
  { closeMs, limitMs }: { closeMs: number; limitMs: number },
  context: MysqlContext,
): Promise<void> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const target = await readExecuted(primary);
    if (await awaitApplied(replica, target, Math.min(closeMs, SLICE_MS))) return;
    context.signal.throwIfAborted();

    const [channel] = await readChannels(replica);
    if (!channel || !isRunning(channel)) {
      throw new Error(
        `Replication stopped on ${replica.member}: ${channel ? describeThreads(channel) : 'no channel'}.`,
      );
    }
    const missing = count(target.minus(await readExecuted(replica)).size, 'transaction');
    const behind = `${replica.member} is ${missing} behind ${primary.member}`;
    if (Date.now() > deadline) throw new Error(`${behind} and did not catch up within ${formatDuration(limitMs)}.`);
    context.progress({ text: behind, waiting: true });
  }
}

export const catchUp = mysqlAction(
  'catch-up',
  async ({ member, primary, closeMs }: { member: string; primary: string; closeMs: number }, context) => {
    const [replica, source] = await Promise.all([context.readers.of(member), context.readers.of(primary)]);
    await chase(replica, source, { closeMs, limitMs: LIMIT_MS }, context);
    return { summary: `${member} keeps up with ${primary}.` };
  },
);
