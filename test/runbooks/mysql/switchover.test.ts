import { describe, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import {
  delay,
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  plantErrant,
  replicaStatus,
  statusOf,
} from '../../support/mysql.js';

const world = useDirect();

const semiSyncOf = async (name) =>
  (
    await world
      .db(name)
      .sql(`SELECT @@rpl_semi_sync_source_enabled AS source, @@rpl_semi_sync_replica_enabled AS replica,
      @@rpl_semi_sync_source_timeout AS timeout, @@rpl_semi_sync_source_wait_for_replica_count AS acknowledgements`)
  )[0];

test('an old primary that never replicated rejoins, and every member keeps its role through a restart', async () => {
  await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  for (const name of ['db1', 'db2']) {
    await world.db(name).stop();
    await world.db(name).launch();
  }
  await world.db('db2').sql("INSERT INTO shop.orders VALUES ('after', 1)");
  await expectPrimary(world.set, 'db2');
  expect(await world.db('db1').value('(SELECT COUNT(*) FROM shop.orders)')).toBe(1);
  expect(await replicaStatus(world.db('db1'))).toMatchObject({ Source_SSL_Allowed: 'Yes', Connect_Retry: 1 });
});

test.each([1, 2])(
  'semi-sync with a huge timeout and %i acknowledger(s) follows the roles, there and back',
  async (acknowledgements) => {
    await enableSemiSync(world.set, { acknowledgements });
    const writer = await world.writer();
    for (const [from, to] of [
      ['db1', 'db2'],
      ['db2', 'db1'],
    ]) {
      const asynchronousBefore = await statusOf(world.db(to), 'Rpl_semi_sync_source_no_tx');
      await (await world.approved(`switchover orders to=${to}`)).reaches('succeeded');
      await expect.poll(() => writer.acknowledged.at(-1).member).toBe(to);
      await expectPrimary(world.set, to);
      expect(await semiSyncOf(to)).toEqual({ source: 1, replica: 0, timeout: 4000000000, acknowledgements });
      expect(await semiSyncOf(from)).toMatchObject({ source: 0, replica: 1 });
      expect(await statusOf(world.db(to), 'Rpl_semi_sync_source_status')).toBe('ON');
      expect(await statusOf(world.db(to), 'Rpl_semi_sync_source_no_tx')).toBe(asynchronousBefore);
    }
    await expectNoLoss(writer, world.db('db1'));
  },
);

test('enabled events follow the primary and keep their definers, and disabled ones stay off', async () => {
  await world.db('db2').sql('SET GLOBAL event_scheduler = OFF');
  await world.db('db1').sql(`
    CREATE DEFINER = app EVENT shop.\`it's a?.tick\` ON SCHEDULE EVERY 1 SECOND DO INSERT INTO shop.orders VALUES (UUID(), @@port);
    CREATE EVENT shop.by_root ON SCHEDULE EVERY 1 DAY DO DO 1;
    CREATE EVENT shop.retired ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1`);
  await world.set.awaitInStep(world.db('db1'));
  await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  await expectPrimary(world.set, 'db2');

  const events = async (name) =>
    (
      await world
        .db(name)
        .sql("SELECT CONCAT_WS(' ', event_name, definer, status) AS e FROM information_schema.events ORDER BY 1")
    ).map(({ e }) => e);
  expect(await events('db2')).toEqual([
    'by_root root@localhost ENABLED',
    "it's a?.tick app@% ENABLED",
    'retired root@localhost REPLICA_SIDE_DISABLED',
  ]);
  expect((await events('db1')).join()).not.toMatch(/ ENABLED/);
  await expect
    .poll(() => world.db('db2').value('(SELECT COUNT(*) FROM shop.orders WHERE n = @@port)'))
    .toBeGreaterThan(0);
});

test('a delayed replica is never the default candidate, and keeps its delay and what it has received', async () => {
  await delay(world.db('db2'), 3600);
  await world.db('db1').sql("INSERT INTO shop.orders VALUES ('early', 1)");
  const run = await (await world.approved('switchover orders')).reaches('succeeded');
  expect(run.text).toContain('db2 delayed by 1 h');
  await expectPrimary(world.set, 'db3', { except: ['db2'] });
  expect(await replicaStatus(world.db('db2'))).toMatchObject({ Source_Port: world.db('db3').port, SQL_Delay: 3600 });
  expect(await world.db('db2').value('(SELECT COUNT(*) FROM shop.orders)')).toBe(0);

  await delay(world.db('db2'), 0);
  await expectPrimary(world.set, 'db3');
  expect(await world.db('db2').value('(SELECT COUNT(*) FROM shop.orders)')).toBe(1);
});

test('a replica that is down refuses the run and suggests without=, with which it works', async () => {
  await world.db('db3').stop();
  const refused = await (await world.request('switchover orders to=db2')).reaches('refused');
  expect(refused.text).toMatch(/db3: It does not answer[\s\S]*without=db3/);

  const run = await (await world.request('switchover orders to=db2 without=db3')).reaches('awaiting-approval');
  expect(run.text).toContain('db3: left out');
  await (await run.approve()).reaches('succeeded');
  await expectPrimary(world.set, 'db2', { except: ['db3'] });
});

test('switching to the primary itself changes nothing', async () => {
  const run = await (await world.request('switchover orders to=db1')).reaches('unchanged');
  expect(run.text).toContain('db1 is the primary already');
});

describe('what changes after the plan was posted makes it stale', () => {
  const uuid = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa';
  test.each([
    ['an errant transaction on the candidate', () => plantErrant(world.db('db2'), `${uuid}:7`), `${uuid}:7`],
    ['a tagged one on another replica', () => plantErrant(world.db('db3'), `${uuid}:fix:1`), `${uuid}:fix:1`],
    [
      'a setting',
      () => world.db('db1').sql('SET GLOBAL rpl_semi_sync_source_timeout = 1234'),
      'Its timeout was 10 s in the plan, and is 1.2 s now',
    ],
    ['a new event', () => world.db('db1').sql('CREATE EVENT shop.late ON SCHEDULE EVERY 1 DAY DO DO 1'), 'shop.late'],
  ])('%s', async (_, change, named) => {
    const run = await (await world.request('switchover orders to=db2')).reaches('awaiting-approval');
    await change();
    await (await run.approve()).reaches('stale');
    expect(run.text).toContain(named);
    expect(await run.records('intent')).toEqual([]);
    await expectPrimary(world.set, 'db1');
  });
});
