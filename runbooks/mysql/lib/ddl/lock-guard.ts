/**
 * A statement that waits for a metadata lock makes every later query on its table wait too. So DDL is sent only when
 * nobody has held the table for long, and is killed if it has to wait all the same.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost } from '../../../../adapters/errors.js';
import type { LiveSession } from '../../../../adapters/live-session.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { readProcesslist } from '../../../../adapters/mysql/processlist.js';
import { nameOfTable, type Table } from '../../../../adapters/mysql/schema/indexes.js';
import { kill } from '../../../../adapters/mysql/sessions.js';
import { formatDuration } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Progress } from '../../../kit/plan.js';
import { describeSession, killStep } from '../../../kit/sessions/words.js';
import { some } from '../../../kit/words.js';
import type { MysqlContext } from '../engine.js';

export interface DdlTarget extends Table {
  member: string;
  /** Those that the statement will reach, where it waits for the same lock and cannot be killed. */
  replicas: string[];
  /** How long to go on trying. Absent: without limit. */
  waitMs?: number;
}

export interface Blocker {
  member: string;
  session: LiveSession;
}

/** The data account's connections: one sends the DDL, one watches it, and one is a program's. */
export const LANES = { ddl: 0, guard: 1, tool: 2 };

export const LOOK_MS = 40;
/** How long each try may wait for the lock. Together with the kill, the last is still under a second. */
const PATIENCE_MS = [200, 400, 700];
/** A statement that has worked for this long has much to lose, so it gets the most. */
const WORTH_SAVING_MS = 2000;
/** The server counts whole seconds, so this is at least one. */
const LONG_SECONDS = 2;
const MOST_NAMED = 3;

export function describeBlockers(table: Table, blockers: Blocker[]): Progress {
  const named = blockers.map(({ member, session }) => `on ${member} by session ${describeSession(session)}`);
  return {
    waiting: true,
    text: `for the metadata lock of ${nameOfTable(table)}, which is held ${some(named, MOST_NAMED) || 'by short transactions'}`,
    next: blockers.slice(0, MOST_NAMED).flatMap(({ member, session }) => killStep(member, session, true) ?? []),
  };
}

export class LockGuard {
  /** Whether the last statement that it watched was killed for waiting. */
  gaveWay = false;
  private tries = 0;
  private blockedSince?: number;
  private waitingSince?: number;
  /** Those that the last try waited for. They may hold another table, such as the parent of a foreign key. */
  private seen: Promise<LiveSession[]> = Promise.resolve([]);
  private hasLooked = false;

  private constructor(
    private readonly target: DdlTarget,
    readonly lane: LockedMember,
    private readonly context: MysqlContext,
  ) {}

  static async open(target: DdlTarget, context: MysqlContext): Promise<LockGuard> {
    return new LockGuard(target, await context.lockData(target.member, LANES.guard), context);
  }

  /** Returns when a try is worth making. */
  async awaitClear(): Promise<void> {
    const { signal } = this.context;
    if (this.gaveWay) {
      this.report(await this.findBlockers());
      await sleep(Math.min(5000, 500 * this.tries), undefined, { signal });
    }
    for (let blockers = await this.findBlockers(); blockers.length > 0; blockers = await this.findBlockers()) {
      this.report(blockers);
      await sleep(500, undefined, { signal });
    }
    this.gaveWay = false;
  }

  /** To be called every `LOOK_MS` while the connection sends DDL. Returns its statement, if it has one. */
  async look(id: number, workedMs = 0): Promise<string | undefined> {
    const [thread] = await this.lane.query<{ waits: number | null; statement: string | null }>(
      `SELECT processlist_state LIKE 'Waiting for % lock' AS waits, LEFT(processlist_info, 20) AS statement
       FROM performance_schema.threads WHERE processlist_id = ? AND processlist_command = 'Query'`,
      [id],
    );
    if (!thread?.waits) [this.waitingSince, this.hasLooked] = [undefined, false];
    else if (this.waitingSince === undefined) this.waitingSince = performance.now();
    else await this.endWait(id, performance.now() - this.waitingSince, workedMs);
    return thread?.statement ?? undefined;
  }

  /** For a program that tries again by itself. */
  async reportIfBlocked(): Promise<void> {
    if (this.gaveWay) this.report(await this.findBlockers());
  }

  private async endWait(id: number, waitedMs: number, workedMs: number): Promise<void> {
    // Not awaited, since on a busy server that takes longer than the statement may wait.
    if (!this.hasLooked) this.seen = this.readBlockersOf(id).catch(() => []);
    this.hasLooked = true;
    const last = PATIENCE_MS.length - 1;
    if (waitedMs < (PATIENCE_MS[workedMs > WORTH_SAVING_MS ? last : Math.min(last, this.tries)] as number)) return;
    [this.gaveWay, this.waitingSince] = [true, undefined];
    this.tries += 1;
    await kill(this.lane, 'QUERY', id);
  }

  private async readBlockersOf(id: number): Promise<LiveSession[]> {
    const sessions = await this.sessionsOn(this.target.member);
    const blockers = sessions.find((session) => session.id === String(id))?.wait?.blockers ?? [];
    return sessions.filter((session) => blockers.includes(session.id));
  }

  private async sessionsOn(member: string): Promise<LiveSession[]> {
    return readProcesslist(await this.context.readers.of(member), this.context.cluster);
  }

  private async findBlockers(): Promise<Blocker[]> {
    const { member, replicas } = this.target;
    const [name, seen] = [nameOfTable(this.target).toLowerCase(), await this.seen];
    const holdsLong = ({ tables, seconds, transaction }: LiveSession): boolean =>
      tables.some((table) => table.toLowerCase() === name) &&
      Math.max(seconds, transaction?.seconds ?? 0) >= LONG_SECONDS;
    const isStillThere = ({ id, work }: LiveSession): boolean =>
      seen.some((was) => was.id === id && markOf(was.work) !== undefined && markOf(was.work) === markOf(work));
    const on = async (each: string): Promise<Blocker[]> =>
      (await this.sessionsOn(each))
        .filter((it) => it.owner !== 'replication' && (holdsLong(it) || (each === member && isStillThere(it))))
        .map((session) => ({ member: each, session }));
    // Nobody queries a replica that is down.
    const ifUp = (error: unknown): Blocker[] | Promise<never> =>
      error instanceof ConnectionLost ? [] : Promise.reject(error);
    return (await Promise.all([on(member), ...replicas.map((each) => on(each).catch(ifUp))])).flat();
  }

  /** Throws once the time for trying is over. */
  private report(blockers: Blocker[]): void {
    const [progress, { waitMs }] = [describeBlockers(this.target, blockers), this.target];
    this.blockedSince ??= performance.now();
    if (waitMs !== undefined && performance.now() - this.blockedSince > waitMs)
      throw new Reverted(`It gave up after waiting ${formatDuration(waitMs)} ${progress.text}.`);
    this.context.progress(progress);
  }
}

const markOf = ({ transaction, statement }: LiveSession['work']): string | undefined => transaction ?? statement;
