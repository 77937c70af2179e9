import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import Database from 'libsql';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { $ } from 'zx/core';
import { hashRow } from '../../adapters/audit/record.js';
import { AuditStore } from '../../adapters/audit/store.js';
import { CLI } from '../../infra/paths.js';
import { keepForLater, recordWaiting } from '../../infra/trail.js';
import { RunReader } from '../../workflows/client/run-reader.js';
import { fc } from '../support/properties.js';

let folder;
let file;
let audit;

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'dbabot-audit-'));
  file = join(folder, 'audit.db');
  audit = await AuditStore.open(file);
});
afterEach(async () => {
  await audit.close();
  rmSync(folder, { recursive: true });
});

const entry = (key, more = {}) => ({
  key,
  at: '2030-01-01T00:00:00.000Z',
  kind: 'test',
  summary: key,
  data: { key },
  ...more,
});

test('records of one millisecond that waited on disk are appended in the order in which they were kept', async () => {
  const keys = Array.from({ length: 12 }, (_, index) => `record ${index}`);
  for (const key of keys) keepForLater({ dataDir: folder }, entry(key));
  await recordWaiting({ dataDir: folder }, audit);
  const records = await audit.find({});
  expect(records.toSorted((a, b) => a.seq - b.seq).map(({ key }) => key)).toEqual(keys);
});

test('a key that is appended again adds nothing', async () => {
  await Promise.all([audit.append(entry('a')), audit.append(entry('a')), audit.append(entry('b'))]);
  await audit.append(entry('a', { summary: 'other' }));
  expect((await audit.find({})).map(({ summary }) => summary).sort()).toEqual(['a', 'b']);
});

test('processes that start together on a new file make one unbroken chain', async () => {
  const shared = join(folder, 'shared.db');
  const script = `
    const { AuditStore } = await import('./dist/adapters/audit/store.js');
    const audit = await AuditStore.open(process.argv[1]);
    for (let n = 0; n < 40; n++) await audit.append({ key: process.pid + '/' + n, at: '', kind: 'test', summary: '', data: n });`;
  await Promise.all([1, 2, 3].map(() => $`${process.execPath} --input-type=module -e ${script} ${shared}`));
  expect(await (await AuditStore.open(shared)).verify()).toMatchObject({ intact: true, records: 120 });
});

test.each([
  ["UPDATE audit_records SET actor_name = 'x' WHERE seq = 2", 'Record 2 was changed after it was written.'],
  ['DELETE FROM audit_records WHERE seq = 2', 'Record 2 is missing.'],
  ['UPDATE audit_records SET seq = 0 WHERE seq = 3', 'Record 1 is missing.'],
])('%s is refused, and found if it is forced', async (statement, problem) => {
  for (const key of ['a', 'b', 'c']) await audit.append(entry(key));
  const database = new Database(file);
  expect(() => database.exec(statement)).toThrow('append-only');
  database.exec(`DROP TRIGGER audit_records_no_update; DROP TRIGGER audit_records_no_delete; ${statement}`);
  expect(await audit.verify()).toMatchObject({ intact: false, problem });
});

test('an edit is found even when its own hash is redone', async () => {
  for (const key of ['a', 'b']) await audit.append(entry(key));
  const database = new Database(file);
  const [row] = database.prepare('SELECT * FROM audit_records WHERE seq = 1').all();
  database.exec(
    `DROP TRIGGER audit_records_no_update; UPDATE audit_records SET summary = 'x', hash = '${hashRow({ ...row, summary: 'x' })}' WHERE seq = 1`,
  );
  expect((await audit.verify()).problem).toBe('Record 2 does not follow the record before it.');
});

test('any text can be stored without breaking the chain', async () => {
  const texts = [...fc.sample(fc.string({ unit: 'binary' }), 50), 'a\0b', '\uD800', "'; --", '007'];
  for (const [index, text] of texts.entries())
    await audit.append(entry(`k${index}`, { summary: text, actor: { id: 'U1', name: text }, data: text }));
  expect(await audit.verify()).toMatchObject({ intact: true, records: texts.length });
  expect((await audit.find({})).map(({ data }) => data)).toEqual(texts);
});

test('a page is the newest matching records, oldest first', async () => {
  for (const [key, cluster] of Object.entries({ a: 'x', b: 'y', c: 'x', d: 'x', e: 'x' }))
    await audit.append(entry(key, { cluster }));
  expect((await audit.find({ clusters: ['x'], before: 5, limit: 2 })).map(({ key }) => key)).toEqual(['c', 'd']);
});

test('an export has every record that matches, as JSON Lines and as CSV whose cells stay text', async () => {
  const config = join(folder, 'dbabot.yaml');
  const cluster = (host) => ({ engine: 'mysql', members: { db1: host }, user: 'a', password: 'b' });
  writeFileSync(config, JSON.stringify({ dataDir: '.', clusters: { x: cluster('a'), y: cluster('b') } }));
  // More than a page.
  for (let n = 0; n < 520; n++)
    await audit.append(entry(`k${n}`, { cluster: n === 1 ? 'y' : 'x', summary: '=1+1,\n"é"' }));
  const exported = async (...args) =>
    (await $`${process.execPath} ${CLI} audit export ${args} --config ${config}`).stdout;

  const lines = (await exported()).trimEnd().split('\n');
  expect(lines.map((line) => ({ ...JSON.parse(line), export: undefined }))).toEqual(await audit.find({}));
  const rows = parse(await exported('x', '--format', 'csv', '--before', '510'), { bom: true, columns: true });
  expect(rows).toHaveLength(508);
  expect(rows[1]).toMatchObject({ seq: '3', summary: `'=1+1,\n"é"`, data: '{"key":"k2"}', actorId: '' });
});

test('a finished run shows its own plan, not one that a worker recorded on waking from a hang', async () => {
  const record = (key, kind, data) => audit.append(entry(key, { run: 'r', kind, data }));
  await record('a', 'planned', { planHash: 'own', plan: { title: 'Approved' } });
  await record('b', 'finished', { planHash: 'own', state: 'succeeded' });
  await record('c', 'planned', { planHash: 'late', plan: { title: 'Never shown' } });
  expect((await new RunReader(audit).show({ request: { id: 'r' } })).view.plan.title).toBe('Approved');
});
