import { appendFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import iconv from 'iconv-lite';
import { beforeEach, describe, expect, test } from 'vitest';
import { contentOf, emptyFolders, expectEverywhere, tablesIn, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { expectPrimary, holding } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  async setUp(world) {
    await withFolders(world);
    world.clusters.orders.maxLag = '1s';
  },
});
const db1 = () => world.db('db1');
const pathOf = (name) => join(world.folders.imports, name);

function request(content, params = '', name = 'rows.csv') {
  writeFileSync(pathOf(name), content);
  return world.request(`import-table orders table=shop.t file=${name} ${params}`);
}
const imported = async (...args) => (await request(...args)).approve();
const create = (columns) => db1().sql(`DROP TABLE IF EXISTS shop.t; CREATE TABLE shop.t (${columns})`);

/** About 10 MB, and so ten chunks. */
const MANY = 100_000;
const manyLines = () => Array.from({ length: MANY }, (_, index) => `${index + 1},${'x'.repeat(90)}`);
const tally = async (member = db1()) =>
  Object.values((await member.sql('SELECT COUNT(*), COUNT(DISTINCT id), MAX(id) FROM shop.t'))[0]);

async function expectTidy() {
  expect(await tablesIn(db1(), 'shop')).toEqual(['orders', 't']);
  expect(await db1().value('@@local_infile')).toBe(0);
}

beforeEach(() => emptyFolders(world));

describe('files as people save them', () => {
  const clean = 'id,name,price\n1,"Müller, ""Söhne""",1.50\n2,"two\nlines",\n3,C:\\temp;x,0.00\n';
  const rows = [
    [1, 'Müller, "Söhne"', '1.50'],
    [2, 'two\nlines', null],
    [3, 'C:\\temp;x', '0.00'],
  ];
  const semicolons = 'id;name;price\n1;"Müller, ""Söhne""";1.50\n2;"two\nlines";\n3;"C:\\temp;x";0.00\n';
  const tabs = '1\tMüller, "Söhne"\t1.50\n2\t"two\nlines"\t\\N\n3\tC:\\temp;x\t0.00\n';
  const crlf = (text) => text.replaceAll('\n', '\r\n');

  beforeEach(() => create('id INT PRIMARY KEY, name TEXT, price DECIMAL(6,2)'));

  test('the plan shows the separator, the header and the first rows', async () => {
    const run = await (await request(semicolons)).reaches('awaiting-approval');
    expect(run.text).toContain('Separator: semicolon. Header: yes. Columns: id, name and price.');
    expect(run.text).toContain('Line 3: id="2", name="two\\nlines", price=NULL');
    await (await run.approve()).reaches('succeeded');
    expect(run.text).toMatch(/Speed: [\d,]+ rows? a second.*Imported: 3 rows into shop.t/s);
    await expectEverywhere(world.set, 'shop', { orders: [], t: rows });
    await expectTidy();
    expect(JSON.stringify(await run.statements())).not.toContain('Söhne');
  });

  test.each([
    ['a byte-order mark and CRLF', `\uFEFF${crlf(clean)}`],
    ['empty lines, and none at the end', `\n${clean.replace('\n3', '\n\n,,\n \n3').trimEnd()}`],
    [
      'a space after each comma',
      'id, name, price\n1, "Müller, ""Söhne""", 1.50\n2, "two\nlines", \n3, C:\\temp;x, 0.00\n',
    ],
    ['gzip, and a line that names the separator', gzipSync(crlf(`sep=;\n${semicolons}`))],
    ['tabs in UTF-16, without a header', iconv.encode(crlf(tabs), 'utf-16le', { addBOM: true })],
    [
      'Windows-1252 and old line ends',
      iconv.encode(clean.replaceAll('\n', '\r'), 'windows-1252'),
      'encoding=windows-1252',
    ],
    [
      'all quoted, in another order, with a trailing comma',
      '"Price"," ID","Name",\n"1.50","1","Müller, ""Söhne""",\n"","2","two\nlines",\n"0","3","C:\\temp;x",\n',
    ],
    [
      'what SELECT INTO OUTFILE writes',
      tabs.replace('"two\nlines"', 'two\\\nlines').replace(':\\', ':\\\\'),
      'quoting=backslash',
    ],
  ])('%s', async (_, content, params) => {
    await (await imported(content, params)).reaches('succeeded');
    expect((await contentOf(db1(), 'shop')).t).toEqual(rows);
  });

  test.each([
    ['another encoding', iconv.encode(clean, 'windows-1252'), /line 2: it is not UTF-8.*encoding=windows-1252/s],
    ['a workbook', Buffer.from('504b030414000600', 'hex'), /an Excel workbook/],
    ['an unknown column', 'id,name,prize\n1,a,2\n', /no column prize/],
    ['a quote that is never closed', 'id,name,price\n1,a,2\n2,"b,3\n', /line 3: a quote is never closed/],
    ['a short row', 'id,name,price\n1,a,2\n2,b\n', /line 3: it has 2 fields, where 3 are expected/],
    ['a gzip that is cut off', gzipSync(clean).subarray(0, -12), /unexpected end of file/],
  ])('%s is refused with the cause', async (_, content, cause) => {
    expect((await (await request(content)).reaches('refused')).text).toMatch(cause);
  });

  test('a report with a title, dates and amounts as a spreadsheet shows them, and a total', async () => {
    await create('id INT PRIMARY KEY, day DATE, price DECIMAL(8,2)');
    const report = 'Prices 2026;;\n;;\nid;day;price\n1;01.02.2026;1.234,50\n2;31.12.2026;0,5\nTotal;;1.235,00\n';
    const run = await (await request(report)).reaches('awaiting-approval');
    expect(run.text).toMatch(/dates=dmy.*decimal=comma.*skip-top=2.*skip-bottom=1/);
    expect(run.text).toContain('Line 4: id="1", day="2026-02-01", price="1234.50"');
    await (await run.approve()).reaches('succeeded');
    expect(await db1().sql('SELECT CONCAT(day) AS day, price FROM shop.t')).toEqual([
      { day: '2026-02-01', price: '1234.50' },
      { day: '2026-12-31', price: '0.50' },
    ]);
  });

  test('a header alone changes nothing', async () => {
    await (await request('id,name,price\r\n')).reaches('unchanged');
  });
});

test('a file outside the configured folder is refused, and so is one that changes after the plan', async () => {
  await create('id INT PRIMARY KEY');
  writeFileSync(join(world.lab.folder, 'outside.csv'), 'id\n1\n');
  symlinkSync(join(world.lab.folder, 'outside.csv'), pathOf('link.csv'));
  for (const file of ['../outside.csv', join(world.lab.folder, 'outside.csv'), pathOf('../outside.csv'), 'link.csv']) {
    const run = await (await world.request(`import-table orders table=shop.t file=${file}`)).reaches('refused');
    expect(run.text).toContain('The file is outside the configured place');
  }
  const run = await (await request('id\n1\n')).reaches('awaiting-approval');
  appendFileSync(pathOf('rows.csv'), '2\n');
  await (await run.approve()).reaches('stale');
  expect(await world.ask('plan import-table orders table=mysql.user file=rows.csv')).toContain(
    'There is no such InnoDB table',
  );
  expect(await tally()).toEqual([0, 0, null]);
});

test.each([
  ['TINYINT', '1', '300'],
  ['INT', '1', '1.5'],
  ['INT NOT NULL', '1', ''],
  ['DECIMAL(4,2)', '1.25', '1.255'],
  ['FLOAT(5,1)', '1.5', '1.55'],
  ['VARCHAR(3)', 'abc', 'abcd'],
  ['VARCHAR(3) CHARSET latin1', 'ü', '😀'],
  ['DATE', '2027-01-31', '2027-02-30'],
  ['DATE', '2027-01-31', '2027-01-31 14:05:00'],
  ['DATE', '2027-01-31', '01-02-03'],
  ['DATETIME', '2027-01-31T14:05:00.000', '2027-01-31 14:05:00.6'],
  ['TIME', '14:05', '1405'],
  ["ENUM('a', 'b')", 'a', '2'],
  ['BIT(4)', '15', '16'],
  ['JSON', '1', '{oops'],
  ['INT UNIQUE', '1', '1'],
  ['INT CHECK (v > 0)', '1', '0'],
])('%s takes %j, and %j is named by its line', async (type, good, bad) => {
  await create(`id INT PRIMARY KEY, v ${type}`);
  const run = await request(`id,v\n1,${good}\n\n2,${bad}\n3,${good}\n`);
  // Only keys and constraints are left to the server.
  if (/UNIQUE|CHECK/.test(type)) await (await run.approve()).reaches('partial');
  else await run.reaches('refused');
  expect(run.text).toMatch(/lines? 4\b/);
  expect(await db1().sql('SELECT id FROM shop.t')).toEqual(run.state === 'partial' ? [{ id: 1 }] : []);
});

describe('a file of many chunks', () => {
  test('is refused with all of its bad lines, before any row is written', async () => {
    await create('id INT PRIMARY KEY, v VARCHAR(90)');
    const lines = manyLines()
      .with(40_000, 'x,y')
      .with(89_999, `90000,${'secret'.repeat(16)}`);
    const run = await (await request(lines.join('\n'))).reaches('refused');
    expect(run.text).toMatch(/2 lines of the file do not fit.*line 40001: .* id .*line 90000: .* v .*too long/s);
    expect(await run.lists()).toEqual([expect.stringMatching(/40001,.*90000,/s)]);
    expect(run.text).not.toContain('secret');
    expect(await tally()).toEqual([0, 0, null]);
  });

  test('stops at a duplicate key with exactly the rows before it, and goes on from there', async () => {
    await create('id INT PRIMARY KEY, v VARCHAR(90)');
    const lines = manyLines();
    const run = await (await imported(lines.with(76_543, '76543,again').join('\n'))).reaches('partial');
    expect(run.text).toMatch(/line 76544 of rows.csv: Duplicate entry.*76,543 rows before it.*from-line=76544/s);
    expect(await tally()).toEqual([76_543, 76_543, 76_543]);
    await expectTidy();

    const repeated = await (await imported(lines.join('\n'))).reaches('refused');
    expect(repeated.text).toMatch(/line 1 of rows.csv: Duplicate entry … for key.*No row was loaded/s);
    await (await imported(lines.join('\n'), 'from-line=76544')).reaches('succeeded');
    expect(await tally(world.db('db3'))).toEqual([MANY, MANY, MANY]);
  });

  test('loads rows that refer to earlier chunks, and finds a key that two chunks share', SLOW, async () => {
    await create('id INT PRIMARY KEY, v VARCHAR(90), parent INT, FOREIGN KEY (parent) REFERENCES t (id)');
    const lines = manyLines()
      .slice(0, 40_000)
      .map((line, index) => `${line},${index || ''}`);
    const run = await (await imported(lines.with(33_000, '29000,again,').join('\n'))).reaches('partial');
    expect(run.text).toContain('line 33001 of rows.csv: Duplicate entry');
    expect(await tally()).toEqual([33_000, 33_000, 33_000]);
  });

  test('waits for a replica that lags, and a second attempt doubles and misses no row', async () => {
    // Without a unique key, nothing but the import itself keeps a row from being doubled.
    await create('n INT AUTO_INCREMENT PRIMARY KEY, id INT, v VARCHAR(90), KEY (v, id)');
    await db1().sql(
      'CREATE TRIGGER shop.slow BEFORE INSERT ON shop.t FOR EACH ROW DO IF(NEW.id % 5000 = 0, SLEEP(0.3), 0)',
    );
    await world.set.awaitInStep(db1());
    const blocker = await holding(world.db('db3'), undefined, 'LOCK TABLES shop.t READ');
    const run = await imported(manyLines().join('\n'), 'columns=id,v threads=2');
    await run.shows(/waiting: db3 is \d+ s behind db1/);
    const [held] = await tally();
    expect(held).toBeLessThan(MANY);

    await blocker.end();
    await expect.poll(async () => (await tally())[0], { interval: 10 }).toBeGreaterThan(held);
    await run.replaceAttempt(async () => expect((await tally())[0]).toBeLessThan(MANY));
    await run.reaches('succeeded');
    expect((await run.figure('Imported')).value).toBe(MANY);
    for (const member of world.set.members) expect(await tally(member)).toEqual([MANY, MANY, MANY]);
    await expectTidy();
    await expectPrimary(world.set, 'db1');
  });

  test('shows rows a second and time left, and Cancel says where to go on', async () => {
    await create('id INT PRIMARY KEY, v VARCHAR(90)');
    await db1().sql(
      "CREATE TRIGGER shop.held BEFORE INSERT ON shop.t FOR EACH ROW DO IF(NEW.id = 60000, GET_LOCK('held', 120), 0)",
    );
    const blocker = await holding(db1(), undefined, "DO GET_LOCK('held', 0)");
    const run = await imported(manyLines().join('\n'), 'threads=2');
    await run.shows(/[\d,]+ rows, [\d,]+ rows a second, about \d+ s left/);
    await run.press('cancel');
    await run.reaches('cancelled');
    await blocker.end();
    const { value: line } = await run.figure('To load the rest');
    expect(await tally()).toEqual([line - 1, line - 1, line - 1]);
    await expectTidy();
  });
});
