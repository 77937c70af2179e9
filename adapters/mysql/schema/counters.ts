/** How far each AUTO_INCREMENT column has come. */

import type { Reader } from '../connection.js';
import { DICTIONARY_TIMEOUT_MS, SYSTEM_DATABASES } from '../databases.js';
import { rangeOf } from './column-types.js';
import { nameOfTable, type Table } from './indexes.js';

export interface Counter extends Table {
  column: string;
  /** Such as `int unsigned`. */
  declared: string;
  /** What a MODIFY has to say again, with a space before it. */
  extras: string;
  next: number;
  most: number;
}

export async function readCounters(reader: Reader): Promise<Counter[]> {
  const ask = <Row>(select: string): Promise<(Table & Row)[]> =>
    reader.query(
      `SELECT table_schema AS db, table_name AS \`table\`, ${select} AND table_schema NOT IN (?)`,
      [SYSTEM_DATABASES],
      DICTIONARY_TIMEOUT_MS,
    );
  const columns = await ask<{ column: string; type: string; declared: string; extras: string }>(
    `column_name AS \`column\`, CAST(data_type AS CHAR) AS type, CAST(column_type AS CHAR) AS declared,
       CONCAT(IF(extra LIKE '%INVISIBLE%', ' INVISIBLE', ''),
         IF(column_comment = '', '', CONCAT(' COMMENT ', QUOTE(CAST(column_comment AS CHAR))))) AS extras
     FROM information_schema.columns WHERE extra LIKE '%auto_increment%'`,
  );
  if (columns.length === 0) return [];
  // By default they would be up to a day old.
  if (!reader.isMariadb) await reader.query('SET SESSION information_schema_stats_expiry = 0');
  const tables = await ask<{ next: number | null }>(
    "auto_increment AS next FROM information_schema.tables WHERE table_type = 'BASE TABLE'",
  );
  const nexts = new Map(tables.map((table) => [nameOfTable(table), Number(table.next)]));
  return columns.flatMap(({ type, ...column }) => {
    const [, most] = rangeOf({ ...column, type, scale: null, collation: null }) ?? [];
    return most ? { ...column, next: nexts.get(nameOfTable(column)) ?? 0, most: Number(most) } : [];
  });
}
