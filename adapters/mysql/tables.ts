/** What the data dictionary says of every table, in a fixed number of queries that open none of the small ones. */

import type { Reader } from './connection.js';
import { tableOfFile } from './files.js';

export interface TableInfo {
  /** `schema.table`. */
  name: string;
  engine: string;
  /** The type of the primary key's first column. Absent without a primary key. */
  keyType?: string;
  /** The TEXT and BLOB columns whose values can be too large for a page. */
  largeColumns: string[];
  /** Known only for the largest tables. */
  space?: { bytes: number; free: number };
}

const OWN_SCHEMAS = ['mysql', 'sys', 'information_schema', 'performance_schema', 'mysql_innodb_cluster_metadata'];
const LARGE_TYPES = ['text', 'mediumtext', 'longtext', 'blob', 'mediumblob', 'longblob'];
const MEASURED_FROM_BYTES = 32 * 1024 ** 2;
const MOST_MEASURED = 500;
const LIMIT_MS = 25_000;

type Named = { db: string; name: string };

const keyOf = ({ db, name }: Named): string => `${db}/${name}`;

export async function readTables(reader: Reader): Promise<TableInfo[]> {
  const ask = <Row>(sql: string, ...values: string[][]): Promise<(Named & Row)[]> =>
    reader.query(sql, [OWN_SCHEMAS, ...values], LIMIT_MS);
  const tables = await ask<{ engine: string }>(
    `SELECT table_schema AS db, table_name AS name, engine AS engine FROM information_schema.tables
     WHERE table_schema NOT IN (?) AND table_type = 'BASE TABLE'`,
  );
  const keys = await ask<{ column: string }>(
    `SELECT table_schema AS db, table_name AS name, column_name AS \`column\` FROM information_schema.statistics
     WHERE table_schema NOT IN (?) AND index_name = 'PRIMARY' AND seq_in_index = 1`,
  );
  const columns = await ask<{ column: string; type: string; large: number }>(
    `SELECT table_schema AS db, table_name AS name, column_name AS \`column\`, CAST(column_type AS CHAR) AS type,
            data_type IN (${LARGE_TYPES.map((type) => `'${type}'`)}) AS large
     FROM information_schema.columns WHERE table_schema NOT IN (?) HAVING large OR type RLIKE '^(var)?(char|binary)'`,
  );
  const space = await readSpace(reader);

  const found = new Map<string, TableInfo>(
    tables.map((table) => [
      keyOf(table),
      { name: `${table.db}.${table.name}`, engine: table.engine, largeColumns: [], space: space.get(keyOf(table)) },
    ]),
  );
  const keyColumns = new Map(keys.map((key) => [keyOf(key), key.column]));
  for (const [key, table] of found) if (keyColumns.has(key)) table.keyType = 'other';
  for (const column of columns) {
    const table = found.get(keyOf(column));
    if (column.large) table?.largeColumns.push(column.column);
    if (table && keyColumns.get(keyOf(column)) === column.column) table.keyType = column.type;
  }
  return [...found.values()];
}

/** A table's statistics cost a read of its file, so they are asked for only where the file is large. */
async function readSpace(reader: Reader): Promise<Map<string, TableInfo['space']>> {
  const files = await reader.query<{ name: string }>(
    'SELECT name AS name FROM information_schema.innodb_tablespaces WHERE file_size >= ? ORDER BY file_size DESC LIMIT ?',
    [MEASURED_FROM_BYTES, MOST_MEASURED],
    LIMIT_MS,
  );
  const names = files.map(({ name }) => tableOfFile(name));
  if (names.length === 0) return new Map();
  // By default they would be up to a day old.
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const rows = await reader.query<Named & { used: number; free: number }>(
    `SELECT table_schema AS db, table_name AS name, data_length + index_length AS used, data_free AS free
     FROM information_schema.tables WHERE CONCAT(table_schema, '/', table_name) IN (?)`,
    [names],
    LIMIT_MS,
  );
  return new Map(
    rows.map((row) => [keyOf(row), { bytes: Number(row.used) + Number(row.free), free: Number(row.free) }]),
  );
}
