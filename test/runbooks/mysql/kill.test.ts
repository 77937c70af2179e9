import { expect, onTestFinished, test } from 'vitest';
import { MEMBER_LOCK } from '../../../adapters/mysql/member-locks.js';
import { useDirect } from '../../support/direct.js';
import { pileUp, running, SLOWLY } from '../../support/incidents.js';
import { holding, rowsOn } from '../../support/mysql.js';

const world = useDirect();
const db1 = () => world.db('db1');
const app = () => world.set.accounts.app;
const isOpen = (connection) => connection.query('SELECT 1').then(Boolean, () => false);

test('it ends what the plan listed, and spares what has moved on or come since', async () => {
  const same = await holding(db1(), app(), 'BEGIN', "INSERT INTO shop.orders VALUES ('a', 1)");
  const moved = await holding(db1(), app(), 'BEGIN', "INSERT INTO shop.orders VALUES ('b', 1)");
  const [idle, woken, left] = [await holding(db1(), app()), await holding(db1(), app()), await holding(db1(), app())];
  const run = await world.planned('kill orders user=app');
  expect(run.text).toContain('Kill 5 sessions on db1');

  await same.query("INSERT INTO shop.orders VALUES ('a', 2)");
  for (const sql of ['COMMIT', 'BEGIN', "INSERT INTO shop.orders VALUES ('b', 2)"]) await moved.query(sql);
  await woken.query('SELECT 1');
  await left.end();
  const late = await holding(db1(), app());
  await (await run.approve()).reaches('succeeded');
  expect(await Promise.all([same, idle, moved, woken, late].map(isOpen))).toEqual([false, false, true, true, true]);
  expect((await run.figure('Spared, since it had moved on')).value).toBe(2);
  expect(await db1().sql('SELECT * FROM shop.orders')).toEqual([{ writer: 'b', n: 1 }]);
});

test('what=query ends a statement and not its successor, and needs one', async () => {
  const slow = await running(db1(), app(), 'SELECT 1 FROM (SELECT 1) t WHERE SLEEP(600)');
  const stale = await world.planned(`kill orders id=${slow.id} what=query`);
  await db1().sql('KILL QUERY ?', [slow.id]);
  await slow.ended;
  expect(await world.refused(`kill orders id=${slow.id} what=query`)).toContain('Only what=connection frees');

  const next = slow.connection.query('SELECT SLEEP(600) AS cut');
  await expect.poll(() => world.ask('sessions orders'), SLOWLY).toContain('AS cut');
  await (await stale.approve()).reaches('unchanged');
  expect(await stale.statements()).toEqual([]);
  await (await world.approved(`kill orders id=${slow.id} what=query`)).reaches('succeeded');
  expect((await next)[0]).toEqual([{ cut: 1 }]);
  expect(await isOpen(slow.connection)).toBe(true);
});

test('those that wait are killed before their blocker, so none of them commits', async () => {
  const { blocked } = await pileUp(db1(), app(), 5);
  await expect.poll(() => world.ask('sessions orders'), SLOWLY).toContain('blocks 5');
  await (await world.approved('kill orders db=shop')).reaches('succeeded');
  expect(await Promise.all(blocked.map(({ ended }) => ended))).not.toContain('ok');
  expect(await db1().sql('SELECT n FROM shop.orders')).toEqual([{ n: 1 }]);
});

test('it says how much will roll back, and ends only when that is done', async () => {
  const fill = `INSERT INTO shop.orders WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
    SELECT a.i, b.i FROM n a, n b`;
  const large = await holding(db1(), app(), 'BEGIN', fill);
  const run = await world.planned(`kill orders id=${large.threadId}`);
  expect(run.text).toContain('90,000 changed rows will roll back');
  await (await run.approve()).reaches('succeeded');
  const dirty = await holding(db1(), app(), "SET transaction_isolation = 'READ-UNCOMMITTED'");
  expect((await dirty.query('SELECT COUNT(*) AS n FROM shop.orders'))[0]).toEqual([{ n: 0 }]);
  expect(await rowsOn(db1())).toBe(0);
});

test("replication, the server's threads and dbabot's are never killed, nor is another run's lock taken", async () => {
  await db1().sql("CREATE EVENT shop.hourly ON SCHEDULE EVERY 1 HOUR DO INSERT INTO shop.orders VALUES ('event', 1)");
  await expect.poll(() => db1().sql('SELECT * FROM shop.orders')).toHaveLength(1);
  const other = await holding(db1(), world.set.accounts.dbabot, `SELECT GET_LOCK('${MEMBER_LOCK}', 0)`);
  const idOf = (member, condition) =>
    member.value(`(SELECT MIN(processlist_id) FROM performance_schema.threads WHERE ${condition})`);
  for (const [name, id, owner] of [
    ['db1', other.threadId, 'dbabot'],
    ['db1', await idOf(db1(), "processlist_command LIKE 'Binlog Dump%'"), 'replication'],
    ['db1', await idOf(db1(), "name LIKE '%event_scheduler'"), 'the server'],
    ['db2', await idOf(world.db('db2'), "name LIKE '%replica_worker'"), 'replication'],
  ])
    expect(await world.refused(`kill orders member=${name} id=${id}`)).toContain(`${id} belongs to ${owner}`);
  for (const user of ['repl', 'dbabot']) await (await world.request(`kill orders user=${user}`)).reaches('unchanged');

  const victim = await holding(db1(), app());
  await (await world.approved(`kill orders id=${victim.threadId}`)).reaches('succeeded');
  expect(await db1().value(`IS_USED_LOCK('${MEMBER_LOCK}')`)).toBe(other.threadId);
});

test('it needs to be told whom, and fails closed where work cannot be told apart', async () => {
  expect(await world.ask('kill orders member=db1')).toContain('or else user=, db= or older=');
  expect((await (await world.request('kill orders id=999999')).reaches('unchanged')).text).toContain(
    'db1 has no session 999999',
  );
  const consumer = (enabled) =>
    db1().sql("UPDATE performance_schema.setup_consumers SET enabled = ? WHERE name = 'events_statements_current'", [
      enabled,
    ]);
  onTestFinished(() => consumer('YES'));
  await consumer('NO');
  await holding(db1(), app());
  expect(await world.refused('kill orders user=app')).toContain('events_statements_current');
});

test("without SYSTEM_USER an administrator's session stays, and the run says so", async () => {
  await db1().sql('REVOKE SYSTEM_USER ON *.* FROM dbabot');
  onTestFinished(() =>
    db1()
      .sql('GRANT SYSTEM_USER ON *.* TO dbabot')
      .then(() => world.set.awaitInStep(db1())),
  );
  const admin = await holding(db1());
  expect((await (await world.approved(`kill orders id=${admin.threadId}`)).reaches('partial')).text).toContain(
    'may not kill',
  );
});
