import { rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import {
  backUp,
  contentOf,
  databasesOn,
  dumpOf,
  emptyFolders,
  expectEverywhere,
  expectNoScratch,
  flipByte,
  gtidsOf,
  mistakeIn,
  processesWith,
  tablesIn,
  withFolders,
} from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { expectPrimary, holding } from '../../support/mysql.js';
import { textOf } from '../../support/run.js';
import { SLOW } from '../../support/slow.js';

const MISTAKE = mistakeIn('shop');
const world = useDirect({ setUp: withFolders });
const db1 = () => world.db('db1');
const find = (...params) => world.lookUp(`find-transactions orders ${params.join(' ')}`);

let backup;

async function prepare(more = 'DO 0') {
  await db1().sql(`${MISTAKE.before}; ${more}`);
  await world.set.awaitInStep(db1());
  backup = await backUp(world);
}

async function recover(params, ...gates) {
  const run = await world.approved(`recover-database orders db=shop ${params}`);
  for (const gate of ['Load the rebuilt', ...gates]) await run.approveAt(gate);
  return run;
}

beforeEach(() => emptyFolders(world));

describe('the dropped table and the DELETE without WHERE', () => {
  test('are found, skipped, and the result is on every member under a new name', async () => {
    await prepare();
    const { drop, emptying, skip } = await MISTAKE.make(db1());
    const found = await world.ask('find-transactions orders db=shop kind=delete,drop since=10min');
    expect(found).toMatch(
      new RegExp(`${emptying} .* UTC · delete shop.bar \\(5 rows\\)\\n${drop} .* drop shop.foo\\n`),
    );
    expect(found).toContain(`/dba recover-database orders db=shop skip=${emptying}`);

    const run = await world.approved(`recover-database orders db=shop skip=${skip}`);
    await run.shows(/Next: Load the rebuilt shop into the cluster, as shop_restored/);
    expect(run.text).toContain('shop.bar: 5 deleted rows back, 10 rows in all');
    expect(run.text).toContain('shop.foo: back from its DROP, 5 rows in all');
    expect(run.text).toContain('copy what you need back from shop_restored');
    expect(run.text).not.toContain('What will happen');
    expect(run.text).toContain(`Skipped: ${drop}, drop shop.foo`);
    expect(processesWith(world.folders.scratch)).toEqual([]);
    expect(await databasesOn(db1())).toEqual(['other', 'shop']);

    await (await run.approve()).reaches('succeeded');
    for (const member of world.set.members) expect(await contentOf(member, 'shop_restored')).toEqual(MISTAKE.recovered);
    await expectEverywhere(world.set, 'shop', MISTAKE.damaged);
    await expectEverywhere(world.set, 'other', { log: [[1, 'later']] });
    await expectPrimary(world.set, 'db1');
    await expectNoScratch(world);
    const told = [found, run.text, world.log, JSON.stringify(await run.records())].join();
    expect(told).not.toContain('secret-row');
    expect(told).not.toContain(world.set.accounts.data.password);
  });

  test('with DDL from another default schema, replace the original and keep its tables', SLOW, async () => {
    await prepare(`CREATE VIEW shop.foos AS SELECT * FROM shop.foo;
      CREATE TRIGGER shop.shout BEFORE INSERT ON shop.foo FOR EACH ROW SET NEW.note = UPPER(NEW.note);
      CREATE TRIGGER shop.keep BEFORE UPDATE ON shop.baz FOR EACH ROW SET NEW.note = OLD.note`);
    await db1().sql('USE other; ALTER TABLE shop.baz ADD extra INT DEFAULT 7');
    await db1().sql(
      'ALTER TABLE shop.baz ALTER extra SET INVISIBLE; USE shop; ALTER TABLE other.log ADD KEY (id); CREATE PROCEDURE other.p() DO 1; DROP PROCEDURE other.p; USE other',
    );
    const { skip } = await MISTAKE.make(db1());
    await db1().sql(
      'ALTER TABLE shop.baz ALTER extra SET VISIBLE; USE mysql; GRANT SELECT ON shop.baz TO app; REVOKE SELECT ON shop.baz FROM app',
    );
    const withExtra = (content) => ({ ...content, baz: content.baz.map((row) => [...row, 7]) });

    const run = await recover(`skip=${skip} replace=yes`, 'Replace the tables of shop');
    await run.reaches('succeeded');
    await expectEverywhere(world.set, 'shop', withExtra(MISTAKE.recovered));
    expect(await contentOf(world.db('db3'), 'shop_displaced')).toMatchObject(withExtra(MISTAKE.damaged));
    expect(await databasesOn(world.db('db2'))).toEqual(['other', 'shop', 'shop_displaced']);
    await db1().sql("INSERT INTO shop.foo VALUES (9, 'new'); UPDATE shop.baz SET note = 'changed'");
    expect(await db1().sql('SELECT note FROM shop.foos WHERE id = 9 UNION SELECT note FROM shop.baz')).toEqual([
      { note: 'NEW' },
      { note: 'later' },
    ]);
    await expectPrimary(world.set, 'db1');
  });

  test('until= stops just before the time that find-transactions gave, among tagged GTIDs', SLOW, async () => {
    const tagged = (n) =>
      `SET gtid_next = 'AUTOMATIC:batch'; INSERT INTO other.log VALUES (${n}, ''); SET gtid_next = AUTOMATIC`;
    await prepare(tagged(7));
    await db1().sql(tagged(8));
    await MISTAKE.make(db1());
    const [{ at }] = await find('table=foo', 'kind=drop');
    await (await recover(`until=${at} as=earlier`)).reaches('succeeded');
    await expectEverywhere(world.set, 'earlier', {
      foo: MISTAKE.recovered.foo,
      bar: MISTAKE.recovered.bar.slice(0, 5),
      baz: [],
    });
  });
});

test(
  'a dropped database comes back under its own name, with cascades from another one and its programs',
  SLOW,
  async () => {
    await prepare(`CREATE TABLE shop.child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES other.log (id) ON DELETE CASCADE);
    INSERT INTO other.log VALUES (1, 'a'), (2, 'b'); INSERT INTO shop.child VALUES (1, 1), (2, 2);
    CREATE FUNCTION shop.twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;
    CREATE EVENT shop.purging ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DELETE FROM shop.bar`);
    await db1().sql(
      'DELETE FROM other.log WHERE id = 1; CREATE VIEW shop.made_later AS SELECT shop.twice(id) AS n FROM shop.child',
    );
    const before = await contentOf(db1(), 'shop');
    const skip = await gtidsOf(db1(), 'DROP DATABASE shop');
    const run = await (await recover(`skip=${skip} as=shop`)).reaches('succeeded');
    await expectEverywhere(world.set, 'shop', before);
    expect(before.child).toEqual([[2, 2]]);
    expect(await world.db('db2').sql('SELECT n FROM shop.made_later')).toEqual([{ n: 4 }]);
    expect((await db1().sql('SHOW EVENTS FROM shop'))[0].Status).toBe('DISABLED');
    expect(run.text).toContain('Events to enable by hand: purging');
  },
);

test('a later change that clashes with a recovered row is named, and overwrite=yes lets it win', SLOW, async () => {
  await prepare();
  const skip = await gtidsOf(db1(), 'DELETE FROM shop.bar');
  const clash = await gtidsOf(db1(), "INSERT INTO shop.bar VALUES (1, 'again')");
  const run = await (await world.approved(`recover-database orders db=shop skip=${skip}`)).reaches('refused');
  expect(run.text).toContain(`${clash} writes a key that a recovered row has`);
  await expectNoScratch(world);

  await (await recover(`skip=${skip} overwrite=yes`)).reaches('succeeded');
  expect((await contentOf(db1(), 'shop_restored')).bar).toEqual([[1, 'again'], ...MISTAKE.recovered.bar.slice(1, 5)]);
});

test('the swap is refused if it would lose a write, and gives way to an open transaction', async () => {
  await prepare('CREATE TRIGGER shop.keep BEFORE UPDATE ON shop.baz FOR EACH ROW SET NEW.note = OLD.note');
  const { skip } = await MISTAKE.make(db1());
  expect(await world.ask(`plan recover-database orders db=shop skip=${skip} replace=yes`)).toContain(
    'shop is in use, and if it stays so the swap will be refused',
  );
  const late = await recover(`skip=${skip} replace=yes`);
  await late.shows(/Next: Replace/);
  const write = await gtidsOf(db1(), 'DELETE FROM shop.baz WHERE id = 1');
  await (await late.approve()).reaches('partial');
  expect(late.text).toContain(
    `shop has been written to since it was rebuilt, by 1 transaction, the first of them ${write}`,
  );
  expect(await contentOf(db1(), 'shop_restored')).toEqual(MISTAKE.recovered);

  const before = await contentOf(db1(), 'shop');
  const reader = await holding(db1(), undefined, 'BEGIN', 'SELECT * FROM shop.bar');
  const blocked = await world.approved('restore orders db=shop replace=yes');
  await (await blocked.approveAt('Replace')).reaches('partial');
  await reader.end();
  expect(blocked.text).toContain('Open transactions kept the tables of shop');
  await expectEverywhere(world.set, 'shop', before);
  expect(await db1().sql('SHOW TRIGGERS FROM shop')).toHaveLength(1);
  expect(await databasesOn(db1())).toEqual(['other', 'shop', 'shop_restored', 'shop_restored_2']);
});

describe('refused before anything changes', () => {
  const refusal = async (params) =>
    (await (await world.request(`recover-database orders ${params}`)).reaches('refused')).text;

  test('a gap in the binary logs, unless another member still has them', async () => {
    await prepare();
    const { skip } = await MISTAKE.make(db1());
    await world.set.awaitInStep(db1());
    const purge = async (member) => {
      await member.sql('FLUSH LOCAL BINARY LOGS');
      await expect
        .poll(async () => {
          await member.sql('PURGE BINARY LOGS TO ?', [(await member.sql('SHOW BINARY LOGS')).at(-1).Log_name]);
          return member.sql('SHOW BINARY LOGS');
        })
        .toHaveLength(1);
    };
    await purge(db1());
    expect(await world.ask(`plan recover-database orders db=shop skip=${skip}`)).toContain('applies the logs of db2');
    for (const name of ['db2', 'db3']) await purge(world.db(name));
    expect(await refusal(`db=shop skip=${skip}`)).toMatch(/The binary logs have a gap.* is purged/s);
  });

  test('a log file that was deleted behind the server’s back', async () => {
    await prepare();
    await db1().sql('FLUSH LOCAL BINARY LOGS');
    const { skip } = await MISTAKE.make(db1());
    await world.set.awaitInStep(db1());
    const { Log_name: file } = (await db1().sql('SHOW BINARY LOGS')).at(-1);
    await db1().sql('FLUSH LOCAL BINARY LOGS; DELETE FROM shop.baz');
    await world.set.awaitInStep(db1());
    rmSync(`${await db1().value('@@datadir')}/${file}`);
    const run = await (await world.approved(`recover-database orders db=shop skip=${skip}`)).reaches('refused');
    expect(run.text).toMatch(/gap/);
  });

  test('a checksum mismatch, GTIDs that cannot be meant, and too little scratch space', async () => {
    await prepare();
    const early = await db1().value('@@gtid_executed');
    const { skip } = await MISTAKE.make(db1());
    expect(await refusal(`db=shop skip=${early}`)).toMatch(
      /There is no backup to use.*from before the transactions to skip/s,
    );
    expect(await refusal(`db=shop skip=${await db1().value('@@server_uuid')}:9999`)).toContain(
      'A transaction to skip does not exist',
    );
    expect(await refusal(`db=shpo skip=${skip}`)).toContain('Did you mean shop?');
    expect(await refusal(`db=shop skip=${skip} as=other`)).toContain('other exists');
    expect(await world.ask('recover-database orders db=shop')).toContain(
      'skip=: expected the transactions to leave out, or else until=',
    );
    expect(await world.ask('recover-database orders db=shop skip=17')).toContain('expected a GTID set');
    const elsewhere = await (await world.approved(`recover-database orders db=other skip=${skip}`)).reaches('refused');
    expect(elsewhere.text).toContain('No transaction in skip= changes other');

    const executed = await db1().value('@@gtid_executed');
    await world.reconfigure({ scratch: { folder: world.folders.scratch, limit: '100M' } });
    expect(await refusal(`db=shop skip=${skip}`)).toMatch(/There is too little scratch space.*100 MB/s);
    await world.reconfigure({});
    flipByte(dumpOf(world, backup));
    for (const command of [`recover-database orders db=shop skip=${skip}`, 'restore orders']) {
      const run = await (await world.approved(command)).reaches('refused');
      expect(run.text).toMatch(/checksum .* is not the one that was recorded. Nothing was changed/);
      rmSync(join(dirname(dumpOf(world, backup)), 'verdict.json'));
    }
    expect(await db1().value('@@gtid_executed')).toBe(executed);
  });
});

test('the command that find-transactions offers after an import undoes that import', SLOW, async () => {
  await backUp(world);
  writeFileSync(join(world.folders.imports, 'wrong.csv'), 'writer,n\nwrong,1\nwrong,2\n');
  await (await world.approved('import-table orders table=shop.orders file=wrong.csv')).reaches('succeeded');
  await db1().sql("INSERT INTO shop.orders VALUES ('later', 1)");
  const found = await world.ask('find-transactions orders min-rows=2');
  expect(found).not.toContain('_dbabot_');
  await (await recover(/skip=\S+/.exec(found)[0])).reaches('succeeded');
  expect(await tablesIn(db1(), 'shop_restored')).toEqual(['orders']);
  expect(await db1().sql('SELECT writer FROM shop_restored.orders')).toEqual([{ writer: 'later' }]);
});

test('find-transactions counts rows by table, where one statement changes several', async () => {
  await db1().sql(`${MISTAKE.before};
    CREATE TRIGGER shop.noted AFTER DELETE ON shop.bar FOR EACH ROW INSERT INTO other.log VALUES (OLD.id + 100, '')`);
  const fired = await gtidsOf(db1(), 'DELETE FROM shop.bar WHERE id > 2');
  const joined = await gtidsOf(db1(), 'USE shop; DELETE f, l FROM shop.foo f JOIN other.log l ON l.id = 103');
  const rows = ({ changes }) => changes.map(({ kind, table, rows }) => `${kind} ${table} ${rows}`).sort();
  expect((await find('kind=delete')).map(rows)).toEqual([
    ['delete foo 5', 'delete log 1'],
    ['delete bar 3', 'insert log 3'],
  ]);
  expect(await find('table=foo', 'kind=delete', 'min-rows=5')).toMatchObject([{ gtid: joined }]);
  expect(await find('table=bar', 'kind=delete', 'min-rows=3')).toMatchObject([{ gtid: fired }]);
});

test('find-transactions filters by table, kind, size and time, over several files', async () => {
  await db1().sql(`${MISTAKE.before}; FLUSH LOCAL BINARY LOGS; CREATE TABLE other.\`<!here> ü\` (id INT PRIMARY KEY)`);
  const both = await gtidsOf(
    db1(),
    "BEGIN; UPDATE shop.foo SET note = '### DELETE FROM x' WHERE id < 3; INSERT INTO other.`<!here> ü` VALUES (1); COMMIT",
  );
  await db1().sql('FLUSH LOCAL BINARY LOGS; SET binlog_transaction_compression = ON');
  const compressed = await gtidsOf(db1(), 'DELETE FROM shop.bar WHERE id > 1');
  const truncation = await gtidsOf(db1(), 'SET binlog_transaction_compression = OFF; USE other; TRUNCATE shop.bar');

  expect(await find('kind=update')).toMatchObject([
    {
      gtid: both,
      changes: [
        { kind: 'update', db: 'shop', table: 'foo', rows: 2 },
        { kind: 'insert', db: 'other', table: '<!here> ü', rows: 1 },
      ],
    },
  ]);
  const gtids = async (...params) => (await find(...params)).map(({ gtid }) => gtid);
  expect(await gtids('table=shop.bar', 'kind=delete,truncate', 'min-rows=4')).toEqual([truncation, compressed]);
  expect(await gtids('table=BAR', 'kind=delete', 'min-rows=5')).toEqual([]);
  const [, { at }] = await find();
  expect(await gtids(`since=${at}`, 'member=db1')).toEqual([truncation, compressed]);
  expect(await gtids(`until=${at}`, 'limit=1')).toEqual([both]);

  const blocks = await world.blocksFor('find-transactions orders db=other limit=1');
  expect(textOf({ blocks })).toMatch(/insert other.<!here> ü \(1 row\).*There are older ones/s);
  expect(JSON.stringify(blocks)).not.toContain('<!here>');
  expect(await world.ask('find-transactions orders kind=select')).toContain('expected one or more of insert');
});
