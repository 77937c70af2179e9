/** What databases there are, and what is in them. */
import type { Database } from '../backups/manifest.js';
import { NO_TIMEOUT, queryOne, quoted, type Reader } from './connection.js';
import { METADATA_SCHEMA } from './shell-metadata.js';

export const SYSTEM_DATABASES = ['mysql', 'sys', 'information_schema', 'performance_schema', METADATA_SCHEMA];
/** For the data dictionary of a large server. */
export const DICTIONARY_TIMEOUT_MS = 120_000;

const CASCADING = ['CASCADE', 'SET NULL'];

export interface Link {
  /** The database with the foreign key, or the view. */
  db: string;
  other: string;
}

const ask = <Row>(reader: Reader, sql: string, values?: (string | string[])[]): Promise<Row[]> =>
  reader.query<Row>(sql, values, DICTIONARY_TIMEOUT_MS);

export async function readDatabaseNames(reader: Reader): Promise<string[]> {
  const rows = await ask<{ name: string }>(reader, 'SELECT schema_name AS name FROM information_schema.schemata');
  return rows.map(({ name }) => name);
}

export const readForeignLinks = (reader: Reader): Promise<Link[]> =>
  ask(
    reader,
    `SELECT DISTINCT constraint_schema AS db, unique_constraint_schema AS other
     FROM information_schema.referential_constraints WHERE constraint_schema <> unique_constraint_schema`,
  );

export async function readDatabases(reader: Reader): Promise<Database[]> {
  // Sizes are otherwise up to a day old.
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const rows = await ask<{ name: string; collation: string; bytes: string; tables: number }>(
    reader,
    `SELECT schema_name AS name, default_collation_name AS collation, COUNT(table_name) AS tables,
       COALESCE(SUM(data_length + index_length), 0) AS bytes
     FROM information_schema.schemata LEFT JOIN information_schema.tables
       ON table_schema = schema_name AND table_type = 'BASE TABLE'
     WHERE schema_name NOT IN (?) GROUP BY 1, 2 ORDER BY 1`,
    [SYSTEM_DATABASES],
  );
  const keys = await readForeignLinks(reader);
  const views = await ask<Link>(
    reader,
    `SELECT db, other FROM (SELECT view_schema AS db, table_schema AS other FROM information_schema.view_table_usage
       UNION SELECT table_schema, specific_schema FROM information_schema.view_routine_usage) used
     WHERE db <> other AND other NOT IN (?)`,
    [SYSTEM_DATABASES],
  );
  const linked = (links: Link[], name: string): string[] =>
    links.flatMap(({ db, other }) => (db === name ? other : []));
  return rows.map(({ name, collation, bytes, tables }) => ({
    name,
    collation,
    bytes: Number(bytes),
    tables: Number(tables),
    parents: linked(keys, name),
    reads: linked(views, name),
  }));
}

export async function readTableNames(reader: Reader, db: string): Promise<string[]> {
  const rows = await ask<{ name: string }>(
    reader,
    "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ? AND table_type = 'BASE TABLE' ORDER BY 1",
    [db],
  );
  return rows.map(({ name }) => name);
}

export interface SizedTable {
  db: string;
  name: string;
  engine: string;
  /** The server's estimates, without the indexes. */
  bytes: number;
  rows: number;
}

export async function readSizedTables(reader: Reader, databases: string[]): Promise<SizedTable[]> {
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const tables = await ask<SizedTable>(
    reader,
    `SELECT table_schema AS db, table_name AS name, engine AS engine, data_length AS bytes, table_rows AS \`rows\`
     FROM information_schema.tables WHERE table_schema IN (?) AND table_type = 'BASE TABLE' ORDER BY 1, 2`,
    [databases],
  );
  return tables.map((table) => ({ ...table, bytes: Number(table.bytes), rows: Number(table.rows) }));
}

/** A table whose updates or deletes change a child's rows. The binary log does not show that. */
export interface Cascade {
  db: string;
  table: string;
  child: { db: string; table: string };
}

export async function readCascades(reader: Reader): Promise<Cascade[]> {
  const rows = await ask<Record<'db' | 'parent' | 'childDb' | 'child', string>>(
    reader,
    `SELECT unique_constraint_schema AS db, referenced_table_name AS parent, constraint_schema AS childDb, table_name AS child
     FROM information_schema.referential_constraints WHERE update_rule IN (?) OR delete_rule IN (?)`,
    [CASCADING, CASCADING],
  );
  return rows.map(({ db, parent, childDb, child }) => ({ db, table: parent, child: { db: childDb, table: child } }));
}

/** As `db.table`, those whose foreign keys refer to this one. */
export async function readChildren(reader: Reader, db: string, table: string): Promise<string[]> {
  const rows = await ask<{ name: string }>(
    reader,
    `SELECT DISTINCT CONCAT(constraint_schema, '.', table_name) AS name FROM information_schema.referential_constraints
     WHERE unique_constraint_schema = ? AND referenced_table_name = ?`,
    [db, table],
  );
  return rows.map(({ name }) => name).filter((name) => name !== `${db}.${table}`);
}

/** Also true of one that does not exist. */
export async function isEmptyDatabase(reader: Reader, db: string): Promise<boolean> {
  const sources = ['tables WHERE table_schema', 'routines WHERE routine_schema', 'events WHERE event_schema'];
  const sql = sources.map((source) => `SELECT 1 FROM information_schema.${source} = ?`).join(' UNION ');
  return (await ask(reader, sql, [db, db, db])).length === 0;
}

/** As `db.table`: tables that a snapshot does not cover, and views that cannot be read. */
export async function readOddities(reader: Reader): Promise<{ otherEngines: string[]; brokenViews: string[] }> {
  const rows = await ask<{ name: string; type: string }>(
    reader,
    `SELECT CONCAT(table_schema, '.', table_name) AS name, table_type AS type FROM information_schema.tables
     WHERE table_schema NOT IN (?) AND IF(table_type = 'VIEW', table_comment <> 'VIEW', engine <> 'InnoDB')`,
    [SYSTEM_DATABASES],
  );
  const named = (views: boolean): string[] =>
    rows.flatMap(({ name, type }) => ((type === 'VIEW') === views ? name : []));
  return { otherEngines: named(false), brokenViews: named(true) };
}

/** Exact, or the server's estimate if counting takes longer than `limitMs`. */
export async function countRows(reader: Reader, db: string, table: string): Promise<number> {
  return Number(
    (await queryOne<{ n: string }>(reader, `SELECT COUNT(*) AS n FROM ${quoted(db, table)}`, [], NO_TIMEOUT)).n,
  );
}

/** By the server's clock. Nothing if it has not been written to since the server started. */
export async function readSecondsSinceWrite(reader: Reader, db: string, table?: string): Promise<number | undefined> {
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const { seconds } = await queryOne<{ seconds: number | null }>(
    reader,
    `SELECT TIMESTAMPDIFF(SECOND, MAX(update_time), NOW()) AS seconds FROM information_schema.tables
     WHERE table_schema = ? ${table ? 'AND table_name = ?' : ''}`,
    [db, table ?? []].flat(),
    DICTIONARY_TIMEOUT_MS,
  );
  return seconds === null ? undefined : Number(seconds);
}
