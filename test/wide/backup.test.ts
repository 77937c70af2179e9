import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeEach, describe, expect, test } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { bloat } from '../../infra/lab/mongo-workload.js';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import {
  backUp,
  contentOf,
  databasesOn,
  dumpOf,
  emptyFolders,
  expectEverywhere,
  expectNoScratch,
  filesIn,
  processesWith,
  withFolders,
} from '../support/data.js';
import { ScriptedHooks } from '../support/hooks.js';
import { failPoint, TEST_COMMANDS } from '../support/mongo.js';
import { expectPrimary, holding } from '../support/mysql.js';
import { callActivity } from '../support/raw-workflow.js';
import { startBucket } from '../support/s3.js';
import { CHANNELS, USERS, useWorld } from '../support/world.js';

let mongo;
let bucket;
let hooks;

// Other files dump at the same time.
const dumpsRunning = () =>
  processesWith('mysqldump --defaults-file').filter(({ parent }) => parent === world.worker.pid);

const world = useWorld({
  async setUp(world) {
    [mongo, bucket] = await Promise.all([
      MongoSet.start(world.lab, { args: TEST_COMMANDS }),
      startBucket(world.lab),
      withFolders(world),
    ]);
    world.clusters.events = { ...mongo.config, programs: await foldersOf(MONGODUMP, mongod('8.0')) };
    hooks = new ScriptedHooks(world.lab, 'backup', 'restoreBackup', 'deleteBackup');
  },
});

const db1 = () => world.db('db1');
const listed = async (cluster = 'orders') => JSON.parse((await world.cli('backups', cluster, '--json')).stdout).items;
const inStep = async (statements, values) => {
  await db1().sql(statements, values);
  await world.set.awaitInStep(db1());
};

beforeEach(async () => {
  emptyFolders(world);
  hooks.reset();
  for (const { name } of (await mongo.client.db().admin().listDatabases()).databases)
    if (name.startsWith('app')) await mongo.client.db(name).dropDatabase({ writeConcern: { w: 3 } });
});

describe('MySQL', () => {
  test('a backup under writes matches its GTID set, and a restore lacks what came after', async () => {
    const writer = await world.writer();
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
    expect(gunzipSync(readFileSync(dumpOf(world, run))).toString()).toContain('CREATE TABLE `orders`');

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
    expect(await world.ask('plan restore orders replace=yes')).toMatch(/foreign keys into it.*other has/s);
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

  test('no password is in the arguments, and a dump that is cut off does not count or stay', async () => {
    const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders READ');
    const queued = await world.db('db2').connect();
    await queued.query('SET GLOBAL super_read_only = OFF');
    const flushing = queued.query('LOCK TABLES shop.orders WRITE').catch(() => {});
    const run = await world.approved('backup orders member=db2');
    await expect.poll(dumpsRunning).not.toEqual([]);
    const [{ pid, command }] = dumpsRunning();
    expect(command + readFileSync(`/proc/${pid}/environ`)).not.toContain(world.set.accounts.data.password);
    expect(await listed()).toMatchObject([{ name: run.id, state: 'incomplete' }]);
    expect(await world.ask('plan restore orders')).toContain('There is a backup to use');

    await world.slack.command(USERS.operator, `/dba cancel ${run.id}`);
    await run.reaches('cancelled');
    expect(filesIn(world.folders.backups)).toEqual([]);
    await expect
      .poll(() => world.db('db2').sql("SELECT id FROM information_schema.processlist WHERE user = 'dbabot_data'"))
      .toEqual([]);
    await blocker.end();
    await flushing;
    await queued.end();
  });
});

test('a member that dies under its backup does not keep the cluster locked', async () => {
  await world.db('db3').sql('SET GLOBAL super_read_only = OFF');
  await holding(world.db('db3'), undefined, 'LOCK TABLES shop.orders WRITE');
  const run = await world.approved('backup orders member=db3');
  await expect.poll(dumpsRunning).not.toEqual([]);
  await world.db('db3').stop();
  await run.reaches('rolled-back');
  expect(await listed()).toEqual([]);
  expect(await world.ask('plan backup orders')).toContain('db2 (replica): dumped');
});

describe('MongoDB', () => {
  const documents = (db, collection = 'events', client = mongo.client) =>
    client.db(db, { readPreference: 'primaryPreferred' }).collection(collection).find().sort({ _id: 1 }).toArray();
  const insert = (docs, collection = 'events') =>
    mongo.client
      .db('app')
      .collection(collection)
      .insertMany(docs, { writeConcern: { w: 3 } });

  test('a restore has the indexes, and lacks what was written after the backup', async () => {
    await insert([{ _id: 1, kind: 'before' }]);
    await mongo.client.db('app').collection('events').createIndex({ kind: 1 }, { unique: true });
    await mongo.client.db('app').createCollection('metrics', { timeseries: { timeField: 'at' } });
    await insert([{ _id: 1, at: new Date(1e12) }], 'metrics');
    const backup = await backUp(world, 'backup events');
    await insert([{ _id: 2, kind: 'after' }]);
    expect(await listed('events')).toMatchObject([
      { member: expect.stringMatching(/m[23]/), position: expect.stringMatching(/^\d+:\d+$/), databases: ['app'] },
    ]);

    await (await world.approved('restore events')).reaches('succeeded');
    for (const { client } of mongo.members)
      await expect.poll(() => documents('app_restored', 'events', client)).toEqual([{ _id: 1, kind: 'before' }]);
    expect(await documents('app_restored', 'metrics')).toEqual(await documents('app', 'metrics'));
    expect(await mongo.client.db('app_restored').collection('events').indexExists('kind_1')).toBe(true);
    expect(
      (await mongo.client.db('app_restored').listCollections().toArray()).map(({ name }) => name).join(),
    ).not.toContain('dbabot');
    expect(await documents('app')).toHaveLength(2);

    expect(await world.ask('plan restore events as=APP')).toContain('APP exists');
    expect(await world.ask('plan restore events replace=yes')).toContain('cannot swap databases');
    await bloat(mongo.client, mongo.members, { collection: 'bloated' });
    expect(await world.ask('plan compact events')).toMatch(new RegExp(`The last backup, ${backup.id}, is \\d.* old`));
    expect(world.worker.output + JSON.stringify(await backup.records())).not.toContain(mongo.config.data.password);
  });

  test('what is written during the dump is restored from its oplog', async () => {
    await insert(Array.from({ length: 3000 }, (_, _id) => ({ _id, state: 'old', pad: 'x'.repeat(10_000) })));
    const [source, name] = [mongo.member('m2'), 'waitAfterPinningCursorBeforeGetMoreBatch'];
    const { count } = await failPoint(source, name, 'alwaysOn', { nss: 'app.events', shouldNotdropLock: false });
    const run = await world.approved('backup events member=m2');
    await source.admin({ waitForFailPoint: name, timesEntered: count + 1, maxTimeMS: 60_000 });
    expect(
      processesWith('mongodump')
        .map(({ command }) => command)
        .join(),
    ).not.toContain(mongo.config.data.password);
    // The dump has read this one already.
    await mongo.client
      .db('app')
      .collection('events')
      .updateOne({ _id: 0 }, { $set: { state: 'during' } }, { writeConcern: { w: 3 } });
    await failPoint(source, name, 'off');
    await run.reaches('succeeded');
    await mongo.client
      .db('app')
      .collection('events')
      .updateOne({ _id: 1 }, { $set: { state: 'after' } });

    const restore = await (await world.approved('restore events db=app as=app2')).reaches('succeeded');
    expect(restore.text).toContain('Replay the oplog on a scratch server');
    const restored = await documents('app2');
    expect([restored.length, restored[0].state, restored[1].state]).toEqual([3000, 'during', 'old']);
    await expectNoScratch(world);
  });
});

describe('in a bucket', () => {
  test('both engines back up and restore, in several parts, and retention removes only the old', async () => {
    await world.reconfigure({ backups: { s3: { ...bucket.config, prefix: 'team/' }, keep: 1 } });
    await inStep('CREATE TABLE shop.blobs (id INT PRIMARY KEY, b LONGBLOB)');
    const first = await backUp(world);
    for (let id = 0; id < 10; id++) await inStep('INSERT INTO shop.blobs VALUES (?, ?)', [id, randomBytes(1024 ** 2)]);
    await bucket.put(`team/orders/${first.id}/notes.txt`, 'not dbabot’s');
    const second = await backUp(world);
    expect(await listed()).toMatchObject([{ name: second.id, state: 'complete' }]);
    expect(await bucket.list(`team/orders/${first.id}/`)).toEqual([`team/orders/${first.id}/notes.txt`]);
    expect((await second.figure('Size')).value).toBeGreaterThan(8 * 1024 ** 2);
    await (await world.approved('restore orders as=copy')).reaches('succeeded');
    const [original, copy] = await world.db('db3').sql('CHECKSUM TABLE shop.blobs, copy.blobs');
    expect(copy.Checksum).toBe(original.Checksum);

    await mongo.client
      .db('app')
      .collection('events')
      .insertOne({ _id: 1 }, { writeConcern: { w: 3 } });
    await backUp(world, 'backup events');
    await (await world.approved('restore events')).reaches('succeeded');
    expect(await mongo.client.db('app_restored').collection('events').countDocuments()).toBe(1);
    expect(filesIn(world.folders.backups)).toEqual([]);
    expect(world.worker.output).not.toContain(bucket.config.secretAccessKey);

    await world.reconfigure({ backups: { s3: { ...bucket.config, secretAccessKey: 'wrong' } } });
    expect((await (await world.request('backup orders')).reaches('refused')).text).toContain(
      'The bucket dbabot answered: SignatureDoesNotMatch',
    );
    const doctor = await world.cli('doctor', 'orders');
    expect([doctor.exitCode, doctor.stdout]).toEqual([1, expect.stringContaining('SignatureDoesNotMatch')]);
  });
});

test('a Temporal Schedule takes backups without an approval, and never removes the last good one', async () => {
  const backups = {
    folder: world.folders.backups,
    schedule: 'daily 02:00 Europe/Berlin',
    channel: CHANNELS.dba.id,
    keep: 1,
  };
  await world.reconfigure({ backups });
  const schedule = world.client.schedule.getHandle('dbabot-routine/orders/backup/1');
  await expect.poll(() => schedule.describe().then(({ spec }) => spec.timezone, String)).toBe('Europe/Berlin');
  const fire = () => world.cardAfter(() => schedule.trigger());
  const good = await (await fire()).reaches('succeeded');
  expect(good.text).toContain('daily 02:00 Europe/Berlin');

  await inStep('DROP DATABASE shop');
  await (await fire()).reaches('refused');
  expect(await listed()).toMatchObject([{ name: good.id, state: 'complete' }]);

  await inStep('CREATE DATABASE shop');
  const leftover = join(dirname(dirname(dumpOf(world, good))), 'cutoff');
  mkdirSync(leftover);
  writeFileSync(join(leftover, 'begun'), '');
  const next = await (await fire()).reaches('succeeded');
  expect(await listed()).toMatchObject([{ name: next.id }]);
  rmSync(dumpOf(world, next));
  expect(await world.ask('backups orders')).toContain('damaged');

  // Whoever can reach Temporal can read the schedule, but cannot have it run something else, or outlive the config.
  const [signed] = (await schedule.describe()).action.args;
  const refusalOf = async (routine) => (await callActivity(world.client, 'startRoutine', routine)).failure;
  const forged = { ...signed, payload: { ...signed.payload, runbook: 'switchover' } };
  expect(await refusalOf(forged)).toContain('not signed');

  await world.reconfigure({ backups: { folder: backups.folder } });
  await expect.poll(() => schedule.describe().catch(({ name }) => name)).toBe('ScheduleNotFoundError');
  expect(await refusalOf(signed)).toContain('has no schedule for backup on orders');
});

test("a cluster's own programs take, restore and delete backups in the same catalogue", async () => {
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
