import { Connection } from '../../../../adapters/mysql/connection.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { prepareSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { countPreparedXa, readWriteBlockers, type WriteBlocker } from '../../../../adapters/mysql/transactions.js';
import {
  ensureFenced,
  FENCE,
  limitLockWaits,
  OPEN_WRITES,
  readWriteMode,
} from '../../../../adapters/mysql/write-mode.js';
import { formatDuration } from '../../../../adapters/units.js';
import { pollUntil } from '../../../kit/wait.js';
import { chase } from '../actions/catch-up.js';
import type { MysqlContext } from '../engine.js';
import type { Hold } from '../proxysql/hold.js';
import type { CutOverArgs } from './args.js';

export interface Stage {
  old: LockedMember;
  next: LockedMember;
  movers: LockedMember[];
  /** A second connection to the old primary, which ends a fence that waits too long. */
  watchdog: Connection;
  hold: Hold;
  enableSemiSync?: (timeoutMs?: number) => Promise<void>;
}

const LAST_CHASE_LIMIT_MS = 5000;

/** How near the candidate must be before writes are paused for it. */
export const closeEnoughMs = (maxPauseMs: number): number => maxPauseMs / 2;

export function describeBlockers(blockers: WriteBlocker[]): string {
  return blockers
    .map(({ id, user, host, seconds, idle, tables }) => {
      const doing = idle ? `holds a table lock on ${tables}` : `has been writing to ${tables || 'the server'}`;
      return `connection ${id} (${user}@${host}) ${doing} for ${formatDuration(Math.max(1, seconds) * 1000)}`;
    })
    .join('; ');
}

/** Does all that can be done while writes still flow. Whatever fails here costs the application nothing. */
export async function stage(args: CutOverArgs, hold: Hold, context: MysqlContext): Promise<Stage> {
  const { from, to, maxPauseMs, semiSync } = args;
  const [old, next, ...movers] = await context.lock(from, to, ...(semiSync?.movers ?? []));
  const [oldMode, nextMode] = await Promise.all([readWriteMode(old), readWriteMode(next)]);
  if (!oldMode.writable) throw new Error(`Something else made ${from} read-only.`);
  if (nextMode.writable) throw new Error(`Something else made ${to} writable; check it at once.`);

  await context.announce([...hold.upcoming, { member: from, sql: FENCE }, { member: to, sql: OPEN_WRITES }]);
  // From here on, not even a restart opens the candidate. Settling depends on that.
  await ensureFenced(next);
  await limitLockWaits(old, maxPauseMs);
  const enableSemiSync = semiSync && (await prepareSemiSync(next, { source: true }));
  await hold.lock();
  await awaitClearRun(old, maxPauseMs, context);

  const watchdog = await Connection.open(context.cluster, from, { log: context.log });
  try {
    await chase(next, old, { closeMs: closeEnoughMs(maxPauseMs), limitMs: LAST_CHASE_LIMIT_MS }, context);
    await hold.stage();
    context.signal.throwIfAborted();
    if (Date.now() > context.startBy) throw new Error('The cut-over could not begin soon enough after it was due.');
    return { old, next, movers, watchdog, hold, enableSemiSync };
  } catch (error) {
    watchdog.close();
    throw error;
  }
}

/** New writes queue behind a fence that waits, so one that is known to have to wait is never sent. */
async function awaitClearRun(old: LockedMember, limitMs: number, context: MysqlContext): Promise<void> {
  let obstacle = '';
  const clear = async (): Promise<boolean> => {
    const prepared = await countPreparedXa(old);
    obstacle = prepared > 0 ? 'an XA transaction is prepared' : describeBlockers(await readWriteBlockers(old));
    if (obstacle) context.progress({ text: `on ${old.member}, ${obstacle}`, waiting: true });
    return !obstacle;
  };
  if (!(await pollUntil(clear, Math.min(limitMs, 5000), context.signal))) {
    throw new Error(`${old.member} cannot be fenced: ${obstacle}.`);
  }
}
