import type { Catalogue } from '../../../adapters/backups/catalogue.js';
import { ConnectionLost } from '../../../adapters/errors.js';
import type { Reader } from '../../../adapters/mysql/connection.js';
import { queryOne } from '../../../adapters/mysql/connection.js';
import { readDatabases } from '../../../adapters/mysql/databases.js';
import { prepareToRead } from '../../../adapters/mysql/dump/session.js';
import type { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import type { Holder } from '../../../adapters/mysql/lock-holders.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';
import { readClock } from '../../../adapters/mysql/settings.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import type { Taken } from '../../kit/backups/take.js';
import { logProgram, takeBackup } from '../../kit/backups/take.js';
import { clearLanes, takeLanes } from '../lib/backups/lanes.js';
import { writeTables } from '../lib/backups/write.js';
import type { MysqlContext } from '../lib/engine.js';
import { mysqlAction } from '../lib/engine.js';
import { describeSessions } from '../lib/sessions.js';
import { freeFlush, pauseApplier, resumeApplier, STANDSTILL_LIMIT_MS, underReadLock } from './standstill.js';

export interface DumpArgs {
  member: string;
  /** Set for a replica. Without it, the snapshot is opened under the global read lock. */
  pausesApplier?: boolean;
}

export const takeDump = mysqlAction('dump', async (args: DumpArgs, context) => {
  const killed: Holder[] = [];
  const { summary, figures = [] } = await takeBackup(context, async (catalogue) => {
    const [guard] = await context.lock(args.member);
    killed.push(...(await freeFlush(guard, context)));
    const reader = await clearLanes(args.member, context);
    // It is idle for as long as the dump takes.
    await guard.query('SET SESSION lock_wait_timeout = ?, wait_timeout = 31536000', [STANDSTILL_LIMIT_MS / 1000]);
    try {
      // First, since an applier that waits behind the backup lock could not be stopped.
      if (args.pausesApplier) await pauseApplier(guard, context);
      // A snapshot does not cover changes of schema: a table that was renamed meanwhile would just be missing.
      await guard.change('LOCK INSTANCE FOR BACKUP', [], 2 * STANDSTILL_LIMIT_MS);
      const taken = await writeFiles(args, { guard, reader, catalogue, killed }, context);
      // It fails if the lock was lost on the way.
      await guard.change('UNLOCK INSTANCE');
      return taken;
    } finally {
      if (args.pausesApplier) await resumeApplier(guard).catch(() => undefined);
    }
  });
  const ended =
    killed.length > 0 ? [{ label: 'Killed, since it held up the flush', text: describeSessions(killed) }] : [];
  return { summary, figures: [...figures, ...ended] };
});

interface Means {
  guard: LockedMember;
  reader: LockedMember;
  catalogue: Catalogue;
  killed: Holder[];
}

async function writeFiles(
  { member, pausesApplier }: DumpArgs,
  { guard, reader, catalogue, killed }: Means,
  context: MysqlContext,
): Promise<Taken> {
  const lanes = await takeLanes(member, context);
  await Promise.all(lanes.map(prepareToRead));
  logProgram(context, member, `A dump of every database, in one snapshot, over ${count(lanes.length, 'connection')}`);
  const openSnapshots = async (): Promise<GtidSet> => {
    const position = await readExecuted(guard);
    await Promise.all(lanes.map((lane) => lane.query('START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY')));
    if (position.contains(await readExecuted(guard))) return position;
    throw new Error(`Something wrote to ${member} as its snapshot was opened, so the dump has no one position.`);
  };
  const position = pausesApplier
    ? await openSnapshots()
    : await underReadLock({ guard, reader, killed }, context, openSnapshots);
  if (pausesApplier) await resumeApplier(guard);
  const moment = await readMoment(guard);

  // That frees a table's lock and keeps the snapshot, so that a LOCK TABLES does not wait for the whole dump.
  await Promise.all(lanes.map((lane) => lane.query('SAVEPOINT unlocked')));
  const release = (lane: Reader): Promise<unknown> => lane.query('ROLLBACK TO SAVEPOINT unlocked');
  const databases = await readDatabases(lanes[0] as Reader);
  if (databases.length === 0) throw new Refused(`${member} has no database to back up.`);
  const files = await writeTables({ lanes, databases, release, catalogue, signal: context.signal }, context);
  for (const lane of lanes) await lane.query('COMMIT');
  return { method: 'dump', member, position: String(position), ...moment, databases, ...files };
}

/** By the server's clock, which is the one that the binary logs go by. */
export async function readMoment(member: Reader): Promise<{ at: string; version: string }> {
  const at = new Date(Math.ceil((await readClock(member)) * 1000)).toISOString();
  return { at, ...(await queryOne<{ version: string }>(member, 'SELECT @@version AS version')) };
}

/** The server does not notice that a client which waits for a lock is gone. */
export const endDump = mysqlAction('end-dump', async ({ member, pausesApplier }: DumpArgs, context) => {
  try {
    const [guard] = await context.lock(member);
    if (pausesApplier) await resumeApplier(guard);
    await freeFlush(guard, context);
    await clearLanes(member, context);
  } catch (error) {
    // A member that died under its backup must not keep the cluster locked, just when it has to be repaired.
    if (!(error instanceof ConnectionLost) || !context.resumed) throw error;
    const applier = pausesApplier ? ', and see that its SQL thread runs' : '';
    return {
      summary: `${member} does not answer. If it is still up, end the connections of ${context.cluster.data.user} there${applier}.`,
    };
  }
  return { summary: `No dump is running on ${member}.` };
});
