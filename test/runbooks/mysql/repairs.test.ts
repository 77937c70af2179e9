/** What a rejoin, a removal and a rebuild must not do, and how they end when they are stopped. */

import { beforeEach, describe, expect, test } from 'vitest';
import { aimReceiver } from '../../../runbooks/mysql/lib/actions/replication.js';
import { withMysql } from '../../../runbooks/mysql/lib/engine.js';
import { useDirect } from '../../support/direct.js';
import {
  expectPrimary,
  holding,
  killPrimary,
  leaveInRelayLog,
  replicaStatus,
  rowsOn,
  writableMembers,
} from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({ proxied: true });

const db = (name) => world.db(name);

describe('a relay log with the only copy of writes', () => {
  beforeEach(async () => {
    await leaveInRelayLog(world.set, db('db3'), 20);
    await killPrimary(world.set);
    await (await world.approved('failover orders to=db2 without=db3')).reaches('succeeded');
  });

  test('is named by each plan that would discard it', async () => {
    const gtids = (await replicaStatus(db('db3'))).Retrieved_Gtid_Set;
    expect(await world.refused('rejoin-replica orders member=db3')).toContain(`transactions that db2 lacks: ${gtids}`);
    expect(await world.refused('remove-replica orders member=db3')).toContain(
      `it has received ${gtids}, and not applied`,
    );
    expect(await world.ask('plan rebuild-replica orders member=db3')).toContain(`exist nowhere else: ${gtids}`);
  });

  test('is kept by an action that would point its member elsewhere', async () => {
    const context = { cluster: world.loaded.clusters[0], members: ['db3'], confirmCurrent: async () => {}, log() {} };
    const pointing = withMysql(context, async (it) => aimReceiver((await it.lock('db3'))[0], 'db2', it));
    await expect(pointing).rejects.toThrow('Only the relay log of db3 has');
    await db('db3').sql('START REPLICA SQL_THREAD');
    await expect.poll(() => rowsOn(db('db3'))).toBe(20);
  });
});

test.each(['rejoin-replica', 'remove-replica', 'rebuild-replica'])(
  '%s does not fence a member that has become the only writable one since the gate, and nor does its undo',
  async (runbook) => {
    await db('db3').sql('STOP REPLICA');
    const locking = world.proxies.db3.catch(/GET_LOCK/);
    const run = await world.approved(`${runbook} orders member=db3`);
    const statement = await locking;
    await db('db1').sql('SET GLOBAL super_read_only = ON');
    await db('db3').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await run.reaches('rolled-back');
    expect(await writableMembers(world.set)).toEqual(['db3']);
  },
);

test('Cancel while a rebuilt member catches up ends the run, and says what stands', SLOW, async () => {
  const starting = world.proxies.db3.catch(/START REPLICA SQL_THREAD/);
  const run = await world.approved('rebuild-replica orders member=db3');
  const statement = await starting;
  const blocker = await holding(db('db3'), undefined, 'LOCK TABLES shop.orders READ');
  await db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
  statement.send();
  await run.shows(/waiting: db3 is 1 transaction behind/);
  await run.press('cancel');
  await run.reaches('cancelled');
  expect(run.text).toContain('cancelled it. db3 stays a read-only replica of db1, and goes on catching up.');
  await blocker.end();
  await expectPrimary(world.set, 'db1');
});

test('a replica is removed while it receives a large transaction', SLOW, async () => {
  await db('db1').sql('CREATE TABLE shop.large (id INT PRIMARY KEY, filler TEXT)');
  await world.set.awaitInStep(db('db1'));
  const stopping = world.proxies.db3.catch(/STOP REPLICA/);
  const run = await world.approved('remove-replica orders member=db3');
  const statement = await stopping;
  const digits = '(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5)';
  await db('db1').sql(`INSERT INTO shop.large SELECT ROW_NUMBER() OVER (), REPEAT('x', 8000)
    FROM ${['a', 'b', 'c', 'd', 'e'].map((alias) => `${digits} ${alias}`)}`);
  // It has committed, and its 60 MB are on their way.
  statement.send();
  await run.reaches('succeeded');
  expect(await replicaStatus(db('db3'))).toBeUndefined();
});
