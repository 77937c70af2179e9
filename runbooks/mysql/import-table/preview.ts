/** What the approver is shown of the file. */
import { type Batch, rowsOf } from '../../../adapters/csv/scanner.js';
import { count, formatSize } from '../../../adapters/units.js';
import { attach } from '../../kit/attachments.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Attachment, Check } from '../../kit/plan.js';
import { type Lines, linesIn, some } from '../../kit/words.js';
import { readText } from './file.js';
import { type Inspection, inspect, MOST_LISTED } from './inspect.js';
import { detectLayout, type Hints, type Layout, type Sample, SEPARATORS, scannerFor } from './layout.js';
import type { Found } from './survey.js';

const SAMPLE_BYTES = 1024 ** 2;
const ROWS_SHOWN = 3;
const FIELDS_SHOWN = 12;
const LONGEST_VALUE = 40;
const KINDS_SHOWN = 12;
const LINES_SHOWN = 30;

export interface Preview {
  layout: Layout;
  checks: Check[];
  effects: string[];
  rows: number;
  attachments?: Attachment[];
}

async function sampleOf(bytes: AsyncIterable<Buffer>): Promise<Sample> {
  let head = Buffer.alloc(0);
  for await (const block of bytes) {
    head = Buffer.concat([head, block]);
    if (head.length > SAMPLE_BYTES) return { head, isWhole: false };
  }
  return { head, isWhole: true };
}

const show = (value: string | null): string =>
  value === null ? 'NULL' : JSON.stringify(value.length > LONGEST_VALUE ? `${value.slice(0, LONGEST_VALUE)}…` : value);

export async function preview(
  { file, columns }: Found,
  hints: Hints & { encoding?: string; fromLine?: number; skipBottom?: number },
): Promise<Preview> {
  const { bytes, gzipped, encoding } = await readText(file, hints.encoding);
  const sample = await sampleOf(bytes);
  if (sample.head.subarray(0, 4).includes(0))
    throw new Error('It is not text. If it is UTF-16, say so with encoding=utf-16le');
  const { layout: detected, checks, titleLines } = detectLayout(sample, columns, hints);
  if (anyFailed(checks)) return { layout: detected, checks, effects: [], rows: 0 };

  const open = async (): Promise<typeof bytes> => (await readText(file, hints.encoding)).bytes;
  const firstLine = Math.max(detected.firstLine, hints.fromLine ?? 1);
  const inspection = await inspect(open, { ...detected, firstLine }, columns, hints.skipBottom);
  const { layout, rows } = inspection;
  // Which lines are bad depends on how the doubts are settled.
  const isSettled = !anyFailed(inspection.checks);
  checks.push(...inspection.checks, ...(isSettled ? checkLines(inspection) : []), warnOfEscapes(inspection));

  // With from-line= the first rows may be far in. The file's own first rows show how it is read just as well.
  const scan = (fromLine: number): Batch =>
    scannerFor(layout, columns, { fromLine, goesOn: true }).scan([sample.head], sample.isWhole);
  const shown = [scan(firstLine), scan(detected.firstLine)].find(({ lines }) => lines.length > 0);
  const firstRows = (shown ? rowsOf(shown, ROWS_SHOWN) : []).map((row, index) => {
    const values = row.flatMap((value, at) =>
      columns.some(({ name }) => name === layout.columns[at]) ? `${layout.columns[at]}=${show(value)}` : [],
    );
    return `Line ${shown?.lines[index]}: ${values.slice(0, FIELDS_SHOWN).join(', ')}${values.length > FIELDS_SHOWN ? ', …' : ''}`;
  });
  return {
    ...{ layout, checks, rows },
    effects: linesIn([
      `${file.key}: ${count(rows, 'row')}, ${formatSize(file.bytes)}${gzipped ? ', gzipped' : ''}, ${encoding}. ${describeDialect(layout)}`,
      describeReading(inspection, titleLines),
      firstRows,
    ]),
    attachments: isSettled && inspection.badLines > 0 ? [listOf(inspection)] : undefined,
  };
}

function describeDialect({ dialect: { separator, spaced }, hasHeader, columns }: Layout): string {
  const name = Object.entries(SEPARATORS).find(([, sign]) => sign === separator)?.[0] ?? show(separator);
  return `Separator: ${name}${spaced ? ' and a space' : ''}. Header: ${hasHeader ? 'yes' : 'no'}. Columns: ${some(columns.filter(Boolean), 30)}.`;
}

const describeReading = ({ layout: { dates, decimal, beforeLine }, footRows }: Inspection, titleLines: number): Lines =>
  linesIn([
    dates && `Dates have the ${dates === 'dmy' ? 'day' : 'month'} first (dates=${dates}).`,
    decimal &&
      `Numbers have a decimal ${decimal}, and a ${decimal === 'point' ? 'comma' : 'point'} separates thousands (decimal=${decimal}).`,
    titleLines > 0 && `Passed over at the top: ${count(titleLines, 'line')} (skip-top=${titleLines}).`,
    footRows > 0 &&
      `Passed over at the bottom, from line ${beforeLine} on: ${count(footRows, 'row')} (skip-bottom=${footRows}).`,
  ]).join(' ');

/** One check for each thing that is wrong, with all the lines that have it. */
function checkLines({ faults, badLines, layout, lastLine }: Inspection): Check[] {
  const kinds = new Map<string, number[]>();
  for (const [line, fault] of faults) kinds.get(fault)?.push(line) ?? kinds.set(fault, [line]);
  const lines = [...kinds]
    .slice(0, KINDS_SHOWN)
    .map(([fault, all]) => `${all.length > 1 ? 'lines' : 'line'} ${some(all.map(String), LINES_SHOWN)}: ${fault}`);
  const isCut = kinds.size > KINDS_SHOWN || [...kinds.values()].some(({ length }) => length > LINES_SHOWN + 1);
  const remedy = linesIn([
    'Correct the file, or say how to read it.',
    !layout.hasHeader &&
      faults.has(layout.firstLine) &&
      `If line ${layout.firstLine} is a title or a header, add skip-top=${layout.firstLine}.`,
    faults.has(lastLine) && `If line ${lastLine} is a total or a note, add skip-bottom=1.`,
    isCut &&
      `bad-lines.csv, in the thread of the run's card, has ${badLines > MOST_LISTED ? `the first ${count(MOST_LISTED, 'line')}` : 'them all'}.`,
  ]).join(' ');
  const seen = lines.join('; ');
  const check = must('Every line fits the table', undefined, badLines === 0, {
    problem: `${count(badLines, 'line')} of the file ${badLines === 1 ? 'does' : 'do'} not fit the table`,
    expected: 'rows that fit it as they are',
    seen,
    remedy,
  });
  return [badLines === 0 ? check : { ...check, detail: `At ${seen}.` }];
}

const listOf = ({ faults }: Inspection): Attachment =>
  attach('bad-lines.csv', 'The lines that do not fit', { columns: ['line', 'problem'], rows: [...faults] });

const warnOfEscapes = ({ layout, hasEscapes }: Inspection): Check =>
  should('It has no backslash escapes', undefined, layout.dialect.quoting === 'backslash' || !hasEscapes, {
    problem: 'The file has backslash escapes',
    expected: 'none',
    seen: 'some, such as \\n or \\\\',
    remedy: 'They are loaded as they stand. For a file from SELECT INTO OUTFILE, add quoting=backslash.',
  });
