import { describe, expect, onTestFinished, test } from 'vitest';
import { MysqlServer } from '../../../infra/lab/mysql-server.js';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import { expectNoLoss, holding, statusOf } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const MB = 1024 ** 2;

const world = useDirect({
  proxied: true,
  setUp({ clusters }) {
    clusters.orders.memory = '4G';
    delete clusters.orders.members.db3;
  },
});

const resizeCode = (name) => statusOf(world.db(name), 'Innodb_buffer_pool_resize_status_code');

/** In megabytes: the size now, and the persisted one. */
async function poolOf(name) {
  const persisted =
    "(SELECT variable_value FROM performance_schema.persisted_variables WHERE variable_name = 'innodb_buffer_pool_size')";
  const sizes = await Promise.all(['@@innodb_buffer_pool_size', persisted].map((value) => world.db(name).value(value)));
  return sizes.map((size) => size && size / MB);
}

test('replicas grow first and the primary last, under writes, and the size is persisted', async () => {
  const writer = await world.writer();
  const run = await (await world.request('resize-buffer-pool orders size=250 mb')).reaches('awaiting-approval');
  expect(run.text).toMatch(/db2 \(replica\): 128 MB → 256 MB\. Peak memory about .*host has 4 GB\.\n.*db1 \(primary\)/);
  await (await run.approve()).reaches('succeeded');
  await expectNoLoss(writer, world.db('db1'));

  expect(await run.statements()).toEqual(
    ['db2', 'db1'].flatMap((name) =>
      ['GLOBAL', 'PERSIST_ONLY'].map((scope) => `${name}: SET ${scope} innodb_buffer_pool_size = ${256 * MB}`),
    ),
  );
  expect([await poolOf('db1'), await poolOf('db2')]).toEqual([
    [256, 256],
    [256, 256],
  ]);
  expect(run.text).toMatch(/Disk reads of db1 before: \d.* of [1-9].*128 MB → 256 MB.*Disk reads of db1 after: \d/s);
  await world.db('db2').stop();
  await world.db('db2').launch();
  await (await world.request('resize-buffer-pool orders size=256M')).reaches('unchanged');
});

test('tmp_table_size is charged to each connection only under the MEMORY engine', async () => {
  const settings = `tmp_table_size = ${256 * MB}, max_heap_table_size = ${256 * MB}`;
  await world.db('db2').sql(`SET GLOBAL ${settings}`);
  const command = 'plan resize-buffer-pool orders member=db2 size=256M';
  expect(await world.ask(command)).toMatch(/and 1\.\d+ GB with 151 connections \(the limit\); [\d.]+ MB allocated now/);
  await world.db('db2').sql('SET GLOBAL internal_tmp_mem_storage_engine = MEMORY');
  expect(await world.ask(command)).toMatch(/and 38\.\d+ GB with 151 connections/);
});

test('a large growth comes in steps', SLOW, async () => {
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, memory: '64G' } } });
  const run = await world.planned('resize-buffer-pool orders member=db2 size=4352M');
  expect(run.text).toContain('in 2 steps that each stall queries for about 320 ms');
  await (await run.approve()).reaches('succeeded');
  expect((await run.statements()).map((statement) => statement.split(' = ')[1] / MB)).toEqual([4224, 4352, 4352]);
});

test('a failure on the primary returns the replica to its earlier size, persisted as it was', async () => {
  await world.db('db2').sql('SET PERSIST_ONLY innodb_buffer_pool_size = ?', [96 * MB]);
  const run = await (await world.request('resize-buffer-pool orders size=256M')).reaches('awaiting-approval');
  const caught = world.proxies.db1.catch(/SET PERSIST_ONLY innodb_buffer_pool_size/);
  await run.approve();
  (await caught).send((sql) => sql.replace('pool_size', 'pool_sizz'));
  await run.reaches('rolled-back');
  expect([await poolOf('db1'), await poolOf('db2')]).toEqual([
    [128, null],
    [128, 96],
  ]);
});

test('a pool that someone resized after the plan makes it stale', async () => {
  const run = await (await world.request('resize-buffer-pool orders size=256M member=db1')).reaches(
    'awaiting-approval',
  );
  await world.db('db1').sql('SET GLOBAL innodb_buffer_pool_size = ?', [160 * MB]);
  await (await run.approve()).reaches('stale');
  expect(run.text).toContain('Changed: buffer pool on db1');
});

describe('a shrink behind an open transaction', () => {
  async function stuckShrink() {
    await world.db('db1').sql(`
      CREATE TABLE shop.wide (id INT PRIMARY KEY, filler VARCHAR(7000) CHARSET latin1);
      INSERT INTO shop.wide WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80)
        SELECT a.i * 100 + b.i, REPEAT('x', 7000) FROM n a, n b`);
    const blocker = await holding(
      world.db('db1'),
      world.set.accounts.app,
      'BEGIN',
      'SELECT COUNT(filler) FROM shop.wide FOR UPDATE',
    );
    onTestFinished(() => blocker.destroy());
    const run = await world.approved('resize-buffer-pool orders size=16M');
    await run.shows(new RegExp(`waiting: db1 cannot shrink .*connection ${blocker.threadId} \\(app@localhost\\)`));
    expect(await poolOf('db1')).toEqual([16, null]);
    return { run, blocker };
  }

  test('is named on the card, outlives its attempt, and succeeds only on completion', async () => {
    const { run, blocker } = await stuckShrink();
    await run.replaceAttempt();
    await expect.poll(async () => (await run.records('intent')).at(-1).data.attempt).toBe(2);
    expect([run.state, await resizeCode('db1'), await poolOf('db1')]).toEqual(['running', '3', [16, null]]);

    await blocker.query('COMMIT');
    await run.reaches('succeeded');
    expect([await resizeCode('db1'), await poolOf('db1')]).toEqual(['0', [16, 16]]);
  });

  test('when cancelled, ends first, and then every member has its earlier size', SLOW, async () => {
    const { run, blocker } = await stuckShrink();
    await run.press('cancel');
    await run.shows(/being undone\)\n\s+waiting: db1 cannot shrink/);
    await blocker.query('COMMIT');
    await run.reaches('cancelled');
    expect([await poolOf('db1'), await poolOf('db2')]).toEqual([
      [128, null],
      [128, null],
    ]);
  });
});

describe('the plan', () => {
  const plan = (size, changes) =>
    builtIn.plan(
      { runbook: 'resize-buffer-pool', cluster: 'orders', params: { size } },
      clusterFrom(world.lab, { ...world.set.config, ...changes }),
    );
  const failures = ({ checks }) => checks.filter(({ status }) => status === 'fail');

  test('shows 10 GB for 9G with 16 instances of 128M chunks, and checks that against memory', async () => {
    const big = await MysqlServer.start(world.lab, 'big', '8.4', [
      'innodb-buffer-pool-size=2G',
      'innodb-buffer-pool-instances=16',
    ]);
    onTestFinished(() => big.stop());
    const alone = { members: { big: big.address }, user: 'root', password: '' };
    expect((await plan('9G', { ...alone, memory: '16G' })).effects[0]).toContain('2 GB → 10 GB');
    expect(failures(await plan('9G', { ...alone, memory: '9.8G' }))).toMatchObject([
      { seen: expect.stringContaining('a pool of 10 GB') },
    ]);
  });

  test('refuses to grow into unknown memory, naming the key to set, but lets a pool shrink', async () => {
    for (const size of ['256M', '50%', 'auto']) {
      expect(failures(await plan(size))[0].remedy).toContain('clusters.orders.memory');
    }
    expect(failures(await plan('64M'))).toEqual([]);
  });

  test("reckons a percentage and auto from each member's own memory", async () => {
    const members = { ...world.set.config.members, db2: { address: world.db('db2').address, memory: '8G' } };
    expect((await plan('50%', { members, memory: '4G' })).effects.join()).toMatch(/db2.*→ 4 GB.*db1.*→ 2 GB/);
    // Less than 75%, since temporary tables may take 1 GB.
    expect((await plan('auto', { members, memory: '4G' })).effects.join()).toMatch(/db2.*→ 5.84 GB.*db1.*→ 2.44 GB/);
  });
});

test('a size that is missing or has no unit gets the usage', async () => {
  expect(await world.ask('resize-buffer-pool orders')).toMatch(
    /size= is required.*\nUsage: \/dba resize-buffer-pool <cluster> size=/,
  );
  expect(await world.ask('resize-buffer-pool orders size=8')).toContain('size=8: expected a size with its unit');
});
