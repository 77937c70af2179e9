import { beforeEach, describe, expect, test } from 'vitest';
import { checkCluster } from '../../../infra/doctor/members.js';
import { ScriptedHooks, stopAndStart } from '../../support/hooks.js';
import { buttonIn, SLOWLY } from '../../support/incidents.js';
import { holding } from '../../support/mysql.js';
import { FLAWLESS } from '../../support/proxysql/clients.js';
import { expectOneWriterAtATime, useGalera } from '../../support/proxysql/site.js';
import { SLOW } from '../../support/slow.js';

const world = useGalera((site) => {
  site.hooks = new ScriptedHooks(site.lab, 'stop', 'start');
  Object.assign(site.clusters.orders, { maxLockWait: '1s', endpoint: `127.0.0.1:${site.proxysql[0].port}` });
});
beforeEach(() => world.hooks.reset());

const SWITCH = 'switchover orders to=g2 max-pause=60s';
const node = (name) => world.galera.member(name);
const ends = async (command, state = 'succeeded') => (await world.approved(command)).reaches(state);
const status = () => world.ask('status orders');
const writers = () => world.onProxies((proxy) => proxy.writers());
const weights = (copy = 'disk.mysql_servers') =>
  world.onProxies(async (proxy) => (await proxy.rows(copy, 'weight')).filter((row) => row.startsWith('20 ')));

async function expectMoved(clients, ...names) {
  expect(await clients.tally(node(names.at(-1)))).toEqual(FLAWLESS);
  await expectOneWriterAtATime(world, clients, names);
}

test('status and doctor show the component, each node and the writer on each proxy', async () => {
  expect(await status()).toMatch(
    /Galera cluster\s+✅ All is well[\s\S]*🟢 g1 \(primary\): Synced, primary component of 3 nodes, queue 0, paused by flow control .*MariaDB 1\d[\s\S]*🟢 g3 \(standby\)[\s\S]*🟢 proxy2 \(proxy\): sends writes to g1/,
  );
  expect((await checkCluster(world.loaded.clusters[0])).filter(({ status }) => status === 'fail')).toEqual([]);
  await node('g3').sql('SET GLOBAL wsrep_desync = ON');
  expect(await status()).toMatch(/g3 cannot take writes\nDonor\/Desynced, with wsrep_desync=ON/);
  expect(await world.refused('switchover orders to=g3')).toContain('Donor/Desynced');
  await node('g3').sql('SET GLOBAL wsrep_desync = OFF');
});

test('what makes no sense on Galera is refused by name, and so is Galera where the config does not say so', async () => {
  for (const command of [
    'failover orders',
    'rebuild-replica orders member=g2',
    'fence orders member=g2',
    'verify-data orders',
  ])
    expect(await world.refused(command)).toMatch(/a Galera cluster[\s\S]*On Galera there are status, switchover/);
  await expect(world.ask('space orders')).rejects.toThrow('space is not for a Galera cluster');
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, topology: undefined } } });
  expect(await world.refused('switchover orders')).toContain('Give the cluster topology: galera');
});

describe('switchover', () => {
  test('moves the writer by weight with no error and never two writers, and outlasts a restart', async () => {
    const clients = await world.clients();
    const run = await ends(SWITCH);
    expect(run.text).toMatch(
      /Writer: g1 → g2\nWrites held: \d.*\nErrors that the proxies counted: none[\s\S]*Endpoint: reaches g2/,
    );
    await expectMoved(clients, 'g1', 'g2');
    expect(await weights()).toEqual(['20 g1 100', '20 g2 1000', '20 g3 100']);
    await world.proxysql[0].restart();
    await expect.poll(writers).toEqual(['g2']);
  });

  test('releases onto the old writer if the target does not apply the last write', async () => {
    const clients = await world.clients();
    const run = await world.planned('switchover orders to=g2 max-pause=4s');
    const caught = world.proxies.proxy1.catch(/ConnUsed/);
    await run.approve();
    const statement = await caught;
    const blocker = await holding(node('g2'), undefined, 'FLUSH TABLES WITH READ LOCK');
    await node('g1').sql("INSERT INTO shop.orders VALUES ('last', 1)");
    statement.send();
    expect((await run.reaches('rolled-back')).text).toMatch(
      /(g2 did not apply the last writes in time|did not hold writes in time)\. g1 is still/,
    );
    await blocker.end();
    await expectMoved(clients, 'g1');
    // The lock desynced g2, which each monitor takes back in its own time.
    await expect.poll(() => weights('runtime_mysql_servers')).toEqual(['20 g1 1000', '20 g2 100', '20 g3 100']);
  });

  test.each([
    ['before any proxy is released', /ConnUsed/, undefined, ['g1']],
    ['after the first is', /LOAD MYSQL/, /ConnUsed/, ['g1', 'g2']],
  ])('whose worker is lost %s ends with one writer', async (_, pattern, after, order) => {
    const [clients, run] = [await world.clients(), await world.planned(SWITCH)];
    const caught = world.proxies.proxy2.catch(pattern, { after });
    await run.approve();
    await caught;
    if (after) await expect.poll(() => world.proxysql[0].writers()).toEqual(['g2']);
    await run.replaceAttempt();
    await run.reaches(after ? 'succeeded' : 'rolled-back');
    await expectMoved(clients, ...order);
  });

  test('whose worker is lost for good is released by a rescue', async () => {
    const [clients, run] = [await world.clients(), await world.planned(SWITCH)];
    const caught = Promise.all(Object.values(world.proxies).map((proxy) => proxy.catch(/ConnUsed/)));
    await run.approve();
    await caught;
    for (const proxy of Object.values(world.proxies)) proxy.reset({ down: true });
    await run.terminate();
    for (const proxy of Object.values(world.proxies)) proxy.reset();
    expect(await writers()).toEqual([]);
    expect((await world.cli('rescue', 'orders', '--yes')).exitCode).toBe(0);
    await expectMoved(clients, 'g1');
  });
});

test.each([
  [[1000, 100, 100], ['20 g1 999']],
  [[1, 1, 1], []],
])('with the weights %j, pin-writer keeps a returning node from taking the writes back', async (given, wanted) => {
  await Promise.all(world.proxysql.map((proxy) => proxy.beforeGalera(given)));
  const [failed] = await writers();
  await node(failed).sql("SET GLOBAL wsrep_reject_queries = 'ALL'");
  await expect.poll(status, SLOWLY).toMatch(new RegExp(`will fail back to ${failed}\\n.* on proxy1 and proxy2`));
  const [writer] = await writers();
  await ends(await buttonIn(world, 'status orders', 'Pin the writer'));
  await node(failed).sql("SET GLOBAL wsrep_reject_queries = 'NONE'");
  await world.proxysql[0].restart();
  await expect
    .poll(() => world.onProxies((proxy) => proxy.rows()))
    .toEqual(expect.arrayContaining([`10 ${failed} SHUNNED`, `20 ${failed} ONLINE`, `10 ${writer} ONLINE`]));
  expect(await weights('runtime_mysql_servers')).toEqual(expect.arrayContaining(wanted));
  expect(await status()).toContain('All is well');
});

test('settings go from node to node, the writer last, and the card says that MariaDB does not keep them', async () => {
  const set = await world.planned('set-variable orders name=max_connections value=300');
  expect(set.text).toMatch(/lasts until the next restart/);
  await (await set.approve()).reaches('succeeded');
  expect((await set.statements()).map((line) => line.slice(0, 2))).toEqual(['g2', 'g3', 'g1']);
  expect(await Promise.all(world.galera.members.map((each) => each.value('@@max_connections')))).toEqual([
    300, 300, 300,
  ]);
  await (await world.request('set-variable orders name=max_connections value=300')).reaches('unchanged');

  expect(await world.refused('resize-buffer-pool orders size=1G')).toContain('innodb_buffer_pool_size_max, 512 MB');
  const resize = await world.planned('resize-buffer-pool orders size=200M');
  expect(resize.text).toContain('write the size into the option files too');
  await (await resize.approve()).reaches('succeeded');
  expect(await resize.statements()).toEqual(
    ['g2', 'g3', 'g1'].map((name) => `${name}: SET GLOBAL innodb_buffer_pool_size = 209715200`),
  );
});

test('sessions shows a pile-up, and kill clears it', async () => {
  const { app } = world.galera.accounts;
  const change = "UPDATE shop.orders SET n = n + 1 WHERE writer = 'secret'";
  await node('g1').sql("INSERT INTO shop.orders VALUES ('secret', 1)");
  const root = await holding(node('g1'), app, 'BEGIN', change);
  const waiting = (await holding(node('g1'), app, 'SET innodb_lock_wait_timeout = 600')).query(change);
  await expect
    .poll(status, SLOWLY)
    .toMatch(new RegExp(`1 session blocked on g1.*\\nAt the root is session ${root.threadId} `));
  expect(await world.ask('sessions orders')).toMatch(/a row lock[\s\S]*WHERE writer = \?/);
  expect(await world.refused('kill orders id=1')).toContain('belongs to the server');
  await ends(await buttonIn(world, 'status orders', `Kill ${root.threadId}`));
  expect((await waiting)[0].affectedRows).toBe(1);
});

describe('rolling-restart', () => {
  const startWhenAsked = (name) =>
    stopAndStart(world.hooks, node(name), async () => {
      for (const proxy of world.proxysql) {
        const own = (await proxy.rows(undefined, 'weight')).filter((row) => row.includes(name));
        expect(new Set(own.map((row) => row.split(' ')[2]))).toEqual(new Set(['0']));
      }
    });

  test('takes one node at a time, the writer last, and no write fails', SLOW, async () => {
    expect(await world.refused('rolling-restart orders')).toContain('which a Galera cluster is restarted through');
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: world.hooks.config } } });
    expect(await world.refused('rolling-restart orders settings=innodb_purge_threads:2')).toContain('option file');
    const clients = await world.clients();
    const run = await world.approved('rolling-restart orders to=g2 max-pause=60s');
    for (const name of ['g2', 'g3']) await startWhenAsked(name);
    await run.approveAt('Switch over to g2');
    await startWhenAsked('g1');
    await run.reaches('succeeded');
    await expectMoved(clients, 'g1', 'g2');
    expect(await weights()).toEqual(['20 g1 100', '20 g2 1000', '20 g3 100']);
  });

  test('and a resize never go below the quorum', async () => {
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: world.hooks.config } } });
    const run = await world.planned('resize-buffer-pool orders size=160M without=g3');
    await node('g3').shutDown();
    for (const command of ['rolling-restart orders member=g2', 'resize-buffer-pool orders size=150M'])
      expect(await world.refused(`${command} without=g3`)).toContain('1 of 2, in a component of 2 nodes');
    await (await run.approve()).reaches('stale');
    expect(world.hooks.calls).toEqual([]);
  });
});
