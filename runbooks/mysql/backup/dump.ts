import { dataBytes } from '../../../adapters/backups/manifest.js';
import { ConnectionLost } from '../../../adapters/errors.js';
import { queryOne } from '../../../adapters/mysql/connection.js';
import { readDatabases, readOddities } from '../../../adapters/mysql/databases.js';
import { dump, endDumps } from '../../../adapters/mysql/dump.js';
import { readClock } from '../../../adapters/mysql/settings.js';
import { listPrograms, readPrograms } from '../../../adapters/mysql/stored-programs.js';
import { bytesOf } from '../../../adapters/streams.js';
import { formatDuration } from '../../../adapters/units.js';
import { logProgram, takeBackup, withDumpProgress } from '../../backup/take.js';
import { Refused } from '../../runbook.js';
import { mysqlAction } from '../define.js';

/** While mysqldump waits for its lock behind a long query, every write on the member waits behind it. */
const LOCK_LIMIT_MS = 20_000;

export const takeDump = mysqlAction('dump', ({ member }: { member: string }, context) =>
  takeBackup(context, async (catalogue) => {
    const [[guard], reader] = [await context.lock(member), await context.lockData(member)];
    await endDumps(reader);
    // A snapshot does not cover changes of schema: a table that was renamed meanwhile would just be missing.
    await guard.query('SET SESSION lock_wait_timeout = ?, wait_timeout = 31536000', [LOCK_LIMIT_MS / 1000]);
    await guard.change('LOCK INSTANCE FOR BACKUP', [], 2 * LOCK_LIMIT_MS);
    const databases = await readDatabases(reader);
    const names = databases.map(({ name }) => name);
    if (names.length === 0) throw new Refused(`${member} has no database to back up.`);
    const definitions = JSON.stringify(await readPrograms(reader, await listPrograms(reader, names)));
    const programs = await catalogue.write(context.run, 'programs.json', bytesOf(definitions));
    // mysqldump would give up at the first view whose table is gone.
    const { brokenViews: except } = await readOddities(reader);

    const blocked = new AbortController();
    const message = `mysqldump could not lock ${member} within ${formatDuration(LOCK_LIMIT_MS)}. A long query is in its way.`;
    const timer = setTimeout(() => blocked.abort(new Error(message)), LOCK_LIMIT_MS);
    let moment = { position: '', at: '', version: '' };
    async function onPosition(gtids: object): Promise<void> {
      clearTimeout(timer);
      // By the server's clock, which is the one that the binary logs go by.
      const at = new Date(Math.ceil((await readClock(guard)) * 1000)).toISOString();
      const { version } = await queryOne<{ version: string }>(guard, 'SELECT @@version AS version');
      moment = { position: String(gtids), at, version };
    }
    logProgram(context, member, `mysqldump of ${names.length} databases, in one snapshot`);
    const signal = AbortSignal.any([context.signal, blocked.signal]);
    const source = dump({ cluster: context.cluster, member }, { databases: names, except, onPosition }, signal);
    const data = await catalogue
      .write(context.run, 'dump.sql', withDumpProgress(source, context), dataBytes(databases))
      .finally(() => clearTimeout(timer));
    // It fails if the lock was lost on the way.
    await guard.change('UNLOCK INSTANCE');
    return { method: 'dump', member, ...moment, databases, data, programs };
  }),
);

/** The server does not notice that a client which waits for a lock is gone. */
export const endDump = mysqlAction('end-dump', async ({ member }: { member: string }, context) => {
  try {
    await context.lock(member);
    await endDumps(await context.lockData(member));
  } catch (error) {
    // A member that died under its backup must not keep the cluster locked, just when it has to be repaired.
    if (!(error instanceof ConnectionLost) || !context.resumed) throw error;
    return { summary: `${member} does not answer. If it is still up, end the connections of mysqldump there.` };
  }
  return { summary: `No dump is running on ${member}.` };
});
