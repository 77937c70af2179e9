/** What comes back is what was backed up, or else the run says what is not. */

import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { $ } from 'zx/core';
import { findTool } from '../../../adapters/tools.js';
import { backUp, contentOf, dumpOf, emptyFolders, expectEverywhere, gtidsOf, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { holding, locally } from '../../support/mysql.js';
import { exactContentOf, roundTrip } from '../../support/random-tables.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({ proxied: true, setUp: withFolders });
beforeEach(() => emptyFolders(world));

const db1 = () => world.db('db1');
const everywhere = (statements) => Promise.all(world.set.members.map((member) => member.sql(statements)));

async function inStep(statements) {
  const session = await db1().connect({ user: 'root' });
  for (const statement of statements.split(/;\s*\n/)) await session.query(statement);
  await session.end();
  await world.set.awaitInStep(db1());
}

async function recovered(params, ...gates) {
  const run = await world.approved(`recover-database orders db=shop ${params}`);
  for (const gate of ['Load the rebuilt', ...gates]) await run.approveAt(gate);
  return run.reaches('succeeded');
}

test('random tables under random settings come back bit for bit, restored and recovered', SLOW, async () => {
  const { found, expected } = await roundTrip(world, 'orders', world.set, { seed: 1, tables: 40 });
  expect(found).toEqual(expected);
});

test('values that text would change are restored, also by the mysql program alone', async () => {
  await everywhere("SET GLOBAL time_zone = '+09:00'");
  await inStep(`CREATE TABLE shop.t (id INT PRIMARY KEY, f FLOAT DEFAULT 1234567, j JSON, at TIMESTAMP NULL,
      day DATE AS (DATE(at)) STORED, mood ENUM('😀', '😁') CHARSET utf8mb4);
    INSERT INTO shop.t (id, f, j, at, mood) VALUES (1, 1234567, JSON_OBJECT('amount', 1.123456789012345678), '2024-05-02 03:00', 1),
      (2, 51.507351, '{"plain": [1.5]}', '2024-05-02 03:00', 2);
    CREATE TABLE shop.kinds (b BIT(3), t TINYBLOB, c BINARY(2), at TIMESTAMP);
    INSERT INTO shop.kinds VALUES (5, X'ff', 'a', '2024-05-02 03:00');
    SET time_zone = '-08:00';
    INSERT INTO shop.t (id, j, at) SELECT 3, JSON_ARRAY(b, t, c, at), '2024-05-02 23:00' FROM shop.kinds;
    CREATE VIEW shop.z AS SELECT id FROM shop.t;
    CREATE VIEW shop.a AS SELECT * FROM shop.z`);
  const before = await exactContentOf(db1(), 'shop');
  const backup = await backUp(world);
  const run = await (await world.approved('restore orders')).reaches('succeeded');
  expect(run.text).toContain('Proven: the checksum and the definition of 3 tables');
  expect(await exactContentOf(world.db('db2'), 'shop_restored')).toEqual(before);
  const values =
    "SELECT f * 1e0 AS f, j->>'$.amount' AS amount, CONCAT(day) AS day, mood, DEFAULT(f) * 1e0 AS usual FROM shop_restored.t";
  expect((await db1().sql(values)).map(Object.values)).toEqual([
    [1234567, '1.123456789012345678', '2024-05-02', '😀', 1234567],
    [Math.fround(51.507351), null, '2024-05-02', '😁', 1234567],
    [1234567, null, '2024-05-02', null, 1234567],
  ]);
  expect(await db1().value('@@local_infile')).toBe(0);

  const cwd = world.lab.subfolder('by-hand');
  cpSync(dirname(dumpOf(world, backup)), cwd, { recursive: true });
  await $({ cwd })`gunzip *.gz`;
  await db1().sql('DROP DATABASE shop; SET GLOBAL local_infile = ON');
  const [mysql, script] = [await findTool(world.settings, 'mysql'), readdirSync(cwd).find((name) => /load/.test(name))];
  await $({ cwd })`${mysql} --no-defaults -h 127.0.0.1 -P ${db1().port} -u root --local-infile < ${script}`;
  expect(await exactContentOf(db1(), 'shop')).toEqual(before);
  expect(await db1().sql('SELECT * FROM shop.a')).toHaveLength(3);
});

test('a replica computes a restored stored column in the same zone, also after a first row without a time', async () => {
  await db1().sql("SET GLOBAL time_zone = '+09:00'");
  const columns = '(id INT PRIMARY KEY, j JSON, at TIMESTAMP NULL, hour INT AS (HOUR(at)) STORED)';
  await inStep(`CREATE TABLE shop.as_lines ${columns};
    CREATE TABLE shop.as_statement ${columns};
    SET time_zone = '+09:00';
    INSERT INTO shop.as_lines (id, at) VALUES (1, NULL), (2, '2024-05-02 03:00');
    INSERT INTO shop.as_statement (id, j, at) SELECT id, JSON_ARRAY(1.50), at FROM shop.as_lines`);
  await backUp(world, 'backup orders member=db1');
  for (const table of ['as_lines', 'as_statement']) {
    // Its threads begin in the replica's own zone.
    await world.db('db2').sql('STOP REPLICA; START REPLICA');
    await (await world.approved(`restore orders table=${table} as=${table}`)).reaches('succeeded');
    expect(await world.db('db2').sql(`SELECT hour FROM ${table}.${table}`)).toEqual([{ hour: null }, { hour: 3 }]);
  }
});

test('tables with unusual indexes, or a past of changes, are proven the same', async () => {
  await inStep(`SET sql_generate_invisible_primary_key = ON;
    CREATE TABLE shop.indexed (tags JSON, body TEXT, place POINT NOT NULL SRID 0, KEY ((CAST(tags AS UNSIGNED ARRAY))),
      KEY ((LENGTH(body))), FULLTEXT (body), SPATIAL KEY (place)) ROW_FORMAT = COMPRESSED;
    INSERT INTO shop.indexed VALUES ('[1, 2]', 'some words', POINT(1, 2)), (NULL, NULL, POINT(0, 0));
    CREATE TABLE shop.altered (id INT PRIMARY KEY, gone INT, kept CHAR(3), b BIT(3));
    INSERT INTO shop.altered VALUES (1, 2, NULL, NULL), (2, NULL, 'a', 1);
    ALTER TABLE shop.altered DROP gone, ADD late BIGINT DEFAULT 7 AFTER id, ADD unset DATE, ALGORITHM = INSTANT;
    INSERT INTO shop.altered (id, late) VALUES (3, NULL);
    ALTER TABLE shop.altered ALTER late SET DEFAULT 9, ADD UNIQUE (kept)`);
  await backUp(world);
  const run = await (await (await world.approved('restore orders replace=yes')).approveAt('Replace')).reaches(
    'succeeded',
  );
  expect(run.text).toContain('Same as in production: 3 tables');
  expect(await exactContentOf(world.db('db2'), 'shop')).toMatchObject({
    altered: (await exactContentOf(db1(), 'shop_displaced')).altered,
  });
});

test('a table that has been dumped is no longer locked while the dump goes on', async () => {
  await inStep('CREATE TABLE shop.a (id INT PRIMARY KEY) SELECT 1 AS id');
  await world.reconfigure({ backups: { folder: world.folders.backups, threads: 1 } });
  const last = world.proxies.db1.catch(/information_schema.routines/);
  const run = await world.approved('backup orders member=db1');
  const statement = await last;
  expect(
    await db1().sql(
      "SELECT 1 FROM performance_schema.metadata_locks WHERE object_schema = 'shop' AND object_type = 'TABLE'",
    ),
  ).toEqual([]);
  statement.send();
  await run.reaches('succeeded');
});

test('large tables and a value of more than half the packet are dumped in ranges, and loaded', SLOW, async () => {
  const numbers =
    'WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) SELECT a.i * 100 + b.i AS i FROM n a, n b';
  await inStep(`CREATE TABLE shop.by_number (id BIGINT PRIMARY KEY, filler TEXT) SELECT i - 3000 AS id, REPEAT('x', 5000) AS filler FROM (${numbers}) n;
    CREATE TABLE shop.by_name (id VARCHAR(40) PRIMARY KEY, filler TEXT) SELECT CONCAT('ü', MD5(i)) AS id, REPEAT('x', 5000) AS filler FROM (${numbers}) n;
    CREATE TABLE shop.large (id INT PRIMARY KEY, b LONGBLOB) SELECT 1 AS id, REPEAT(X'00', 35 * 1024 * 1024) AS b;
    ANALYZE TABLE shop.by_number, shop.by_name`);
  const files = readdirSync(dirname(dumpOf(world, await backUp(world))));
  for (const table of ['by_number', 'by_name'])
    expect(files.filter((file) => file.includes(table)).length).toBeGreaterThan(1);
  await (await world.approved('restore orders')).reaches('succeeded');
  const summary = (db) =>
    world.db('db3').sql(`SELECT COUNT(*) AS n, SUM(CRC32(id)) AS sum FROM ${db}.by_number
      UNION ALL SELECT COUNT(*), SUM(CRC32(id)) FROM ${db}.by_name UNION ALL SELECT LENGTH(b), CRC32(b) FROM ${db}.large`);
  expect(await summary('shop_restored')).toEqual(await summary('shop'));
});

test(
  'older definitions, definers, time zones, tablespaces and XA survive a recovery under the old name',
  SLOW,
  async () => {
    onTestFinished(() =>
      db1().sql(
        'DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS shop_restored; DROP TABLESPACE spare; TRUNCATE mysql.time_zone_name; TRUNCATE mysql.time_zone; TRUNCATE mysql.time_zone_transition_type',
      ),
    );
    const asApp = 'CREATE DEFINER = app';
    await inStep(`INSERT INTO mysql.time_zone VALUES (1, 'N');
    INSERT INTO mysql.time_zone_name VALUES ('Europe/Berlin', 1);
    INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'CET');
    CREATE TABLESPACE spare;
    CREATE TABLE shop.keyless (n INT, at TIMESTAMP NULL, KEY (n)) TABLESPACE spare;
    SET restrict_fk_on_non_standard_key = OFF, time_zone = 'Europe/Berlin';
    CREATE TABLE shop.child (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES shop.keyless (n));
    ${asApp} FUNCTION shop.twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;
    ${asApp} VIEW shop.plain AS SELECT n FROM shop.keyless;
    ${asApp} VIEW shop.on_view AS SELECT n FROM shop.plain;
    ${asApp} VIEW shop.on_function AS SELECT shop.twice(n) AS n FROM shop.keyless;
    ${asApp} EVENT shop.nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1`);
    const xa = (id, n) => [
      `XA START '${id}'`,
      `INSERT INTO shop.keyless (n) VALUES (${n})`,
      `XA END '${id}'`,
      `XA PREPARE '${id}'`,
    ];
    const straddling = await holding(db1(), undefined, ...xa('straddling', 1));
    await world.set.awaitInStep(db1());
    await backUp(world);
    await straddling.query("XA COMMIT 'straddling'");
    await inStep(`SET time_zone = 'Europe/Berlin';
    INSERT INTO shop.keyless VALUES (2, '2024-05-02 03:00');
    ${[...xa('undone', 9), "XA ROLLBACK 'undone'", ...xa('last', 3), "XA COMMIT 'last'"].join(';\n')}`);
    const before = await contentOf(db1(), 'shop');
    await everywhere('SET GLOBAL sql_require_primary_key = ON');
    const skip = await gtidsOf(db1(), 'DROP DATABASE shop');

    const run = await recovered(`skip=${skip} as=shop`);
    await expectEverywhere(world.set, 'shop', before);
    expect(before.keyless.map(([n]) => n)).toEqual([1, 2, 3]);
    expect(
      await db1().sql('SELECT MAX(n) AS n FROM shop.on_view UNION ALL SELECT MAX(n) FROM shop.on_function'),
    ).toEqual([{ n: 3 }, { n: 6 }]);
    expect(await db1().sql('SHOW EVENTS FROM shop')).toMatchObject([{ Name: 'nightly', 'Time zone': 'Europe/Berlin' }]);
    expect(run.text).not.toContain('Not proven');
  },
);

describe('a difference ends the run partial, and is named', () => {
  beforeEach(() => inStep("INSERT INTO shop.orders VALUES ('a', 1)"));

  test.each([
    ['in the rows', /LOAD DATA/, (sql) => sql.replace('`n`)', '@no)'), 'shop.orders has other rows'],
    [
      'in a definition',
      /CREATE TABLE `orders`/,
      (sql) => sql.replace('(36)', '(37)'),
      'shop.orders has another definition',
    ],
  ])('%s, and nothing is replaced', async (_, statement, change, named) => {
    await backUp(world);
    for (const params of ['', 'replace=yes']) {
      const caught = world.proxies.db1.catch(statement);
      const run = await world.approved(`restore orders ${params}`);
      (await caught).send(change);
      expect((await run.reaches('partial')).text).toContain(`The copy differs from its source: ${named}`);
    }
    await expectEverywhere(world.set, 'shop', { orders: [['a', 1]] });
  });

  test(
    'a backup from a replica that had drifted does not replace production, unless that is asked for',
    SLOW,
    async () => {
      await inStep('CREATE TABLE shop.t (id INT PRIMARY KEY);\nINSERT INTO shop.t VALUES (1)');
      await locally(world.db('db2'), 'UPDATE shop.orders SET n = 7');
      await backUp(world, 'backup orders member=db2');
      const skip = await gtidsOf(db1(), 'DELETE FROM shop.t');
      const run = await world.approved(`recover-database orders db=shop skip=${skip} replace=yes`);
      await (await run.approveAt('Load the rebuilt')).reaches('partial');
      expect(run.text).toMatch(/In production shop.orders has other rows, .* So db2 had drifted/);
      expect((await (await world.approved('restore orders replace=yes')).reaches('partial')).text).toContain(
        'had drifted',
      );
      expect(await contentOf(db1(), 'shop')).toEqual({ orders: [['a', 1]], t: [] });

      await (await (await world.approved('restore orders replace=yes compare=no')).approveAt('Replace')).reaches(
        'succeeded',
      );
      expect(await contentOf(db1(), 'shop')).toEqual({ orders: [['a', 7]], t: [[1]] });
    },
  );

  test('a table that is written to during the comparison is not taken for one with a shorter name', async () => {
    await inStep('CREATE TABLE shop.`orders 2` (id INT PRIMARY KEY)');
    await backUp(world);
    const comparing = world.proxies.db1.catch(/CHECKSUM TABLE `shop`.`orders 2`/);
    const run = await world.approved('restore orders replace=yes');
    const held = await comparing;
    await inStep('INSERT INTO shop.`orders 2` VALUES (1)');
    held.send();
    await (await run.approveAt('Replace')).reaches('succeeded');
  });
});

describe('one table', () => {
  beforeEach(async () => {
    await inStep(`CREATE TABLE shop.parent (id INT PRIMARY KEY);
      CREATE TABLE shop.child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES shop.parent (id) ON DELETE CASCADE);
      CREATE TRIGGER shop.on_child BEFORE INSERT ON shop.child FOR EACH ROW SET NEW.id = NEW.id + 100;
      CREATE TRIGGER shop.on_orders BEFORE INSERT ON shop.orders FOR EACH ROW SET NEW.n = NEW.n + 100;
      INSERT INTO shop.parent VALUES (1), (2);
      INSERT INTO shop.child VALUES (1, 1), (2, 2);
      INSERT INTO shop.orders VALUES ('a', 1)`);
    await backUp(world);
  });

  test('is recovered with the cascades of its parent, and swapped while the others are written to', SLOW, async () => {
    await inStep('DELETE FROM shop.parent WHERE id = 1');
    const skip = await gtidsOf(db1(), 'DELETE FROM shop.child');
    const run = await world.approved(`recover-database orders db=shop table=child skip=${skip} replace=yes`);
    await run.approveAt('Load the rebuilt');
    await run.shows(/Next: Replace the table shop.child/);
    await db1().sql("INSERT INTO shop.orders VALUES ('b', 2)");
    await (await run.approve()).reaches('succeeded');
    await db1().sql("INSERT INTO shop.child VALUES (3, 2); INSERT INTO shop.orders VALUES ('c', 3)");
    await expectEverywhere(world.set, 'shop', {
      child: [
        [102, 2],
        [103, 2],
      ],
      orders: [
        ['a', 101],
        ['b', 102],
        ['c', 103],
      ],
      parent: [[2]],
    });
    await db1().sql('DELETE FROM shop.parent');
    expect(await db1().sql('SELECT * FROM shop.child')).toEqual([]);
  });

  test('is followed through an online schema change', SLOW, async () => {
    await inStep(`CREATE TABLE shop._new LIKE shop.orders;
      INSERT INTO shop._new SELECT writer, n + 1 FROM shop.orders;
      RENAME TABLE shop.orders TO shop._old, shop._new TO shop.orders`);
    await recovered(`table=orders skip=${await gtidsOf(db1(), 'TRUNCATE shop.orders')}`);
    await expectEverywhere(world.set, 'shop_restored', { orders: [['a', 102]] });
  });

  test('is restored alone, and one that others refer to is not swapped', async () => {
    await (await world.approved('restore orders table=parent')).reaches('succeeded');
    await expectEverywhere(world.set, 'shop_restored', { parent: [[1], [2]] });
    expect(await world.refused('restore orders table=parent replace=yes')).toMatch(
      /Foreign keys from elsewhere.*shop.child has/s,
    );
    expect(await world.refused('restore orders table=parnet')).toContain('Did you mean parent?');
  });
});

test('a released backup is restored, and the card says what could not be proven', async () => {
  cpSync(join(import.meta.dirname, '../../fixtures/backups-v1'), world.folders.backups, { recursive: true });
  const run = await (await world.approved('restore orders db=shop')).reaches('succeeded');
  expect(run.text).toMatch(/Not proven: backup bbxpqrv9dp has no checksums of its tables/);
  await (await world.approved('restore orders db=shop table=orders as=one')).reaches('succeeded');
  const { orders } = await contentOf(world.db('db2'), 'shop_restored');
  expect(orders).not.toEqual([]);
  expect(await contentOf(world.db('db2'), 'one')).toEqual({ orders });
});

test('a backup that was stored in format 2 is restored and proven', async () => {
  const fixture = join(import.meta.dirname, '../../fixtures/backups-v2');
  cpSync(fixture, world.folders.backups, { recursive: true });
  await world.reconfigure({
    backups: { folder: world.folders.backups, identity: readFileSync(join(fixture, 'key.txt'), 'utf8') },
  });
  const stored = await world.lookUp('backups orders');
  expect(stored.map(({ state }) => state)).toEqual(['complete', 'complete']);
  for (const { name } of stored) {
    const run = await (await world.approved(`restore orders backup=${name} as=${name}`)).reaches('succeeded');
    expect(run.text).toContain('Proven: the checksum and the definition of 2 tables');
    expect(await db1().sql(`SELECT j->>'$.amount' AS amount FROM ${name}.t`)).toEqual([
      { amount: '1.50' },
      { amount: null },
    ]);
  }
});
