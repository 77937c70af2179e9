import { beforeEach, expect, test } from 'vitest';
import { bloat } from '../../../infra/lab/mongo-workload.js';
import { foldersOf, MONGODUMP, mongod } from '../../../infra/lab/programs.js';
import { backUp, emptyFolders, expectNoScratch, processesWith, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { failPoint } from '../../support/mongo.js';
import { SLOW } from '../../support/slow.js';

let mongo;
const world = useDirect({
  mysql: false,
  mongo: true,
  async setUp(world) {
    ({ mongo } = world);
    await withFolders(world);
    world.clusters.events.programs = await foldersOf(MONGODUMP, mongod('8.0'));
  },
});
beforeEach(() => emptyFolders(world));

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
  expect(await world.lookUp('backups events')).toMatchObject([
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
  expect(world.log + JSON.stringify(await backup.records())).not.toContain(mongo.config.data.password);
});

test('what is written during the dump is restored from its oplog', SLOW, async () => {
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
  // And this one, which it now comes to a second time.
  await mongo.client.db('app').collection('events').deleteOne({ _id: 2 });
  await insert([{ _id: 2, state: 'again' }]);
  await failPoint(source, name, 'off');
  await run.reaches('succeeded');
  await mongo.client
    .db('app')
    .collection('events')
    .updateOne({ _id: 1 }, { $set: { state: 'after' } });

  const restore = await (await world.approved('restore events db=app as=app2')).reaches('succeeded');
  expect(restore.text).toContain('Replay the oplog on a scratch server');
  const restored = await documents('app2');
  expect([restored.length, ...restored.slice(0, 3).map(({ state }) => state)]).toEqual([
    3000,
    'during',
    'old',
    'again',
  ]);
  await expectNoScratch(world);
});

test('a database is recovered as it was at a time, with a transaction and an index from after the backup', async () => {
  await insert([{ _id: 1 }]);
  await backUp(world, 'backup events');
  const events = mongo.client.db('app').collection('events');
  await events.createIndex({ kind: 1 });
  await mongo.client.withSession((session) =>
    session.withTransaction(() => events.insertMany([{ _id: 2 }, { _id: 3 }], { session })),
  );
  // A backup counts as that of the end of its second.
  const [{ at }] = await world.lookUp('backups events');
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(at));
  await events.deleteMany({});
  const mistake = await mongo.client
    .db('local')
    .collection('oplog.rs')
    .findOne({ $or: [{ op: 'd', ns: 'app.events' }, { 'o.applyOps.op': 'd' }], wall: { $gte: new Date(at) } });

  const run = await world.approved(`recover-database events db=app until=${mistake.wall.toISOString()}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  expect(run.text).toContain('app.events: 3 documents at that time');
  expect(await documents('app_restored')).toEqual([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
  expect(await mongo.client.db('app_restored').collection('events').indexExists('kind_1')).toBe(true);
  await (await world.approved('verify-backup events')).reaches('succeeded');
  await expectNoScratch(world);
  expect(await world.refused('recover-database events db=app skip=3e11fa47-71ca-11e1-9e33-c80aa9429562:23')).toContain(
    'skip=, which is for MySQL',
  );
});

test('an index is built although a voting member is down', async () => {
  await insert([{ _id: 1, kind: 'a' }]);
  await mongo.client.db('app').collection('events').createIndex({ kind: 1 });
  await backUp(world, 'backup events');
  await mongo.member('m3').stop();
  await (await world.approved('restore events without=m3')).reaches('succeeded');
  expect(await mongo.client.db('app_restored').collection('events').indexExists('kind_1')).toBe(true);
});
