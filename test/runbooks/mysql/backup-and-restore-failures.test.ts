import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import {
  backUp,
  contentOf,
  emptyFolders,
  expectEverywhere,
  gtidsOf,
  mistakeIn,
  withFolders,
} from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { expectPrimary, holding, replicaStatus, rowsOn } from '../../support/mysql.js';

const world = useDirect({ proxied: true, setUp: withFolders });
beforeEach(() => emptyFolders(world));

const db = (name) => world.db(name);
const inState = (name, state) =>
  db(name).value(`(SELECT COUNT(*) FROM performance_schema.threads WHERE processlist_state = '${state}')`);

async function inStep(statements) {
  await db('db1').sql(statements);
  await world.set.awaitInStep(db('db1'));
}

describe('nothing is stuck behind a backup that meets a long query', () => {
  beforeEach(() => inStep("INSERT INTO shop.orders VALUES ('seed', 1)"));

  async function longQuery(name) {
    const reader = await holding(db(name), world.set.accounts.app);
    const ended = reader.query('SELECT SLEEP(600) FROM shop.orders').catch(() => {});
    await expect.poll(() => inState(name, 'User sleep')).toBe(1);
    return { id: reader.threadId, ended };
  }

  test('on a replica the query goes on, and so do the backup, the applier and other readers', async () => {
    await longQuery('db2');
    await backUp(world, 'backup orders member=db2');
    await inStep("INSERT INTO shop.orders VALUES ('after', 1)");
    expect([await rowsOn(db('db2')), await inState('db2', 'User sleep')]).toEqual([2, 1]);
  });

  test('on the primary it waits for a query that is long already, and writes flow', async () => {
    const { id } = await longQuery('db1');
    await expect
      .poll(() => db('db1').value(`(SELECT time FROM information_schema.processlist WHERE id = ${id})`))
      .toBeGreaterThan(1);
    const run = await world.approved('backup orders member=db1');
    await run.shows(new RegExp(`waiting: on db1, a flush would wait for connection ${id}`));
    await inStep("INSERT INTO shop.orders VALUES ('meanwhile', 1)");
    await db('db1').sql('KILL QUERY ?', [id]);
    await run.reaches('succeeded');
  });

  test.each([
    ['is killed, and named', (run) => run.shows(/Succeeded[\s\S]*Killed, since it held up the flush: connection/)],
    ['is killed too if the backup is cancelled', (run) => run.press('cancel').then(() => run.reaches('cancelled'))],
  ])('one that begins just before the flush %s', async (_, goOn) => {
    const flushing = world.proxies.db1.catch(/FLUSH .*TABLES/);
    const run = await world.approved('backup orders member=db1');
    const flush = await flushing;
    // The watch is held too, so that the flush is seen to wait however slow the machine is.
    const watch = await world.proxies.db1.catch(/FLUSH %/);
    const { ended } = await longQuery('db1');
    flush.send();
    await expect.poll(() => inState('db1', 'Waiting for table flush')).toBe(1);
    const ending = goOn(run);
    watch.send();
    await Promise.all([ending, ended]);
    await inStep("INSERT INTO shop.orders VALUES ('after', 1)");
  });

  test('an applier that was paused is started again when the backup is cancelled just then', async () => {
    const locking = world.proxies.db2.catch(/LOCK INSTANCE/);
    const run = await world.approved('backup orders member=db2');
    const statement = await locking;
    expect(await replicaStatus(db('db2'))).toMatchObject({ Replica_SQL_Running: 'No' });
    await run.press('cancel');
    statement.cut();
    await run.reaches('cancelled');
    await expectPrimary(world.set, 'db1');
  });
});

test.each([
  ['an InnoDB table', 'c_large', []],
  ['a table without transactions', 'b_plain', ['b_plain']],
])('a load whose connection is lost in %s keeps what it has done, and doubles no row', async (_, table, repeated) => {
  // No key would notice a row that came twice. Each table is several statements long.
  const fill = (name, engine) => `CREATE TABLE shop.${name} (n INT, filler TEXT) ENGINE = ${engine};
    INSERT INTO shop.${name} WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400) SELECT i, REPEAT('x', 10000) FROM n;`;
  await inStep(fill('a_first', 'InnoDB') + fill('b_plain', 'MyISAM') + fill('c_large', 'InnoDB'));
  await backUp(world);
  // Over one connection, the cut finds the same work done each time.
  await world.reconfigure({ backups: { folder: world.folders.backups, threads: 1 } });
  const created = [];
  world.proxies.db1.onPacket = (packet) =>
    created.push(...(/(?<!SHOW )CREATE TABLE `(\w+)`/.exec(packet)?.slice(1) ?? []));
  onTestFinished(() => {
    world.proxies.db1.onPacket = undefined;
  });
  let loads = 0;
  const second = world.proxies.db1.catch({
    test: (text) => text.includes(`INTO TABLE \`${table}\``) && ++loads === 2,
  });
  const run = await world.approved('restore orders');
  (await second).cut();
  await run.reaches('succeeded');

  expect(created.filter((name, index) => created.indexOf(name) !== index)).toEqual(repeated);
  await expectEverywhere(world.set, 'shop_restored', await contentOf(db('db1'), 'shop'));
});

test('a restore whose trigger cannot be created ends partial and names it, though later steps succeed', async () => {
  await inStep('CREATE TRIGGER shop.doubling BEFORE INSERT ON shop.orders FOR EACH ROW SET NEW.n = 2 * NEW.n');
  await backUp(world);
  await inStep('DROP DATABASE shop');
  const creating = world.proxies.db1.catch(/CREATE DEFINER/);
  const run = await world.approved('restore orders db=shop as=shop');
  (await creating).send((sql) => sql.replace('BEFORE', 'BEFOUR'));
  await run.reaches('partial');
  expect(run.text).toMatch(/but not trigger shop.doubling \(error 1064\)[\s\S]*✅ Wait until it has reached/);
});

describe('a recovery', () => {
  const MISTAKE = mistakeIn('shop');
  let skip;
  beforeEach(async () => {
    await inStep(MISTAKE.before);
    await backUp(world);
    ({ skip } = await MISTAKE.make(db('db1')));
  });

  test('does not swap away a write that commits while it waits for its lock', async () => {
    const run = await world.approved(`recover-database orders db=shop skip=${skip} replace=yes`);
    await run.approveAt('Load the rebuilt');
    await run.shows(/Next: Replace/);
    const late = await holding(db('db1'), undefined, 'BEGIN', "INSERT INTO shop.baz VALUES (99, 'late')");
    await run.approve();
    await expect.poll(() => inState('db1', 'Waiting for table metadata lock')).toBe(1);
    await late.query('COMMIT');
    await run.reaches('partial');
    expect(run.text).toContain('shop has been written to since it was rebuilt');
    await expectEverywhere(world.set, 'shop', { ...MISTAKE.damaged, baz: [...MISTAKE.damaged.baz, [99, 'late']] });
  });

  test('stops at a statement that it does not recognise, and names it without its values', async () => {
    const odd = await gtidsOf(
      db('db1'),
      `SET binlog_format = STATEMENT; WITH one AS (SELECT 1 AS id) UPDATE shop.baz JOIN one USING (id) SET note = 'secret';
       SET binlog_format = ROW`,
    );
    await db('db1').sql('ANALYZE TABLE shop.baz');
    const run = await (await world.approved(`recover-database orders db=shop skip=${skip}`)).reaches('refused');
    expect(run.text).toContain(`cannot tell what ${odd} (WITH …) did to shop`);
    expect(run.text).not.toContain('secret');
  });
});
