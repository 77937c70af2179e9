/**
 * A table's rows as files. Most become lines of text for LOAD DATA, in its default format. A row that needs another
 * time zone, or whose JSON needs its types, becomes part of an INSERT.
 */

import type { Column } from '../columns.js';
import { quoted, type RawRow } from '../connection.js';
import type { TableName } from './definition.js';
import { typesLostIn, withTypes } from './json.js';
import { formatOffset, usingZone, type Zoning } from './zones.js';

interface Passage {
  read?(column: string): string;
  write?(text: string): string;
}

/** Labels can be alike, or look like numbers. */
const BY_NUMBER: Passage = { read: (it) => `CAST(${it} AS UNSIGNED)`, write: (it) => `CAST(${it} AS UNSIGNED)` };
/** As a plain DOUBLE it is printed with every digit. */
const IN_FULL: Passage = { read: (it) => `${it} * 1e0` };

/** Any other type passes as the bytes that the server sends. */
const PASSAGES: Record<string, Passage> = {
  float: IN_FULL,
  double: IN_FULL,
  enum: BY_NUMBER,
  set: BY_NUMBER,
  json: { write: (it) => `CONVERT(${it} USING utf8mb4)` },
};

const [TAB, NEWLINE, BACKSLASH] = [9, 10, 92];
const ESCAPES = new Uint8Array(256);
for (const [byte, letter] of Object.entries({ '\0': '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\' }))
  ESCAPES[byte.charCodeAt(0)] = letter.charCodeAt(0);

/** Of each row, its first `width` values. */
export function toLines(rows: RawRow[], width: number): Buffer {
  let most = 0;
  for (const row of rows) for (let field = 0; field < width; field++) most += 2 * (row[field]?.length ?? 1) + 1;
  const lines = Buffer.allocUnsafe(most);
  let end = 0;
  for (const row of rows) {
    for (let field = 0; field < width; field++) {
      const value = row[field];
      if (!value) end += lines.write('\\N', end, 'latin1');
      else
        for (let at = 0; at < value.length; at++) {
          const byte = value[at] as number;
          const letter = ESCAPES[byte] as number;
          if (letter) lines[end++] = BACKSLASH;
          lines[end++] = letter || byte;
        }
      lines[end++] = field === width - 1 ? NEWLINE : TAB;
    }
  }
  return lines.subarray(0, end);
}

function literal(value: Buffer): string {
  const text = value.length < 100 ? value.toString('latin1') : '\0';
  return /^[\w .:+-]*$/.test(text) ? `_binary'${text}'` : `FROM_BASE64('${value.toString('base64')}')`;
}

export class RowFormat {
  private readonly columns: Column[];
  private readonly documents: Column[];
  readonly zone: string;

  constructor(
    private readonly table: TableName,
    all: Column[],
    private readonly zoning: Zoning,
  ) {
    this.columns = all.filter(({ generated }) => !generated);
    this.documents = this.columns.filter(({ type }) => type === 'json');
    this.zone = formatOffset(zoning.usual);
  }

  /** A table can consist of generated columns alone. */
  get width(): number {
    return Math.max(1, this.columns.length);
  }

  get select(): string {
    const of = ({ name }: Column): string => `t.${quoted(name)}`;
    const values = this.columns.map((column) => PASSAGES[column.type]?.read?.(of(column)) ?? of(column));
    const hints = [...this.documents.map((column) => typesLostIn(of(column))), this.zoning.ofRow ?? []].flat();
    return `SELECT ${[values.join(', ') || 1, ...hints].join(', ')} FROM ${quoted(this.table.db, this.table.name)} t`;
  }

  /** What follows the table's name in LOAD DATA. */
  get fields(): string {
    const casts: string[] = [];
    const names = this.columns.map(({ name, type }, index) => {
      const field = `@f${index}`;
      const value = this.zoned(PASSAGES[type]?.write?.(field) ?? field, index);
      if (value === field) return quoted(name);
      casts.push(`${quoted(name)} = ${value}`);
      return field;
    });
    return `CHARACTER SET binary (${names.join(', ') || '@none'})${casts.length > 0 ? ` SET ${casts.join(', ')}` : ''}`;
  }

  zoneOf(row: RawRow): string {
    return this.zoning.ofRow ? formatOffset(Number(String(row.at(-1)))) : this.zone;
  }

  fitsLine(row: RawRow): boolean {
    return this.documents.every((_, index) => !row[this.width + index]) && this.zoneOf(row) === this.zone;
  }

  valuesOf(row: RawRow): string {
    const values = this.columns.map((column, index) => {
      const value = row[index];
      if (!value) return 'NULL';
      const isMoment = column.type === 'timestamp' && !String(value).startsWith('0000');
      const text = literal(isMoment ? Buffer.from(`${value}${this.zone}`) : value);
      const plain = PASSAGES[column.type]?.write?.(text) ?? text;
      const types = column.type === 'json' && row[this.width + this.documents.indexOf(column)];
      return types ? withTypes(plain, String(value), JSON.parse(String(types))) : plain;
    });
    return `(${values.map((value, index) => this.zoned(value, index)).join(', ')})`;
  }

  private zoned(value: string, index: number): string {
    return this.zoning.matters && index === 0 ? usingZone(value) : value;
  }

  insert(values: string[]): string {
    const names = this.columns.map(({ name }) => quoted(name)).join(', ');
    return `INSERT INTO ${quoted(this.table.name)} (${names}) VALUES\n${values.join(',\n')};\n`;
  }
}
