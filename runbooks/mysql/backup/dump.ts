import type { Catalogue } from '../../../adapters/backups/catalogue.js';
import { dataBytes } from '../../../adapters/backups/manifest.js';
import { ConnectionLost } from '../../../adapters/errors.js';
import { queryOne } from '../../../adapters/mysql/connection.js';
import { readDatabases, readOddities } from '../../../adapters/mysql/databases.js';
import { dump, endDumps } from '../../../adapters/mysql/dump.js';
import type { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import type { Holder } from '../../../adapters/mysql/lock-holders.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';
import { readClock } from '../../../adapters/mysql/settings.js';
import { listPrograms, readPrograms } from '../../../adapters/mysql/stored-programs.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { bytesOf } from '../../../adapters/streams.js';
import { formatDuration } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import type { Taken } from '../../kit/backups/take.js';
import { logProgram, takeBackup, withDumpProgress } from '../../kit/backups/take.js';
import type { MysqlContext } from '../lib/engine.js';
import { mysqlAction } from '../lib/engine.js';
import { describeSessions } from '../lib/sessions.js';
import { awaitQuiet, freeFlush, pauseApplier, resumeApplier, STANDSTILL_LIMIT_MS, watchFlush } from './standstill.js';

export interface DumpArgs {
  member: string;
  /** Set for a replica. Without it, mysqldump takes its global lock. */
  pausesApplier?: boolean;
}

export const takeDump = mysqlAction('dump', async (args: DumpArgs, context) => {
  const killed: Holder[] = [];
  const { summary, figures = [] } = await takeBackup(context, async (catalogue) => {
    const [[guard], reader] = [await context.lock(args.member), await context.lockData(args.member)];
    // Both are idle for as long as the dump takes.
    await reader.query('SET SESSION wait_timeout = 31536000');
    killed.push(...(await freeFlush(guard, context)));
    await endDumps(reader);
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
  const databases = await readDatabases(reader);
  const names = databases.map(({ name }) => name);
  if (names.length === 0) throw new Refused(`${member} has no database to back up.`);
  // mysqldump would give up at the first view whose table is gone.
  const { brokenViews: except } = await readOddities(reader);

  const standsAt = pausesApplier ? await readExecuted(guard) : undefined;
  if (!standsAt) await awaitQuiet(guard, context);
  const blocked = new AbortController();
  const message = `mysqldump did not get its snapshot of ${member} within ${formatDuration(STANDSTILL_LIMIT_MS)}.`;
  const timer = setTimeout(() => blocked.abort(new Error(message)), STANDSTILL_LIMIT_MS);
  let [moment, isOver] = [{ position: '', at: '', version: '' }, false];
  async function onPosition(gtids: GtidSet): Promise<void> {
    clearTimeout(timer);
    isOver = true;
    if (standsAt && !standsAt.contains(await readExecuted(guard)))
      throw new Error(`Something wrote to ${member} while its applier was paused, so the dump has no one position.`);
    if (standsAt) await resumeApplier(guard);
    // By the server's clock, which is the one that the binary logs go by.
    const at = new Date(Math.ceil((await readClock(guard)) * 1000)).toISOString();
    const { version } = await queryOne<{ version: string }>(guard, 'SELECT @@version AS version');
    moment = { position: String(gtids), at, version };
  }

  logProgram(context, member, `mysqldump of ${names.length} databases, in one snapshot`);
  const signal = AbortSignal.any([context.signal, blocked.signal]);
  const source = dump({ cluster: context.cluster, member }, { databases: names, except, onPosition, standsAt }, signal);
  const watching = standsAt
    ? undefined
    : watchFlush(guard, context, () => isOver).catch((error: unknown) => blocked.abort(error));
  const data = await catalogue
    .write(context.run, 'dump.sql', withDumpProgress(source, context), dataBytes(databases))
    .finally(async () => {
      clearTimeout(timer);
      isOver = true;
      killed.push(...((await watching) ?? []));
    });
  const definitions = JSON.stringify(await readPrograms(reader, await listPrograms(reader, names)));
  const programs = await catalogue.write(context.run, 'programs.json', bytesOf(definitions));
  return { method: 'dump', member, ...moment, databases, data, programs };
}

/** The server does not notice that a client which waits for a lock is gone. */
export const endDump = mysqlAction('end-dump', async ({ member, pausesApplier }: DumpArgs, context) => {
  try {
    const [guard] = await context.lock(member);
    if (pausesApplier) await resumeApplier(guard);
    await freeFlush(guard, context);
    await endDumps(await context.lockData(member));
  } catch (error) {
    // A member that died under its backup must not keep the cluster locked, just when it has to be repaired.
    if (!(error instanceof ConnectionLost) || !context.resumed) throw error;
    const applier = pausesApplier ? ', and see that its applier runs' : '';
    return {
      summary: `${member} does not answer. If it is still up, end the connections of mysqldump there${applier}.`,
    };
  }
  return { summary: `No dump is running on ${member}.` };
});
