import { spawn } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { BSON, Timestamp } from 'mongodb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Catalogue, ChecksumMismatch } from '../../adapters/backups/catalogue.js';
import { ArchiveWatcher } from '../../adapters/mongodb/archive.js';
import { tablesOf } from '../../adapters/mysql/dump/released-filter.js';
import { feed } from '../../adapters/tools.js';
import { packagePath } from '../../infra/paths.js';
import { expired } from '../../runbooks/kit/backups/retention.js';
import { cuts, cutUp } from '../support/blocks.js';
import { flipByte, processesWith } from '../support/data.js';
import { fc } from '../support/properties.js';

const DAY_MS = 86_400_000;

describe('retention', () => {
  const now = 100 * DAY_MS;
  const entry = (days, state = 'complete', method = 'dump') => ({
    name: `${days}`,
    state,
    at: new Date(now - days * DAY_MS).toISOString(),
    manifest: { method },
  });

  test('never removes the newest good backup of a method, one that is young, or one that it cannot read', () => {
    const any = fc.tuple(
      fc.nat(50),
      fc.constantFrom('complete', 'incomplete', 'damaged', 'unreadable'),
      fc.constantFrom('dump', 'hook'),
    );
    const rules = fc.record(
      { keep: fc.integer({ min: 1, max: 4 }), keepForMs: fc.nat(20 * DAY_MS) },
      { requiredKeys: [] },
    );
    fc.assert(
      fc.property(fc.array(any), rules, (given, { keep, keepForMs }) => {
        const entries = given.sort(([a], [b]) => a - b).map((each) => entry(...each));
        const gone = expired(entries, { keep, keepForMs }, now).filter(({ state }) => state !== 'incomplete');
        for (const method of ['dump', 'hook']) {
          const good = entries.filter(({ state, manifest }) => state === 'complete' && manifest.method === method);
          expect(good.slice(0, keep ?? 1).filter((each) => gone.includes(each))).toEqual([]);
        }
        expect(
          gone.filter(({ state, at }) => state === 'unreadable' || now - Date.parse(at) <= (keepForMs ?? -1)),
        ).toEqual([]);
        if (keep === undefined && keepForMs === undefined) expect(gone).toEqual([]);
      }),
    );
  });

  test('removes what neither rule holds, and does not count a damaged one', () => {
    const entries = [entry(1, 'damaged'), entry(2), entry(3), entry(4), entry(9), entry(10, 'incomplete')];
    const names = (rules) => expired(entries, rules, now).map(({ name }) => name);
    expect(names({ keep: 2 })).toEqual(['4', '9', '10']);
    expect(names({ keep: 2, keepForMs: 5 * DAY_MS })).toEqual(['9', '10']);
    expect(names({ keepForMs: 1 })).toEqual(['3', '4', '9', '10']);
  });
});

describe('a backup that was stored in format 1', () => {
  async function stored() {
    const folder = mkdtempSync(join(tmpdir(), 'dbabot-backups-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    cpSync(join(import.meta.dirname, '../fixtures/backups-v1'), folder, { recursive: true });
    const catalogue = await Catalogue.open({ name: 'orders', backups: { place: { folder } } });
    const [{ name, manifest }] = await catalogue.list();
    return { catalogue, name, manifest, pathOf: (file) => join(folder, 'orders', name, file) };
  }

  test('opens, whole', async () => {
    const { catalogue, name, manifest } = await stored();
    expect(await catalogue.require(name)).toMatchObject({ engine: 'mysql', databases: [{ name: 'shop', tables: 1 }] });
    expect(await text(tablesOf(catalogue.read(name, manifest.data), ['shop']))).toMatch(
      /^CREATE TABLE `orders`.*INSERT INTO `orders` VALUES \('a',1\);\n$/s,
    );
    expect(JSON.parse(await text(catalogue.read(name, manifest.programs)))).toMatchObject([
      { type: 'VIEW', name: 'latest' },
    ]);
  });

  test('does not pass once it is changed, and is left alone if it is of a later format', async () => {
    const { catalogue, name, manifest, pathOf } = await stored();
    flipByte(pathOf(manifest.data.file));
    await expect(catalogue.verify(name, [manifest.data])).rejects.toThrow(ChecksumMismatch);
    truncateSync(pathOf(manifest.data.file), 10);
    await expect(catalogue.require(name)).rejects.toThrow('is damaged');
    writeFileSync(pathOf('manifest.json'), JSON.stringify({ ...manifest, format: 3 }));
    await catalogue.tidy(name);
    expect([(await catalogue.find(name)).state, readdirSync(pathOf('')).length]).toEqual(['unreadable', 3]);
  });
});

test("an archive's collections, writes and last oplog entry are seen wherever its blocks end", async () => {
  const run = (...documents) => [...documents.map((each) => BSON.serialize(each)), Buffer.from('ffffffff', 'hex')];
  const logged = (i, op, ns) => ({ ts: new Timestamp({ t: 1_800_000_000, i }), op, ns });
  const archive = Buffer.concat([
    Buffer.from('6de29981', 'hex'),
    ...run(
      { version: '0.1' },
      { db: 'app', collection: 'a' },
      { db: 'app', collection: 'b' },
      { db: 'calm', collection: 'a' },
      { db: '', collection: 'oplog' },
    ),
    ...run({ db: 'calm', collection: 'a' }, logged(9, 'i', 'calm.a')),
    ...run({ db: '', collection: 'oplog' }, logged(1, 'u', 'app.a'), logged(2, 'n', 'calm.a')),
    ...run({ db: '', collection: 'oplog', EOF: true }),
  ]);
  await fc.assert(
    fc.asyncProperty(cuts, async (at) => {
      const watcher = await ArchiveWatcher.create();
      for (const block of cutUp(archive, at)) watcher.see(block);
      expect([Object.fromEntries(watcher.collections), watcher.position]).toEqual([
        { app: 2, calm: 1 },
        '1800000000:2',
      ]);
      expect(['app', 'calm'].map((db) => watcher.wasWritten(db))).toEqual([true, false]);
    }),
  );
});

test('a program that ends by itself just before its input does is not waited for in vain', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'dbabot-feed-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const tool = { command: ['sh', '-c', 'head -c 4 > taken; echo $$ > pid'], cwd: folder, secrets: [] };
  async function* source() {
    yield Buffer.from('data');
    await expect
      .poll(
        () =>
          existsSync(join(folder, 'pid')) && !existsSync(`/proc/${Number(readFileSync(join(folder, 'pid'), 'utf8'))}`),
        { timeout: 30_000 },
      )
      .toBe(true);
  }
  await feed(tool, source(), new AbortController().signal);
  expect(readFileSync(join(folder, 'taken'), 'utf8')).toBe('data');
});

test('a program that is fed ends with its worker, even while it does not read', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'dbabot-feed-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const tool = { command: ['sh', '-c', 'echo $$ > draft; mv draft pid; exec sleep 600'], cwd: folder, secrets: [] };
  const script = `(await import('${packagePath('dist/adapters/tools.js')}')).feed(${JSON.stringify(tool)}, [], new AbortController().signal)`;
  const worker = spawn(process.execPath, ['--input-type=module', '-e', script]);
  await expect.poll(() => existsSync(join(folder, 'pid')), { timeout: 30_000 }).toBe(true);
  const pid = Number(readFileSync(join(folder, 'pid'), 'utf8'));
  const isRunning = () => processesWith('sleep 600').some((each) => each.pid === pid);
  await expect.poll(isRunning, { timeout: 30_000 }).toBe(true);
  worker.kill('SIGKILL');
  await expect.poll(isRunning, { timeout: 30_000 }).toBe(false);
});
