/** What an on-call DBA looks at first. */

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { buttonIn, pileUp, running, SLOWLY } from '../../support/incidents.js';
import { delay, holding, locally } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  async setUp(site) {
    await withFolders(site);
    Object.assign(site.clusters.orders, { maxLag: '1s', maxLockWait: '1s' });
  },
});
const db = (name) => world.db(name);
const app = () => world.set.accounts.app;
const status = () => world.ask('status orders');
const statusShows = (pattern) => expect.poll(status, SLOWLY).toMatch(pattern);

async function inStep(statements) {
  await db('db1').sql(statements);
  await world.set.awaitInStep(db('db1'));
}

const numbers = (last) => `(WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
  SELECT a.i * 10000 + b.i * 100 + c.i AS i FROM n a, n b, n c WHERE a.i * 10000 + b.i * 100 + c.i < ${last}) numbers`;

describe('status', () => {
  test('is green for a healthy set with a delayed replica, and --check agrees', async () => {
    await delay(db('db3'), 3600);
    await db('db1').sql("INSERT INTO shop.orders VALUES ('a', 1)");
    await expect
      .poll(async () => (await db('db3').sql('SHOW REPLICA STATUS'))[0].Seconds_Behind_Source)
      .toBeGreaterThan(1);
    expect(await status()).toMatch(/All is well[\s\S]*🟢 db1[\s\S]*🟢 db2[\s\S]*🟢 db3/);
    expect((await world.cli('status', 'orders', '--check')).exitCode).toBe(0);

    await db('db2').sql('STOP REPLICA');
    const [checked, plain] = [
      await world.cli('status', 'orders', '--check'),
      await world.cli('status', 'orders', '--json'),
    ];
    expect([checked.exitCode, plain.exitCode]).toEqual([1, 0]);
    expect(checked.stdout).toContain('Next: /dba repair-replica orders member=db2');
    expect(plain.json().problems).toMatchObject([{ kind: 'replication', member: 'db2', status: 'fail' }]);
  });

  test('names the root of a lock pile-up, whose button clears it', async () => {
    const { root, blocked } = await pileUp(db('db1'), app(), 12);
    await statusShows(/^orders.*\s+🔴 12 sessions blocked on db1/);
    expect(await status()).toMatch(
      new RegExp(
        `session ${root.threadId} \\(app@.*idle.*2 rows changed.*last ran UPDATE shop.orders SET n = n \\+ \\? WHERE writer = \\?[\\s\\S]*🔴 db1`,
      ),
    );
    const run = await world.planned(await buttonIn(world, 'status orders', `Kill ${root.threadId}`));
    expect(run.text).toContain('2 changed rows will roll back. They block 12 other sessions.');
    await (await run.approve()).reaches('succeeded');
    expect(new Set(await Promise.all(blocked.map(({ ended }) => ended)))).toEqual(new Set(['ok']));
    await statusShows(/All is well/);
    expect(JSON.stringify(await run.records()) + world.log).not.toContain('secret');
  });

  test('gives the table and the key of a stopped applier, and no plan has that key', async () => {
    await locally(db('db2'), "INSERT INTO shop.orders VALUES ('jo@example.com', 7)");
    await db('db1').sql("INSERT INTO shop.orders VALUES ('jo@example.com', 7)");
    await statusShows(
      /stopped on db2\n.*An insert into shop.orders met a duplicate of its key PRIMARY, in transaction \S+:1 .*\nThe key is jo@example.com-7/,
    );
    expect(await world.refused('switchover orders')).not.toContain('example.com');
  });

  test('says that connections are running out, and who has them', async () => {
    await db('db2').sql('SET GLOBAL max_connections = 30');
    const open = () =>
      db('db2').value(
        "(SELECT variable_value + 0 FROM performance_schema.global_status WHERE variable_name = 'Threads_connected')",
      );
    while ((await open()) < 27) await holding(db('db2'), app());
    expect(await status()).toMatch(/db2 has used 2\d of its 30 connections\n.*by user: app \d+/);
  });

  test('offers to fence a second writable member, and only the one that is plainly no primary', async () => {
    await db('db3').sql('SET GLOBAL read_only = OFF');
    expect(await status()).toMatch(/db1 and db3 are writable[\s\S]*\n\[ Fence db3 \]\n/);
  });

  test('reports a member that hangs beside the others, as every lookup does', async () => {
    db('db3').process.signal('SIGSTOP');
    const [state, ...lookups] = await Promise.all([
      status(),
      ...['sessions orders', 'space orders', 'queries orders for=1s'].map((it) => world.ask(it)),
    ]);
    expect(state).toMatch(/db3 does not answer[\s\S]*🟢 db1[\s\S]*🟢 db2/);
    for (const answer of lookups) expect(answer).toContain('db3 is missing here');
    expect(lookups[0]).toMatch(/db1: \d+ sessions? of clients/);
  });
});

describe('lag is put down to', () => {
  test('a blocked applier', async () => {
    const report = await holding(db('db2'), app(), 'BEGIN', 'SELECT * FROM shop.orders');
    await db('db1').sql('ALTER TABLE shop.orders ADD late INT');
    await statusShows(
      new RegExp(
        `db2 is \\d+ s behind db1\nIts SQL thread is blocked by session ${report.threadId} .*locks on shop.orders`,
      ),
    );
    await (await world.approved(await buttonIn(world, 'status orders', `Kill ${report.threadId}`))).reaches(
      'succeeded',
    );
    await statusShows(/All is well/);
  });

  /** Its last statement sleeps for as long as the replica's own copy of a table says. */
  test('one large transaction', async () => {
    await inStep(`CREATE TABLE shop.pace (seconds INT); INSERT INTO shop.pace VALUES (0)`);
    await locally(db('db2'), 'UPDATE shop.pace SET seconds = 600');
    onTestFinished(async () => {
      for (const { id } of await db('db2').sql(
        "SELECT processlist_id AS id FROM performance_schema.threads WHERE processlist_state = 'User sleep'",
      ))
        await db('db2').sql('KILL QUERY ?', [id]);
    });
    const session = await holding(db('db1'), undefined, 'SET binlog_format = STATEMENT', 'BEGIN');
    await session.query(`INSERT INTO shop.orders SELECT 'a', i FROM ${numbers(5000)}`);
    await session.query("INSERT INTO shop.orders SELECT 'b', SLEEP(seconds) FROM shop.pace");
    await session.query('COMMIT');
    await statusShows(
      /db2 is \d+ s behind db1\nIt has been applying one large transaction, \S+, for \d+ s, with 5,000 rows of .*shop.orders/,
    );
  });

  test('a table with no key', SLOW, async () => {
    await inStep(`CREATE TABLE shop.keyless (n INT, KEY (n)) SELECT i AS n FROM ${numbers(100_000)} ORDER BY i`);
    await db('db2').sql('STOP REPLICA');
    await locally(db('db2'), 'ALTER TABLE shop.keyless DROP KEY n');
    await db('db1').sql(
      Array.from({ length: 1000 }, (_, n) => `DELETE FROM shop.keyless WHERE n = ${99_999 - n}`).join(';'),
    );
    await db('db2').sql('START REPLICA');
    await statusShows(/db2 is \d+ s behind db1\nIt changes rows of shop.keyless, which has no key/);
  });

  test('a slow receiver, although the replica reports no lag', async () => {
    const link = await stallableLink(db('db1'));
    await db('db2').sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_PORT = ?; START REPLICA', [link.port]);
    await inStep("INSERT INTO shop.orders VALUES ('a', 1)");
    link.stall();
    await db('db1').sql("INSERT INTO shop.orders VALUES ('a', 2)");
    await statusShows(/db2 is up to \d+ s behind db1\nIts IO thread is slow: 1 transaction of db1/);
    expect((await db('db2').sql('SHOW REPLICA STATUS'))[0].Seconds_Behind_Source).toBe(0);
  });
});

async function stallableLink(member) {
  const sockets = [];
  const server = createServer((near) => {
    const far = connect(member.port, '127.0.0.1');
    near.pipe(far).pipe(near);
    sockets.push(...[near, far].map((socket) => socket.on('error', () => {})));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { port: server.address().port, stall: () => sockets.map((socket) => socket.unpipe()) };
}

describe('sessions', () => {
  test('is a tree through row locks and metadata locks, without a literal', async () => {
    await inStep('CREATE TABLE shop.other (id INT PRIMARY KEY)');
    const { root } = await pileUp(db('db1'), app(), 0);
    const middle = await running(
      db('db1'),
      app(),
      "DELETE FROM shop.orders WHERE writer = 'secret'",
      'BEGIN',
      'INSERT INTO shop.other VALUES (4711)',
    );
    const alter = await running(db('db1'), app(), 'ALTER TABLE shop.other ADD late INT');
    await expect.poll(() => world.ask('sessions orders'), SLOWLY).toContain('for a metadata lock on shop.other');
    const reader = await running(db('db1'), app(), 'SELECT * FROM shop.other /* secret */ WHERE id = 4711');
    await holding(db('db1'), app());

    const tree = async (filter = '') =>
      (await world.lookUp(`sessions orders ${filter}`)).map(({ id, depth, blocks, wait }) => [
        Number(id),
        depth,
        blocks,
        wait?.for,
      ]);
    const expected = [
      [root.threadId, 0, 3, undefined],
      [middle.id, 1, 2, 'a row lock'],
      [alter.id, 2, 1, 'a metadata lock'],
      [reader.id, 3, 0, 'a metadata lock'],
    ];
    await expect.poll(tree, SLOWLY).toEqual(expected);
    const text = await world.ask('sessions orders member=db1');
    expect(text).not.toMatch(/secret|4711/);
    expect(text.match(/\[ Kill \d+ \]/g)).toHaveLength(4);
    expect(await buttonIn(world, 'sessions orders', `Kill ${reader.id}`)).toContain(
      `member=db1 id=${reader.id} what=query`,
    );
    expect(await tree('user=app')).toHaveLength(5);
    for (const filter of ['user=nobody', 'db=another', 'older=1h']) expect(await tree(filter)).toEqual([]);

    // None of the reports waits behind those locks.
    expect(await world.ask('space orders')).toMatch(/Largest on db\d[\s\S]*shop.other/);
    expect((await world.cli('sessions', 'orders', '--json')).json().items[0]).toMatchObject({
      member: 'db1',
      user: 'app',
      blocks: 3,
    });
  });

  test('knows a prepared XA transaction, a flush and a global lock as blockers', async () => {
    const xa = await holding(
      db('db1'),
      app(),
      "XA START 'x'",
      "INSERT INTO shop.orders VALUES ('x', 1)",
      "XA END 'x'",
      "XA PREPARE 'x'",
    );
    onTestFinished(() => db('db1').sql("XA ROLLBACK 'x'"));
    await xa.end();
    await running(db('db1'), app(), "INSERT INTO shop.orders VALUES ('x', 1)");
    await expect
      .poll(() => world.ask('sessions orders member=db1'), SLOWLY)
      .toMatch(/0 {2}🔒 blocks 1 · a prepared XA transaction[^[]*↳/);

    await inStep('CREATE TABLE shop.other (id INT PRIMARY KEY); INSERT INTO shop.other VALUES (1)');
    const report = await running(db('db3'), app(), 'SELECT SLEEP(600) FROM shop.other');
    const flush = await running(db('db3'), undefined, 'FLUSH LOCAL TABLES shop.other WITH READ LOCK');
    await expect
      .poll(
        async () => (await world.lookUp('sessions orders member=db3')).map(({ id, depth }) => [Number(id), depth]),
        SLOWLY,
      )
      .toEqual([
        [report.id, 0],
        [flush.id, 1],
      ]);
    await db('db3').sql('KILL ?; KILL ?', [flush.id, report.id]);
  });
});

test('queries ranks what ran in its window: finished, prepared and still running', async () => {
  await inStep(`CREATE TABLE shop.big (id INT PRIMARY KEY, n INT) SELECT i AS id, i AS n FROM ${numbers(5000)}`);
  await db('db1').sql('TRUNCATE performance_schema.events_statements_summary_by_digest');
  const session = await holding(db('db1'), app(), 'USE shop', 'SELECT MAX(n) FROM big');
  await running(db('db1'), app(), "SELECT SLEEP(600), 'secret'");
  let isOver = false;
  const answer = world.lookUp('queries orders member=db1 for=2s').finally(() => {
    isOver = true;
  });
  while (!isOver) {
    await session.query('SELECT id FROM big WHERE n = 4711');
    await session.execute("SELECT n, 'secret' FROM big WHERE id = ?", [7]);
  }
  const costs = await answer;
  expect(costs[0]).toMatchObject({ statement: 'SELECT SLEEP(?), ?', stillRunning: true });
  const scan = costs.find(({ statement }) => statement.includes('`n` = ?'));
  expect(scan).toMatchObject({ db: 'shop', examinedPerRow: 5000, scans: scan.calls });
  expect(costs.find(({ statement }) => statement.startsWith('SELECT n'))).toMatchObject({
    examinedPerRow: 1,
    scans: 0,
  });
  expect(JSON.stringify(costs)).not.toMatch(/secret|= 4711|MAX/);
});

test('space gives the largest tables, what is free in them, and the logs', async () => {
  await inStep(`CREATE TABLE shop.\`big one\` (id INT PRIMARY KEY, filler TEXT) PARTITION BY HASH (id) PARTITIONS 2
    SELECT i AS id, REPEAT('x', 4000) AS filler FROM ${numbers(3000)}`);
  const [first, second, , largest] = await world.lookUp('space orders');
  const logs = (await db('db1').sql('SHOW BINARY LOGS')).reduce((sum, { File_size }) => sum + File_size, 0);
  expect(first).toMatchObject({ member: 'db1', files: { binaryLogs: logs, relayLogs: 0 } });
  expect(second.files.relayLogs).toBeGreaterThan(3000 * 4000);
  expect(first.files.undo * first.files.temporary).toBeGreaterThan(0);
  expect(largest).toMatchObject({ name: 'shop.big one' });
  expect(largest.bytes).toBeGreaterThan(3000 * 4000);
  expect(largest.reclaimable).toBeGreaterThan(0);
});
