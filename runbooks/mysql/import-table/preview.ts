/** What the approver is shown of the file. */
import { isUtf8 } from 'node:buffer';
import { rowsOf, Scanner } from '../../../adapters/csv/scanner.js';
import { formatSize } from '../../../adapters/units.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { readText } from './file.js';
import { detectLayout, type Hints, type Layout, rulesOf, type Sample, SEPARATORS } from './layout.js';
import type { Found } from './survey.js';

const SAMPLE_BYTES = 1024 ** 2;
const ROWS_SHOWN = 3;
const FIELDS_SHOWN = 12;
const LONGEST_VALUE = 40;

export interface Preview {
  layout: Layout;
  checks: Check[];
  effects: string[];
  isEmpty: boolean;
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
  hints: Hints & { encoding?: string; fromLine?: number },
): Promise<Preview> {
  const { bytes, gzipped, encoding } = await readText(file, hints.encoding);
  const sample = await sampleOf(bytes);
  if (sample.head.subarray(0, 4).includes(0))
    throw new Error('It is not text. If it is UTF-16, say so with encoding=utf-16le');
  const { layout, checks } = detectLayout(sample, columns, hints);
  const { dialect, hasHeader } = layout;
  // With from-line= the first rows may be far in. The file's own first rows show how it is read just as well.
  const firstLine = Math.max(layout.firstLine, hints.fromLine ?? 1);
  const scan = (from: number, checked: boolean): ReturnType<Scanner['scan']> =>
    new Scanner(
      dialect,
      rulesOf(layout, columns).map((rule) => (checked ? rule : { emptyIsNull: rule.emptyIsNull })),
      from,
    ).scan([sample.head], sample.isWhole);
  const batch = scan(firstLine, true);
  const shown = batch.lines.length > 0 ? batch : scan(layout.firstLine, false);
  if (!anyFailed(checks)) checks.push(...checkSample(batch, layout));

  const separator =
    Object.entries(SEPARATORS).find(([, sign]) => sign === dialect.separator)?.[0] ?? show(dialect.separator);
  const rows = rowsOf(shown, ROWS_SHOWN).map((row, index) => {
    const values = row.flatMap((value, at) =>
      columns.some(({ name }) => name === layout.columns[at]) ? `${layout.columns[at]}=${show(value)}` : [],
    );
    return `Line ${shown.lines[index]}: ${values.slice(0, FIELDS_SHOWN).join(', ')}${values.length > FIELDS_SHOWN ? ', …' : ''}`;
  });
  return {
    layout: { ...layout, firstLine },
    checks,
    isEmpty: sample.isWhole && batch.lines.length === 0,
    effects: [
      `${file.key}: ${formatSize(file.bytes)}${gzipped ? ', gzipped' : ''}, ${encoding}. Separator: ${separator}${dialect.spaced ? ' and a space' : ''}. Header: ${hasHeader ? 'yes' : 'no'}. Columns: ${some(layout.columns.filter(Boolean), 30)}.`,
      ...rows,
    ],
  };
}

function checkSample(
  { problem, nextLine, data, ends, lines }: ReturnType<Scanner['scan']>,
  { dialect }: Layout,
): Check[] {
  const foreign = lines.find((_, index) => !isUtf8(data.subarray(ends[index - 1] ?? 0, ends[index])));
  return [
    must('Its first rows are well formed', undefined, !problem, {
      expected: 'rows that fit the table as they are',
      seen: `line ${nextLine}: ${problem}`,
      remedy: 'Correct the file, or say how to read it. The help of import-table has the options.',
    }),
    must('Its encoding is known', undefined, foreign === undefined, {
      expected: 'UTF-8',
      seen: `other bytes on line ${foreign}`,
      remedy: "Name the encoding. Excel's plain CSV is mostly encoding=windows-1252.",
    }),
    should(
      'It has no backslash escapes',
      undefined,
      dialect.quoting === 'backslash' || !/\\\\(\\\\|[tn0])/.test(data.toString('latin1')),
      {
        expected: 'none',
        seen: 'some, such as \\n or \\\\',
        remedy: 'They are loaded as they stand. For a file from SELECT INTO OUTFILE, add quoting=backslash.',
      },
    ),
  ];
}
