/** What an auditor does with the built command line: export a quarter, and check it or the trail for tampering. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'libsql';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hashRow, rowOf } from '../../adapters/audit/record.js';
import { AuditStore } from '../../adapters/audit/store.js';
import { prepareExport } from '../../bot/audit/export.js';
import { verifyExport } from '../../infra/cli/verify-export.js';
import { fc } from '../support/properties.js';
import { cli } from '../support/site.js';

const folder = mkdtempSync(join(tmpdir(), 'dbabot-export-'));
const config = join(folder, 'dbabot.yaml');
/** The fifth waited for the trail, so it is older than its neighbours. */
const DAYS = [
  '2020-03-31',
  '2020-04-01',
  '2020-05-01',
  '2020-05-02',
  '2020-03-30',
  '2020-06-01',
  '2020-06-30',
  '2020-07-01',
];
let audit;
let quarter;

async function trailWith(name, summaries) {
  const store = await AuditStore.open(join(folder, name));
  for (const [n, summary] of summaries.entries()) {
    const entry = { key: `k${n}`, at: `${DAYS[n % 8]}T23:59:59.000Z`, kind: 'test', cluster: n % 2 ? 'x' : 'y' };
    await store.append({ ...entry, actor: { id: 'U1', name: summary }, summary, data: { summary } });
  }
  return store;
}

const exported = async (...args) => (await cli('audit', 'export', ...args, '--config', config)).stdout;

function saved(text) {
  writeFileSync(join(folder, 'export'), text);
  return join(folder, 'export');
}

beforeAll(async () => {
  const cluster = (host) => ({ engine: 'mysql', members: { db1: host }, user: 'a', password: 'b' });
  writeFileSync(config, JSON.stringify({ dataDir: '.', clusters: { x: cluster('a'), y: cluster('b') } }));
  audit = await trailWith('audit.db', DAYS);
  quarter = (await exported('--quarter', '2020-q2'))
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
});
afterAll(async () => {
  await audit.close();
  rmSync(folder, { recursive: true });
});

const asFile = (records) => saved(records.map((record) => `${JSON.stringify(record)}\n`).join(''));
const rehashed = (record) => ({ ...record, hash: hashRow(rowOf(record)) });
const renumbered = (records) =>
  records.map((it, n) => ({ ...it, export: { ...it.export, position: n + 1, total: records.length } }));

describe("a quarter's export", () => {
  test('is an unbroken stretch of the chain, and verifies with no config at all', async () => {
    expect(quarter.map(({ seq }) => seq)).toEqual([2, 3, 4, 5, 6, 7]);
    const result = await cli(
      'audit',
      'verify',
      asFile(quarter),
      '--head',
      `4:${quarter[2].hash}`,
      '--config',
      'nowhere',
    );
    expect(result).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/intact: 6 records, all from 2 to 7.*agrees with 1 receipt/),
    });
    expect(await cli('audit', 'verify', asFile(quarter.slice(1)))).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('broken'),
    });
  });

  test('fails to verify with any one record edited, removed, repeated or moved', async () => {
    for (const [n, record] of quarter.entries()) {
      const without = quarter.toSpliced(n, 1);
      const damaged = [
        quarter.with(n, { ...record, summary: 'other' }),
        quarter.with(n, { ...record, data: {} }),
        without,
        quarter.toSpliced(n, 0, record),
        without.toSpliced((n + 2) % 6, 0, record),
      ];
      for (const records of damaged) expect((await verifyExport(asFile(records), [])).intact).toBe(false);
    }
  });

  test('does so too when the numbers or the hash are redone, and a receipt exposes a redone end', async () => {
    const problemIn = async (records, heads = []) => (await verifyExport(asFile(records), heads)).problem;
    expect(await problemIn(renumbered(quarter.toSpliced(2, 1)))).toBe('Record 4 is missing.');
    expect(await problemIn(quarter.with(2, rehashed({ ...quarter[2], summary: 'other' })))).toContain(
      'Record 5 does not follow',
    );
    const receipt = [{ seq: 7, hash: quarter[5].hash }];
    expect(await problemIn(renumbered(quarter.slice(0, 5)), receipt)).toContain('record 7, which is not in it');
    expect(await problemIn(quarter.with(5, rehashed({ ...quarter[5], summary: 'other' })), receipt)).toContain(
      'rewritten',
    );
  });

  test('reads the same with a byte-order mark and CRLF, and a torn or foreign file is named', async () => {
    const text = quarter.map((record) => JSON.stringify(record)).join('\r\n');
    expect((await verifyExport(saved(`\uFEFF${text}\r\n\r\n`), [])).intact).toBe(true);
    expect((await verifyExport(saved(text.slice(0, -20)), [])).problem).toContain('number 6 cannot be read');
    expect((await verifyExport(saved(''), [])).problem).toBe('It holds no records.');
    await expect(verifyExport(saved('seq;key'), [])).rejects.toThrow('neither JSON Lines nor CSV with commas');
    await expect(verifyExport(saved(Buffer.from(text, 'utf16le')), [])).rejects.toThrow('UTF-16');
  });
});

test('a filtered export verifies as a selection, and misses none of its own records', async () => {
  const csv = await exported('x', '--since', '2020-04-01', '--until', '2020-06-30', '--format', 'csv');
  expect(await verifyExport(saved(csv), [])).toMatchObject({ intact: true, records: 3, unbroken: false });
  expect((await verifyExport(saved(csv.split('\r\n').toSpliced(2, 1).join('\r\n')), [])).intact).toBe(false);
});

test('an export of an earlier release verifies, with a caveat', async () => {
  const { stdout } = await cli('audit', 'verify', asFile(quarter.map((record) => ({ ...record, export: undefined }))));
  expect(stdout).toMatch(/is intact.*may have been cut off/);
});

test('any text survives both formats', async () => {
  const texts = [
    ...fc.sample(fc.string({ unit: 'binary' }), 40),
    '=1',
    "'=1",
    "''",
    '\t+',
    '＠x',
    'a\r\nb',
    '"',
    '',
    '\u2028',
  ];
  const store = await trailWith('texts.db', texts);
  for (const format of ['jsonl', 'csv']) {
    let text = '';
    for await (const chunk of (await prepareExport(store, {}, format)).chunks()) text += chunk;
    expect(await verifyExport(saved(text), [])).toMatchObject({ intact: true, records: texts.length });
  }
  await store.close();
});

test('a receipt exposes a trail that was cut off, or rewritten whole', async () => {
  const receipt = await audit.head();
  const verify = () => cli('audit', 'verify', '--head', `${receipt.seq}:${receipt.hash}`, '--config', config);
  expect((await verify()).exitCode).toBe(0);
  const rewritten = await trailWith('other.db', Array(receipt.seq + 1).fill('other'));
  expect((await rewritten.verify()).intact).toBe(true);
  expect((await rewritten.verify([receipt])).problem).toContain('was rewritten');
  await rewritten.close();

  new Database(join(folder, 'audit.db')).exec(
    'DROP TRIGGER audit_records_no_delete; DELETE FROM audit_records WHERE seq > 6',
  );
  expect((await audit.verify()).intact).toBe(true);
  expect(await verify()).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('its end was cut off') });
});

test('a filter that no index serves finds the same across stretches of the trail', async () => {
  const store = await trailWith('long.db', []);
  new Database(join(folder, 'long.db')).exec(`
    WITH RECURSIVE n(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n WHERE seq < 6100)
    INSERT INTO audit_records SELECT seq, seq, '', 'test', NULL, NULL, iif(seq % 1000 < 2, 'r', NULL), NULL, NULL, '', '0', '', '' FROM n`);
  const expected = [1, ...[1, 2, 3, 4, 5, 6].flatMap((n) => [n * 1000, n * 1000 + 1])];
  const scanned = [];
  for await (const page of store.scan({ runbook: 'r' })) scanned.push(...page.map(({ seq }) => seq));
  expect(scanned).toEqual(expected);
  expect((await store.find({ runbook: 'r', before: 6001, limit: 7 })).map(({ seq }) => seq)).toEqual(
    expected.slice(-8, -1),
  );
  expect(await store.measure({ runbook: 'r' })).toEqual({ count: 13, first: 1, last: 6001 });
  await store.close();
});

test('a file with a line past the limit is refused', async () => {
  const file = saved(`{"summary":"${'x'.repeat(65 * 1024 ** 2)}"}\n`);
  expect(await cli('audit', 'verify', file)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('more than 64 MB'),
  });
});
