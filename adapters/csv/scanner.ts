/**
 * Turns CSV into the one format that LOAD DATA reads without surprises: tabs, line feeds and backslash escapes. It works
 * on bytes and makes no strings, since a general parser would take longer than the server does to load the rows.
 */

import { count } from '../units.js';

export interface Dialect {
  separator: string;
  /** A space after a separator is part of that separator. */
  spaced?: boolean;
  /** `quotes` as spreadsheets write them, `backslash` as SELECT INTO OUTFILE does. */
  quoting: 'quotes' | 'none' | 'backslash';
  /** Inside a value, a carriage return is data, and not part of a line break. */
  keepsCr: boolean;
  /** Stands for NULL where it is not quoted. */
  nullText: string;
}

export interface FieldRule {
  emptyIsNull: boolean;
  /** What is wrong with an empty field that is not NULL, and with a NULL. */
  ifEmpty?: string;
  ifNull?: string;
  /** Says what is wrong with a value, or how to write it for the server. */
  check?(bytes: Buffer, start: number, end: number): string | { text: string } | undefined;
}

export interface Batch {
  data: Buffer;
  /** For each row, where it ends in `data`, and the line of the file on which it begins. */
  ends: number[];
  lines: number[];
  /** The first line that is not in this batch or an earlier one. */
  nextLine: number;
  emptyLines: number;
  /** What is wrong with the row on `nextLine`. Nothing follows it. */
  problem?: string;
  /** With `goesOn`: by line, what is wrong with rows that are in the batch all the same. */
  faults: Map<number, string>;
}

export const LONGEST_ROW = 64 * 1024 ** 2;
const [TAB, LF, CR, SPACE, QUOTE, BACKSLASH, LETTER_N] = [...Buffer.from('\t\n\r "\\N')] as [
  number,
  number,
  number,
  number,
  number,
  number,
  number,
];
const ESCAPED = new Uint8Array(256);
for (const [byte, letter] of ['\tt', '\nn', '\\\\'].map((pair) => Buffer.from(pair)))
  ESCAPED[byte as number] = letter as number;

class Malformed extends Error {}

export class Scanner {
  private input: Buffer = Buffer.alloc(0);
  private output: Buffer = Buffer.alloc(0);
  private at = 0;
  private out = 0;
  private line = 1;
  private final = false;
  private readonly separator: number;
  private readonly nullText: Buffer;
  /** The bytes that an unquoted field cannot simply copy. */
  private readonly special = new Uint8Array(256);

  /** Rows that begin before `fromLine`, or from `beforeLine` on, are passed over. Without `rules`, a row may have any number of fields. */
  constructor(
    private readonly dialect: Dialect,
    private readonly rules?: FieldRule[],
    private readonly fromLine = 1,
    private readonly options: { beforeLine?: number; goesOn?: boolean } = {},
  ) {
    this.separator = dialect.separator.charCodeAt(0);
    this.nullText = Buffer.from(dialect.nullText);
    for (const byte of [this.separator, TAB, LF, BACKSLASH]) this.special[byte] = 1;
    this.special[CR] = Number(dialect.quoting !== 'backslash' || !dialect.keepsCr);
  }

  /** The bytes of a row that has not ended yet, which the next scan reads again. */
  get unfinished(): number {
    return this.input.length - this.at;
  }

  /** The rows that are complete so far. The rest is kept for the next call. */
  scan(blocks: Buffer[], final: boolean): Batch {
    this.input = Buffer.concat([this.input.subarray(this.at), ...blocks]);
    // At worst each byte is a separator that becomes "\N" and a tab.
    if (this.output.length < 3 * this.input.length + 3) this.output = Buffer.allocUnsafe(4 * this.input.length + 3);
    [this.at, this.out, this.final] = [0, 0, final];
    const batch: Batch = {
      data: this.output,
      ends: [],
      lines: [],
      nextLine: this.line,
      emptyLines: 0,
      faults: new Map(),
    };
    for (let more = true; more && this.at < this.input.length; ) {
      const { at, out, line } = this;
      let row = this.tryRow();
      if (typeof row === 'object' && !row.isLast && this.options.goesOn) {
        batch.faults.set(line, row.problem);
        row = 'row';
      }
      more = row !== undefined && typeof row !== 'object';
      if (typeof row === 'object') batch.problem = row.problem;
      if (!more) [this.at, this.line] = [at, line];
      if (row === 'empty' && this.wants(line)) batch.emptyLines++;
      if (row === 'row' && this.wants(line)) {
        batch.ends.push(this.out);
        batch.lines.push(line);
      } else this.out = out;
    }
    if (this.unfinished > LONGEST_ROW) batch.problem ??= 'the row is longer than 64 MB. Is a quote never closed?';
    return { ...batch, data: Buffer.from(this.output.subarray(0, this.out)), nextLine: this.line };
  }

  private wants(line: number): boolean {
    return line >= this.fromLine && line < (this.options.beforeLine ?? Infinity);
  }

  private tryRow(): ReturnType<Scanner['row']> {
    try {
      return this.row();
    } catch (error) {
      if (error instanceof Malformed) return { problem: error.message, isLast: true };
      throw error;
    }
  }

  /** Nothing, if the row may go on in the next block. */
  private row(): 'row' | 'empty' | { problem: string; isLast?: boolean } | undefined {
    const { input, output, rules, line } = this;
    let [fields, empty] = [0, true];
    let [problem, stray] = [] as (string | undefined)[];
    for (let ended = false; !ended; fields++) {
      if (fields > 0 && this.dialect.spaced && input[this.at] === SPACE) this.at++;
      const { at: from, out: start } = this;
      const quoted = input[from] === QUOTE && this.dialect.quoting === 'quotes';
      if (!quoted) this.plainField();
      else if (!this.quotedField())
        stray = 'text follows a closing quote. If quotes are plain text in this file, add quoting=none';
      // A line feed may still follow a carriage return, and a quote another.
      if (this.at >= input.length - 1 && !this.final) return undefined;
      empty &&= !quoted && this.isBlank(from);
      const rule = rules?.[fields];
      if ((this.out === start && rule?.emptyIsNull) || (!quoted && this.isNull(from))) {
        output[start] = BACKSLASH;
        output[start + 1] = LETTER_N;
        this.out = start + 2;
        problem ??= rule?.ifNull;
      } else {
        const verdict = this.out > start ? rule?.check?.(output, start, this.out) : rule?.ifEmpty;
        if (typeof verdict === 'object') this.out = start + output.write(verdict.text, start, 'latin1');
        else problem ??= verdict;
      }
      const next = input[this.at++];
      ended = next !== this.separator;
      if (next === CR && input[this.at] === LF) this.at++;
      output[this.out++] = ended ? LF : TAB;
    }
    this.line++;
    if (empty) return 'empty';
    if (rules && fields !== rules.length)
      problem = `it has ${count(fields, 'field')}, where ${rules.length} are expected`;
    problem = stray ?? problem;
    return problem && this.wants(line) ? { problem } : 'row';
  }

  private isBlank(from: number): boolean {
    for (let at = from; at < this.at; at++) if (this.input[at] !== SPACE) return false;
    return true;
  }

  private isNull(from: number): boolean {
    const { input, nullText, at } = this;
    if (at - from !== nullText.length) return false;
    return at === from || (input[from] === nullText[0] && nullText.compare(input, from, at) === 0);
  }

  private plainField(): void {
    const { input, output, special, separator } = this;
    let { at, out } = this;
    for (; at < input.length; at++) {
      const byte = input[at] as number;
      if (special[byte] === 0) output[out++] = byte;
      else if (byte === separator || byte === LF || byte === CR) break;
      else {
        output[out++] = BACKSLASH;
        const escapes = byte === BACKSLASH && this.dialect.quoting === 'backslash' && at + 1 < input.length;
        const meant = escapes ? (input[++at] as number) : byte;
        if (meant === LF) this.line++;
        output[out++] = ESCAPED[meant] || meant;
      }
    }
    this.at = at;
    this.out = out;
  }

  /** Returns false if text follows the closing quote. That is read too, so that the next row is found. */
  private quotedField(): boolean {
    const { input, output } = this;
    let [at, out] = [this.at + 1, this.out];
    for (; at < input.length && (input[at] !== QUOTE || input[at + 1] === QUOTE); at++) {
      let byte = input[at] as number;
      if (byte === QUOTE) at++;
      else if (byte === CR && !this.dialect.keepsCr) {
        if (input[at + 1] === LF) at++;
        byte = LF;
      }
      if (byte === LF) this.line++;
      if (ESCAPED[byte] !== 0) output[out++] = BACKSLASH;
      output[out++] = ESCAPED[byte] || byte;
    }
    if (at >= input.length && this.final) throw new Malformed('a quote is never closed');
    const next = input[at + 1];
    this.at = at + 1;
    this.out = out;
    const isClosed = next === undefined || next === this.separator || next === LF || next === CR;
    if (!isClosed) this.plainField();
    return isClosed;
  }
}

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', 0: '\0', b: '\b', Z: '\x1a' };

/** A row as text, for people to look at. */
export const rowAt = ({ data, ends }: Batch, index: number): (string | null)[] =>
  data
    .toString('utf8', ends[index - 1] ?? 0, (ends[index] as number) - 1)
    .split('\t')
    .map((field) => (field === '\\N' ? null : unescaped(field)));

export const unescaped = (field: string): string =>
  field.replace(/\\(.)/gs, (_, sign: string) => UNESCAPED[sign] ?? sign);

export const rowsOf = (batch: Batch, limit = batch.ends.length): (string | null)[][] =>
  batch.ends.slice(0, limit).map((_, index) => rowAt(batch, index));
