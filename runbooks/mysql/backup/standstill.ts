/**
 * The moment in which a member commits nothing, so that a snapshot and its GTID set agree.
 *
 * FLUSH TABLES WITH READ LOCK gives it. Behind a long query that shuts every later client out of the query's tables, and
 * goes on doing so after the flush has been given up. So a replica's applier is paused instead. Elsewhere the flush
 * waits for a quiet moment, and a query that turns out long all the same is killed.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Changer } from '../../../adapters/mysql/connection.js';
import type { Holder } from '../../../adapters/mysql/lock-holders.js';
import {
  isApplierBlocked,
  readBackupLockHolders,
  readTableUsers,
  readWaitingDumps,
} from '../../../adapters/mysql/lock-holders.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';
import { readChannels, startApplier, stopApplier } from '../../../adapters/mysql/replication.js';
import { kill } from '../../../adapters/mysql/sessions.js';
import { pollUntil } from '../../kit/wait.js';
import type { MysqlContext } from '../lib/engine.js';
import { describeSessions } from '../lib/sessions.js';

export const STANDSTILL_LIMIT_MS = 20_000;
export const FLUSH_LIMIT_SECONDS = 2;
const LOOK_MS = 250;
/** If the worker freezes, the server lets writes go on after this long. */
const IDLE_SECONDS = 5;

async function awaitClear(member: string, obstacleOf: () => Promise<string>, context: MysqlContext): Promise<void> {
  let obstacle = '';
  const isClear = async (): Promise<boolean> => {
    obstacle = await obstacleOf();
    if (obstacle) context.progress({ text: `on ${member}, ${obstacle}`, waiting: true });
    return !obstacle;
  };
  if (!(await pollUntil(isClear, STANDSTILL_LIMIT_MS, context.signal)))
    throw new Error(`The dump was not begun, since on ${member} ${obstacle}.`);
}

export async function pauseApplier(member: Changer, context: MysqlContext): Promise<void> {
  const obstacleOf = async (): Promise<string> => {
    const holders = describeSessions(await readBackupLockHolders(member));
    if (holders) return `the backup lock is held by ${holders}`;
    return (await isApplierBlocked(member)) ? 'the SQL thread waits for a lock' : '';
  };
  await awaitClear(member.member, obstacleOf, context);
  for (const { name } of await readChannels(member)) await stopApplier(member, name);
}

/** One that has failed is not dbabot's to start. */
export async function resumeApplier(member: Changer): Promise<void> {
  for (const { name, applier, applierError } of await readChannels(member))
    if (applier === 'stopped' && !applierError) await startApplier(member, name);
}

function awaitQuiet(member: Changer, context: MysqlContext): Promise<void> {
  const obstacleOf = async (): Promise<string> => {
    const users = describeSessions(await readTableUsers(member, 1));
    return users && `a flush would wait for ${users}`;
  };
  return awaitClear(member.member, obstacleOf, context);
}

/** Ends whatever has kept a dump's flush waiting for this long. Returns who that was. */
export async function freeFlush(member: Changer, { cluster }: MysqlContext, seconds = 0): Promise<Holder[]> {
  const [dump] = await readWaitingDumps(member, cluster.data.user);
  if (!dump || dump.seconds < seconds) return [];
  const blockers = (await readTableUsers(member, dump.seconds)).filter(({ id }) => id !== dump.id);
  for (const { id, idle } of blockers) await kill(member, idle ? 'CONNECTION' : 'QUERY', id);
  return blockers;
}

interface Flushing {
  guard: Changer;
  reader: LockedMember;
  /** Gets those whose query was ended. */
  killed: Holder[];
}

export async function underReadLock<Result>(
  { guard, reader, killed }: Flushing,
  context: MysqlContext,
  work: () => Promise<Result>,
): Promise<Result> {
  await awaitQuiet(guard, context);
  await reader.query('SET SESSION lock_wait_timeout = ?, wait_timeout = ?', [STANDSTILL_LIMIT_MS / 1000, IDLE_SECONDS]);
  // The first stops no write, and leaves little for the second to wait for.
  const locked = (async (): Promise<true> => {
    for (const sql of ['FLUSH LOCAL TABLES', 'FLUSH TABLES WITH READ LOCK'])
      await reader.change(sql, [], 2 * STANDSTILL_LIMIT_MS);
    return true;
  })();
  locked.catch(() => undefined);
  try {
    while (!(await Promise.race([locked, sleep(LOOK_MS, false, { signal: context.signal })]))) {
      const blockers = await freeFlush(guard, context, FLUSH_LIMIT_SECONDS);
      killed.push(...blockers.filter(({ id }) => !killed.some((earlier) => earlier.id === id)));
    }
    const result = await work();
    await reader.change('UNLOCK TABLES');
    return result;
  } finally {
    reader.destroy();
  }
}
