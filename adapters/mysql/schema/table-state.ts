/** A table's definition as it can be compared between servers, and its files. */

import { digest } from '../../signer.js';
import { type Column, readColumns } from '../columns.js';
import { queryOne, quoted, type Reader } from '../connection.js';
import { DICTIONARY_TIMEOUT_MS } from '../databases.js';
import { essenceOf, NAME } from '../dump/definition.js';
import { type Index, readIndexes, type Table } from './indexes.js';

export interface TableState {
  definition: string;
  columns: Column[];
  indexes: Index[];
  /** Equal for two definitions that mean the same. */
  digest: string;
}

export async function readTableState(reader: Reader, of: Table): Promise<TableState> {
  const row = await queryOne<Record<string, string>>(reader, `SHOW CREATE TABLE ${quoted(of.db, of.table)}`);
  const [definition, columns] = [String(row['Create Table']), await readColumns(reader, of.db, of.table)];
  // A copy of a table has other names for itself and for its constraints.
  const nameless = definition
    .replace(/^.*/, '')
    .replace(new RegExp(`^ {2}CONSTRAINT ${NAME}`, 'gm'), '  CONSTRAINT')
    .replaceAll('tinyint(1)', 'boolean');
  const collations = columns.map(({ collation }) => collation ?? '').join();
  return {
    definition,
    columns,
    indexes: await readIndexes(reader, of),
    digest: digest(essenceOf({ definition: nameless, collations }, of.db)).slice(0, 12),
  };
}

export interface TableFiles {
  bytes: number;
  rows: number;
  /** InnoDB's number for the table, or one for each partition. A rebuild gives it a new one. */
  ids: string[];
  /** How often columns were added or dropped instantly since the last rebuild. */
  rowVersions: number;
}

export async function readTableFiles(reader: Reader, { db, table }: Table): Promise<TableFiles> {
  // Only the tablespace has the name as it is written, and only a table in a file of its own has such a tablespace.
  const files = await reader.query<{ TABLE_ID: number; TOTAL_ROW_VERSIONS?: number; bytes: number | null }>(
    `SELECT t.*, IF(s.space_type = 'Single', s.file_size, 0) AS bytes
     FROM information_schema.innodb_tables t LEFT JOIN information_schema.innodb_tablespaces s USING (space)
     WHERE CAST(? AS BINARY) IN (SUBSTRING_INDEX(t.name, '#p#', 1), SUBSTRING_INDEX(s.name, '#p#', 1))`,
    [`${db}/${table}`],
    DICTIONARY_TIMEOUT_MS,
  );
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const { bytes, estimate } = await queryOne<{ bytes: number; estimate: number }>(
    reader,
    `SELECT data_length + index_length AS bytes, table_rows AS estimate FROM information_schema.tables
     WHERE table_schema = ? AND table_name = ?`,
    [db, table],
  );
  const onDisk = files.reduce((sum, file) => sum + Number(file.bytes), 0);
  return {
    bytes: Math.max(Number(bytes), onDisk),
    rows: Number(estimate),
    ids: files.map(({ TABLE_ID }) => String(TABLE_ID)).sort(),
    rowVersions: Math.max(0, ...files.map((file) => file.TOTAL_ROW_VERSIONS ?? 0)),
  };
}

/** The tables whose foreign keys refer to it, itself included. */
export const readReferrers = (reader: Reader, { db, table }: Table): Promise<Table[]> =>
  reader.query(
    `SELECT DISTINCT constraint_schema AS db, table_name AS \`table\` FROM information_schema.referential_constraints
     WHERE unique_constraint_schema = ? AND referenced_table_name = ?`,
    [db, table],
    DICTIONARY_TIMEOUT_MS,
  );

/** Only an account with the TRIGGER privilege sees any. */
export const readTriggers = (
  reader: Reader,
  { db, table }: Table,
): Promise<{ name: string; event: string; body: string }[]> =>
  reader.query(
    `SELECT trigger_name AS name, CAST(event_manipulation AS CHAR) AS event, CAST(action_statement AS CHAR) AS body
     FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?`,
    [db, table],
  );
