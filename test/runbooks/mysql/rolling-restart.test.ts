import { beforeEach, describe, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks, stopAndStart } from '../../support/hooks.js';
import {
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  persistSemiSyncDefaults,
  settingOnAll,
  statusOf,
  stopAcknowledging,
} from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  proxied: true,
  // A server remembers which of its variables were ever set while it ran, by other files too.
  async setUp(site) {
    await site.resetServers();
    await Promise.all(site.set.members.map((member) => member.stop()));
  },
});

const uptimes = () => Promise.all(world.set.members.map(async (member) => Number(await statusOf(member, 'Uptime'))));
const starts = () => world.set.members.map(({ process }) => process.output.split('ready for connections').length);
const since = (earlier) => starts().map((now, index) => now - earlier[index]);
beforeEach(async () => {
  await persistSemiSyncDefaults(world.set);
  await expect.poll(async () => Math.min(...(await uptimes()))).toBeGreaterThan(3);
});

test('warns of a setting that a restart would forget, and not of what sessions set for themselves', async () => {
  await world
    .db('db2')
    .sql("SET GLOBAL max_connect_errors = 777; SET SESSION time_zone = '+01:00', time_zone = DEFAULT");
  const plan = await world.ask('plan rolling-restart orders');
  await world.db('db2').sql('SET GLOBAL max_connect_errors = DEFAULT');
  expect(plan).toContain('max_connect_errors');
  expect(plan).not.toMatch(/autocommit|sql_mode|time_zone|foreign_key_checks/);
});

test('restarts each member once with its new settings and a warm pool, the primary after a switchover, and loses no write', async () => {
  const earlier = starts();
  const writer = await world.writer();
  const settings =
    'innodb_purge_threads=3,innodb_doublewrite_pages:64,innodb_doublewrite_files:2,innodb_flush_method:fsync,innodb_autoinc_lock_mode:2,innodb_page_cleaners:1,innodb_buffer_pool_instances:1,innodb_read_io_threads:2,innodb_write_io_threads:2,table_open_cache_instances:4';
  const run = await world.planned(`rolling-restart orders to=db3 settings=${settings}`);
  expect(run.text).toContain('its settings are put back');
  await run.approve();
  await run.shows(/Next: Switch over to db3, and restart db1/);
  expect(since(earlier)).toEqual([0, 1, 1]);
  await (await run.approve()).reaches('succeeded');
  expect(since(earlier)).toEqual([1, 1, 1]);
  await expectNoLoss(writer, world.db('db3'));
  await expectPrimary(world.set, 'db3');
  expect(await settingOnAll(world.set, 'innodb_purge_threads')).toEqual(Array(3).fill(['3', '3']));
  expect(run.text.match(/with its buffer pool reloaded/g)).toHaveLength(3);
});

test('does not restart twice when its attempt is replaced, waits for an unhealthy member, and ends partial if the switchover is rejected', async () => {
  const earlier = starts();
  const run = await world.planned('rolling-restart orders to=db2');
  expect(run.text).not.toContain('its settings are put back');
  const caught = world.proxies.db2.catch(/^.{0,8}RESTART/s);
  await run.approve();
  const restart = await caught;
  await world.db('db3').sql('STOP REPLICA');
  await restart.send();
  await run.replaceAttempt();
  await run.shows(/waiting: db3: Replication has stopped/);
  expect(since(earlier)).toEqual([0, 1, 0]);
  await world.db('db3').sql('START REPLICA');
  await run.shows(/Next: Switch over/);
  await run.press('reject');
  await run.reaches('partial');
  expect(since(earlier)).toEqual([0, 1, 1]);
  await expectPrimary(world.set, 'db1');
});

test(
  'keeps semi-sync writes flowing, mends a receiver that came back silent, asks again when its RESTART is lost, and drains each member',
  SLOW,
  async () => {
    const hooks = new ScriptedHooks(world.lab, 'drain', 'restore');
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: hooks.config } } });
    await enableSemiSync(world.set);
    await world
      .db('db1')
      .sql('SET PERSIST rpl_semi_sync_source_enabled = ON, rpl_semi_sync_source_timeout = 4000000000');
    for (const name of ['db2', 'db3']) await world.db(name).sql('SET PERSIST rpl_semi_sync_replica_enabled = ON');
    const [earlier, writer] = [starts(), await world.writer()];
    const run = await world.planned('rolling-restart orders to=db2');
    const caught = world.proxies.db3.catch(/^.{0,8}RESTART/s);
    const back = world.proxies.db2.catch(/super_read_only/, { after: /^.{0,8}RESTART/s });
    await run.approve();
    const firstLook = await back;
    await stopAcknowledging(world.db('db2'));
    firstLook.send();
    const restart = await caught;
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_replica_status')).toBe('ON');
    restart.cut();
    await run.shows(/Next: Switch over/);
    await (await run.approve()).reaches('succeeded');
    await expectNoLoss(writer, world.db('db2'));
    expect(since(earlier)).toEqual([1, 1, 1]);
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_source_clients')).toBe('2');
    expect(hooks.calls).toEqual(['db2', 'db3', 'db1', 'db1'].flatMap((name) => [`drain ${name}`, `restore ${name}`]));
  },
);

test('is refused where writes would wait for a restarting replica, or the server would not start as asked', async () => {
  expect(await world.refused('rolling-restart orders settings=innodb_buffer_pool_instances:8')).toContain(
    'The pool would not divide into its instances',
  );
  await enableSemiSync(world.set);
  await stopAcknowledging(world.db('db3'));
  expect(await world.refused('rolling-restart orders')).toContain('1 that acknowledge');
  await enableSemiSync(world.set, { acknowledgements: 2 });
  expect(await world.refused('rolling-restart orders')).toMatch(
    /A restart would undo its semi-sync settings[\s\S]*Semi-sync cannot spare a replica/,
  );
});

describe('with the hooks stop and start', () => {
  async function withHooks() {
    const hooks = new ScriptedHooks(world.lab, 'stop', 'start');
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: hooks.config } } });
    return hooks;
  }

  test('member= restarts one replica through them, and the primary after a switchover', SLOW, async () => {
    const [hooks, earlier, writer] = [await withHooks(), starts(), await world.writer()];
    const replica = await world.approved('rolling-restart orders member=db3');
    await stopAndStart(hooks, world.db('db3'));
    await replica.reaches('succeeded');
    const primary = await world.approved('rolling-restart orders member=db1 to=db2');
    await stopAndStart(hooks, world.db('db1'));
    await primary.reaches('succeeded');
    expect(hooks.calls).toEqual(['stop db3', 'start db3', 'stop db1', 'start db1']);
    expect(since(earlier)).toEqual([1, 0, 1]);
    await expectNoLoss(writer, world.db('db2'));
    await expectPrimary(world.set, 'db2');
  });

  test('a member that comes back with another version than was asked for stops the run', SLOW, async () => {
    expect(await world.refused('rolling-restart orders version=8.4.3')).toContain(
      'stop and start, which install the version',
    );
    const hooks = await withHooks();
    const run = await world.approved('rolling-restart orders version=8.4.3 to=db2');
    await stopAndStart(hooks, world.db('db2'));
    expect((await run.reaches('partial')).text).toContain('db2 came back as version 8.4.2, not 8.4.3');
    expect(hooks.calls).toEqual(['stop db2', 'start db2']);
  });

  test('a stop hook that fails leaves the member running', async () => {
    const hooks = await withHooks();
    hooks.script('stop', 'exit 3');
    await (await world.approved('rolling-restart orders member=db2')).reaches('rolled-back');
    await (await world.request('rolling-restart orders version=8.4.2')).reaches('unchanged');
    await expectPrimary(world.set, 'db1');
  });
});
