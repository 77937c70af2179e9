/** Reads the whole file for the plan, so that no bad line is first met with half of the rows loaded. */

import { isUtf8 } from 'node:buffer';
import { type Batch, rowAt } from '../../../adapters/csv/scanner.js';
import type { Column } from '../../../adapters/mysql/columns.js';
import type { Bytes } from '../../../adapters/streams.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { batchesOf } from './file.js';
import { conventionsOf, type Layout, scannerFor } from './layout.js';
import type { Conventions } from './rules.js';

export interface Inspection {
  /** With what the whole file has shown. */
  layout: Layout;
  rows: number;
  /** By line, what is wrong with the first `MOST_LISTED` bad ones. */
  faults: Map<number, string>;
  badLines: number;
  /** How many rows at the bottom are passed over. */
  footRows: number;
  /** Where the last row of all begins. */
  lastLine: number;
  hasEscapes: boolean;
  /** What can mean two things. */
  checks: Check[];
}

interface Row {
  line: number;
  fields: (string | null)[];
  isBad: boolean;
}

export const MOST_LISTED = 10_000;
const NOT_UTF8 = "it is not UTF-8. Name the encoding: Excel's plain CSV is mostly encoding=windows-1252";
const MOST_TOTALS = 3;
const TOTAL = /^\s*((grand |sub ?)?tota(ls?|le|al)|sum(me)?|gesamt\w*)\s*:?\s*$/i;

export async function inspect(
  open: () => Promise<Bytes>,
  given: Layout,
  table: Column[],
  skipBottom?: number,
): Promise<Inspection> {
  const conventions = conventionsOf(given);
  const tailRows = skipBottom ?? MOST_TOTALS;
  let read = await readAll(await open(), given, table, conventions, tailRows);
  const { dates, decimal } = conventions;
  const layout = { ...given, dates: dates.found, decimal: decimal.found };
  // Only then can a verdict be wrong, since either order of a date in doubt is a valid one.
  if (decimal.wasMixed || dates.votes.every(Boolean))
    read = await readAll(await open(), layout, table, conventionsOf(layout), tailRows);

  const { tail, faults } = read;
  const isTotal = ({ fields }: Row): boolean => TOTAL.test(fields.find((field) => field?.trim()) ?? '');
  const foot = skipBottom === undefined ? tail.slice(tail.findLastIndex((row) => !isTotal(row)) + 1) : tail;
  for (const { line } of foot) faults.delete(line);
  return {
    ...read,
    layout: { ...layout, beforeLine: foot[0]?.line },
    rows: read.rows - foot.length,
    badLines: read.badLines - foot.filter(({ isBad }) => isBad).length,
    footRows: foot.length,
    checks: [...checkConventions(conventions), ...(skipBottom === undefined ? checkFoot(foot) : [])],
  };
}

async function readAll(
  text: Bytes,
  layout: Layout,
  table: Column[],
  conventions: Conventions,
  tailRows: number,
): Promise<Pick<Inspection, 'rows' | 'faults' | 'badLines' | 'lastLine' | 'hasEscapes'> & { tail: Row[] }> {
  const found = {
    rows: 0,
    faults: new Map<number, string>(),
    badLines: 0,
    lastLine: 0,
    hasEscapes: false,
    tail: [] as Row[],
  };
  for await (const batch of batchesOf(text, scannerFor(layout, table, { goesOn: true, conventions }))) {
    const { lines, faults, problem, nextLine } = batch;
    markForeign(batch);
    if (problem) faults.set(nextLine, `${problem}, so nothing after it could be read`);
    for (const [line, fault] of [...faults].sort(([a], [b]) => a - b))
      if (++found.badLines <= MOST_LISTED) found.faults.set(line, fault);
    const last = lines.slice(Math.max(0, lines.length - tailRows));
    const rows = last.map((line, at) => ({
      line,
      fields: rowAt(batch, lines.length - last.length + at),
      isBad: faults.has(line),
    }));
    found.tail = [...found.tail, ...rows].slice(Math.max(0, found.tail.length + rows.length - tailRows));
    found.rows += lines.length;
    found.lastLine = lines.at(-1) ?? found.lastLine;
    found.hasEscapes ||= batch.data.includes('\\\\') && /\\\\(\\\\|[tn0])/.test(batch.data.toString('latin1'));
  }
  return found;
}

function markForeign({ data, ends, lines, faults }: Batch): void {
  if (isUtf8(data)) return;
  for (const [index, line] of lines.entries())
    if (!isUtf8(data.subarray(ends[index - 1] ?? 0, ends[index]))) faults.set(line, NOT_UTF8);
}

function checkConventions({ dates, decimal, doubtsComma, hasSemicolons }: Conventions): Check[] {
  // Among commas or tabs, 1.234 is as MySQL itself writes it.
  const isNumberInDoubt = decimal.doubted.size > 0 && (doubtsComma || hasSemicolons);
  return [
    must('Its dates mean one thing', undefined, dates.found !== undefined || dates.doubted.size === 0, {
      problem: 'Its dates can be read in two ways',
      expected: 'a day above 12, to show which part is the day',
      seen: `none in ${some([...dates.doubted])}`,
      remedy: 'Add dates=dmy if 01/02/2027 is 1 February, or dates=mdy if it is 2 January.',
    }),
    must('Its numbers mean one thing', undefined, decimal.found !== undefined || !isNumberInDoubt, {
      problem: 'Its numbers can be read in two ways',
      expected: 'a number that shows which sign is the decimal one',
      seen: `only ones with three digits after the sign, in ${some([...decimal.doubted])}`,
      remedy: 'Add decimal=point if 1,234 is over a thousand, or decimal=comma if 1.234 is.',
    }),
  ];
}

function checkFoot(foot: Row[]): Check[] {
  const fitting = foot.find(({ isBad }) => !isBad);
  if (!fitting) return [];
  return [
    must('What is called a total is no row', undefined, false, {
      problem: `Line ${fitting.line} could be a total or a row`,
      expected: 'rows down to the end',
      seen: 'a line at the bottom that is called a total, and fits the table',
      remedy: `If it is a total, add skip-bottom=${foot.length}. If it is a row, add skip-bottom=0.`,
    }),
  ];
}
