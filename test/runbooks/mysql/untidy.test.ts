import { expect, test } from 'vitest';
import { backUp, contentOf, gtidsOf } from '../../support/data.js';
import { expectNoLoss, expectPrimary, expectSwitched, killPrimary } from '../../support/mysql.js';
import { LAG_MS, useUntidy } from '../../support/untidy.js';

const world = useUntidy();

test('a switchover waits out the steady lag inside its pause', async () => {
  const run = await world.approved('switchover orders to=db2 max-pause=30s');
  await expectSwitched(world, run, world.application, 'succeeded', 'db2');
  expect((await run.figure('Write pause')).value).toBeGreaterThan(LAG_MS / 2);
});

test('a replica is rebuilt from a donor that demands a certificate', async () => {
  await (await world.approved('rebuild-replica orders member=db3')).reaches('succeeded');
  await expectNoLoss(world.application, world.db('db1'));
  await expectPrimary(world.set, 'db1');
});

test('a pool is resized', async () => {
  await (await world.approved('resize-buffer-pool orders size=256M')).reaches('succeeded');
  for (const member of world.set.members) expect(await member.value('@@innodb_buffer_pool_size')).toBe(256 * 1024 ** 2);
});

test('a table is backed up and recovered', async () => {
  const primary = world.db('db1');
  await primary.sql("CREATE TABLE shop.t (at TIMESTAMP PRIMARY KEY); INSERT INTO shop.t VALUES ('2026-03-01 12:00')");
  await world.set.awaitInStep(primary);
  await backUp(world);
  await primary.sql("INSERT INTO shop.t VALUES ('2026-03-02 12:00')");
  const { t } = await contentOf(primary, 'shop');
  await world.application.stop();
  const skip = await gtidsOf(primary, 'DELETE FROM shop.t');
  const run = await world.approved(`recover-database orders db=shop table=t skip=${skip}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  expect(await contentOf(world.db('db3'), 'shop_restored')).toEqual({ t });
});

test('a dead primary is failed over, and comes back as a replica', async () => {
  await world.application.stop();
  await world.set.awaitInStep(world.db('db1'));
  await killPrimary(world.set);
  await (await world.approved('failover orders to=db2')).reaches('succeeded');
  await world.db('db1').launch();
  await (await world.approved('rejoin-replica orders member=db1')).reaches('succeeded');
  await expectPrimary(world.set, 'db2');
});
