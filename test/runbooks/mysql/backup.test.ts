import { randomBytes } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeEach, expect, test } from 'vitest';
import {
  backUp,
  contentOf,
  databasesOn,
  dumpOf,
  emptyFolders,
  expectEverywhere,
  filesIn,
  withFolders,
} from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks } from '../../support/hooks.js';
import { expectPrimary, holding } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({ setUp: withFolders });
beforeEach(() => emptyFolders(world));

const db1 = () => world.db('db1');
const listed = () => world.lookUp('backups orders');
const sessionsOn = (name) =>
  world.db(name).sql("SELECT state FROM information_schema.processlist WHERE user = 'dbabot_data'");
const dumpWaitsOn = (name) =>
  expect.poll(async () => JSON.stringify(await sessionsOn(name))).toContain('metadata lock');

async function inStep(statements, values) {
  await db1().sql(statements, values);
  await world.set.awaitInStep(db1());
}

test('a backup under writes matches its GTID set, and a restore lacks what came after', async () => {
  const writer = await world.writer();
  await world.set.awaitInStep(db1());
  const run = await (await world.request('backup orders')).reaches('awaiting-approval');
  expect(run.text).toMatch(/db[23] \(replica\): dumped to/);
  await (await run.approve()).reaches('succeeded');
  const seen = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen);
  await writer.stop();

  const [{ name, state, position, checksum }] = await listed();
  expect({ name, state }).toEqual({ name: run.id, state: 'complete' });
  expect(checksum).toMatch(/^sha256:[0-9a-f]{64}$/);
  expect(await world.ask('backups orders')).toMatch(new RegExp(`${run.id} .* complete .* shop`));
  expect(statSync(dumpOf(world, run)).mode & 0o077).toBe(0);
  expect(gunzipSync(readFileSync(dumpOf(world, run))).toString()).toMatch(/^([\w-]{36}\t\d+\n)+$/);

  await (await world.approved('restore orders')).reaches('succeeded');
  const rows = (member, db) => member.value(`(SELECT COUNT(*) FROM ${db}.orders)`);
  // Each transaction since the set was reset is one row.
  for (const member of world.set.members)
    expect(await rows(member, 'shop_restored')).toBe(Number(/\d+$/.exec(position)));
  expect(await rows(db1(), 'shop')).toBeGreaterThan(await rows(db1(), 'shop_restored'));
  await expectPrimary(world.set, 'db1');
});

test('odd names and values come back as they were, and nothing in a dump reaches the original', async () => {
  const db = 'we`ird-ü';
  await inStep(
    `CREATE DATABASE ?? COLLATE latin1_german2_ci; USE ??;
       CREATE TABLE \`a;b\` (id INT AUTO_INCREMENT PRIMARY KEY, t TEXT COLLATE utf8mb4_bin, b BLOB, j JSON, at TIMESTAMP(6), bits BIT(9),
         twice INT AS (LENGTH(t) * 2)) COMMENT ?;
       INSERT INTO \`a;b\` (t, b, j, at, bits) VALUES (?, ?, '{"a": "ü😀"}', NOW(6), 300); UPDATE \`a;b\` SET id = 0;
       CREATE TABLE gone (id INT); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone;
       CREATE PROCEDURE p() BEGIN\nINSERT INTO shop.orders VALUES ('from a routine', 1);\nEND; USE mysql`,
    [db, db, ';\nUSE `shop`;\n', "';\n\\! echo\nDROP DATABASE shop;\r\n\0😀", randomBytes(300)],
  );
  await backUp(world);
  const run = await (await world.approved('restore orders')).reaches('succeeded');
  expect(run.text).toContain('Loaded: 1 table as shop_restored');
  await expectEverywhere(world.set, `${db}_restored`, await contentOf(db1(), db));
  await expectEverywhere(world.set, 'shop', { orders: [] });
  expect((await db1().sql('SHOW CREATE DATABASE ??', [`${db}_restored`]))[0]['Create Database']).toContain(
    'latin1_german2_ci',
  );
});

test("after a swap each side's foreign keys stay within it, and keys from elsewhere forbid one", async () => {
  await inStep(`CREATE TABLE shop.parent (id INT PRIMARY KEY);
      CREATE TABLE shop.child (id INT PRIMARY KEY, CONSTRAINT up FOREIGN KEY (id) REFERENCES shop.parent (id))`);
  await backUp(world);
  const run = await world.approved('restore orders replace=yes');
  await (await run.approveAt('Replace')).reaches('succeeded');
  const keys =
    'SELECT constraint_schema, unique_constraint_schema FROM information_schema.referential_constraints ORDER BY 1';
  expect((await world.db('db2').sql(keys)).map(Object.values)).toEqual([
    ['shop', 'shop'],
    ['shop_displaced', 'shop_displaced'],
  ]);
  await inStep(
    'CREATE DATABASE other; CREATE TABLE other.t (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES shop.parent (id))',
  );
  expect(await world.ask('plan restore orders replace=yes')).toMatch(/Foreign keys from elsewhere.*other has/s);
});

test('a swap that the server refuses halfway puts the triggers back', async () => {
  await inStep(`CREATE TABLE shop.clash (id INT PRIMARY KEY)`);
  await backUp(world);
  await inStep(`DROP TABLE shop.clash; CREATE VIEW shop.clash AS SELECT 1 AS id;
      CREATE TRIGGER shop.doubling BEFORE INSERT ON shop.orders FOR EACH ROW SET NEW.n = 2 * NEW.n`);
  const run = await world.approved('restore orders replace=yes');
  await (await run.approveAt('Replace')).reaches('partial');
  expect(run.text).toMatch(/already exists.*shop is as it was/);
  expect((await run.statements()).join()).toContain('DROP TRIGGER');
  await db1().sql("INSERT INTO shop.orders VALUES ('a', 2)");
  await expectEverywhere(world.set, 'shop', { orders: [['a', 4]] });
  expect(await databasesOn(world.db('db2'))).toEqual(['shop', 'shop_restored']);
});

test('a dump that is cut off does not count or stay', async () => {
  const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders READ');
  const queued = await world.db('db2').connect();
  await queued.query('SET GLOBAL super_read_only = OFF');
  const flushing = queued.query('LOCK TABLES shop.orders WRITE').catch(() => {});
  const run = await world.approved('backup orders member=db2');
  await dumpWaitsOn('db2');
  expect(await listed()).toMatchObject([{ name: run.id, state: 'incomplete' }]);
  expect(await world.ask('plan restore orders')).toContain('There is no backup to use');

  await run.press('cancel');
  await run.reaches('cancelled');
  expect(filesIn(world.folders.backups)).toEqual([]);
  await expect.poll(() => sessionsOn('db2')).toEqual([]);
  await blocker.end();
  await flushing;
  await queued.end();
});

test('a member that dies under its backup does not keep the cluster locked', SLOW, async () => {
  await world.db('db3').sql('SET GLOBAL super_read_only = OFF');
  await holding(world.db('db3'), undefined, 'LOCK TABLES shop.orders WRITE');
  const run = await world.approved('backup orders member=db3');
  await dumpWaitsOn('db3');
  await world.db('db3').stop();
  await run.reaches('rolled-back');
  expect(await listed()).toEqual([]);
  expect(await world.ask('plan backup orders')).toContain('db2 (replica): dumped');
});

test('a folder that has no room for it refuses a backup, and is named', async () => {
  await inStep("INSERT INTO shop.orders VALUES ('a', 1)");
  const manifest = join(dirname(dumpOf(world, await backUp(world))), 'manifest.json');
  writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest)), bytes: 1e18 }));
  expect(await world.refused('backup orders')).toMatch(
    new RegExp(`There is too little room.* free in ${world.folders.backups}`, 's'),
  );
});

test("a cluster's own programs take, restore and delete backups in the same catalogue", async () => {
  const hooks = new ScriptedHooks(world.lab, 'backup', 'restoreBackup', 'deleteBackup');
  await world.reconfigure({
    clusters: { orders: { ...world.clusters.orders, hooks: hooks.config, backups: { keep: 1 } } },
  });
  hooks.script('backup', 'echo "no report"');
  expect((await (await world.approved('backup orders')).reaches('rolled-back')).text).toContain(
    'has to print a line of JSON',
  );
  expect(await listed()).toEqual([]);

  hooks.script(
    'backup',
    `echo copying; echo '{"position": "", "checksum": "c1", "bytes": 42, "location": "/vault/'$DBABOT_BACKUP'"}'`,
  );
  hooks.script(
    'restoreBackup',
    'echo "$DBABOT_BACKUP_LOCATION $DBABOT_BACKUP_CHECKSUM $DBABOT_RESTORE_AS $DBABOT_REPLACE" >> calls',
  );
  hooks.script('deleteBackup', 'echo "$DBABOT_BACKUP_LOCATION" >> calls');
  const dump = await backUp(world, 'backup orders method=dump');
  const first = await backUp(world, 'backup orders member=db3');
  const second = await backUp(world, 'backup orders member=db3');
  expect(await listed()).toMatchObject([
    { name: second.id, method: 'hook', bytes: 42 },
    { name: dump.id, method: 'dump' },
  ]);
  await (await world.approved('restore orders db=shop')).reaches('succeeded');
  expect(hooks.calls.slice(-4)).toEqual([
    'deleteBackup db3',
    `/vault/${first.id}`,
    'restoreBackup db3',
    `/vault/${second.id} c1 shop_restored no`,
  ]);
  expect(await databasesOn(db1())).toEqual(['shop']);
});
