import { expect, vi } from 'vitest';
import { bloat, MongoWriter } from '../../../infra/lab/mongo-workload.js';
import { backUp, emptyFolders, expectNoScratch } from '../../support/data.js';
import { compactsOn, fileSizes, primaryName, resetMongoSet, termOf } from '../../support/mongo.js';
import { at, oneOfEachPlace, withChanges } from '../points.js';
import { expectBackups, isDone } from './data.js';
import { expectDrained, WRITE_EVERY_MS } from './on-mysql.js';

const MB = 1024 ** 2;

/** `prepare` returns the scenario's own check. A member that hangs may cost an election, which no other fault does. */
const onMongo = ({ prepare, elects, ...scenario }) => ({
  ...scenario,
  async begin(world) {
    const { mongo: set, hosts } = world;
    await resetMongoSet(set);
    const checkOwn = await prepare?.(set);
    const term = Number(await termOf(set));
    const writer = new MongoWriter(set.client, WRITE_EVERY_MS);
    world.writers.push(writer);

    return async (state, card) => {
      const seen = writer.acknowledged.length;
      await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen);
      await writer.stop();
      await set.awaitHealthy();
      expect(
        set.members.filter(({ process }) => !process.isRunning),
        'members that are down',
      ).toEqual([]);
      for (const member of set.members) await expect.poll(() => writer.missingOn(member.client)).toEqual([]);
      const steppedDown = (await primaryName(set)) !== 'm1';
      if (card.fault !== 'member hangs' && !elects) {
        expect(Number(await termOf(set)) - term, 'elections').toBe(Number(steppedDown));
        if (isDone(card, 'Step m1 down')) expect(steppedDown).toBe(true);
        else if (steppedDown) expect(card.text).toMatch(/Step m1 down.*it can be elected again/);
      }
      expectDrained(hosts, [], card);
      await checkOwn?.(state, card);
      // A member that was left frozen could not be elected.
      const electFirst = () => set.member('m1').admin({ replSetStepUp: 1 }).catch(String);
      await expect.poll(() => electFirst().then(() => primaryName(set))).toBe('m1');
      return {};
    };
  },
});

export const compact = onMongo({
  name: 'compact',
  command: 'compact events',
  pick: (points) =>
    withChanges(({ nth }) => nth === 1)(points).filter(({ statement }) => !/HOOK .* m[23]/.test(statement)),
  async prepare(set) {
    await bloat(set.client, set.members);
    return async (state, card) => {
      const compacted = set.members.map(({ name }) => isDone(card, `Compact ${name}`));
      if (state === 'succeeded') expect(compacted).toEqual([true, true, true]);
      // MongoDB sometimes frees nothing, and the receipt then has to say so. One that was stopped may have got anywhere.
      const shrunk = (await fileSizes(set.members)).map((bytes) => bytes < 10 * MB);
      for (const [index, { name }] of set.members.entries()) {
        if (new RegExp(`Compact ${name}.*stopped`).test(card.text)) continue;
        expect(shrunk[index], `whether ${name} shrank`).toBe(
          new RegExp(`^${name}: .* → \\d(\\.\\d+)? MB,`, 'm').test(card.text),
        );
      }
      for (const member of set.members) await expect.poll(() => compactsOn(member)).toEqual([]);
    };
  },
});

const resync = onMongo({ name: 'resync', command: 'resync events member=m3' });

const rollingRestart = onMongo({
  name: 'rolling-restart, MongoDB',
  command: 'rolling-restart events',
  pick: (points) => oneOfEachPlace(points).filter(({ member, statement }) => /m[12]/.test(member + statement)),
});

const resizeCache = onMongo({
  name: 'resize-cache',
  command: 'resize-cache events size=400M',
  async prepare({ members }) {
    for (const member of members)
      await member.admin({ setParameter: 1, wiredTigerEngineRuntimeConfig: 'cache_size=300M' });
    return async (state) => {
      for (const member of members) {
        const { wiredTiger } = await member.admin({ serverStatus: 1 });
        expect(wiredTiger.cache['maximum bytes configured'] / MB, member.name).toBe(state === 'succeeded' ? 400 : 300);
      }
    };
  },
});

const switchover = onMongo({
  name: 'switchover, MongoDB',
  command: 'switchover events to=m3',
  pick: withChanges(({ place, nth }) => place.endsWith('hand-over') && nth === 1),
  elects: true,
  prepare: (set) => async (state, card) => {
    if (card.fault !== 'member hangs') expect(await primaryName(set)).toBe(state === 'succeeded' ? 'm3' : 'm1');
  },
});

let stuck;

const kill = onMongo({
  name: 'kill, MongoDB',
  commandFor: () => `kill events id=${stuck.opid}`,
  async prepare(set) {
    const [primary, events] = [set.member('m1'), set.client.db('app').collection('events')];
    await events.insertOne({});
    events.findOne({ $where: 'sleep(600000)' }, { comment: 'stuck' }).catch(() => {});
    const find = async () => (await primary.admin({ currentOp: 1, 'command.comment': 'stuck' })).inprog[0];
    stuck = await vi.waitUntil(find, { timeout: 60_000 });
    return async (state) => {
      if (state === 'succeeded') expect(await find()).toBeUndefined();
      await primary.admin({ killOp: 1, op: stuck.opid });
    };
  },
});

const verifyData = onMongo({
  name: 'verify-data, MongoDB',
  command: 'verify-data events db=app',
  async prepare({ members, client }) {
    const keep = (seconds) =>
      Promise.all(
        members.map((member) => member.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: seconds })),
      );
    await keep(300);
    await client
      .db('app')
      .collection('events')
      .insertOne({}, { writeConcern: { w: members.length } });
    return async (_, card) => {
      await keep(0);
      expect(card.text).not.toContain('differs');
    };
  },
});

async function fillMongo(world) {
  const { mongo: set } = world;
  emptyFolders(world);
  await resetMongoSet(set);
  const everywhere = { writeConcern: { w: set.members.length } };
  const events = set.client.db('app').collection('events');
  await events.insertMany(
    Array.from({ length: 3000 }, (_, _id) => ({ _id })),
    everywhere,
  );
  await events.createIndex({ kind: 1 });
  return events;
}

const mongoBackup = {
  name: 'backup, MongoDB',
  command: 'backup events member=m2',
  pick: (points) => [...oneOfEachPlace(points).slice(1), ...at(/dump.* getMore/)(points)],
  async begin(world) {
    await fillMongo(world);
    return (_, card) => expectBackups(world, 'events', card);
  },
};

const mongoRestore = {
  name: 'restore, MongoDB',
  command: 'restore events db=app',
  pick: at(/load-database.* create$/, /load-database.* insert/, /load-database.* createIndexes/, /mark-loaded.* drop/),
  async begin(world) {
    const events = await fillMongo(world);
    await backUp(world, 'backup events');
    await events.insertOne({ _id: 'after' });
    return async (_, card) => {
      const copy = world.mongo.client.db('app_restored');
      const names = (await copy.listCollections().toArray()).map(({ name }) => name);
      const marks = names.filter((name) => name.startsWith('_dbabot'));
      expect(names.filter((name) => !marks.includes(name))).toEqual(isDone(card, 'Load') ? ['events'] : []);
      if (isDone(card, 'Mark')) expect(marks).toEqual([]);
      if (names.length > 0) {
        expect(await copy.collection('events').countDocuments()).toBe(3000);
        expect(await copy.collection('events').indexExists('kind_1')).toBe(true);
      }
      expect(await events.countDocuments()).toBe(3001);
    };
  },
};

const mongoVerify = {
  name: 'verify-backup, MongoDB',
  command: 'verify-backup events',
  async begin(world) {
    await fillMongo(world);
    await backUp(world, 'backup events');
    return () => expectNoScratch(world);
  },
};

let until;

const mongoRecover = {
  name: 'recover-database, MongoDB',
  commandFor: () => `recover-database events db=app until=${until}`,
  pick: at(/rebuild-database.* find/, /^gate-2/, /load-database.* insert/),
  async begin(world) {
    const events = await fillMongo(world);
    await backUp(world, 'backup events');
    await events.insertOne({ _id: 'after' });
    // A backup counts as that of the end of its second.
    const later = Date.now() + 1000;
    await expect.poll(() => Date.now()).toBeGreaterThan(later);
    until = new Date(later).toISOString();
    await events.deleteMany({});
    return async (_, card) => {
      const copy = world.mongo.client.db('app_restored').collection('events');
      expect(await copy.countDocuments()).toBe(isDone(card, 'Load') ? 3001 : 0);
      await expectNoScratch(world);
    };
  },
};

const people = (client) => client.db('app').collection('people', { readPreference: 'nearest' });

/** Every member ends with these indexes, and none is hidden. */
const indexing = ({ expected, ...scenario }) =>
  onMongo({
    ...scenario,
    async prepare(set) {
      await people(set.client).createIndex({ age: 1 });
      await people(set.client).insertOne({ name: 'a', age: 1 }, { writeConcern: { w: 3 } });
      const shownOn = async ({ client }) => (await people(client).indexes()).map(({ name, hidden }) => hidden ?? name);
      return async (_, card) => {
        for (const member of set.members) await expect.poll(() => shownOn(member)).toEqual(expected(card));
      };
    },
  });

const createIndex = indexing({
  name: 'create-index',
  command: 'create-index events collection=app.people keys=name',
  expected: (card) => ['_id_', 'age_1', ...(isDone(card, 'Build') ? ['name_1'] : [])],
});

const dropIndex = indexing({
  name: 'drop-index, MongoDB',
  command: 'drop-index events collection=app.people index=age_1',
  expected: (card) => ['_id_', ...(isDone(card, 'Drop it') ? [] : ['age_1'])],
});

const grantAccess = onMongo({
  name: 'grant-access, MongoDB',
  command: 'grant-access events account=alice role=read@app for=3s',
  async prepare(set) {
    const admin = (command) => set.client.db('admin').command({ ...command, writeConcern: { w: 3 } });
    await admin({ dropUser: 'alice' }).catch(() => {});
    await admin({ createUser: 'alice', pwd: 'hers', roles: [] });
    return async () => {
      for (const member of set.members)
        await expect.poll(async () => (await member.admin({ usersInfo: 'alice' })).users[0].roles).toEqual([]);
      await admin({ dropUser: 'alice' });
    };
  },
});

export const MONGO_SCENARIOS = [
  createIndex,
  dropIndex,
  grantAccess,
  compact,
  resync,
  rollingRestart,
  resizeCache,
  switchover,
  kill,
  verifyData,
  mongoBackup,
  mongoRestore,
  mongoVerify,
  mongoRecover,
];
