/** Works out from its beginning how a file is laid out, and which field goes into which column. */
import { type Batch, type Dialect, type FieldRule, rowsOf, Scanner } from '../../../adapters/csv/scanner.js';
import type { Column } from '../../../adapters/mysql/columns.js';
import { count } from '../../../adapters/units.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { Conventions, type Notation, ruleFor } from './rules.js';

export const SEPARATORS = { comma: ',', semicolon: ';', tab: '\t', pipe: '|' };
/** In place of a column's name: a field that is passed over, and one that has no name and must be empty. */
export const IGNORED = '-';
const NAMELESS = '';

export interface Layout extends Notation {
  dialect: Dialect;
  hasHeader: boolean;
  /** For each field. */
  columns: string[];
  /** The line on which the rows begin. */
  firstLine: number;
  /** The line on which what is below the rows begins. */
  beforeLine?: number;
}

export interface Hints extends Omit<Dialect, 'separator'>, Notation {
  skipTop?: number;
  separator?: string;
  header?: boolean;
  columns?: string[];
}

export interface Sample {
  head: Buffer;
  isWhole: boolean;
}

export const isColumn = (name: string): boolean => name !== IGNORED && name.trim() !== NAMELESS;

const simplified = (name: string): string =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');

const columnNamed = (table: Column[], name: string): Column | undefined =>
  table.find((column) => column.name === name) ?? table.find((column) => simplified(column.name) === simplified(name));

const usualColumns = (table: Column[]): string[] =>
  table.flatMap(({ name, generated, invisible }) => (generated || invisible ? [] : name));

export const conventionsOf = (layout: Layout): Conventions => new Conventions(layout, layout.dialect.separator === ';');

/** It reads the layout's rows from this line on. With `goesOn`, it notes a bad one and reads the next. */
export const scannerFor = (
  layout: Layout,
  table: Column[],
  { fromLine = layout.firstLine, goesOn = false, conventions = conventionsOf(layout) } = {},
): Scanner =>
  new Scanner(layout.dialect, rulesOf(layout, table, conventions), fromLine, { beforeLine: layout.beforeLine, goesOn });

const rulesOf = ({ columns }: Layout, table: Column[], conventions: Conventions): FieldRule[] =>
  columns.map((name) => {
    if (name === NAMELESS)
      return { emptyIsNull: false, check: () => 'it has a value in a field that the header does not name' };
    const column = table.find((each) => each.name === name);
    return column && name !== IGNORED ? ruleFor(column, conventions) : { emptyIsNull: false };
  });

/** As people type a file: `1, "a", b`. Each separator has a space after it, or at least a quote or the line's end. */
function isSpaced(text: string, separator: string): boolean {
  const rest = text
    .replace(/"[^"]*("|$)/g, '"')
    .split(separator)
    .slice(1);
  return rest.some((field) => field.startsWith(' ')) && rest.every((field) => /^([ "\r\n]|$)/.test(field));
}

/** A header is looked for among so many rows. */
const TITLE_ROWS = 20;

export function detectLayout(
  { head, isWhole }: Sample,
  table: Column[],
  hints: Hints,
): { layout: Layout; checks: Check[] /** The lines above the header. */; titleLines: number } {
  // Excel reads, and some programs write, a first line that names the separator.
  const [, announced] = /^"?sep=(.)"?[\r\n]/i.exec(head.toString('latin1', 0, 10)) ?? [];
  const [expected, given] = [(hints.columns ?? usualColumns(table)).length, hints.separator ?? announced];
  const topLine = Math.max(announced ? 1 : 0, hints.skipTop ?? 0) + 1;
  const namedIn = (row: string[]): number => row.filter((field) => columnNamed(table, field)).length;
  const isHeader = (row: string[], least: number): boolean =>
    namedIn(row) >= Math.max(least, row.filter(Boolean).length / 2);
  const readings = (given ? [given] : Object.values(SEPARATORS)).map((separator) => {
    const spaced = !given && isSpaced(head.toString('latin1', 0, 4096), separator);
    const dialect = { separator, spaced, quoting: hints.quoting, keepsCr: hints.keepsCr, nullText: hints.nullText };
    const batch = new Scanner(dialect, undefined, topLine, { goesOn: true }).scan([head], isWhole);
    const all = rowsOf(batch, 50).map((row) => row.map((field) => field ?? ''));
    const candidates = hints.header === false || hints.skipTop !== undefined ? [] : all.slice(0, TITLE_ROWS);
    const at = Math.max(
      0,
      candidates.findIndex((row, index) => isHeader(row, index === 0 ? 1 : Math.min(2, expected))),
    );
    const [first = [], ...rows] = all.slice(at);
    const steady = !batch.problem && batch.faults.size === 0 && rows.every(({ length }) => length === first.length);
    const score =
      8 * namedIn(first) +
      4 * Number(first.length === expected) +
      2 * Number(steady && first.length > 1) +
      Number(first.length > 1);
    return { dialect, batch, first, at, score };
  });
  const { dialect, batch, first, at } = readings.reduce((best, each) => (each.score > best.score ? each : best));

  const hasHeader = hints.header ?? isHeader(first, 1);
  const wanted = hints.columns ?? (hasHeader ? first : usualColumns(table));
  const columns = wanted.map((name) => {
    const column = isColumn(name) ? columnNamed(table, name) : undefined;
    return column?.generated ? IGNORED : (column?.name ?? name.trim());
  });
  const firstLine = batch.lines[at + Number(hasHeader)] ?? batch.nextLine;
  const layout = { dialect, hasHeader, columns, firstLine, dates: hints.dates, decimal: hints.decimal };
  const titleLines = at > 0 ? (batch.lines[at] as number) - 1 : (hints.skipTop ?? 0);
  const checks = first.length === 0 ? [] : checkColumns(columns.filter(isColumn), columns.length, first.length, table);
  if (at > 0) {
    const above = { ...layout, firstLine: topLine, beforeLine: titleLines + 1 };
    checks.push(checkTitle(scannerFor(above, table, { goesOn: true }).scan([head], isWhole), titleLines));
  }
  return { layout, checks, titleLines };
}

function checkTitle({ lines, faults }: Batch, titleLines: number): Check {
  const fitting = lines.find((line) => !faults.has(line));
  return must('What is above the header is no row', undefined, fitting === undefined, {
    problem: `Line ${fitting} could be a title or a row`,
    expected: 'the header first',
    seen: `the names of the columns on line ${titleLines + 1}, and above them a line that fits the table`,
    remedy: `If it is a title, add skip-top=${titleLines}. If it is a row, add skip-top=0.`,
  });
}

function checkColumns(named: string[], expected: number, fields: number, table: Column[]): Check[] {
  const unknown = named.filter((name) => !table.some((column) => column.name === name));
  const twice = named.filter((name, index) => named.indexOf(name) !== index);
  const absent = table.filter(
    ({ name, generated, invisible, optional }) => !named.includes(name) && !generated && !(invisible && optional),
  );
  const required = absent.filter(({ optional }) => !optional).map(({ name }) => name);
  const remedy = `Name a column for each field with columns=, and ${IGNORED} for one to pass over. If the file was misread, set separator=, header= or skip-top=.`;
  return [
    must(
      'Each field has a column',
      undefined,
      fields === expected && unknown.length + twice.length === 0 && named.length > 0,
      {
        problem: 'The fields do not match the columns',
        expected: `fields for ${some(usualColumns(table), 20)}`,
        seen:
          unknown.length > 0
            ? `no column ${some(unknown.map((name) => name.slice(0, 64)))}`
            : twice.length > 0
              ? `${some(twice)} twice`
              : `${count(fields, 'field')} for ${count(named.length, 'column')}`,
        remedy,
      },
    ),
    (required.length > 0 ? must : should)('Each column has a field', undefined, absent.length === 0, {
      problem: 'A column has no field',
      expected: 'a field for each',
      seen: `none for ${some(required.length > 0 ? required : absent.map(({ name }) => name))}`,
      remedy: required.length > 0 ? `There is no default to use in its place. ${remedy}` : 'Defaults are used.',
    }),
  ];
}
