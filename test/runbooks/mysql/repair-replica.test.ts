import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { proveRows } from '../../../runbooks/mysql/repair-replica/proof.js';
import { contentOf, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { buttonIn } from '../../support/incidents.js';
import { delay, expectPrimary, holding, locally, plantErrant, replicaStatus } from '../../support/mysql.js';

const world = useDirect({ setUp: withFolders });
const [db1, db2] = ['db1', 'db2'].map((name) => () => world.db(name));
const REPAIR = 'repair-replica orders member=db2';

async function inStep(statements) {
  await db1().sql(statements);
  await world.set.awaitInStep(db1());
}

/** The replica gets `own` behind replication's back, and then the primary's transaction. */
async function breakWith(own, transaction) {
  await locally(db2(), own);
  await db1().sql(`BEGIN; ${transaction}; COMMIT`);
  await expect.poll(() => replicaStatus(db2())).toMatchObject({ Replica_SQL_Running: 'No' });
}

async function expectRepaired(run) {
  await (await run.approve()).reaches('succeeded');
  await expectPrimary(world.set, 'db1');
  expect(await contentOf(db2(), 'shop')).toEqual(await contentOf(db1(), 'shop'));
}

test('threads that were stopped are started, and a healthy replica is left alone', async () => {
  await (await world.request(REPAIR)).reaches('unchanged');
  expect(await world.refused('repair-replica orders member=db1')).toContain('The primary is never');
  await db2().sql('STOP REPLICA');
  await db1().sql("INSERT INTO shop.orders VALUES ('a', 1)");
  const run = await world.planned(await buttonIn(world, 'status orders', 'Repair db2'));
  await expectRepaired(run);
  expect(await run.statements()).toEqual(["db2: START REPLICA FOR CHANNEL ''"]);
});

test('a damaged relay log is fetched again, and a delay is kept', async () => {
  await delay(db2(), 1);
  await db2().sql('STOP REPLICA SQL_THREAD');
  await db1().sql("INSERT INTO shop.orders VALUES ('a', 1); INSERT INTO shop.orders VALUES ('a', 2)");
  await expect.poll(async () => (await replicaStatus(db2())).Retrieved_Gtid_Set).toMatch(/1-2$/);
  const [{ Log_name: file }] = await db2().sql("SHOW RELAYLOG EVENTS IN 'relay.000002' LIMIT 1");
  const { Pos } = (await db2().sql('SHOW RELAYLOG EVENTS IN ?', [file])).findLast(
    ({ Event_type }) => Event_type === 'Write_rows',
  );
  const descriptor = openSync(join(db2().folder, 'data', file), 'r+');
  writeSync(descriptor, 'damage', Pos + 25);
  closeSync(descriptor);
  await db2().sql('START REPLICA');
  await expect.poll(() => replicaStatus(db2())).toMatchObject({ Last_SQL_Errno: 13_121 });

  const run = await world.planned(REPAIR);
  expect(run.text).toContain('The relay log of db2 is damaged');
  await expectRepaired(run);
  expect(await replicaStatus(db2())).toMatchObject({ SQL_Delay: 1 });
});

describe('a failed transaction', () => {
  const TYPES = {
    'BIGINT UNSIGNED': ['18446744073709551615', '18446744073709551614'],
    MEDIUMINT: ['-3', '3'],
    'DECIMAL(30,20)': ['-1.5', '-1.50000000000000000001'],
    DOUBLE: ['0.1', '0.10000000000000002'],
    'VARCHAR(20) CHARSET utf8mb4': ["'é''\\\\ \\n\\t\\0\\Z😀'", "'É''\\\\ \\n\\t\\0\\Z😀'"],
    'CHAR(3) CHARSET utf16': ["'a'", "'A'"],
    'TEXT CHARSET latin1': ["'ü'", "'ü '"],
    'BINARY(4)': ["X'6100'", "X'610001'"],
    BLOB: ["X'ff000d0a'", 'NULL'],
    JSON: ["JSON_OBJECT('a', 'b\"é', 'n', 1.50)", "JSON_OBJECT('a', 'b\"é', 'n', 1.51)"],
    'TIMESTAMP(3) NULL': ["'2024-01-01 01:02:03.5'", "'2024-01-01 01:02:03.501'"],
    'DATETIME(2)': ["'2024-01-01 01:02:03.5'", "'2024-01-01 01:02:03'"],
    DATE: ["'2024-02-03'", "'2024-03-02'"],
    'TIME(1)': ["'-10:00:01.5'", "'10:00:01.5'"],
    YEAR: ['2024', '0'],
    'BIT(10)': ['5', '517'],
    "ENUM('x', 'y')": ["'y'", "'x'"],
    "SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j')": ["'a,j'", "'b,i'"],
  };

  test('is skipped when every column is as it leaves it, and not when any one differs', async () => {
    await db2().sql("SET GLOBAL time_zone = '+05:45'");
    await inStep(`CREATE TABLE shop.t (id INT PRIMARY KEY, ${Object.keys(TYPES).map((type, n) => `c${n} ${type}`)})`);
    const values = Object.values(TYPES);
    const insert = `SET time_zone = '+02:00'; INSERT INTO shop.t VALUES (1, ${values.map(([value]) => value)}); SET time_zone = DEFAULT`;
    await breakWith(insert, insert);
    const set = (n, value) =>
      locally(db2(), `SET time_zone = '+02:00'; UPDATE shop.t SET c${n} = ${value}; SET time_zone = DEFAULT`);
    const [{ gtid }] = await db2().sql(
      'SELECT MAX(applying_transaction) AS gtid FROM performance_schema.replication_applier_status_by_worker',
    );
    const verdict = async () =>
      (await proveRows({ member: 'db2', primary: 'db1', gtid }, world.loaded.clusters[0], AbortSignal.timeout(60_000)))
        .verdict;
    for (const [n, [right, wrong]] of values.entries()) {
      await set(n, wrong);
      expect(await verdict(), Object.keys(TYPES)[n]).toBe('unproven');
      await set(n, right);
    }
    const run = await world.planned(REPAIR);
    expect(run.text).toContain(
      'That transaction is: insert shop.t (1 row). db2 has its 1 row exactly as it leaves them',
    );
    await (await run.approve()).reaches('succeeded');
    await expectPrimary(world.set, 'db1');
  });

  test.each(['FULL', 'MINIMAL'])(
    'of several changes is judged by where each row ends (row image %s)',
    async (image) => {
      await inStep(
        'CREATE TABLE shop.t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO shop.t VALUES (1, 1, 1), (2, 2, 2)',
      );
      const changes =
        'DELETE FROM shop.t WHERE id = 1; UPDATE shop.t SET a = 5; UPDATE shop.t SET id = 3, b = 6; INSERT INTO shop.t VALUES (1, 7, 7)';
      const session = await holding(db1(), undefined, `SET binlog_row_image = ${image}`);
      await locally(db2(), changes);
      for (const sql of ['BEGIN', ...changes.split(';'), 'COMMIT']) await session.query(sql);
      await expect.poll(() => replicaStatus(db2())).toMatchObject({ Replica_SQL_Running: 'No' });
      await locally(db2(), 'UPDATE shop.t SET a = 2 WHERE id = 3');
      expect(await world.refused(REPAIR)).toMatch(
        /1 of its 3 rows would differ from the primary's: shop.t \(3\)[\s\S]*Only rebuild-replica/,
      );
      await locally(db2(), 'UPDATE shop.t SET a = 5 WHERE id = 3');
      await expectRepaired(await world.planned(REPAIR));
    },
  );

  test('is not skipped for one row of two, and is applied once that row is gone', async () => {
    await breakWith("INSERT INTO shop.orders VALUES ('a', 1)", "INSERT INTO shop.orders VALUES ('a', 1), ('a', 2)");
    expect(await world.refused(REPAIR)).toContain('1 of its 2 rows would differ');
    await locally(db2(), 'DELETE FROM shop.orders');
    const run = await world.planned(REPAIR);
    expect(run.text).toContain('so it can be applied');
    await expectRepaired(run);
  });

  test('is not skipped if its rows change after the plan, and a second failure ends the run partial', async () => {
    const insert = (n) => `INSERT INTO shop.orders VALUES ('a', ${n})`;
    await breakWith(`${insert(1)}; ${insert(2)}`, insert(1));
    const stale = await world.planned(REPAIR);
    await locally(db2(), 'DELETE FROM shop.orders WHERE n = 1');
    await (await stale.approve()).reaches('stale');
    await locally(db2(), insert(1));
    await db1().sql(insert(2));
    expect((await (await world.approved(REPAIR)).reaches('partial')).text).toMatch(/has stopped again.*duplicate/);
    await expectRepaired(await world.planned(REPAIR));
  });

  test.each([
    ['(id INT PRIMARY KEY, f FLOAT)', 'INSERT INTO shop.t VALUES (2, 1.5)', 'rounds f, which is a FLOAT'],
    ['(id INT PRIMARY KEY, g POINT)', 'INSERT INTO shop.t VALUES (2, POINT(1, 2))', 'cannot print a geometry'],
    ['(id INT)', 'DELETE FROM shop.t', 'has no key'],
    [
      '(id INT PRIMARY KEY); CREATE TABLE shop.child (id INT, FOREIGN KEY (id) REFERENCES shop.t (id) ON DELETE CASCADE)',
      'DELETE FROM shop.t',
      'cascades',
    ],
    ['(id INT PRIMARY KEY)', 'ALTER TABLE shop.t ADD late INT', 'no rows can settle'],
  ])('in a table %s proves nothing', async (definition, change, why) => {
    await inStep(`CREATE TABLE shop.t ${definition}; INSERT INTO shop.t (id) VALUES (1)`);
    await breakWith(change, change);
    expect(await world.refused(REPAIR)).toContain(why);
  });
});

describe('errant transactions', () => {
  test('that changed no data are shown and covered, after which a switchover is possible', async () => {
    await db2().sql('FLUSH SLOW LOGS');
    await plantErrant(db2(), 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:7');
    const uuid = await db2().value('@@server_uuid');
    expect(await world.refused('switchover orders to=db3')).toContain('Run repair-replica with member=db2');
    expect(await world.ask(`find-transactions orders gtid=${uuid}:1-2`)).toMatch(
      /:1 .* on db2 · FLUSH SLOW LOGS\s+No member that answers has \S+:2\./,
    );
    const run = await world.planned(await buttonIn(world, 'status orders', 'Repair db2'));
    expect(run.text).toMatch(/2 errant transactions, which changed no data[\s\S]*FLUSH SLOW LOGS[\s\S]*:7, .*: empty/);
    await expectRepaired(run);
    await world.planned('switchover orders to=db3');
  });

  test.each([
    ["INSERT INTO shop.orders VALUES ('a', 1)", 'insert shop.orders (1 row)'],
    ['CREATE TABLE shop.stray (id INT)', 'create shop.stray'],
    ['DROP USER IF EXISTS nobody', 'a change of accounts'],
    ['FLUSH SLOW LOGS; FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY', 'has purged the log'],
  ])('need a rebuild after %s', async (statements, why) => {
    await db2().sql(`FLUSH STATUS; SET GLOBAL super_read_only = OFF; ${statements}; SET GLOBAL super_read_only = ON`);
    expect(await world.refused(REPAIR)).toMatch(
      new RegExp(`${why.replace(/[()]/g, '.')}[\\s\\S]*Only rebuild-replica`),
    );
  });
});

test('a replica whose logs the primary has purged needs a rebuild', async () => {
  await db2().sql('STOP REPLICA');
  await db1().sql("INSERT INTO shop.orders VALUES ('a', 1); FLUSH BINARY LOGS");
  const purged = async () => {
    await db1().sql(
      "INSERT INTO shop.orders SELECT 'b', COUNT(*) FROM shop.orders; PURGE BINARY LOGS TO 'binlog.000002'",
    );
    for (const { id } of await db1().sql("SELECT id AS id FROM information_schema.processlist WHERE user = 'repl'"))
      await db1()
        .sql('KILL ?', [id])
        .catch(() => {});
    return db1().value('@@gtid_purged');
  };
  await expect.poll(purged).not.toBe('');
  expect(await world.refused(REPAIR)).toContain('db1 has purged');
});
