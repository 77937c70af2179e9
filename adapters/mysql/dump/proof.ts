/** Whether a table is what it was. The checksum is the server's own, and so owes nothing to how a dump writes values. */

import type { Contents } from '../../backups/contents.js';
import { onLanes } from '../../lanes.js';
import { readColumns } from '../columns.js';
import { NO_TIMEOUT, queryOne, quoted, type Reader } from '../connection.js';
import { readTableNames } from '../databases.js';
import { areSame, describeTable, readDefinition, type TableName } from './definition.js';
import { type Lane, prepareToRead } from './session.js';

/** With such an index, CHECKSUM TABLE differs between tables that are the same. */
const MULTI_VALUED = /^ {2}[A-Z ]*KEY .* array\)/m;

async function sumOfColumns(reader: Reader, { db, name }: TableName): Promise<string> {
  const sums = (await readColumns(reader, db, name)).map(
    (column) => `IFNULL(CRC32(${quoted(column.name)}${/float|double/.test(column.type) ? ' * 1e0' : ''}), 'NULL')`,
  );
  return `SELECT COALESCE(SUM(CRC32(CONCAT_WS(',', ${sums}))), 0) AS Checksum FROM ${quoted(db, name)}`;
}

/** In a transaction, it is that of the snapshot. */
export async function readChecksum(reader: Reader, table: TableName & { definition: string }): Promise<string> {
  const { db, name } = table;
  const sql = MULTI_VALUED.test(table.definition)
    ? await sumOfColumns(reader, table)
    : `CHECKSUM TABLE ${quoted(db, name)}`;
  const { Checksum } = await queryOne<{ Checksum: number | null }>(reader, sql, [], NO_TIMEOUT);
  if (Checksum === null) throw new Error(`${reader.member} gave no checksum for ${db}.${name}.`);
  return String(Checksum);
}

export interface Difference extends TableName {
  how: 'is missing' | 'has another definition' | 'has other rows';
}

export const describeDifference = (difference: Difference): string => `${describeTable(difference)} ${difference.how}`;

/** Compares recorded tables with those of the same names in the database `as`. */
export async function findDifferences(
  lanes: Lane[],
  tables: Contents['tables'],
  as: string,
  { signal, onFraction }: { signal: AbortSignal; onFraction?(fraction: number): void },
): Promise<Difference[]> {
  await Promise.all(lanes.map(prepareToRead));
  const present = new Set(await readTableNames(lanes[0] as Lane, as));
  let done = 0;
  const found = await onLanes(lanes, tables, signal, async (table, lane): Promise<Difference[]> => {
    const [{ db, name }, copy] = [table, { ...table, db: as }];
    onFraction?.(done++ / tables.length);
    if (!present.has(name)) return [{ db, name, how: 'is missing' }];
    if (!areSame(db, table, await readDefinition(lane, copy))) return [{ db, name, how: 'has another definition' }];
    const same = table.checksum === undefined || table.checksum === (await readChecksum(lane, copy));
    return same ? [] : [{ db, name, how: 'has other rows' }];
  });
  return found.flat();
}
