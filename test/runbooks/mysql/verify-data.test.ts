import { expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { delay, holding, locally } from '../../support/mysql.js';
import { randomTables } from '../../support/random-tables.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect();
const db = (name) => world.db(name);
const verified = async (params, state) => (await world.approved(`verify-data orders ${params}`)).reaches(state);
const numbers = (last) => `(WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
  SELECT a.i * 100 + b.i AS i FROM n a, n b WHERE a.i * 100 + b.i < ${last}) numbers`;

async function inStep(statements) {
  await db('db1').sql(statements);
  await world.set.awaitInStep(db('db1'));
}

/** Writes all the time: to one hot row, to rows all over, at the end, and to a row that comes and goes. */
async function churn() {
  const session = await holding(db('db1'), world.set.accounts.app);
  let isOver = false;
  const writing = (async () => {
    for (let n = 0; !isOver; n++)
      for (const sql of [
        'UPDATE shop.t SET n = n + 1 WHERE id = 77',
        `UPDATE shop.t SET n = 1 - n WHERE id = ${(n * 7919) % 5000}`,
        `INSERT INTO shop.t VALUES (${100_000 + n}, 0)`,
        'INSERT INTO shop.t VALUES (-5, 0)',
        'DELETE FROM shop.t WHERE id = -5',
      ])
        await session.query(sql);
  })();
  return () => {
    isOver = true;
    return writing;
  };
}

test('under live writes it finds no difference where there is none, and the one that there is', async () => {
  await inStep(`CREATE TABLE shop.t (id INT PRIMARY KEY, n INT) SELECT i AS id, 0 AS n FROM ${numbers(10_000)}`);
  const stop = await churn();
  for (let round = 0; round < 3; round++)
    expect((await verified('', 'succeeded')).text).toMatch(/Compared in shop: 2 tables with 10,\d+ rows/);
  await locally(db('db3'), 'UPDATE shop.t SET n = 9 WHERE id = 8123');
  const { text } = await verified('table=shop.t', 'partial');
  await stop();
  const [above, upTo] = /shop.t differs on db3: id above (\d+) up to (\d+)\n/.exec(text).slice(1).map(Number);
  expect([above < 8123, upTo >= 8123, upTo - above <= 10]).toEqual([true, true, true]);
  expect(text).not.toContain('on db2');
});

test('it names changed, missing and stray rows and tables, and writes nothing', async () => {
  await inStep(`CREATE TABLE shop.pairs (a VARCHAR(9) CHARSET latin1, b DATE, v TEXT, w TEXT, PRIMARY KEY (a, b))
      SELECT CONCAT('ü', i DIV 100) AS a, '2024-01-01' + INTERVAL i MOD 100 DAY AS b, NULL AS v, 'x' AS w FROM ${numbers(3000)};
    CREATE TABLE shop.ends (id BINARY(2) NOT NULL, f FLOAT, UNIQUE (id)) SELECT UNHEX(LPAD(HEX(i + 5), 4, 0)) AS id, 1234567 AS f FROM ${numbers(2000)};
    CREATE TABLE shop.keyless (n INT); INSERT INTO shop.keyless VALUES (1);
    CREATE TABLE shop.gone (id INT PRIMARY KEY); CREATE TABLE shop.altered (id INT PRIMARY KEY)`);
  await locally(
    db('db2'),
    `UPDATE shop.pairs SET v = 'x', w = NULL WHERE a = 'ü17' AND b = '2024-01-20';
     INSERT INTO shop.ends VALUES (X'0001', 0), (X'ffff', 0); UPDATE shop.ends SET f = 1234568 WHERE id = X'0300';
     INSERT INTO shop.keyless VALUES (1), (1); INSERT INTO shop.orders VALUES ('stray', 1);
     DROP TABLE shop.gone; ALTER TABLE shop.altered ADD late INT; CREATE DATABASE own; CREATE TABLE own.t (id INT)`,
  );
  const positions = () => Promise.all(world.set.members.map((member) => member.value('@@gtid_executed')));
  const before = await positions();
  const run = await verified('', 'partial');
  for (const line of [
    /shop.pairs differs on db2: \(a, b\) above \(ü17, 2024-01-1\d\) up to \(ü17, 2024-01-2\d\)\n/,
    /shop.ends differs on db2: id up to 0x000\w, id above 0x02F\w up to 0x030\w and id above 0x07D4 up to 0xFFFF\n/,
    /shop.keyless differs on db2: its rows\n/,
    /shop.orders differs on db2: its rows\n/,
    /shop.gone differs on db2: it is missing\n/,
    /shop.altered differs on db2: it has other columns\n/,
    /own.t differs on db2: the primary has no such table\n/,
  ])
    expect(run.text).toMatch(line);
  expect(run.text).not.toContain('differs on db3');
  expect([await positions(), await run.statements()]).toEqual([before, []]);
  await verified('without=db2', 'succeeded');
});

test('a table that differs everywhere is given up, and the card says from where', async () => {
  await inStep(`CREATE TABLE shop.t (id INT PRIMARY KEY, n INT) SELECT i AS id, 0 AS n FROM ${numbers(5000)}`);
  await locally(db('db2'), 'UPDATE shop.t SET n = 1');
  expect((await verified('db=shop table=t', 'partial')).text).toMatch(
    /differs on db2: id up to 999\nNot compared: shop.t, id above 999, after 100 findings/,
  );
});

test('it leaves a delayed replica out, and refuses a stopped one and what does not exist', async () => {
  await delay(db('db3'), 3600);
  await db('db1').sql("INSERT INTO shop.orders VALUES ('a', 1)");
  const run = await world.planned('verify-data orders');
  expect(run.text).toMatch(/between db1, the primary, and db2\.[\s\S]*db3: It is not compared/);
  await (await run.approve()).reaches('succeeded');
  expect(await world.refused('verify-data orders db=shpo')).toContain('Did you mean shop?');
  expect(await world.refused('verify-data orders table=shop.order')).toContain('Did you mean orders?');
  await db('db2').sql('STOP REPLICA');
  expect(await world.refused('verify-data orders')).toContain('Run repair-replica with member=db2');
});

test('random tables of every type are the same on members with other settings', SLOW, async () => {
  const session = await holding(db('db1'));
  const { before, after } = randomTables('random', 60, 2);
  for (const statement of [...before, ...after].flatMap((each) => each.split(/(?<=^SET time_zone = '.{6}');/)))
    await session.query(statement);
  await db('db2').sql("SET GLOBAL time_zone = '+09:00', sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH'");
  expect((await verified('db=random', 'succeeded')).text).toContain('60 tables');
});
