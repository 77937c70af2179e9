/** Works out from its beginning how a file is laid out, and which field goes into which column. */
import { type Dialect, type FieldRule, rowsOf, Scanner } from '../../../adapters/csv/scanner.js';
import type { Column } from '../../../adapters/mysql/columns.js';
import { count } from '../../../adapters/units.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { ruleFor } from './rules.js';

export const SEPARATORS = { comma: ',', semicolon: ';', tab: '\t', pipe: '|' };
/** In place of a column's name: a field that is passed over, and one that has no name and must be empty. */
export const IGNORED = '-';
const NAMELESS = '';

export interface Layout {
  dialect: Dialect;
  hasHeader: boolean;
  /** For each field. */
  columns: string[];
  /** The line on which the rows begin. */
  firstLine: number;
}

export interface Hints extends Omit<Dialect, 'separator'> {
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

export const rulesOf = ({ columns }: Layout, table: Column[]): FieldRule[] =>
  columns.map((name) => {
    if (name === NAMELESS)
      return { emptyIsNull: false, check: () => 'it has a value in a field that the header does not name' };
    const column = table.find((each) => each.name === name);
    return column && name !== IGNORED ? ruleFor(column) : { emptyIsNull: false };
  });

/** As people type a file: `1, "a", b`. Each separator has a space after it, or at least a quote or the line's end. */
function isSpaced(text: string, separator: string): boolean {
  const rest = text
    .replace(/"[^"]*("|$)/g, '"')
    .split(separator)
    .slice(1);
  return rest.some((field) => field.startsWith(' ')) && rest.every((field) => /^([ "\r\n]|$)/.test(field));
}

export function detectLayout(
  { head, isWhole }: Sample,
  table: Column[],
  hints: Hints,
): { layout: Layout; checks: Check[] } {
  // Excel reads, and some programs write, a first line that names the separator.
  const [, announced] = /^"?sep=(.)"?[\r\n]/i.exec(head.toString('latin1', 0, 10)) ?? [];
  const expected = (hints.columns ?? usualColumns(table)).length;
  const given = hints.separator ?? announced;
  const readings = (given ? [given] : Object.values(SEPARATORS)).map((separator) => {
    const spaced = !given && isSpaced(head.toString('latin1', 0, 4096), separator);
    const dialect = { separator, spaced, quoting: hints.quoting, keepsCr: hints.keepsCr, nullText: hints.nullText };
    const batch = new Scanner(dialect, undefined, announced ? 2 : 1).scan([head], isWhole);
    const rows = rowsOf(batch, 50);
    const first = (rows[0] ?? []).map((field) => field ?? '');
    const named = first.filter((field) => columnNamed(table, field)).length;
    const steady = !batch.problem && rows.every(({ length }) => length === first.length);
    const score =
      8 * named +
      4 * Number(first.length === expected) +
      2 * Number(steady && first.length > 1) +
      Number(first.length > 1);
    return { dialect, batch, first, named, score };
  });
  const { dialect, batch, first, named } = readings.reduce((best, each) => (each.score > best.score ? each : best));

  const hasHeader = hints.header ?? (named > 0 && named >= first.filter(Boolean).length / 2);
  const wanted = hints.columns ?? (hasHeader ? first : usualColumns(table));
  const columns = wanted.map((name) => {
    const column = isColumn(name) ? columnNamed(table, name) : undefined;
    return column?.generated ? IGNORED : (column?.name ?? name.trim());
  });
  const firstLine = batch.lines[hasHeader ? 1 : 0] ?? batch.nextLine;
  const layout = { dialect, hasHeader, columns, firstLine };
  return {
    layout,
    checks: first.length === 0 ? [] : checkColumns(columns.filter(isColumn), columns.length, first.length, table),
  };
}

function checkColumns(named: string[], expected: number, fields: number, table: Column[]): Check[] {
  const unknown = named.filter((name) => !table.some((column) => column.name === name));
  const twice = named.filter((name, index) => named.indexOf(name) !== index);
  const absent = table.filter(
    ({ name, generated, invisible, optional }) => !named.includes(name) && !generated && !(invisible && optional),
  );
  const required = absent.filter(({ optional }) => !optional).map(({ name }) => name);
  const remedy = `Name a column for each field with columns=, and ${IGNORED} for one to pass over. If the file was misread, set separator= or header=.`;
  return [
    must(
      'Each field has a column',
      undefined,
      fields === expected && unknown.length + twice.length === 0 && named.length > 0,
      {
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
      expected: 'a field for each',
      seen: `none for ${some(required.length > 0 ? required : absent.map(({ name }) => name))}`,
      remedy: required.length > 0 ? `There is no default to use in its place. ${remedy}` : 'Defaults are used.',
    }),
  ];
}
