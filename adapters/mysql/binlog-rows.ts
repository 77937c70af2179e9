/** The rows that one transaction changed, as mysqlbinlog prints them. */

import { type Bytes, wholeLines } from '../streams.js';
import { ROW, UNPRINTABLE, unquote } from './binlog.js';
import type { Column } from './columns.js';
import { quoted } from './connection.js';

/** By the column's position, from 0. Each character stands for a byte. */
export type Image = Map<number, string>;

export interface RowChange {
  db: string;
  table: string;
  before?: Image;
  after?: Image;
}

/** The log does not say enough to tell whether a row is the same. The message says why. */
export class Unprovable extends Error {}

const fromBytes = (text = ''): string => unquote(Buffer.from(text, 'latin1').toString());

export async function parseRows(output: Bytes, gtid: string, mostRows: number): Promise<RowChange[]> {
  const rows: RowChange[] = [];
  let [isInside, image]: [boolean, Image | undefined] = [false, undefined];
  for await (const block of wholeLines(output))
    for (const line of block.toString('latin1').split('\n')) {
      if (line.startsWith('SET @@SESSION.GTID_NEXT=')) {
        if (isInside) return rows;
        isInside = line.includes(`'${gtid}'`);
      }
      if (!isInside || !line.startsWith('###')) continue;
      const [[, verb, db, table], row] = [ROW.exec(line) ?? [], rows.at(-1)];
      const [, position, value] = /^### {3}@(\d+)=(.*)$/s.exec(line) ?? [];
      if (UNPRINTABLE.test(line)) throw new Unprovable('mysqlbinlog cannot print a geometry');
      if (verb && rows.push({ db: fromBytes(db), table: fromBytes(table) }) > mostRows)
        throw new Unprovable(`it changes more than ${mostRows} rows`);
      if (row && (line === '### WHERE' || line === '### SET')) {
        image = new Map();
        row[line === '### SET' ? 'after' : 'before'] = image;
      }
      if (value !== undefined) image?.set(Number(position) - 1, value);
    }
  return rows;
}

/** 8.0 writes each of these by its number. */
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b' };

function bytesIn(printed: string): Buffer {
  if (!/^'.*'$/s.test(printed)) throw new Unprovable('it changes a part of a JSON value');
  const plain = printed
    .slice(1, -1)
    .replace(/\\(?:x([0-9a-f]{2})|(.))/gs, (_, hex: string, letter: string) =>
      hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
    );
  return Buffer.from(plain, 'latin1');
}

function numberIn(printed: string): string {
  if (!/^-?[\d.]+(e[-+]?\d+)?$/.test(printed)) throw new Unprovable('a column has another type here than in the log');
  return printed;
}

const bitsIn = (printed: string): string => printed.replace(/[^01]/g, '');

/** The column as an expression, and the printed value as a literal that equals it. The session has to be in UTC. */
function sidesOf({ name, type, declared, collation }: Column, printed: string): [string, string] {
  const column = quoted(name);
  if (type === 'float') throw new Unprovable(`mysqlbinlog rounds ${name}, which is a FLOAT`);
  if (/int$/.test(type) && !type.endsWith('point')) {
    const [, signed = printed, unsigned = signed] = /^(\S+) \((\d+)\)$/.exec(printed) ?? [];
    return [column, numberIn(declared.includes('unsigned') ? unsigned : signed)];
  }
  switch (type) {
    case 'decimal':
    case 'year':
    case 'enum':
      return [type === 'decimal' ? column : `${column} + 0`, numberIn(printed.trim())];
    case 'double':
      return [column, `CAST('${numberIn(printed.trim())}' AS DOUBLE)`];
    case 'bit':
      return [column, String(BigInt(`0b${bitsIn(printed)}`))];
    case 'set':
      // Its lowest byte is printed first.
      return [`CAST(${column} AS UNSIGNED)`, String(BigInt(`0b${bitsIn(printed).match(/.{8}/g)?.reverse().join('')}`))];
    case 'timestamp':
      return Number(printed) === 0
        ? [`UNIX_TIMESTAMP(${column})`, '0']
        : [column, `FROM_UNIXTIME(${numberIn(printed)})`];
    case 'date':
    case 'datetime':
    case 'time': {
      const text = printed.replace(/[^\d :.-]/g, '');
      return [column, `'${type === 'date' ? text.replaceAll(':', '-') : text}'`];
    }
    case 'json':
      return [`CAST(${column} AS BINARY)`, `X'${bytesIn(printed).toString('hex')}'`];
    default: {
      // The log leaves out the zeros that pad a BINARY.
      const hex = bytesIn(printed)
        .toString('hex')
        .padEnd(2 * Number(/^binary\((\d+)/.exec(declared)?.[1] ?? 0), '0');
      return [column, collation ? `_${collation.split('_')[0]} X'${hex}' COLLATE ${collation}` : `X'${hex}'`];
    }
  }
}

/** SQL that holds if the column has this value: as a key compares, or `exactly`, byte for byte. */
export function holding(column: Column, printed: string, exactly: boolean): string {
  if (printed === 'NULL') return `${quoted(column.name)} IS NULL`;
  const [own, literal] = sidesOf(column, printed);
  const isText = exactly && column.collation !== null && !/^(enum|set)$/.test(column.type);
  return isText ? `CAST(${own} AS BINARY) <=> CAST(${literal} AS BINARY)` : `${own} <=> ${literal}`;
}
