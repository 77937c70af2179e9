import { Readable } from 'node:stream';
import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { readDate, readNumber } from '../../adapters/csv/notation.js';
import { rowsOf } from '../../adapters/csv/scanner.js';
import { toColumn } from '../../adapters/mysql/columns.js';
import { inspect } from '../../runbooks/mysql/import-table/inspect.js';
import { detectLayout, scannerFor } from '../../runbooks/mysql/import-table/layout.js';
import { fc } from '../support/properties.js';

const table = [
  ['id', 'int', 0],
  ['day', 'date', null],
  ['price', 'decimal(12,3)', 3],
].map(([name, declared, scale]) =>
  toColumn({ name, declared, scale, type: /\w+/.exec(declared)[0], collation: null, nullable: 'YES', extra: '' }),
);

/** The rows that would be loaded, or else what the plan would say. */
async function read(text, { skipBottom, ...hints } = {}) {
  const head = Buffer.from(text);
  const top = detectLayout({ head, isWhole: true }, table, { quoting: 'quotes', nullText: '\\N', ...hints });
  const { layout, checks, faults } = await inspect(async () => Readable.from([head]), top.layout, table, skipBottom);
  const failed = [...top.checks, ...checks].find(({ status }) => status === 'fail');
  if (failed) return failed.remedy;
  if (faults.size > 0) return [...faults].map(([line, fault]) => `${line}: ${fault}`).join('\n');
  return rowsOf(scannerFor(layout, table).scan([head], true));
}

const days = fc.integer({ min: 0, max: 60_000 }).map((days) => DateTime.utc(1900).plus({ days }));

test('a date is read as it was written', () => {
  const [dayFirst, monthFirst] = [
    ['dd/MM/yyyy', 'd.M.yyyy', 'dd-MM-yyyy'],
    ['M/d/yyyy', 'MM-dd-yyyy'],
  ];
  const plain = ['yyyy-MM-dd', 'yyyy/M/d', 'MMM d, yyyy', 'd MMMM yyyy', 'dd-MMM-yyyy', 'cccc, MMMM d, yyyy'];
  fc.assert(
    fc.property(days, (day) => {
      const [iso, as] = [day.toISODate(), (format) => readDate(day.toFormat(format, { locale: 'en-US' }))];
      for (const format of dayFirst) expect(as(format)[0]).toBe(iso);
      for (const format of monthFirst) expect(as(format)[1]).toBe(iso);
      for (const format of plain) expect(as(format)).toEqual([iso, iso]);
    }),
  );
});

test('a number is read as each country writes it', () => {
  const signs = { 'en-US': 0, 'en-IN': 0, 'de-CH': 0, 'de-DE': 1, 'fr-FR': 1, 'sv-SE': 1 };
  fc.assert(
    fc.property(fc.integer(), fc.constantFrom(...Object.keys(signs)), (cents, locale) => {
      const written = (cents / 100).toLocaleString(locale, { minimumFractionDigits: 2 });
      expect(readNumber(written)).toEqual([undefined, undefined].with(signs[locale], (cents / 100).toFixed(2)));
    }),
  );
});

describe('a file', () => {
  const rows = [
    ['1', '2026-02-01', '1234.5'],
    ['2', '2026-12-31', '7'],
  ];
  const clean = 'id,day,price\n1,2026-02-01,1234.5\n2,2026-12-31,7\n';

  test.each([
    ['id,day,price\n1,01/02/2026,"1,234.5"\n2,31/12/2026,7\n'],
    ['id,day,price\n1,2/1/2026,1234.5\n2,12/31/2026,7\n'],
    ['id;day;price\n1;01.02.2026;1.234,5\n2;31.12.2026;7\n'],
    ['id,day,price\n1,"Feb 1, 2026","1234,5"\n2,"Dec 31, 2026",7\n'],
    [`Prices,,\n"Made on 1 May, by hand"\n\n${clean}`],
    [`${clean},,\nTotal,,"1,241.5"\n`],
    [`Prices\n${clean.replace(/.*\n/, '')}`, { skipTop: 1 }],
    [`${clean},,1241.5\n`, { skipBottom: 1 }],
  ])('%j can mean only one thing', async (text, hints) => {
    expect(await read(text, hints)).toEqual(rows);
  });

  test.each([
    ['id,day,price\n1,01/02/2026,1\n', 'dates=dmy', { dates: 'mdy' }, ['1', '2026-01-02', '1']],
    ['id,day,price\n1,,"1,234"\n', 'decimal=point', { decimal: 'comma' }, ['1', null, '1.234']],
    ['id;day;price\n1;;1.234\n', 'decimal=comma', { decimal: 'comma' }, ['1', null, '1234']],
    ['7,,\nid,day,price\n1,,2\n', 'skip-top=1', { skipTop: 1 }, ['1', null, '2']],
  ])('%j can mean two, until %s or the like settles it', async (text, remedy, hints, row) => {
    expect(await read(text)).toContain(remedy);
    expect(await read(text, hints)).toEqual([row]);
  });

  test('that mixes its notations has the odd lines named', async () => {
    const lines = ['id;day;price', '1;31/12/2026;1,5', '2;12/31/2026;2,5', '3;30/12/2026;3.5', '4;1/2/26;4', 'x;;'];
    expect(await read(lines.join('\n'))).toMatch(
      /^3: .*day first\n4: .*decimal comma\n5: .*year of two digits.*\n6: .*not a whole number$/,
    );
  });
});
