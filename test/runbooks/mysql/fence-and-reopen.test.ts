import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import {
  expectPrimary,
  holding,
  killPrimary,
  plantErrant,
  settingOf,
  statusOf,
  writableMembers,
} from '../../support/mysql.js';

const world = useDirect();

const db = (name) => world.db(name);
const succeeds = async (command) => (await world.approved(command)).reaches('succeeded');
const readOnlyAtStart = (name) => appendFileSync(join(db(name).folder, 'my.cnf'), 'read_only=ON\n');

async function crashAndRestart(name) {
  await db(name).process.kill();
  await db(name).launch();
}

test.each([
  ['a switchover', () => succeeds('switchover orders to=db2')],
  ['a failover', () => killPrimary(world.set).then(() => succeeds('failover orders to=db2'))],
])(
  'after %s, a primary with read_only=ON in its option file restarts read-only, and is reopened',
  async (_, promote) => {
    readOnlyAtStart('db2');
    await promote();
    await crashAndRestart('db2');
    expect(await db('db2').value('@@read_only')).toBe(1);
    expect(await world.refused('failover orders')).toContain('run reopen');

    const run = await succeeds('reopen orders');
    expect(run.text).toContain('Reopen db2');
    await expectPrimary(world.set, 'db2', { except: ['db1'] });
    expect(await settingOf(db('db2'), 'read_only')).toEqual(['OFF', null]);
    await (await world.request('reopen orders')).reaches('unchanged');
  },
);

test('a primary that has no replica left is reopened, and the one that it replaced is not', async () => {
  await killPrimary(world.set);
  await succeeds('failover orders to=db2 without=db3');
  await db('db2').sql("INSERT INTO shop.orders VALUES ('since', 1); SET GLOBAL super_read_only = ON");
  readOnlyAtStart('db1');
  await db('db1').launch();
  expect(await world.refused('reopen orders')).toMatch(/db1: It has been replaced\nFound: db2 follows nobody/);
  await Promise.all([db('db1').stop(), db('db3').stop()]);
  await succeeds('reopen orders without=db3');
  expect(await writableMembers(world.set)).toEqual(['db2']);
});

describe('reopen is refused', () => {
  beforeEach(() => db('db1').sql('SET GLOBAL super_read_only = ON'));

  test('beside a writable member, and for a silent one that is not left out', async () => {
    await db('db3').sql('SET GLOBAL read_only = OFF');
    expect(await world.refused('reopen orders')).toMatch(/A member is writable already\nFound: db3/);
    await db('db3').process.kill();
    expect(await world.refused('reopen orders')).toContain('without=db3');
    await succeeds('reopen orders without=db3');
    expect(await writableMembers(world.set)).toEqual(['db1']);
  });

  test('for a primary that has lost what it had sent', async () => {
    await plantErrant(db('db2'), `${await db('db1').value('@@server_uuid')}:1`);
    expect(await world.refused('reopen orders')).toContain('stop db1 and run failover');
  });

  test('at the gate, if another member has been opened since the plan', async () => {
    const run = await world.planned('reopen orders');
    await db('db2').sql('SET GLOBAL read_only = OFF');
    await (await run.approve()).reaches('stale');
    expect(await writableMembers(world.set)).toEqual(['db2']);
  });
});

test('an old primary that returns with a replica of its own is fenced, and each refusal names a step that works', async () => {
  await db('db1').sql("INSERT INTO shop.orders VALUES ('early', 1)");
  await world.set.awaitInStep(db('db1'));
  await killPrimary(world.set);
  await succeeds('failover orders to=db2 without=db3');
  await db('db1').launch();
  expect(await world.refused('rejoin-replica orders member=db3')).toContain('Run fence with member=db1 now');
  expect(await world.refused('rejoin-replica orders member=db1')).toContain(
    'run fence with member=db1, and then rejoin-replica for db3',
  );

  await succeeds('fence orders member=db1');
  await crashAndRestart('db1');
  expect(await writableMembers(world.set)).toEqual(['db2']);
  await (await world.request('fence orders member=db1')).reaches('unchanged');
  expect(await world.refused('rejoin-replica orders member=db1')).toContain('run rejoin-replica for db3 first');
  await succeeds('rejoin-replica orders member=db3');
  await succeeds('rejoin-replica orders member=db1');
  await expectPrimary(world.set, 'db2');
});

test('a fence ends a table lock and a commit that waits for semi-sync, which is never acknowledged', async () => {
  const [rogue, { app }] = [db('db3'), world.set.accounts];
  await rogue.sql(`STOP REPLICA; SET GLOBAL read_only = OFF; CREATE TABLE shop.held (id INT PRIMARY KEY);
    SET GLOBAL rpl_semi_sync_source_timeout = 4000000000, rpl_semi_sync_source_enabled = ON`);
  await holding(rogue, app, 'LOCK TABLES shop.held WRITE');
  const commit = (await holding(rogue, app)).query("INSERT INTO shop.orders VALUES ('waiting', 1)").then(
    () => 'acknowledged',
    () => 'cut off',
  );
  await expect.poll(() => statusOf(rogue, 'Rpl_semi_sync_source_wait_sessions')).toBe('1');

  const run = await succeeds('fence orders member=db3');
  expect(run.text).toContain('2 sessions that held the fence up');
  expect([await commit, await writableMembers(world.set)]).toEqual(['cut off', ['db1']]);
});

test('fencing the only writable member is warned of, and reopen takes it back', async () => {
  const run = await world.planned('fence orders member=db1');
  expect(run.text).toContain('orders takes no writes until you run reopen');
  await (await run.approve()).reaches('succeeded');
  expect(await writableMembers(world.set)).toEqual([]);
  await succeeds('reopen orders');
  await crashAndRestart('db1');
  await expectPrimary(world.set, 'db1');
});
