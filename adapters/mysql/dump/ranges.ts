/** Cuts a table into ranges of its primary key, so that they can be dumped and loaded side by side. */

import type { Column } from '../columns.js';
import { NO_TIMEOUT, queryOne, quoted, type Reader } from '../connection.js';
import type { SizedTable } from '../databases.js';
import { NAME, unquoted } from './definition.js';

const RANGE_BYTES = 16 * 1024 ** 2;
/** Beyond that, ranges grow instead. */
const MOST_RANGES = 500;
const FIRST_KEY = new RegExp(`^ {2}PRIMARY KEY \\((${NAME})`, 'm');

/** The conditions, which together let each row through once. The table is called `t`. */
export async function rangesOf(
  reader: Reader,
  table: SizedTable,
  { definition, columns }: { definition: string; columns: Column[] },
): Promise<string[]> {
  const wanted = Math.min(MOST_RANGES, Math.ceil(table.bytes / RANGE_BYTES));
  const column = columns.find(({ name }) => name === unquoted(FIRST_KEY.exec(definition)?.[1] ?? ''));
  if (wanted < 2 || !column) return ['TRUE'];
  const [key, from] = [`t.${quoted(column.name)}`, `${quoted(table.db, table.name)} t`];
  const bounds =
    column.type.endsWith('int') && !column.type.endsWith('point')
      ? await evenly(reader, key, from, wanted)
      : await byCounting(reader, key, from, column, Math.max(1000, Math.ceil(table.rows / wanted)));
  return [undefined, ...bounds].map(
    (lower, index) =>
      [lower && `${key} >= ${lower}`, bounds[index] && `${key} < ${bounds[index]}`].filter(Boolean).join(' AND ') ||
      'TRUE',
  );
}

async function evenly(reader: Reader, key: string, from: string, ranges: number): Promise<string[]> {
  const ends = await queryOne<{ least: string | null; most: string }>(
    reader,
    `SELECT MIN(${key}) AS least, MAX(${key}) AS most FROM ${from}`,
    [],
    NO_TIMEOUT,
  );
  if (ends.least === null) return [];
  const [least, span] = [BigInt(ends.least), BigInt(ends.most) - BigInt(ends.least)];
  const bounds = Array.from({ length: ranges - 1 }, (_, index) => least + (span * BigInt(index + 1)) / BigInt(ranges));
  return [...new Set(bounds.map(String))];
}

/** Other types do not compare with a literal as their index sorts them. */
async function byCounting(reader: Reader, key: string, from: string, column: Column, rows: number): Promise<string[]> {
  if (!/^((var)?(char|binary)|date(time)?)$/.test(column.type)) return [];
  const { collation } = column;
  const bounds: string[] = [];
  while (bounds.length < 2 * MOST_RANGES) {
    const after = bounds.length > 0 ? `WHERE ${key} > ${bounds.at(-1)}` : '';
    const sql = `SELECT HEX(CONCAT(${key})) AS hex FROM ${from} ${after} ORDER BY ${key} LIMIT 1 OFFSET ${rows}`;
    const [row] = await reader.query<{ hex: string }>(sql, [], NO_TIMEOUT);
    if (!row) break;
    bounds.push(collation ? `_${collation.split('_')[0]} X'${row.hex}' COLLATE ${collation}` : `_binary X'${row.hex}'`);
  }
  return bounds;
}
