import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { Readers } from '../../../adapters/mysql/connection.js';
import { packagePath } from '../../../infra/paths.js';
import { useDirect } from '../../support/direct.js';
import { copyRunbooks, createCarts, notifiedOf, withRunbook } from '../../support/own-runbooks.js';

const world = useDirect({
  proxied: true,
  setUp(site) {
    site.folder = site.lab.subfolder('runbooks');
    site.settings.runbooks = [copyRunbooks(site.folder)];
  },
});

beforeEach(async () => {
  await createCarts(world.db('db1'));
  await world.set.awaitInStep(world.db('db1'));
});

const own = (keys) => withRunbook(world, 'mysql', keys);
const carts = (what = 'COUNT(*)', member = 'db1') => world.db(member).value(`(SELECT ${what} FROM shop.carts)`);
const credit = async () => Number(await carts('MAX(credit)'));
const CREDIT = {
  title: 'Credit',
  sql: 'UPDATE shop.carts SET credit = credit + 5',
  undo: 'UPDATE shop.carts SET credit = credit - 5',
};

describe('a YAML runbook', () => {
  test('shows its statements, deletes in chunks, and gives its program the parameters', async () => {
    expect(await world.ask('help expire-carts')).toContain('Keep this many days. Default: 30.');
    const run = await world.planned('expire-carts orders days=45');
    expect(run.text).toContain(
      'on db1, until it changes no row: DELETE FROM shop.carts WHERE age_days > :days LIMIT 1000',
    );
    expect(run.text).toMatch(/With days = 45[\s\S]*Delete old carts \(point of no return\)/);
    await (await run.approve()).reaches('succeeded');
    expect([await carts(), (await run.figure('Changed on db1')).value]).toEqual([10, 2500]);
    expect(notifiedOf(world.folder, run.id)).toEqual([`${run.id} db1 45`]);
    expect(await world.ask('expire-carts orders days=3')).toContain('days=3: expected a whole number from 7 on');
  });

  test('is refused by its own check, which is made again at the gate', async () => {
    const run = await world.planned('expire-carts orders');
    await world.db('db1').sql('INSERT INTO shop.jobs VALUES (1, TRUE)');
    await (await run.approve()).reaches('stale');
    expect(await world.refused('expire-carts orders')).toMatch(
      /db1: Not met: No checkout is running\s+Found: 1. Expected: 0/,
    );
    expect(await carts()).toBe(2510);
  });

  test('waits for a replica that is behind', async () => {
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, maxLag: '1s' } } });
    const run = await world.planned('expire-carts orders');
    const caught = world.proxies.db1.catch(/DELETE FROM/);
    await run.approve();
    const first = await caught;
    await world.db('db3').sql('STOP REPLICA SQL_THREAD');
    await world.db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
    const second = world.proxies.db1.catch(/USE|sql_mode = DEFAULT/);
    first.send();
    const held = await second;
    // The replica's lag is counted from the pacer's last look.
    const since = performance.now();
    await expect.poll(() => performance.now() - since).toBeGreaterThan(1100);
    held.send();
    await run.shows(/waiting: db3 does not replicate/);
    expect(await carts()).toBe(510);
    await world.db('db3').sql('START REPLICA');
    await run.reaches('succeeded');
    expect(await carts()).toBe(10);
  });

  test('binds its parameters as values, and runs under the strict mode of the server', async () => {
    await own({
      params: { note: { type: 'string', help: 'A note.' } },
      steps: [{ title: 'Note', db: 'shop', sql: "UPDATE carts SET note = :note WHERE id = 1 AND ':a' <> '' -- :b" }],
    });
    const hostile = "x', credit = 9 WHERE 1 OR ? = :note \\";
    await (await world.approved(`own orders note="${hostile}"`)).reaches('succeeded');
    expect([await carts('MAX(note)'), await carts('COUNT(note)'), await credit()]).toEqual([hostile, 1, 0]);
    const long = await (await world.approved(`own orders note=${'a'.repeat(61)}`)).reaches('rolled-back');
    expect(long.text).toContain('Data too long');
  });

  test.each(['replicas', 'all'])('leaves no errant GTID with on: %s', async (on) => {
    await own({ steps: [{ title: 'Flush', on, sql: 'FLUSH SLOW LOGS', undo: 'not-needed' }] });
    const before = await world.db('db1').value('@@gtid_executed');
    const run = await (await world.approved('own orders')).reaches('succeeded');
    expect(await run.statements()).toEqual(
      ['db2', 'db3', ...(on === 'all' ? ['db1'] : [])].map((name) => `${name}: FLUSH SLOW LOGS`),
    );
    for (const member of world.set.members) expect(await member.value('@@gtid_executed')).toBe(before);
  });

  test('cannot change rows on a replica, even on one that SUPER could write to', async () => {
    await own({ params: { member: { type: 'member', help: 'Where.' } }, steps: [{ ...CREDIT, on: 'member' }] });
    await world.db('db2').sql('SET GLOBAL super_read_only = OFF');
    await (await world.approved('own orders member=db2')).reaches('rolled-back');
    expect(Number(await carts('MAX(ABS(credit))', 'db2'))).toBe(0);
  });

  test('undoes the steps that took effect, and not the one that the server refused', async () => {
    await own({ steps: [CREDIT, { ...CREDIT, sql: 'UPDATE shop.carts SET nonsense = 1' }] });
    const run = await (await world.approved('own orders')).reaches('rolled-back');
    expect([await credit(), (await run.statements()).length]).toEqual([0, 3]);
  });

  test('asks again where a step says so, and waits until a query gives what it should', async () => {
    const waitUntil = { sql: 'SELECT COUNT(*) FROM shop.jobs', expect: '>= 1' };
    await own({
      steps: [
        { ...CREDIT, waitUntil },
        { ...CREDIT, title: 'More', approve: 'Is it safe?' },
      ],
    });
    const run = await world.approved('own orders');
    await run.shows(/waiting: db1 gives 0, and not >= 1/);
    await world.db('db1').sql('INSERT INTO shop.jobs VALUES (1, TRUE)');
    await run.shows(/Next: More. Is it safe\?/);
    expect(await credit()).toBe(5);
    await run.press('reject');
    await run.reaches('rejected');
    expect(await credit()).toBe(0);
  });

  test('Cancel ends a repeatable statement before it undoes anything', async () => {
    await own({ steps: [CREDIT, { title: 'Sleep', sql: 'SELECT SLEEP(600)', repeatable: true, undo: 'not-needed' }] });
    const sleeping = () =>
      world.db('db1').value("(SELECT COUNT(*) FROM information_schema.processlist WHERE info = 'SELECT SLEEP(600)')");
    const run = await world.approved('own orders');
    await expect.poll(sleeping).toBe(1);
    await run.press('cancel');
    await run.reaches('cancelled');
    expect([await sleeping(), await credit()]).toEqual([0, 0]);
  });

  test('with only a query is a lookup, which shows a table and cannot write', async () => {
    const params = { most: { type: 'integer', default: 2, help: 'How many.' } };
    await own({
      params,
      on: 'replicas',
      query: "SELECT id, '<!here> *x*' AS note FROM shop.carts ORDER BY id LIMIT :most",
    });
    expect(await world.ask('own orders')).toMatch(
      /member │ id │ note\s+db2 +│ 0 +│ <!here> \*x\*[\s\S]*4 rows, from db2 and db3/,
    );
    expect(await world.ask('own orders most=500')).toContain('The first 100 rows');
    for (const query of ['DELETE FROM shop.carts', 'WITH x AS (SELECT 1) DELETE FROM shop.carts']) {
      await own({ query });
      await expect(world.ask('own orders')).rejects.toThrow(/is for reading|READ ONLY/);
    }
    expect(await carts()).toBe(2510);
  });
});

describe('a step that is not repeatable', () => {
  test('needs attention once its answer is lost, and only Retry runs it again', async () => {
    await own({ steps: [CREDIT] });
    const caught = world.proxies.db1.catch(/credit \+ 5/);
    const run = await world.approved('own orders');
    const statement = await caught;
    await statement.swallow();
    statement.cut();
    await run.reaches('needs-attention');
    expect(run.text).toContain('"Credit" was cut off, and may or may not have taken effect');
    expect(await credit()).toBe(5);
    await run.press('retry');
    await run.reaches('succeeded');
    expect(await credit()).toBe(10);
  });
});

describe("the file's version", () => {
  test('is a fact of the gate, and no plan is made until the worker has loaded an edit', async () => {
    const file = await own({ steps: [CREDIT] });
    const run = await world.planned('own orders');
    appendFileSync(file, '# edited\n');
    await (await run.approve()).reaches('stale');
    expect(run.text).toContain('The file of own has changed');
    expect(await world.refused('own orders')).toContain('Restart the bot and the workers');
    expect(await credit()).toBe(0);
  });

  test('a worker with another one runs no further step, and still undoes', async () => {
    await own({ steps: [{ ...CREDIT, waitUntil: { sql: 'SELECT COUNT(*) FROM shop.jobs', expect: 1 } }, CREDIT] });
    const run = await world.approved('own orders');
    await run.shows(/waiting/);
    await own({ steps: [CREDIT] });
    await world.db('db1').sql('INSERT INTO shop.jobs VALUES (1, TRUE)');
    await run.reaches('rolled-back');
    expect(run.text).toMatch(/does not have version \w+ of own/);
    expect(await credit()).toBe(0);
  });

  test('covers what a module imports', async () => {
    const [file, helper] = ['helped.ts', '_amount.ts'].map((name) => join(world.lab.subfolder('helped'), name));
    writeFileSync(helper, 'export const MOST: number = 9;');
    const text = readFileSync(join(world.folder, 'credit-carts.ts'), 'utf8').replace('min: 1', 'max: MOST');
    writeFileSync(file, `import { MOST } from './_amount.js';\n${text}`);
    await world.reconfigure({ runbooks: [file] });
    const run = await world.planned('credit-carts orders amount=2');
    writeFileSync(helper, 'export const MOST: number = 1;');
    await (await run.approve()).reaches('stale');
  });
});

test('a TypeScript runbook runs its statement and an action of its own', async () => {
  await (await world.approved('credit-carts orders amount=2')).reaches('succeeded');
  expect(await world.db('db1').value('(SELECT credit FROM shop.totals)')).toBe(5020);
});

test('the examples work', async () => {
  await world.reconfigure({ runbooks: [packagePath('infra', 'examples')] });
  await world.db('db1').sql("INSERT INTO shop.orders VALUES ('a', 1), ('a', 2), ('b', 1)");
  expect(await world.ask('top-writers orders limit=1')).toMatch(/a +│ 2\s+1 row, from db1/);
  await (await world.approved('purge-orders orders writer=a')).reaches('succeeded');
  expect(await world.db('db1').sql('SELECT writer FROM shop.orders')).toEqual([{ writer: 'b' }]);
});

test.each(['SET GLOBAL max_connections = 7', 'STOP REPLICA', 'KILL 1', 'SET SESSION transaction_read_only = 0'])(
  "a planner's connection does not send %s",
  async (sql) => {
    const sending = Readers.use(world.loaded.clusters[0], async (readers) => (await readers.of('db2')).query(sql));
    await expect(sending).rejects.toThrow('is for reading');
  },
);
