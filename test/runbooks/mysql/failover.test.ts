import { beforeEach, describe, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks } from '../../support/hooks.js';
import {
  delay,
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  holding,
  killPrimary,
  leaveInRelayLog,
  locally,
  replicaStatus,
  rowsOn,
  statusOf,
  writableMembers,
} from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';
import { PROMOTION } from '../../support/sql-proxy.js';

let hooks;
const world = useDirect({
  proxied: true,
  setUp({ lab, clusters }) {
    hooks = new ScriptedHooks(lab, 'fence', 'route', 'drain', 'restore');
    clusters.orders.hooks = hooks.config;
  },
});
beforeEach(() => hooks.reset());

const db = (name) => world.db(name);
const write = (name = 'db1') => db(name).sql('INSERT INTO shop.orders VALUES (UUID(), 1)');

test('after kill -9 of the primary under semi-sync writes, no acknowledged row is lost', async () => {
  await enableSemiSync(world.set);
  const writers = [await world.writer(), await world.writer(), await world.writer()];
  await expect.poll(() => writers[0].acknowledged.length).toBeGreaterThan(20);
  await killPrimary(world.set);

  const run = await (await world.request('failover orders')).reaches('awaiting-approval');
  expect(run.text).toMatch(
    /May be lost: whatever db1 committed beyond \S+ Under semi-sync those were not acknowledged/,
  );
  expect(run.view.plan.steps[0].gate.preempts).toBe(true);
  await (await run.approve()).reaches('succeeded');

  const [successor] = await writableMembers(world.set);
  for (const writer of writers) await expectNoLoss(writer, db(successor));
  await expectPrimary(world.set, successor, { except: ['db1'] });
  expect(await statusOf(db(successor), 'Rpl_semi_sync_source_status')).toBe('ON');
  expect(hooks.calls).toEqual(['fence db1', `route ${successor}`, 'drain db1']);
  expect(await world.ask('plan switchover orders')).toMatch(/Make db[23] the primary[\s\S]*What will happen/);
});

test('it refuses while the worker or a replica reaches the primary', async () => {
  expect(await world.refused('failover orders')).toContain('it answers, and is writable');
  expect(await world.refused('failover orders without=db1')).toContain('it answers, and is writable');
  world.proxies.db1.reset({ down: true });
  await db('db2').sql('STOP REPLICA IO_THREAD');
  expect(await world.refused('failover orders without=db3')).toMatch(
    /db3: It still reaches the primary\nFound: it still reaches db1/,
  );
});

test('what a replica has only received, or another one alone has, is on the new primary', async () => {
  await write();
  await world.set.awaitInStep(db('db1'));
  await db('db2').sql('STOP REPLICA IO_THREAD');
  await db('db3').sql('STOP REPLICA SQL_THREAD');
  await write();
  await expect.poll(async () => (await replicaStatus(db('db3'))).Retrieved_Gtid_Set).toMatch(/1-2$/);
  await killPrimary(world.set);
  expect(await world.ask('plan failover orders')).toContain('from db1 to db3');

  await (await world.approved('failover orders to=db2')).reaches('succeeded');
  expect(await rowsOn(db('db2'))).toBe(2);
  await expectPrimary(world.set, 'db2', { except: ['db1'] });
});

test('a delayed replica that alone has the last writes is not passed over silently', async () => {
  await delay(db('db3'), 3600);
  await db('db2').sql('STOP REPLICA IO_THREAD');
  await write();
  await expect.poll(async () => (await replicaStatus(db('db3'))).Retrieved_Gtid_Set).not.toBe('');
  await killPrimary(world.set);
  expect(await world.refused('failover orders')).toMatch(/it alone has received .*give them up with without=db3/);
  expect(await world.ask('plan failover orders without=db3')).toContain('that can include acknowledged writes');
});

test('a failing fence hook, or a primary that returns, stops it before any promotion', async () => {
  await killPrimary(world.set);
  hooks.script('fence', 'exit 1');
  await (await world.approved('failover orders')).reaches('rolled-back');
  expect(await writableMembers(world.set)).toEqual([]);

  hooks.reset();
  const stopping = world.proxies.db2.catch(/received_transaction_set/, { after: /STOP REPLICA IO_THREAD/ });
  const run = await world.approved('failover orders to=db2');
  const held = await stopping;
  await db('db1').launch();
  held.send();
  await run.reaches('rolled-back');
  expect(run.text).toContain('db1 answers again. db2 was not promoted');
  await expectPrimary(world.set, 'db1');
});

test('an attempt that is lost at the promotion is followed by one that finishes it', async () => {
  await killPrimary(world.set);
  const promoting = world.proxies.db2.catch(PROMOTION);
  const run = await world.approved('failover orders to=db2');
  (await promoting).swallow();
  await run.replaceAttempt();
  await run.reaches('succeeded');
  await expectPrimary(world.set, 'db2', { except: ['db1'] });
});

test('the old primary that returns writable is warned of loudly, and rejoin-replica brings it back', async () => {
  await write();
  await world.set.awaitInStep(db('db1'));
  await killPrimary(world.set);
  await (await world.approved('failover orders to=db2')).reaches('succeeded');
  await write('db2');
  await db('db1').launch();
  await db('db1').sql('SET GLOBAL rpl_semi_sync_source_enabled = ON, rpl_semi_sync_source_timeout = 4000000000');

  expect(await world.ask('status orders')).toMatch(
    /🚨 orders HAS 2 WRITABLE PRIMARIES[\s\S]*rejoin-replica with member=db1[\s\S]*db1 .*A FORMER PRIMARY/,
  );
  expect(await world.refused('switchover orders')).toContain('db1 and db2 are writable');
  expect(await world.refused('rejoin-replica orders member=db2')).toContain('The primary is never rejoined');
  await (await world.approved('rejoin-replica orders member=db1')).reaches('succeeded');
  await expectPrimary(world.set, 'db2');
  expect(await rowsOn(db('db1'))).toBe(2);
});

test('an old primary that has diverged is pointed to a rebuild, which works', SLOW, async () => {
  for (const name of ['db2', 'db3']) await db(name).sql('STOP REPLICA IO_THREAD');
  await write();
  await killPrimary(world.set);
  const run = await (await world.request('failover orders to=db2')).reaches('awaiting-approval');
  expect(run.text).toContain('Only the worker says that db1 is gone');
  await (await run.approve()).reaches('succeeded');
  await write('db2');
  await db('db1').launch();
  expect(await world.refused('rejoin-replica orders member=db1')).toContain('needs rebuild-replica with member=db1');
  await (await world.approved('rebuild-replica orders member=db1')).reaches('succeeded');
  await expectPrimary(world.set, 'db2');
  expect(await rowsOn(db('db1'))).toBe(1);
});

describe('what a replica alone has received, and not applied, survives the undo', () => {
  beforeEach(async () => {
    await leaveInRelayLog(world.set, db('db2'), 20);
    await killPrimary(world.set);
  });

  async function expectKept() {
    await db('db2').sql('START REPLICA SQL_THREAD');
    await (await world.approved('failover orders')).reaches('succeeded');
    await expectPrimary(world.set, 'db2', { except: ['db1'] });
    expect(await rowsOn(db('db3'))).toBe(20);
  }

  test('after Cancel', async () => {
    const stopping = world.proxies.db3.catch(/GET_LOCK/);
    const run = await world.approved('failover orders');
    const statement = await stopping;
    await run.press('cancel');
    statement.send();
    await run.reaches('cancelled');
    await expectKept();
  });

  test('after a duplicate key', async () => {
    await locally(db('db2'), "INSERT INTO shop.orders VALUES ('relayed', 1)");
    await (await world.approved('failover orders')).reaches('rolled-back');
    await locally(db('db2'), 'DELETE FROM shop.orders');
    await expectKept();
  });
});

test('a dead primary whose name reads like an error is failed over', async () => {
  const { db1, ...others } = world.clusters.orders.members;
  await world.reconfigure({
    clusters: { orders: { ...world.clusters.orders, members: { 'db-tls-1': db1, ...others } } },
  });
  await killPrimary(world.set);
  await (await world.approved('failover orders to=db2')).reaches('succeeded');
  await expectPrimary(world.set, 'db2', { except: ['db1'] });
});

test('a backup lock on the successor is named, and holds up neither traffic nor the other replica', async () => {
  const backup = await holding(db('db2'), undefined, 'LOCK INSTANCE FOR BACKUP');
  await killPrimary(world.set);
  const run = await world.planned('failover orders to=db2');
  expect(run.text).toContain(`A backup lock is held\nFound: connection ${backup.threadId}`);
  await (await run.approve()).reaches('needs-attention');
  expect(hooks.calls).toEqual(['fence db1', 'route db2']);
  expect(await replicaStatus(db('db3'))).toMatchObject({ Source_Port: db('db2').port });
  await backup.query('UNLOCK INSTANCE');
  await run.press('retry');
  await run.reaches('succeeded');
});
