/** A table in ranges of its key, and a checksum of the rows in each. The session has to be in UTC. */

import type { Column } from './columns.js';
import { NO_TIMEOUT, queryOne, quoted, quotedText, type Reader } from './connection.js';
import type { TableShape } from './table-shapes.js';

export interface Bound {
  /** A literal for each column of the key. */
  literals: string[];
  shown: string;
}

export interface Range {
  above?: Bound;
  upTo?: Bound;
}

export interface Checksum {
  rows: number;
  sum: string;
}

const NUMBER = /^((tiny|small|medium|big)?int|decimal|year)$/;
const TIME = /^(date|datetime|timestamp|time)$/;
const TEXT = /^(var)?(char|binary)$/;

/** Text goes by its own bytes: joined to another column's, it could be converted, or pass max_allowed_packet. */
function termOf({ name, type }: Column): string {
  if (NUMBER.test(type) || TIME.test(type)) return quoted(name);
  return /^(float|double)$/.test(type) ? `${quoted(name)} * 1e0` : `CRC32(${quoted(name)})`;
}

function literalOf({ type, collation }: Column, bytes: Buffer): string {
  if (!TEXT.test(type)) return NUMBER.test(type) ? bytes.toString() : quotedText(bytes.toString());
  const hex = `X'${bytes.toString('hex')}'`;
  return collation ? `_${collation.split('_')[0]} ${hex} COLLATE ${collation}` : hex;
}

export class Chunks {
  /** As much of the key as compares with a literal the way that its index sorts. */
  readonly key: Column[];
  private readonly from: string;
  private readonly row: string;

  constructor({ db, name, columns, key }: TableShape) {
    const sorted = key?.columns.slice(0, key.sorted) ?? [];
    const odd = sorted.findIndex(({ type }) => ![NUMBER, TIME, TEXT].some((kind) => kind.test(type)));
    this.key = odd < 0 ? sorted : sorted.slice(0, odd);
    this.from = `${quoted(db, name)}${key && this.key.length > 0 ? ` FORCE INDEX (${quoted(key.index)})` : ''}`;
    const stored = columns.filter(({ virtual }) => !virtual);
    // CONCAT_WS leaves a NULL out, so it has to be said which columns have one.
    const nulls = stored.filter(({ nullable }) => nullable).map((column) => `ISNULL(${quoted(column.name)})`);
    this.row = `CONCAT_WS(',', ${[...stored.map(termOf), `CONCAT(${["''", ...nulls]})`]})`;
  }

  /** With `locking`, nobody can change the range until the transaction ends. */
  async checksum(reader: Reader, range: Range, { locking = false } = {}): Promise<Checksum> {
    const { n, sum } = await queryOne<{ n: number; sum: string | null }>(
      reader,
      `SELECT COUNT(*) AS n, SUM(CRC32(${this.row})) AS sum FROM ${this.from} WHERE ${this.within(range)}${locking ? ' FOR SHARE' : ''}`,
      [],
      NO_TIMEOUT,
    );
    return { rows: Number(n), sum: `${n} ${sum}` };
  }

  /** The key of the range's nth row, if it has so many. */
  nth(reader: Reader, range: Range, rows: number): Promise<Bound | undefined> {
    return this.find(reader, range, '', rows - 1);
  }

  last(reader: Reader): Promise<Bound | undefined> {
    return this.find(reader, {}, ' DESC', 0);
  }

  /** The range's rows, as a derived table. */
  rowsIn(range: Range, columns: string[]): string {
    return `(SELECT ${columns.map((name) => quoted(name))} FROM ${this.from} WHERE ${this.within(range)})`;
  }

  describe({ above, upTo }: Range): string {
    const names = this.key.map(({ name }) => name).join(', ');
    const ends = [above && `above ${above.shown}`, upTo && `up to ${upTo.shown}`].filter(Boolean).join(' ');
    return ends ? `${this.key.length > 1 ? `(${names})` : names} ${ends}` : 'its rows';
  }

  private async find(reader: Reader, range: Range, direction: string, offset: number): Promise<Bound | undefined> {
    if (this.key.length === 0) return undefined;
    const names = this.key.map(({ name }) => quoted(name));
    const reading = this.key.flatMap(({ type }, index) => {
      const name = names[index];
      const shown = type.endsWith('binary') ? `CONCAT('0x', HEX(${name}))` : `CAST(${name} AS CHAR)`;
      return [`CAST(${name} AS BINARY) AS bytes${index}`, `LEFT(${shown}, 40) AS shown${index}`];
    });
    const [row] = await reader.query<Record<string, Buffer | string>>(
      `SELECT ${reading} FROM (SELECT ${names} FROM ${this.from} WHERE ${this.within(range)}
         ORDER BY ${names.map((name) => name + direction)} LIMIT 1 OFFSET ${offset}) found`,
      [],
      NO_TIMEOUT,
    );
    if (!row) return undefined;
    const shown = this.key.map((_, index) => row[`shown${index}`]).join(', ');
    return {
      literals: this.key.map((column, index) => literalOf(column, row[`bytes${index}`] as Buffer)),
      shown: this.key.length > 1 ? `(${shown})` : shown,
    };
  }

  private within({ above, upTo }: Range): string {
    return (
      [above && this.beyond(above, '>', '>'), upTo && this.beyond(upTo, '<', '<=')].filter(Boolean).join(' AND ') ||
      'TRUE'
    );
  }

  /** Written out, since the optimiser makes no range of (a, b) > (1, 2). */
  private beyond({ literals }: Bound, sign: string, lastSign: string): string {
    return this.key.reduceRight((rest, { name }, index) => {
      const [column, value] = [quoted(name), literals[index]];
      return rest
        ? `(${column} ${sign} ${value} OR ${column} = ${value} AND ${rest})`
        : `${column} ${lastSign} ${value}`;
    }, '');
  }
}
