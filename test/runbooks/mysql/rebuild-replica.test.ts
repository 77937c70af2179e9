import { beforeEach, describe, expect, test } from 'vitest';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import {
  delay,
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  locally,
  plantErrant,
  replicaStatus,
  statusOf,
  stopAcknowledging,
} from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect();
const ERRANT = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:4';

beforeEach(async () => {
  await world.db('db1').sql("INSERT INTO shop.orders VALUES ('seed', 1), ('seed', 2)");
  await world.set.awaitInStep(world.db('db1'));
});

const checksumOf = async (name) => (await world.db(name).sql('CHECKSUM TABLE shop.orders'))[0].Checksum;
const clonesOf = async (run) => (await run.records('announcement')).length;

async function expectRebuilt(run) {
  await run.reaches('succeeded');
  await expectPrimary(world.set, 'db1');
  expect(await checksumOf('db3')).toBe(await checksumOf('db1'));
}

/** A rebuild whose copy crawls until it is released. */
async function slowRebuild() {
  // About a minute's worth at that rate.
  await world.db('db1').sql(`
    CREATE TABLE shop.wide (id INT PRIMARY KEY, filler VARBINARY(7000));
    INSERT INTO shop.wide WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 90)
      SELECT a.i * 100 + b.i, REPEAT('x', 7000) FROM n a, n b`);
  await world.set.awaitInStep(
    world.db('db1'),
    world.set.members.filter((member) => member.process.isRunning),
  );
  const run = await world.approved('rebuild-replica orders member=db3 bandwidth=1M concurrency=1');
  await run.shows(/stage 2 of 7\s+█{10} drop data\s+[█░]{10} file copy: .* of \d+.* MB.*\s+░{10} page copy/);
  return run;
}

const release = () => world.db('db3').sql('SET GLOBAL clone_max_data_bandwidth = 0');

test('a writable, diverged replica is rebuilt under writes, and ends with the checksums of the primary', async () => {
  const writer = await world.writer();
  await plantErrant(world.db('db3'), ERRANT);
  await world
    .db('db3')
    .sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_CONNECT_RETRY = 7; SET GLOBAL read_only = OFF');
  await world.db('db3').sql("SET sql_log_bin = 0; DELETE FROM shop.orders WHERE writer = 'seed'; SET sql_log_bin = 1");

  const run = await (await world.request('rebuild-replica orders member=db3 compress=yes')).reaches(
    'awaiting-approval',
  );
  expect(run.text).toMatch(
    new RegExp(`Why db3 is broken: it was left writable; IO thread stopped.*${ERRANT}[\\s\\S]*copied from db2`),
  );
  expect(run.text).toMatch(/Install the clone plugin on db2\n.*Install the clone plugin on db3/);
  expect(run.card.blocks.at(-1).elements[0].confirm.text.text).toMatch(
    new RegExp(`All data on db3 is erased.*${ERRANT}`),
  );
  await (await run.approve()).reaches('succeeded');
  await expectNoLoss(writer, world.db('db1'));
  await expectRebuilt(run);

  expect(await replicaStatus(world.db('db3'))).toMatchObject({ Connect_Retry: 7, Source_SSL_Allowed: 'Yes' });
  expect(
    await world.db('db3').value('CONCAT(@@clone_enable_compression, COALESCE(@@clone_valid_donor_list, ""))'),
  ).toBe('0');
  expect(JSON.stringify(await run.records())).not.toContain(world.set.accounts.dbabot.password);
});

test('a delayed replica keeps its delay, and a fresh clone that lacks binary logs is then refused as candidate', async () => {
  await delay(world.db('db2'), 3600);
  await delay(world.db('db3'), 600);
  await world.db('db1').sql("INSERT INTO shop.orders VALUES ('recent', 1)");
  const run = await (await world.request('rebuild-replica orders member=db3')).reaches('awaiting-approval');
  expect(run.text).toMatch(/keeps its delay of 10 min[\s\S]*the primary serves as donor/);
  await (await run.approve()).reaches('succeeded');
  expect(await replicaStatus(world.db('db3'))).toMatchObject({ SQL_Delay: 600, Replica_IO_Running: 'Yes' });

  await delay(world.db('db3'), 0);
  const refused = await (await world.request('switchover orders to=db3')).reaches('refused');
  expect(refused.text).toContain(`db3 has purged ${await world.db('db1').value('@@server_uuid')}:2`);
});

test('when the last semi-sync acknowledger is rebuilt, the primary is asynchronous only meanwhile', SLOW, async () => {
  await enableSemiSync(world.set);
  await stopAcknowledging(world.db('db2'));
  expect(await world.ask('plan rebuild-replica orders member=db3')).toContain('Make db1 asynchronous');
  await world.db('db2').stop();
  const writer = await world.writer();
  const run = await slowRebuild();
  const written = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(written);
  await release();
  await run.reaches('succeeded');
  await expectNoLoss(writer, world.db('db1'));
  expect(await statusOf(world.db('db1'), 'Rpl_semi_sync_source_status')).toBe('ON');
  expect(await statusOf(world.db('db3'), 'Rpl_semi_sync_replica_status')).toBe('ON');
});

test(
  'a member without a supervisor: the card asks for a start, goes on afterwards, and never clones twice',
  SLOW,
  async () => {
    await world.db('db3').stop();
    await world.db('db3').launch({ unsupervised: true });
    const run = await world.approved('rebuild-replica orders member=db3');
    await run.shows(/waiting: db3 has not come back.*start it/);
    await world.db('db3').process.exited;
    await world.db('db3').launch();
    await expectRebuilt(run);
    expect(await clonesOf(run)).toBe(1);
  },
);

test('when the attempt is replaced mid-clone, the next one watches the same clone', async () => {
  const run = await slowRebuild();
  await run.replaceAttempt();
  await expect.poll(async () => (await run.records('intent')).at(-1).data.attempt).toBe(2);
  await release();
  await expectRebuilt(run);
  expect(await clonesOf(run)).toBe(1);
});

describe('a clone that ends early leaves the member empty and read-only, and Retry clones again', () => {
  async function retryFromEmpty(run) {
    await run.reaches('needs-attention');
    expect(run.text).toMatch(/db3 is (empty and read-only|read-only.* it is empty and needs a rebuild)/);
    expect(await world.db('db3').value('@@super_read_only')).toBe(1);
    expect(await world.db('db3').sql("SHOW DATABASES LIKE 'shop'")).toEqual([]);
    expect(await clonesOf(run)).toBe(1);
    await run.press('retry');
    await run.shows(/file copy/);
    await release();
    await expectRebuilt(run);
  }

  test('the donor dies', SLOW, async () => {
    const run = await slowRebuild();
    await world.db('db2').stop();
    await run.shows(/the donor db2 does not answer|Needs attention/);
    await world.db('db2').launch();
    await world.db('db2').sql('SET GLOBAL super_read_only = ON');
    await retryFromEmpty(run);
  });

  test('someone cancels, having been told what it leaves', SLOW, async () => {
    const run = await slowRebuild();
    expect(run.card.blocks.at(-1).elements[0].confirm.text.text).toContain('leaves db3 empty and read-only');
    await run.press('cancel');
    await run.reaches('needs-attention');
    expect(await world.ask('status orders')).toMatch(/db3 is empty, and needs a rebuild[\s\S]*\[ Rebuild db3 \]/);
    for (const runbook of ['rejoin-replica', 'repair-replica'])
      expect(await world.ask(`plan ${runbook} orders member=db3`)).toMatch(/would be refused[\s\S]*left it empty/);
    await retryFromEmpty(run);
  });
});

test('a donor that turns the clone away rolls the run back, with the data untouched', async () => {
  const run = await (await world.request('rebuild-replica orders member=db3')).reaches('awaiting-approval');
  // The plan's one connection fits this limit, and the clone's two do not.
  await locally(world.db('db2'), 'ALTER USER dbabot WITH MAX_USER_CONNECTIONS 1');
  await (await run.approve())
    .reaches('rolled-back')
    .finally(() => locally(world.db('db2'), 'ALTER USER dbabot WITH MAX_USER_CONNECTIONS 0'));
  expect(run.text).toContain('db3 was not wiped');
  await expectPrimary(world.set, 'db1');
  expect(await checksumOf('db3')).toBe(await checksumOf('db1'));
});

test('transactions that appear on the member after the plan make it stale', async () => {
  await world.db('db3').sql('STOP REPLICA');
  const run = await (await world.request('rebuild-replica orders member=db3')).reaches('awaiting-approval');
  expect(run.text).toContain('pointing it at db1 again would do');
  await plantErrant(world.db('db3'), ERRANT);
  await (await run.approve()).reaches('stale');
  expect(run.text).toContain(ERRANT);
});

test.each([
  ['the primary', { member: 'db1' }, 'db2', 'DO 1', /Is not a primary/],
  [
    'the primary, beside a replica that was left writable',
    { member: 'db1' },
    'db2',
    'SET GLOBAL read_only = OFF',
    /it is the source of db2/,
  ],
  ['the member as its own donor', { member: 'db3', donor: 'db3' }, 'db2', 'DO 1', /it is the member to be wiped/],
  [
    'a broken donor',
    { member: 'db3', donor: 'db2' },
    'db2',
    'STOP REPLICA SQL_THREAD',
    /A healthy donor.*SQL thread stopped/,
  ],
  [
    'a MyISAM table',
    { member: 'db3', donor: 'db1' },
    'db1',
    'CREATE TABLE shop.old (id INT) ENGINE = MyISAM',
    /shop\.old \(MyISAM\)/,
  ],
])('%s is refused before anything is wiped', async (_, params, on, statement, named) => {
  await world.db(on).sql(statement);
  const { checks, steps } = await builtIn.plan(
    { runbook: 'rebuild-replica', cluster: 'orders', params },
    clusterFrom(world.lab, world.set.config),
  );
  expect(steps).toEqual([]);
  expect(
    checks
      .filter(({ status }) => status === 'fail')
      .map(({ title, seen }) => `${title}: ${seen}`)
      .join(),
  ).toMatch(named);
});
