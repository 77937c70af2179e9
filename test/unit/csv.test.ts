import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { rowsOf, Scanner } from '../../adapters/csv/scanner.js';
import { openText } from '../../adapters/csv/text.js';
import { batchesOf } from '../../runbooks/mysql/import-table/file.js';
import { detectLayout } from '../../runbooks/mysql/import-table/layout.js';
import { cuts, cutUp } from '../support/blocks.js';
import { fc } from '../support/properties.js';

const dialect = { separator: ',', quoting: 'quotes', keepsCr: true, nullText: '\\N' };

function scan(text, { cuts = [], fromLine, ...more } = {}) {
  const scanner = new Scanner({ ...dialect, ...more }, undefined, fromLine);
  const batches = cutUp(Buffer.from(text), cuts).map((block, index) => scanner.scan([block], index === cuts.length));
  return {
    rows: batches.flatMap((batch) => rowsOf(batch)),
    lines: batches.flatMap(({ lines }) => lines),
    problem: batches.find(({ problem }) => problem)?.problem,
  };
}

const value = fc.string({ unit: fc.constantFrom(...'a1 ,;|\t"\\N\r\né😀\0'), maxLength: 6 });
const file = fc
  .record({
    rows: fc.array(fc.array(value, { maxLength: 3 }), { maxLength: 6 }),
    separator: fc.constantFrom(...',;\t|'),
    end: fc.constantFrom('\n', '\r\n', '\n\n'),
    quotesAll: fc.boolean(),
    endsLast: fc.boolean(),
  })
  .map(({ rows: rest, separator, end, quotesAll, endsLast }) => {
    const rows = rest.map((row, index) => [String(index), ...row]);
    const field = (text) => (quotesAll || /[",;|\t\r\n]|^\\N$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    return {
      rows,
      separator,
      text: rows.map((row) => row.map(field).join(separator)).join(end) + (endsLast ? end : ''),
    };
  });

describe('the scanner', () => {
  test('reads what was written, as csv-parse does, wherever the blocks end', () => {
    fc.assert(
      fc.property(file, cuts, ({ rows, separator, text }, cuts) => {
        expect(scan(text, { separator, cuts })).toMatchObject({ rows, problem: undefined });
        const options = {
          delimiter: separator,
          record_delimiter: ['\r\n', '\n'],
          relax_column_count: true,
          skip_empty_lines: true,
        };
        expect(parse(text, options)).toEqual(rows);
      }),
    );
  });

  test('from the line of any row on, gives that row and the rest', () => {
    fc.assert(
      fc.property(file, cuts, fc.nat(), ({ rows, separator, text }, cuts, pick) => {
        fc.pre(rows.length > 0);
        const [{ lines }, index] = [scan(text, { separator }), pick % rows.length];
        expect(text.split('\n')[lines[index] - 1]).toMatch(new RegExp(`^"?${index}`));
        expect(scan(text, { separator, cuts, fromLine: lines[index] }).rows).toEqual(rows.slice(index));
      }),
    );
  });

  test('reads any text the same, in one block or in many', () => {
    const quoting = fc.constantFrom('quotes', 'none', 'backslash');
    fc.assert(
      fc.property(
        fc.array(value),
        cuts,
        quoting,
        fc.boolean(),
        fc.boolean(),
        (parts, cuts, quoting, keepsCr, spaced) => {
          expect(scan(parts.join(''), { quoting, keepsCr, spaced, cuts })).toEqual(
            scan(parts.join(''), { quoting, keepsCr, spaced }),
          );
        },
      ),
      { numRuns: 3000 },
    );
  });

  test('takes only an unquoted mark for NULL', () => {
    expect(scan('\\N,"\\N",,""').rows).toEqual([[null, '\\N', '', '']]);
    expect(scan('a,\\N,,""', { nullText: '' }).rows).toEqual([['a', '\\N', null, '']]);
  });
});

test('text is the same in every Unicode encoding, wherever the blocks end', async () => {
  const encodings = {
    utf8: (text) => Buffer.from(text),
    le: (text) => Buffer.from(text, 'utf16le'),
    be: (text) => Buffer.from(text, 'utf16le').swap16(),
  };
  await fc.assert(
    fc.asyncProperty(
      fc.array(value),
      fc.constantFrom(...Object.values(encodings)),
      cuts,
      async (parts, encode, cuts) => {
        const text = `a${parts.join('')}`;
        const { bytes } = await openText(Readable.from(cutUp(encode(`\uFEFF${text}`), cuts)));
        expect((await buffer(bytes)).toString()).toBe(text);
      },
    ),
  );
});

describe('the layout', () => {
  const table = ['id', 'full_name', 'total'].map((name) => ({
    name,
    type: 'text',
    optional: name !== 'id',
    generated: false,
    invisible: false,
  }));
  const detect = (text, hints = {}, columns = table) =>
    detectLayout({ head: Buffer.from(text), isWhole: true }, columns, { ...dialect, separator: undefined, ...hints });

  test.each([
    ['1;"a,b,c";1,5\n2;d;2,5\n', { dialect: { separator: ';' }, hasHeader: false, firstLine: 1 }],
    ['1\ta, b, c\t2\n2\td\t3\n', { dialect: { separator: '\t' }, hasHeader: false }],
    [
      '\nTotal|ID|Full Name\n\n1|2|a\n',
      { dialect: { separator: '|' }, columns: ['total', 'id', 'full_name'], firstLine: 4 },
    ],
    ['1,total,3\n', { hasHeader: false }],
    ['1, "a,b", 3\n2, c, \n', { dialect: { separator: ',', spaced: true } }],
    ['1, indented,3\n', { dialect: { spaced: false } }],
  ])('of %j', (text, layout) => {
    expect(detect(text)).toMatchObject({ layout, checks: [{ status: 'pass' }, { status: 'pass' }] });
  });

  test('passes over a generated column, and names what does not fit', () => {
    expect(detect('id,full_name,total\n', {}, table.with(2, { ...table[2], generated: true })).layout.columns).toEqual([
      'id',
      'full_name',
      '-',
    ]);
    expect(detect('id,id\n').checks[0]).toMatchObject({ status: 'fail', seen: 'id twice' });
    expect(detect('total\n').checks[1]).toMatchObject({ status: 'fail', seen: 'none for id' });
    expect(detect('1,2\n').checks[0]).toMatchObject({ status: 'fail', seen: '2 fields for 3 columns' });
    expect(detect('1,2\n', { columns: ['-', 'ID'] })).toMatchObject({
      layout: { columns: ['-', 'id'] },
      checks: [{ status: 'pass' }, { status: 'warn' }],
    });
  });
});

test('a row that never ends is refused at the limit, after few readings of it', async () => {
  async function* endless() {
    for (;;) yield Buffer.alloc(64 * 1024, 'x');
  }
  const batches = [];
  for await (const batch of batchesOf(endless(), new Scanner({ separator: ',', quoting: 'quotes', nullText: '' })))
    batches.push(batch);
  expect(batches.at(-1).problem).toContain('longer than 64 MB');
  expect(batches.length).toBeLessThan(10);
});
