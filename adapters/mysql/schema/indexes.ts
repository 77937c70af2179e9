/** Indexes, what depends on them, and how much they are read. */

import type { Reader } from '../connection.js';
import { DICTIONARY_TIMEOUT_MS, SYSTEM_DATABASES } from '../databases.js';
import { readStatus } from '../settings.js';

export interface Table {
  db: string;
  table: string;
}

export interface Index extends Table {
  name: string;
  unique: boolean;
  visible: boolean;
  /** Such as BTREE or FULLTEXT. */
  type: string;
  /** Such as `name(10) DESC`. A whole column in ascending order is only its name. */
  parts: string[];
  /** Null for an expression. */
  columns: (string | null)[];
}

export const nameOfTable = ({ db, table }: Table): string => `${db}.${table}`;

/** Without a table, every one of the applications. */
const about = (db: string, name: string, of?: Table): [string, (string | string[])[]] =>
  of ? [`${db} = ? AND ${name} = ?`, [of.db, of.table]] : [`${db} NOT IN (?)`, [SYSTEM_DATABASES]];

interface Part extends Table {
  name: string;
  plain: number;
  visible: string;
  type: string;
  column: string | null;
  part: string;
}

export async function readIndexes(reader: Reader, of?: Table): Promise<Index[]> {
  const [condition, values] = about('table_schema', 'table_name', of);
  const parts = await reader.query<Part>(
    `SELECT table_schema AS db, table_name AS \`table\`, index_name AS name, non_unique AS plain, is_visible AS visible,
       index_type AS type, column_name AS \`column\`,
       CONCAT_WS('', column_name, CONCAT('(', CAST(expression AS CHAR), ')'), CONCAT('(', sub_part, ')'),
         IF(collation = 'D', ' DESC', '')) AS part
     FROM information_schema.statistics WHERE ${condition} ORDER BY seq_in_index`,
    values,
    DICTIONARY_TIMEOUT_MS,
  );
  const indexes = new Map<string, Index>();
  for (const { db, table, name, plain, visible, type, column, part } of parts) {
    const key = JSON.stringify([db, table, name]);
    const blank = { db, table, name, unique: !plain, visible: visible === 'YES', type, parts: [], columns: [] };
    const index: Index = indexes.get(key) ?? blank;
    indexes.set(key, { ...index, parts: [...index.parts, part], columns: [...index.columns, column] });
  }
  return [...indexes.values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** Columns with which some index of the table has to begin. */
export interface KeyNeed extends Table {
  columns: string[];
  /** Such as "the foreign key fk_customer". */
  by: string;
}

/** Those of both ends of each foreign key. */
export async function readForeignKeyNeeds(reader: Reader): Promise<KeyNeed[]> {
  type Row = Table & Record<'name' | 'column' | 'parentDb' | 'parent' | 'parentColumn', string>;
  const rows = await reader.query<Row>(
    `SELECT table_schema AS db, table_name AS \`table\`, constraint_name AS name, column_name AS \`column\`,
       referenced_table_schema AS parentDb, referenced_table_name AS parent, referenced_column_name AS parentColumn
     FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL ORDER BY ordinal_position`,
    [],
    DICTIONARY_TIMEOUT_MS,
  );
  const keys = new Map<string, [KeyNeed, KeyNeed]>();
  for (const { db, table, name, column, parentDb, parent, parentColumn } of rows) {
    const [key, by] = [JSON.stringify([db, name]), `the foreign key ${name} of ${db}.${table}`];
    const ends = keys.get(key) ?? [
      { db, table, by, columns: [] },
      { db: parentDb, table: parent, by, columns: [] },
    ];
    ends[0].columns.push(column);
    ends[1].columns.push(parentColumn);
    keys.set(key, ends);
  }
  return [...keys.values()].flat();
}

export const beginsWith = ({ type, parts }: Index, columns: string[]): boolean =>
  type === 'BTREE' &&
  columns.every((name, place) => parts[place]?.replace(/ DESC$/, '').toLowerCase() === name.toLowerCase());

/** What no other of the table's indexes could serve. */
export const findSoleNeed = (index: Index, all: Index[], needs: KeyNeed[]): KeyNeed | undefined =>
  needs.find(
    (need) =>
      nameOfTable(need) === nameOfTable(index) &&
      beginsWith(index, need.columns) &&
      !all.some((other) => other !== index && beginsWith(other, need.columns)),
  );

export interface IndexReads {
  uptimeMs: number;
  /** Rows fetched through each index since the server started or the table was last altered. */
  reads: (Table & { name: string | null; rows: number })[];
}

export async function readIndexReads(reader: Reader, of?: Table): Promise<IndexReads> {
  const [condition, values] = about('object_schema', 'object_name', of);
  const reads = await reader.query<IndexReads['reads'][number]>(
    `SELECT object_schema AS db, object_name AS \`table\`, index_name AS name, count_read AS \`rows\`
     FROM performance_schema.table_io_waits_summary_by_index_usage WHERE count_read > 0 AND ${condition}`,
    values,
    DICTIONARY_TIMEOUT_MS,
  );
  const [counting] = await reader.query(
    `SELECT 1 FROM performance_schema.setup_instruments WHERE name = 'wait/io/table/sql/handler' AND enabled = 'YES'`,
  );
  if (!counting) throw new Error(`${reader.member} does not count reads: wait/io/table/sql/handler is off`);
  return { reads, uptimeMs: Number((await readStatus(reader)).Uptime) * 1000 };
}
