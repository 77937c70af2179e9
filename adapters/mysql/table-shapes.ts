/** The columns and the row key of tables, many at a time. */

import { COLUMN_FACTS, type Column, type ColumnRow, toColumn } from './columns.js';
import type { Reader } from './connection.js';
import { DICTIONARY_TIMEOUT_MS } from './databases.js';

export interface TableShape {
  db: string;
  name: string;
  engine: string;
  /** The server's estimate, which can be a day old. */
  rows: number;
  columns: Column[];
  /** The primary key, or else a unique one that takes no NULL. */
  key?: {
    index: string;
    columns: Column[];
    /** How many of them, from the first, the index has whole and in one direction. */
    sorted: number;
  };
}

interface KeyPart {
  owner: string;
  index: string;
  name: string | null;
  nullable: string;
  prefix: number | null;
  direction: string | null;
}

function byOwner<Row extends { owner: string }>(rows: Row[]): Map<string, Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of rows) groups.get(row.owner)?.push(row) ?? groups.set(row.owner, [row]);
  return groups;
}

function keyOf(parts: KeyPart[], columns: Column[]): TableShape['key'] {
  const unfit = parts.filter(({ name, nullable }) => name === null || nullable).map(({ index }) => index);
  const index = parts.find((part) => !unfit.includes(part.index))?.index;
  if (!index) return undefined;
  const own = parts.filter((part) => part.index === index);
  const unsorted = own.findIndex(
    ({ prefix, direction }) => prefix !== null || !direction || direction !== own[0]?.direction,
  );
  return {
    index,
    columns: own.flatMap((part) => columns.filter(({ name }) => name === part.name)),
    sorted: unsorted < 0 ? own.length : unsorted,
  };
}

export async function readShapes(reader: Reader, db: string, table?: string): Promise<TableShape[]> {
  const ask = <Row>(select: string, rest: string): Promise<(Row & { owner: string })[]> =>
    reader.query(
      `SELECT table_name AS owner, ${select} WHERE table_schema = ? ${table === undefined ? '' : 'AND table_name = ?'} ${rest}`,
      [db, table ?? []].flat(),
      DICTIONARY_TIMEOUT_MS,
    );
  const tables = await ask<{ engine: string; estimate: number }>(
    'engine AS engine, table_rows AS estimate FROM information_schema.tables',
    "AND table_type = 'BASE TABLE' ORDER BY 1",
  );
  const columns = byOwner(
    await ask<ColumnRow>(`${COLUMN_FACTS} FROM information_schema.columns`, 'ORDER BY ordinal_position'),
  );
  const keys = byOwner(
    await ask<KeyPart>(
      `index_name AS \`index\`, column_name AS name, nullable AS nullable, sub_part AS prefix, collation AS direction
       FROM information_schema.statistics`,
      "AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
    ),
  );
  return tables.map(({ owner: name, engine, estimate }) => {
    const own = (columns.get(name) ?? []).map(toColumn);
    return { db, name, engine, rows: Number(estimate), columns: own, key: keyOf(keys.get(name) ?? [], own) };
  });
}
