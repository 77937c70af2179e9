import { describe, expect, test } from 'vitest';
import { MysqlSet } from '../../../infra/lab/mysql-set.js';
import { useDirect } from '../../support/direct.js';
import {
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  plantErrant,
  replicaStatus,
  stopAcknowledging,
} from '../../support/mysql.js';

const ERRANT = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1';
const world = useDirect();
const db = (name) => world.db(name);
const succeeds = async (command) => (await world.approved(command)).reaches('succeeded');
const write = (name = 'db1') => db(name).sql('INSERT INTO shop.orders VALUES (UUID(), 1)');

test('blank servers become a set, gain a member, switch over and drop the old primary', async () => {
  const set = await MysqlSet.startBlank(world.lab, 3);
  const [first] = set.members;
  await first.sql('DROP USER repl; GRANT CREATE USER, REPLICATION SLAVE ON *.* TO dbabot WITH GRANT OPTION');
  await set.createApplication(first);
  await first.sql("INSERT INTO shop.orders VALUES ('before GTIDs', 1)");
  await world.reconfigure({ clusters: { fresh: set.config } });

  const creating = await (await world.request('create-replicaset fresh without=db3')).reaches('awaiting-approval');
  expect(creating.text).toMatch(/db1: gtid_mode OFF → ON, enforce_gtid_consistency OFF → ON, and a restart/);
  expect(creating.text).toMatch(/db2: gtid_mode OFF → ON.*server_id 1 → \d+/);
  await creating.approve();
  await creating.shows(/Next: Restart db1 and db2/);
  await creating.press('reject');
  await creating.reaches('rejected');
  expect(await first.sql('SELECT * FROM performance_schema.persisted_variables')).toEqual([]);
  await Promise.all(set.members.map((member) => member.disconnect()));

  const created = await world.approved('create-replicaset fresh without=db3');
  await created.shows(/Next: Restart db1 and db2/);
  await (await created.approve()).reaches('succeeded');
  expect(JSON.stringify(await created.records())).not.toContain(set.accounts.repl.password);
  expect(await world.ask('status fresh')).toMatch(
    /🟢 db1 \(primary\).*\n🟢 db2 .*\n🔴 db3 .*not in the set: it is a blank server/,
  );
  expect(await world.ask('plan switchover fresh')).toContain('Make db2 the primary');
  expect(await world.refused('create-replicaset fresh')).toContain('grows with add-replica');

  const writer = await world.writer(set.accounts.app, { members: set.members.slice(0, 2) });
  const adding = await (await world.request('add-replica fresh member=db3')).reaches('awaiting-approval');
  expect(adding.text).toContain('db3: cloned from db2, because it has no GTIDs');
  await adding.approve();
  await adding.shows(/Next: Restart db3/);
  await (await adding.approve()).reaches('succeeded');
  await expectPrimary(set, 'db1');

  await succeeds('switchover fresh to=db2');
  await succeeds('remove-replica fresh member=db1');
  await expectNoLoss(writer, set.member('db2'));
  await expectPrimary(set, 'db2', { except: ['db1'] });
  expect(await replicaStatus(first)).toBeUndefined();
  expect(await set.member('db3').value("(SELECT COUNT(*) FROM shop.orders WHERE writer = 'before GTIDs')")).toBe(1);
  await Promise.all(set.members.map((member) => member.stop()));
}, 240_000);

test('a removed member stays read-only, blocks nothing, and comes back from the binary logs', async () => {
  await write();
  await world.set.awaitInStep(db('db1'));
  await succeeds('remove-replica orders member=db3');
  expect(await replicaStatus(db('db3'))).toBeUndefined();
  expect(await db('db3').value('@@super_read_only')).toBe(1);
  await (await world.request('remove-replica orders member=db3')).reaches('unchanged');
  await succeeds('switchover orders');
  await write('db2');

  const adding = await (await world.request('add-replica orders member=db3')).reaches('awaiting-approval');
  expect(adding.text).toContain('db3: catches up incrementally, because');
  await (await adding.approve()).reaches('succeeded');
  expect((await adding.statements()).join()).not.toContain('CLONE');
  await expectPrimary(world.set, 'db2');
  await (await world.request('add-replica orders member=db3')).reaches('unchanged');
});

test('add-replica says why it has to clone, and what that erases', async () => {
  await write();
  await world.set.awaitInStep(db('db1'));
  await db('db3').sql('STOP REPLICA; RESET REPLICA ALL');
  await write();
  await world.set.awaitInStep(db('db1'), [db('db2')]);
  await db('db1').sql('FLUSH BINARY LOGS');
  const last = (await db('db1').sql('SHOW BINARY LOGS')).at(-1).Log_name;
  await expect
    .poll(() =>
      db('db1')
        .sql('PURGE BINARY LOGS TO ?', [last])
        .then(() => db('db1').value('@@gtid_purged')),
    )
    .not.toBe('');
  expect(await world.ask('plan add-replica orders member=db3')).toMatch(
    /because db1 has purged .*erased, including shop/,
  );
  await plantErrant(db('db3'), ERRANT);
  expect(await world.ask('plan add-replica orders member=db3')).toContain(`transactions that db1 lacks: ${ERRANT}`);
});

test('a dead member can be removed, and then blocks nothing', async () => {
  await db('db3').process.kill();
  expect(await world.refused('switchover orders')).toContain('without=db3');
  await succeeds('remove-replica orders member=db3');
  expect(await world.ask('plan resize-buffer-pool orders size=128M')).toContain(
    'db3: left out, since it is not in the set',
  );
  await succeeds('switchover orders');

  // It comes back following the old primary.
  await db('db3').launch();
  await db('db3').sql('SET GLOBAL super_read_only = ON');
  const rejoining = await (await world.request('rejoin-replica orders member=db3')).reaches('awaiting-approval');
  await (await rejoining.approve()).reaches('succeeded');
  await expectPrimary(world.set, 'db2');
  await db('db3').process.kill();
  expect(await world.refused('switchover orders')).toContain('without=db3');
});

test('a stopped member that was left writable is rejoined, with its delay', async () => {
  await (await world.request('rejoin-replica orders member=db3')).reaches('unchanged');
  await db('db3').sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 1; SET GLOBAL read_only = OFF');
  await write();
  await succeeds('rejoin-replica orders member=db3');
  await expectPrimary(world.set, 'db1');
  expect((await replicaStatus(db('db3'))).SQL_Delay).toBe(1);
});

describe('is refused:', () => {
  test.each(['add-replica', 'rejoin-replica', 'remove-replica'])('%s of the primary', async (runbook) => {
    expect(await world.refused(`${runbook} orders member=db1`)).toContain('The primary is never');
  });

  test('a rejoin of a member that has diverged, or has several sources', async () => {
    await plantErrant(db('db3'), ERRANT);
    expect(await world.refused('rejoin-replica orders member=db3')).toMatch(
      /lacks: a{8}.*needs rebuild-replica with member=db3/,
    );
    await db('db2').sql("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ? FOR CHANNEL 'b'", [
      db('db1').port,
    ]);
    expect(await world.refused('rejoin-replica orders member=db2')).toContain('multi-source replication');
  });

  test('removing the last semi-sync acknowledger', async () => {
    await enableSemiSync(world.set, { acknowledgements: 2 });
    expect(await world.refused('remove-replica orders member=db3')).toContain('would wait for acknowledgements');
  });

  test('removing an acknowledger when the other one is only set to acknowledge', async () => {
    await enableSemiSync(world.set);
    await stopAcknowledging(db('db2'));
    expect(await world.refused('remove-replica orders member=db3')).toContain('would wait for acknowledgements');
    expect(await world.ask('status orders')).toContain('An IO thread that started before semi-sync was enabled');
  });

  test('making a set of servers that both have data', async () => {
    for (const name of ['db2', 'db3']) await db(name).sql('STOP REPLICA; RESET REPLICA ALL');
    expect(await world.refused('create-replicaset orders to=db1')).toMatch(/db2: It is not blank\nFound: shop/);
  });
});
