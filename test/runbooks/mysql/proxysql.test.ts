import { describe, expect, onTestFinished, test } from 'vitest';
import { checkCluster } from '../../../infra/doctor/members.js';
import { buttonIn } from '../../support/incidents.js';
import { expectPrimary, killPrimary, persistSemiSyncDefaults } from '../../support/mysql.js';
import { FLAWLESS, TICKS } from '../../support/proxysql/clients.js';
import { READERS, WRITERS } from '../../support/proxysql/index.js';
import { useProxysql } from '../../support/proxysql/site.js';
import { SLOW } from '../../support/slow.js';
import { FENCE, PROMOTION } from '../../support/sql-proxy.js';

const world = useProxysql();
const SWITCH = 'switchover orders to=db2 max-pause=60s';
const LOAD = /LOAD MYSQL SERVERS/;
const COPIES = ['runtime_mysql_servers', 'mysql_servers', 'disk.mysql_servers'];
const ends = async (command, state = 'succeeded') => (await world.approved(command)).reaches(state);
const rows = (...args) => world.onProxies((proxy) => proxy.rows(...args));
const allReading = ['db1', 'db2', 'db3'].map((name) => `20 ${name} ONLINE`);

async function expectRoutedTo(name, readers = allReading) {
  for (const copy of COPIES) expect(await rows(copy), copy).toEqual([`10 ${name} ONLINE`, ...readers]);
}

async function pinned(...statements) {
  const connection = await world.proxysql[1].connect();
  onTestFinished(() => connection.destroy());
  for (const sql of statements) await connection.query(sql);
  return connection;
}

/** Runs up to this statement, which is held back. */
async function stoppedAt(target, pattern, options, command = SWITCH) {
  const run = await world.planned(command);
  const caught = world.proxies[target].catch(pattern, options);
  await run.approve();
  return { run, statement: await caught };
}

describe('switchover', () => {
  test('fails, loses and doubles no write, and outlasts a restart of the proxies', async () => {
    const clients = await world.clients();
    const run = await world.planned(SWITCH);
    expect(run.text).toContain('proxy2: sends writes to db1, reads to db1, db2 and db3');
    expect(run.text).toMatch(/No write is expected to fail[\s\S]*LAST_INSERT_ID/);
    await (await run.approve()).reaches('succeeded');
    expect(await clients.tally(world.db('db2'))).toEqual(FLAWLESS);
    expect(run.text).toMatch(/Writes held: \d.*on proxy1 and proxy2\nErrors that the proxies counted: none/);
    await expectPrimary(world.set, 'db2');
    await expectRoutedTo('db2');
    await world.proxysql[0].restart();
    await expectRoutedTo('db2');
  });

  test.each([
    ['with no monitor', false],
    ['where the writer serves no reads', true],
  ])('%s, the old primary takes the place of the new one among the readers', SLOW, async (_, monitored) => {
    for (const proxy of world.proxysql) {
      await proxy.beforeReplicas({ monitored });
      await proxy.setVariables({ monitor_writer_is_also_reader: false });
      const removal = `DELETE FROM mysql_servers WHERE hostgroup_id = ${READERS} AND port = ${world.db('db1').port}`;
      await proxy.admin(removal, 'LOAD MYSQL SERVERS TO RUNTIME', 'SAVE MYSQL SERVERS TO DISK');
    }
    const clients = await world.clients();
    await ends(SWITCH);
    expect(await clients.tally(world.db('db2'))).toEqual(FLAWLESS);
    await expectRoutedTo('db2', ['20 db1 ONLINE', '20 db3 ONLINE']);
  });

  test('names the pinned sessions, gives way to them, and cuts them off only if that is approved', SLOW, async () => {
    const clients = await world.clients();
    await world.db('db1').sql('CREATE TABLE shop.serial (id SERIAL)');
    await pinned('SET @x = 1');
    await pinned('INSERT INTO shop.serial VALUES ()');
    const open = await pinned('BEGIN', "INSERT INTO shop.orders VALUES ('open', 1)");
    await expect
      .poll(() => world.ask('plan switchover orders'))
      .toMatch(/not expected to go through free of errors: 3 sessions/);
    const run = await world.planned('switchover orders to=db2 max-pause=1s');
    for (const why of ['a user or @@ variable', 'an AUTO_INCREMENT insert', 'a transaction that has been open for'])
      expect(run.text).toMatch(new RegExp(`session \\d+ on proxy2 \\(app@127.0.0.1\\) by ${why}`));
    await (await run.approve()).reaches('rolled-back');
    expect(run.text).toMatch(
      /(db1 was still pinned: session|did not hold writes in time).*The proxies send writes to db1/,
    );
    await expectRoutedTo('db1');
    await open.query('COMMIT');

    const forced = await ends('switchover orders to=db2 max-pause=8s stragglers=fail');
    expect(forced.text).toMatch(/Cut off: session \d+ on proxy2 .* a user or @@ variable/);
    expect(await clients.tally(world.db('db2'))).toEqual(FLAWLESS);
  });

  test('lets an open transaction finish, and counts the errors meanwhile', async () => {
    const open = await pinned('BEGIN', "INSERT INTO shop.orders VALUES ('open', 1)");
    const run = await world.approved(SWITCH);
    await expect.poll(rows).toContain('10 db1 OFFLINE_SOFT');
    expect(await world.ask('status orders')).toContain('proxy1 holds every write');
    await expect(open.query("INSERT INTO shop.orders VALUES ('open', 1)")).rejects.toMatchObject({ errno: 1062 });
    await open.query('COMMIT');
    expect((await run.reaches('succeeded')).text).toContain('Errors that the proxies counted: 1 time error 1062');
    expect(await world.db('db2').sql('SELECT n FROM shop.orders')).toHaveLength(1);
  });

  test('is refused a longer pause than a proxy holds a query for, and a proxy that is down unless it is left out', async () => {
    await world.proxysql[0].setVariables({ connect_timeout_server_max: 10_000 });
    expect(await world.refused('switchover orders max-pause=11s')).toContain('mysql-connect_timeout_server_max, 10 s');
    await world.proxysql[0].beforeReplicas({ monitored: false });
    await world.proxysql[0].stop();
    expect(await world.refused(SWITCH)).toContain('leave it out with without=proxy1');
    expect((await ends(`${SWITCH} without=proxy1`)).text).toMatch(/Writes held: .*, on proxy2\n/);

    await world.proxysql[0].launch();
    expect(await world.ask('status orders')).toMatch(
      /proxy1 sends writes to db1, but the writer is db2[\s\S]*🟢 proxy2 \(proxy\)/,
    );
    expect(await world.refused('switchover orders')).toContain('Run pin-writer');
    expect((await checkCluster(world.loaded.clusters[0])).filter(({ status }) => status === 'fail')).toMatchObject([
      { member: 'proxy1', expected: 'db2' },
    ]);
    await ends(await buttonIn(world, 'status orders', 'Pin the writer'));
    await expectRoutedTo('db2');
    await (await world.request('pin-writer orders')).reaches('unchanged');
  });
});

describe('a proxy that others use too', () => {
  const ofOthers = (proxy, prefix) =>
    proxy.admin(
      `SELECT hostgroup_id, port, status, weight FROM ${prefix}mysql_servers WHERE hostgroup_id > 50 ORDER BY 1, 2`,
    );

  test('keeps pending edits pending, also one made in the hold, and the other clusters as they were', async () => {
    const [proxy] = world.proxysql;
    await proxy.admin(
      "INSERT INTO mysql_servers (hostgroup_id, hostname, port, status, comment) VALUES (60, '127.0.0.1', 1, 'SHUNNED', 'it''s a \\ ?')",
      "INSERT INTO mysql_servers (hostgroup_id, hostname, port) VALUES (61, '127.0.0.1', 2)",
      'LOAD MYSQL SERVERS TO RUNTIME',
      'DELETE FROM mysql_servers WHERE hostgroup_id = 61',
      "INSERT INTO mysql_servers (hostgroup_id, hostname, port) VALUES (62, '127.0.0.1', 3)",
      `UPDATE mysql_servers SET weight = 7 WHERE hostgroup_id = ${READERS}`,
      "UPDATE mysql_replication_hostgroups SET comment = 'pending'",
      "INSERT INTO mysql_hostgroup_attributes (hostgroup_id, comment) VALUES (60, 'pending')",
    );
    const [runtime, disk] = [await ofOthers(proxy, 'runtime_'), await ofOthers(proxy, 'disk.')];
    const open = await pinned('BEGIN', 'SELECT 1');
    const run = await world.approved(SWITCH);
    await expect.poll(rows).toMatchObject({ first: expect.arrayContaining(['10 db1 OFFLINE_SOFT']) });
    await expect.poll(() => proxy.admin('SELECT 1 FROM dbabot_lock WHERE set_aside IS NULL')).toHaveLength(1);
    await proxy.admin('UPDATE mysql_servers SET weight = 9 WHERE hostgroup_id = 60');
    expect(await proxy.writers('mysql_servers')).toEqual(['db1']);
    expect(await proxy.writers('disk.mysql_servers')).toEqual(['db1']);
    const memory = await ofOthers(proxy, '');
    await open.query('COMMIT');
    await run.reaches('succeeded');

    expect(await Promise.all(['runtime_', '', 'disk.'].map((prefix) => ofOthers(proxy, prefix)))).toEqual([
      runtime,
      memory,
      disk,
    ]);
    const weights = async (copy) => (await proxy.rows(copy, 'weight')).filter((row) => row.startsWith('20 '));
    expect((await Promise.all(COPIES.map(weights))).map(([first]) => first)).toEqual([
      '20 db1 1',
      '20 db1 7',
      '20 db1 1',
    ]);
    for (const table of ['mysql_replication_hostgroups', 'mysql_hostgroup_attributes']) {
      const pending = (copy) => proxy.admin(`SELECT 1 FROM ${copy}${table} WHERE comment = 'pending'`);
      expect((await Promise.all(['runtime_', '', 'disk.'].map(pending))).map(({ length }) => length)).toEqual([
        0, 1, 0,
      ]);
    }
    expect(await proxy.admin('SELECT comment FROM runtime_mysql_servers WHERE hostgroup_id = 60')).toEqual([
      { comment: "it's a \\ ?" },
    ]);
    for (const copy of COPIES) expect(await proxy.writers(copy)).toEqual(['db2']);
  });

  test("a run waits for that of another cluster, and neither undoes the other's work", async () => {
    // The same servers under other names stand for the second cluster.
    const members = Object.fromEntries(world.set.members.map(({ name, address }) => [name, address]));
    const { orders } = world.clusters;
    const stock = { ...orders, members, proxysql: { ...orders.proxysql, writers: 70, readers: 80 } };
    await world.reconfigure({ clusters: { orders, stock } });
    const other = await world.planned('pin-writer stock');
    const caught = ['proxy1', 'proxy2'].map((name) => world.proxies[name].catch(/dbabot_lock/));
    await other.approve();
    const statements = await Promise.all(caught);
    const open = await pinned('BEGIN', 'SELECT 1');
    const run = await world.approved(SWITCH);
    await expect.poll(rows).toContain('10 db1 OFFLINE_SOFT');
    for (const statement of statements) statement.send();
    await other.shows(/a run on another cluster is changing proxy/);
    expect(await rows()).toEqual(['10 db1 OFFLINE_SOFT', ...allReading]);
    await open.query('COMMIT');
    await Promise.all([run.reaches('succeeded'), other.reaches('succeeded')]);
    await expectRoutedTo('db2', [...allReading, '70 db1 ONLINE']);
  });
});

describe('when the worker is lost', () => {
  test.each([
    ['as it holds', 'proxy2', LOAD, undefined, 'db1'],
    ['at the fence', 'db1', FENCE, undefined, 'db1'],
    ['at the promotion', 'db2', PROMOTION, undefined, 'db1'],
    ['as it releases', 'proxy2', LOAD, /ConnUsed/, 'db2'],
  ])(
    '%s, every proxy ends at the one writable primary, whatever arrives late',
    async (_, target, pattern, after, primary) => {
      await world.proxysql[1].admin(`UPDATE mysql_servers SET max_connections = 7 WHERE hostgroup_id = ${READERS}`);
      const clients = await world.clients();
      const { run, statement } = await stoppedAt(target, pattern, { after });
      await run.replaceAttempt();
      await run.reaches(primary === 'db2' ? 'succeeded' : 'rolled-back');
      const pending = (copy) => world.proxysql[1].admin(`SELECT 1 FROM ${copy} WHERE max_connections = 7`);
      expect((await Promise.all(COPIES.map(pending))).map(({ length }) => length)).toEqual([0, 3, 0]);
      await statement.swallow();
      expect(await clients.tally(world.db(primary))).toEqual(FLAWLESS);
      await expectPrimary(world.set, primary);
      await expectRoutedTo(primary);
    },
  );

  test('a connection that is cut as the hold is staged leaves none for the next LOAD', async () => {
    const { run, statement } = await stoppedAt('proxy1', /REPLACE INTO main.mysql_servers.*OFFLINE_SOFT/);
    await statement.swallow();
    statement.cut();
    await run.reaches('rolled-back');
    await expectRoutedTo('db1');
  });

  test('an attempt that has lost its lock writes nothing', async () => {
    const { run, statement } = await stoppedAt('proxy1', /REPLACE INTO main.mysql_servers.*OFFLINE_SOFT/);
    await run.replaceAttempt();
    await run.reaches('rolled-back');
    await statement.swallow();
    await expectRoutedTo('db1');
  });

  test.each([
    ['before the fence', 'db1', FENCE],
    ['behind the fence', 'db2', PROMOTION],
  ])('for good, %s, a rescue releases the writes', async (_, target, pattern) => {
    const clients = await world.clients();
    const { run } = await stoppedAt(target, pattern);
    // As kill -9 leaves it: nothing more is sent.
    for (const proxy of Object.values(world.proxies)) proxy.reset({ down: true });
    await run.terminate();
    for (const proxy of Object.values(world.proxies)) proxy.reset();
    expect(await world.onProxies((proxy) => proxy.writers())).toEqual([]);
    const { stdout, exitCode } = await world.cli('rescue', 'orders', '--yes');
    expect([exitCode, stdout]).toEqual([0, expect.stringContaining('Route writes to db1 on proxy2')]);
    expect(await clients.tally(world.db('db1'))).toEqual(FLAWLESS);
    await expectRoutedTo('db1');
  });

  test('a proxy that goes down in the hold does not keep the others or the replicas waiting', SLOW, async () => {
    const { run, statement } = await stoppedAt('db2', PROMOTION);
    await world.proxysql[0].stop();
    statement.send();
    await run.reaches('needs-attention');
    expect(await world.proxysql[1].writers()).toEqual(['db2']);
    await expectPrimary(world.set, 'db2');
    await world.proxysql[0].launch();
    await run.press('retry');
    await run.reaches('succeeded');
    await expectRoutedTo('db2');
  });
});

describe('members that are taken out', () => {
  const read = async (proxy) => {
    const connection = await proxy.connect();
    const [[{ port }]] = await connection.query(`/* ;hostgroup=${READERS} */ SELECT 0 + @@port AS port`);
    await connection.end();
    return world.set.members.find((member) => member.port === Number(port)).name;
  };

  test('are drained and put back, and the primary takes the reads while no replica can', SLOW, async () => {
    const [db1, db2, db3] = world.set.members;
    for (const proxy of world.proxysql)
      await proxy.arrange([
        [WRITERS, db1],
        [READERS, db3, 5],
      ]);
    await ends('remove-replica orders member=db3');
    await expectRoutedTo('db1', ['20 db1 ONLINE', '20 db3 OFFLINE_SOFT']);
    expect(await world.onProxies(read)).toBe('db1');
    await ends('add-replica orders member=db3 warm=0s');
    await expectRoutedTo('db1', ['20 db3 ONLINE']);
    expect([await world.onProxies(read), await rows(undefined, 'comment')]).toEqual(['db3', ['10 db1 ', '20 db3 ']]);

    // It was not listed, which a repair respects. One that is added is.
    await db2.sql('STOP REPLICA');
    await ends('rejoin-replica orders member=db2');
    await expectRoutedTo('db1', ['20 db3 ONLINE']);
    await ends('remove-replica orders member=db2');
    await ends('add-replica orders member=db2 warm=0s');
    expect(await rows(undefined, 'weight')).toEqual(['10 db1 1', '20 db2 5', '20 db3 5']);
  });

  test("a rebuild drains before it wipes, and leaves an admin's own drain alone", SLOW, async () => {
    const drainByHand = `UPDATE mysql_servers SET status = 'OFFLINE_SOFT' WHERE port = ${world.db('db3').port}`;
    await world.proxysql[1].admin(drainByHand, 'LOAD MYSQL SERVERS TO RUNTIME');
    const { run, statement } = await stoppedAt(
      'db3',
      /CLONE INSTANCE/,
      undefined,
      'rebuild-replica orders member=db3 warm=0s',
    );
    expect(await rows()).toContain('20 db3 OFFLINE_SOFT');
    statement.send();
    await run.reaches('succeeded');
    expect(await world.onProxies(async (proxy) => (await proxy.rows()).at(-1))).toEqual({
      first: '20 db3 ONLINE',
      second: '20 db3 OFFLINE_SOFT',
    });
  });

  test('a rolling restart fails no write, and leaves nobody drained', SLOW, async () => {
    await persistSemiSyncDefaults(world.set);
    const clients = await world.clients();
    const run = await world.approved('rolling-restart orders to=db2 max-pause=60s warm=0s');
    await (await run.approveAt('Switch over to db2')).reaches('succeeded');
    expect(await clients.tally(world.db('db2'))).toEqual(FLAWLESS);
    expect((await run.statements()).filter((sql) => /^proxy1: REPLACE INTO disk.*drained/.test(sql))).toHaveLength(3);
    await expectRoutedTo('db2');
  });

  test('failover routes to the successor, and the old primary gets nothing when it returns writable', async () => {
    await world.db('db1').sql(TICKS);
    await world.set.awaitInStep(world.db('db1'));
    await killPrimary(world.set);
    await ends('failover orders to=db2');
    await world.db('db1').launch();
    // Once a monitor has seen to this, it has had its look at db1 too.
    await world.db('db2').sql('SET GLOBAL read_only = ON');
    await expect.poll(() => world.onProxies((proxy) => proxy.writers())).toEqual([]);
    await world.db('db2').sql('SET GLOBAL read_only = OFF');
    await expect.poll(() => world.onProxies((proxy) => proxy.writers())).toEqual(['db2']);
    await expectRoutedTo('db2', ['20 db1 OFFLINE_SOFT', ...allReading.slice(1)]);
    expect(await (await world.clients()).tally(world.db('db2'))).toEqual(FLAWLESS);
  });
});
