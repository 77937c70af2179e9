/** Sends one DDL statement at most once, without a pile-up. */

import { setTimeout as sleep } from 'node:timers/promises';
import { withoutValues } from '../../../../adapters/errors.js';
import {
  ERRNO,
  hasErrno,
  NO_TIMEOUT,
  quoted,
  type Reader,
  ServerError,
} from '../../../../adapters/mysql/connection.js';
import { dataLock, type LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { ALTER_MODE } from '../../../../adapters/mysql/schema/trial.js';
import { kill } from '../../../../adapters/mysql/sessions.js';
import { limitLockWaits, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { Reverted, Withdrawn } from '../../../kit/action.js';
import { describeShare } from '../../../kit/schema.js';
import type { MysqlContext } from '../engine.js';
import { type DdlTarget, LANES, LOOK_MS, LockGuard } from './lock-guard.js';

export interface Ddl {
  sql: string;
  /** Is asked only while nothing that was sent earlier can still take effect. */
  isDone(): Promise<boolean>;
  /** Wraps each try. Default: it makes sure that the member is the primary. */
  around?(lane: LockedMember, send: () => Promise<void>): Promise<void>;
}

const PROGRESS_MS = 500;

export async function requirePrimary(member: Reader): Promise<void> {
  if (!(await readWriteMode(member)).writable) throw new Reverted(`${member.member} is no longer the primary.`);
}

/** It throws `Reverted` only if the statement has not taken effect, and never will. */
export async function sendDdl(target: DdlTarget, ddl: Ddl, context: MysqlContext): Promise<void> {
  const guard = await LockGuard.open(target, context);
  if (context.resumed) await followPredecessor(guard, context);
  const lane = await context.lockData(target.member, LANES.ddl);
  await lane.query(`USE ${quoted(target.db)}`);
  await lane.query(ALTER_MODE);
  // In case this worker dies while the statement waits.
  await limitLockWaits(lane, 1000);
  const around = ddl.around ?? ((_, send) => requirePrimary(lane).then(send));
  for (let isSent = false; !isSent && !(await ddl.isDone()); ) {
    await guard.awaitClear().catch((error: unknown) => context.isCancelled() || Promise.reject(error));
    if (context.isCancelled()) throw new Withdrawn('It was stopped before it took effect.');
    await around(lane, async () => {
      await context.confirmCurrent();
      isSent = await tryOnce(ddl.sql, lane, guard, context);
    });
  }
}

async function tryOnce(sql: string, lane: LockedMember, guard: LockGuard, context: MysqlContext): Promise<boolean> {
  let ending: { error?: unknown } | undefined;
  const sending = lane.change(sql, [], NO_TIMEOUT).then(
    () => (ending = {}),
    (error: unknown) => (ending = { error }),
  );
  await watch(lane.id, () => ending !== undefined, guard, context, sending);
  const { error } = (await sending) as { error?: unknown };
  if (!error) return true;
  const wasKilled = hasErrno(error, ERRNO.interrupted) && (guard.gaveWay || context.isCancelled());
  guard.gaveWay ||= hasErrno(error, ERRNO.lockWaitTimeout, ERRNO.deadlock);
  if (wasKilled || hasErrno(error, ERRNO.lockWaitTimeout, ERRNO.deadlock)) return false;
  // DDL is atomic, so one that the server has refused has left nothing behind.
  throw error instanceof ServerError ? new Reverted(withoutValues(error.message)) : error;
}

/** An ALTER outlives its client, and taking its lock would throw its work away. */
async function followPredecessor(guard: LockGuard, context: MysqlContext): Promise<void> {
  const [{ id } = { id: null }] = await guard.lane.query<{ id: number | null }>('SELECT IS_USED_LOCK(?) AS id', [
    dataLock(LANES.ddl),
  ]);
  if (id !== null) await watch(id, (statement) => !statement?.startsWith('ALTER TABLE'), guard, context);
}

/** On Cancel it kills the statement, and waits for that to roll back. An attempt that is replaced leaves it running. */
async function watch(
  id: number,
  isOver: (statement?: string) => boolean,
  guard: LockGuard,
  context: MysqlContext,
  ending?: Promise<unknown>,
): Promise<void> {
  const began = performance.now();
  for (let shownAt = began; !isOver(await guard.look(id, performance.now() - began)); ) {
    if (!context.isCancelled()) context.signal.throwIfAborted();
    if (performance.now() - shownAt > PROGRESS_MS) {
      shownAt = performance.now();
      if (context.isCancelled()) await kill(guard.lane, 'QUERY', id);
      await showStage(id, guard.lane, context);
    }
    await Promise.race([sleep(LOOK_MS), ...(ending ? [ending] : [])]);
  }
}

async function showStage(id: number, reader: Reader, context: MysqlContext): Promise<void> {
  const [stage] = await reader.query<{ seconds: number; done: number | null; total: number | null }>(
    `SELECT processlist_time AS seconds, work_completed AS done, work_estimated AS total
     FROM performance_schema.threads LEFT JOIN performance_schema.events_stages_current USING (thread_id)
     WHERE processlist_id = ?`,
    [id],
  );
  if (!stage?.total) return context.progress({ text: `${reader.member} is at work` });
  const fraction = Math.min(0.99, Number(stage.done) / Number(stage.total));
  context.progress({ text: describeShare(fraction, stage.seconds * 1000), fraction });
}
