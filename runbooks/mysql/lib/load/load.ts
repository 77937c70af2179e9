/** Loads one database's tables from a dump, under a name that was free. */
import { randomUUID } from 'node:crypto';
import type { Database, StoredFile } from '../../../../adapters/backups/manifest.js';
import { ConnectionLost } from '../../../../adapters/errors.js';
import { identifier, NO_TIMEOUT, queryOne } from '../../../../adapters/mysql/connection.js';
import { isEmptyDatabase, readTableNames } from '../../../../adapters/mysql/databases.js';
import { load } from '../../../../adapters/mysql/dump.js';
import { tablesOf } from '../../../../adapters/mysql/dump-filter.js';
import { dataLock, type LockedMember } from '../../../../adapters/mysql/member-locks.js';
import type { Bytes } from '../../../../adapters/streams.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { markerOf, type Target } from '../../../kit/backups/names.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import { logProgram } from '../../../kit/backups/take.js';
import { pollUntil } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { withCheckpoints } from './checkpoints.js';
import { type Paced, Pacer } from './pacer.js';

export interface LoadArgs extends Paced, Target {
  /** Absent for what this run has rebuilt. */
  backup?: string;
}

const LOADER_LANE = 1;
const LOCK_WAIT_SECONDS = 10;

/** The mysql program holds a lane's lock as a connection would, so taking that lane ends an earlier attempt's. */
async function takeOver(primary: string, context: MysqlContext): Promise<LockedMember> {
  const [writer, loader] = [await context.lockData(primary), await context.lockData(primary, LOADER_LANE)];
  await loader.query('DO RELEASE_ALL_LOCKS()');
  loader.destroy();
  await writer.query('SET SESSION foreign_key_checks = 0, wait_timeout = 31536000');
  return writer;
}

/** Nothing follows until the program has that lock, and this attempt is known to be current after that. */
async function* fenced(statements: Bytes, writer: LockedMember, context: MysqlContext): Bytes {
  const [lane, own] = [dataLock(LOADER_LANE), randomUUID()];
  yield Buffer.from(`DO GET_LOCK('${own}', 0), GET_LOCK('${lane}', ${LOCK_WAIT_SECONDS});\n`);
  const holds = async (): Promise<boolean> =>
    (await queryOne<{ same: number }>(writer, 'SELECT IS_USED_LOCK(?) = IS_USED_LOCK(?) AS same', [own, lane])).same ===
    1;
  if (!(await pollUntil(holds, 2000 * LOCK_WAIT_SECONDS, context.signal)))
    throw new ConnectionLost(`The mysql program did not get dbabot's lock on ${writer.member}.`);
  await context.confirmCurrent();
  yield* statements;
}

/** One that is empty counts too, since a worker can die between creating it and marking it. */
async function dropIfOurs(writer: LockedMember, db: string, { run }: MysqlContext): Promise<boolean> {
  const ours = (await readTableNames(writer, db)).includes(markerOf(run)) || (await isEmptyDatabase(writer, db));
  if (ours) await writer.change('DROP DATABASE IF EXISTS ?', [identifier(db)], NO_TIMEOUT);
  return ours;
}

/** Returns how many of the dump's statements the database has. */
async function beginOrResume(
  writer: LockedMember,
  db: string,
  collation: string,
  context: MysqlContext,
): Promise<number> {
  const marker = identifier(db, markerOf(context.run));
  if (context.resumed) {
    const isThere = (await readTableNames(writer, db)).includes(markerOf(context.run));
    const [row] = isThere ? await writer.query<{ statements?: number }>('SELECT * FROM ?', [marker]) : [];
    if (row?.statements !== undefined) return Number(row.statements);
    await dropIfOurs(writer, db, context);
  }
  await writer.change('CREATE DATABASE ? COLLATE ?', [identifier(db), collation]);
  await writer.change('CREATE TABLE ? (id INT PRIMARY KEY, statements BIGINT NOT NULL) ENGINE = InnoDB', [marker]);
  await writer.change('INSERT INTO ? VALUES (1, 0)', [marker]);
  return 0;
}

export const loadDatabase = mysqlAction('load-database', async (args: LoadArgs, context) => {
  const { primary, db, as } = args;
  const { catalogue, manifest } = await openSource(args.backup, context);
  const { collation = 'utf8mb4_0900_ai_ci', tables } = manifest.databases.find(({ name }) => name === db) as Database;
  const writer = await takeOver(primary, context);
  const done = await beginOrResume(writer, as, collation, context);

  const [pacer, began] = [new Pacer(args, context), performance.now()];
  const dump = catalogue.read(manifest.name, manifest.data as StoredFile, async (fraction) => {
    if (await pacer.isBehind()) await pacer.wait();
    context.progress({ text: `loading ${as}`, fraction });
  });
  logProgram(
    context,
    primary,
    `mysql: the tables of ${db}, into ${as}${done > 0 ? `, after ${count(done, 'statement')}` : ''}`,
  );
  await load(
    { cluster: context.cluster, member: primary },
    as,
    fenced(withCheckpoints(tablesOf(dump, [db]), markerOf(context.run), done), writer, context),
    context.signal,
  );

  const loaded = (await readTableNames(writer, as)).length - 1;
  if (loaded !== tables) throw new Error(`${as} has ${count(loaded, 'table')}, where ${tables} were dumped.`);
  const text = `${count(tables, 'table')} as ${as}, in ${formatDuration(performance.now() - began)}`;
  return { summary: `Loaded ${text}.`, figures: [{ label: 'Loaded', text, value: tables }] };
});

export const dropLoaded = mysqlAction(
  'drop-loaded',
  async ({ primary, as }: { primary: string; as: string }, context) => {
    const dropped = await dropIfOurs(await takeOver(primary, context), as, context);
    return { summary: dropped ? `${as} is gone.` : `${as} is not this run's, and stays.` };
  },
);

export const markLoaded = mysqlAction(
  'mark-loaded',
  async ({ primary, names }: { primary: string; names: string[] }, context) => {
    const writer = await context.lockData(primary);
    for (const name of names)
      await writer.change('DROP TABLE IF EXISTS ?', [identifier(name, markerOf(context.run))], NO_TIMEOUT);
    return { summary: `${primary} has all of ${list(names)}.` };
  },
);
