/** A table's definition, in a form that creates the same table again, and whether two of them agree. */

import { type Column, readColumns } from '../columns.js';
import { NO_TIMEOUT, quoted, quotedText } from '../connection.js';
import type { Name } from '../statement.js';
import { type Lane, readRaw } from './session.js';

export interface TableName {
  db: string;
  name: string;
}

export interface Definition {
  definition: string;
  /** Those of its columns. The text spells them out or not, depending on how the table was made. */
  collations: string;
  /** What of it the server does not show. */
  doubts: string[];
}

export const NAME = '`(?:[^`]|``)+`';
const REFERENCE = new RegExp(`(^ {2}CONSTRAINT ${NAME} FOREIGN KEY .*? REFERENCES )(?:(${NAME})\\.)?(${NAME})`, 'gm');
const DATA_DIRECTORY = / DATA DIRECTORY ?= ?'(?:[^'\\]|\\.)*'/g;

export const unquoted = (name: string): string => name.slice(1, -1).replaceAll('``', '`');

export const describeTable = ({ db, name }: TableName): string => `${db}.${name}`;

export async function readDefinition(lane: Lane, table: TableName): Promise<Definition & { columns: Column[] }> {
  const [from, columns] = [quoted(table.db, table.name), await readColumns(lane, table.db, table.name)];
  let definition = '';
  for await (const [row] of readRaw(lane, `SHOW CREATE TABLE ${from}`)) definition = String(row?.[1]);
  const doubts: string[] = [];
  for (const column of columns) {
    const start = `\n  ${quoted(column.name)} `;
    const line = start + (definition.split(start)[1]?.split('\n')[0] ?? '');
    const exact = await withExactLabels(await withExactDefault(line, column, from, lane), column, from, lane);
    definition = definition.replace(line, () => exact.line);
    if (exact.inDoubt) doubts.push(`a label of ${column.name} that no row has, and in which the server shows a ?`);
  }
  return { definition, collations: columns.map(({ collation }) => collation ?? '').join(), doubts, columns };
}

/** The server shows six digits of a FLOAT. */
async function withExactDefault(line: string, { name, type }: Column, from: string, lane: Lane): Promise<string> {
  const shown = / DEFAULT '[^']*'/;
  if (type !== 'float' || !shown.test(line)) return line;
  const [row] = await lane.query<{ exact: number | null }>(
    `SELECT DEFAULT(t.${quoted(name)}) * 1e0 AS exact FROM (SELECT 1) one LEFT JOIN (${from} t) ON TRUE LIMIT 1`,
  );
  return typeof row?.exact === 'number' ? line.replace(shown, ` DEFAULT '${row.exact}'`) : line;
}

/** In an ENUM or a SET it shows a character of four bytes as ?. Only the rows can tell which one it is. */
async function withExactLabels(
  line: string,
  { name, type, declared, collation }: Column,
  from: string,
  lane: Lane,
): Promise<{ line: string; inDoubt?: boolean }> {
  if (!['enum', 'set'].includes(type) || !declared.includes('?') || !/^utf(8mb4|16|32)/.test(collation ?? ''))
    return { line };
  const rows = await lane.query<{ number: string; text: string | null }>(
    `SELECT DISTINCT CAST(${quoted(name)} AS UNSIGNED) AS number, CONCAT(${quoted(name)}) AS text FROM ${from}`,
    [],
    NO_TIMEOUT,
  );
  const known = new Map<number, string>();
  for (const { number, text } of rows.filter((row) => row.text !== null)) {
    const bits = [...BigInt(number).toString(2)].reverse().flatMap((bit, index) => (bit === '1' ? index : []));
    if (type === 'enum') known.set(Number(number) - 1, text as string);
    else for (const [place, label] of (text as string).split(',').entries()) known.set(bits[place] ?? -1, label);
  }
  let [index, inDoubt] = [0, false];
  const exact = declared.replace(/'(?:[^']|'')*'/g, (shown) => {
    const label = known.get(index++);
    inDoubt ||= label === undefined && shown.includes('?');
    return label !== undefined && shown.includes('?') ? quotedText(label) : shown;
  });
  return { line: line.replace(declared, () => exact), inDoubt };
}

/** The tables that its foreign keys refer to. */
export const parentsOf = ({ db, definition }: { db: string; definition: string }): Required<Name>[] =>
  [...definition.matchAll(REFERENCE)].map(([, , other, table = '']) => ({
    db: other ? unquoted(other) : db,
    table: unquoted(table),
  }));

/** For a table that is loaded without the rest of its database: its foreign keys go on referring to the original's. */
export const withParentsIn = (db: string, { name, definition }: { name: string; definition: string }): string =>
  definition.replace(REFERENCE, (whole, start: string, other: string | undefined, table: string) =>
    other || unquoted(table) === name ? whole : `${start}${quoted(db)}.${table}`,
  );

export const withoutDataDirectory = (definition: string): string => definition.replace(DATA_DIRECTORY, '');

export const tablespacesOf = (definition: string): string[] =>
  [...definition.matchAll(new RegExp(`/\\*!50100 TABLESPACE (${NAME})`, 'g'))].map(([, name = '']) => unquoted(name));

/** Leaves out what the server words differently for the same table, and what belongs to the place that it is in. */
export function essenceOf(
  { definition, collations }: Pick<Definition, 'definition' | 'collations'>,
  db: string,
): string {
  const lines = withoutDataDirectory(definition)
    .replaceAll(` REFERENCES ${quoted(db)}.`, ' REFERENCES ')
    .replace(/ AUTO_INCREMENT=\d+| (\/\*!80016 )?ENCRYPTION='[YN]'( \*\/)?|\b_[a-z0-9]+(?=')|(?<=int)\(\d+\)/g, '')
    .split('\n')
    .map((line) => (line.startsWith('  `') ? line.replace(/ (CHARACTER SET|COLLATE) \w+/g, '') : line))
    .map((line) => line.replace(/,$|(?<!^ {2})`/g, ''));
  const isKey = (line: string): boolean => /^ {2}[A-Z]/.test(line);
  return [...lines.filter((line) => !isKey(line)), ...lines.filter(isKey).sort(), collations]
    .join('\n')
    .replace(/\butf8(?=_|\b)/g, 'utf8mb3');
}

export const areSame = (db: string, ...both: Pick<Definition, 'definition' | 'collations'>[]): boolean =>
  new Set(both.map((each) => essenceOf(each, db))).size === 1;
