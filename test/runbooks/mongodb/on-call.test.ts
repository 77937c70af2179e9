/** Seeing and mending a MongoDB set. */

import { describe, expect, onTestFinished, test } from 'vitest';
import { MongoWriter } from '../../../infra/lab/mongo-workload.js';
import { useDirect } from '../../support/direct.js';
import { buttonIn } from '../../support/incidents.js';
import { failCommand, failPoint, primaryName, reconfigureSet, termOf } from '../../support/mongo.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  mysql: false,
  mongo: true,
  setUp: ({ clusters }) => Object.assign(clusters.events, { maxLockWait: '1s', maxOperationTime: '2s' }),
});
const member = (name) => world.mongo.member(name);
const events = () => world.mongo.client.db('app').collection('events');
const everywhere = { writeConcern: { w: 3 } };
const statusShows = (pattern) => expect.poll(() => world.ask('status events')).toMatch(pattern);
const endOf = (work) =>
  work.then(
    () => 'ok',
    ({ codeName }) => codeName,
  );

test('a stuck operation is shown with its plan and without its values, and is killed', async () => {
  await events().insertOne({ _id: 1 }, everywhere);
  expect(await world.ask('status events')).toContain('All is well');
  const stuck = endOf(events().findOne({ $where: 'sleep(600000) || "secret"' }));
  await statusShows(/1 operation stuck on m1\n.*plan COLLSCAN.*query app.events {find: \?, filter: {\$where: \?}/);
  const [{ id }] = await world.lookUp('sessions events member=m1');
  expect((await world.lookUp('queries events member=m1 for=1s'))[0]).toMatchObject({ stillRunning: true, scans: 1 });
  const run = await (await world.approved(await buttonIn(world, 'sessions events', `Kill ${id}`))).reaches('succeeded');
  expect(await stuck).toBe('Interrupted');
  expect(JSON.stringify(await run.records())).not.toContain('secret');
  await statusShows(/All is well/);
});

test('the time for which a set was idle does not count as lag', async () => {
  const writeNoops = (writePeriodicNoops) => member('m1').admin({ setParameter: 1, writePeriodicNoops });
  await writeNoops(false);
  onTestFinished(() => writeNoops(true));
  await events().insertOne({ _id: 1 }, everywhere);
  await failPoint(member('m3'), 'rsSyncApplyStop', 'alwaysOn');
  await expect
    .poll(async () => Date.now() - (await member('m1').admin({ hello: 1 })).lastWrite.lastWriteDate)
    .toBeGreaterThan(4000);

  const writtenAt = Date.now();
  await events().insertOne({ _id: 2 }, { writeConcern: { w: 1 } });
  const secondsBehind = async () => Number(/m3 .*?(\d+) s behind/.exec(await world.ask('status events'))[1]);
  expect(await secondsBehind()).toBeLessThanOrEqual((Date.now() - writtenAt) / 1000);
  await expect.poll(secondsBehind).toBeGreaterThanOrEqual(1);

  // A primary that is too busy to read its oplog still answers, with the whole gap.
  await failCommand(member('m1'), 'find', 100, {
    blockConnection: true,
    blockTimeMS: 5000,
    namespace: 'local.oplog.rs',
  });
  expect(await secondsBehind()).toBeGreaterThanOrEqual(4);
});

test('an idle transaction that others wait for is killed, unless it has ended', async () => {
  await events().insertOne({ _id: 1, n: 0 }, everywhere);
  const session = world.mongo.client.startSession();
  onTestFinished(() => session.endSession());
  async function holdDocument() {
    session.startTransaction();
    await events().updateOne({ _id: 1 }, { $inc: { n: 100 } }, { session });
  }
  await holdDocument();
  const id = String(session.id.id.toUUID());
  const late = await world.planned(`kill events id=${id}`);
  await session.abortTransaction();
  await holdDocument();
  await (await late.approve()).reaches('unchanged');

  const waiting = endOf(events().updateOne({ _id: 1 }, { $inc: { n: 1 } }));
  await statusShows(new RegExp(`a write conflict.*may be waiting for session ${id}`));
  await (await world.approved(await buttonIn(world, 'status events', `Kill ${id.slice(0, 12)}`))).reaches('succeeded');
  expect([await waiting, await events().findOne()]).toEqual(['ok', { _id: 1, n: 1 }]);
});

test('queries gives what was slow, and space what is large', async () => {
  await events().insertMany(
    Array.from({ length: 500 }, (_, n) => ({ n })),
    everywhere,
  );
  let isOver = false;
  const answer = world.lookUp('queries events member=m1 for=1s').finally(() => {
    isOver = true;
  });
  while (!isOver) await events().find({ n: 77, $where: 'sleep(110) || true' }).toArray();
  expect((await answer)[0]).toMatchObject({
    db: 'app',
    examinedPerRow: 500,
    statement: expect.stringContaining('filter: {n: ?, $where: ?}'),
  });
  expect(await world.ask('space events')).toMatch(
    /m1 {2}collections .* · oplog .* · disk [\d.]+% full[\s\S]*Largest on m\d\napp.events/,
  );
});

describe('switchover', () => {
  test.each(['m3', 'm2'])('has %s elected, in one election, and loses no write', async (to) => {
    const [writer, term] = [world.lab.own(new MongoWriter(world.mongo.client)), Number(await termOf(world.mongo))];
    const run = await (await world.approved(`switchover events to=${to} max-pause=60s`)).reaches('succeeded');
    expect(run.text).toMatch(
      new RegExp(`Make ${to} the primary of events[\\s\\S]*Primary: m1 → ${to}\nWrite pause: \\d`),
    );
    await writer.stop();
    expect([await primaryName(world.mongo), Number(await termOf(world.mongo))]).toEqual([to, term + 1]);
    expect(await writer.missingOn(world.mongo.client)).toEqual([]);
    // Nobody is left frozen.
    await (await world.approved('switchover events to=m1 max-pause=60s')).reaches('succeeded');
    await (await world.request('switchover events to=m1')).reaches('unchanged');
  });

  test('gives the role back if the member is not elected in time', async () => {
    const run = await world.planned('switchover events to=m2 max-pause=1s');
    await failPoint(member('m2'), 'failCommand', 'alwaysOn', {
      failCommands: ['replSetFreeze'],
      appName: 'dbabot',
      errorCode: 95,
    });
    await member('m2').admin({ replSetFreeze: 600 });
    expect((await (await run.approve()).reaches('rolled-back')).text).toContain(
      'm2 did not take over, and m1 is the primary',
    );
    expect(await primaryName(world.mongo)).toBe('m1');
  });

  test('does not pause writes if another member cannot be frozen, and refuses one that would not stay', async () => {
    const [run, term] = [await world.planned('switchover events to=m2'), await termOf(world.mongo)];
    await failCommand(member('m3'), 'replSetFreeze', 1, { errorCode: 2 });
    expect((await (await run.approve()).reaches('rolled-back')).text).toContain('Writes were not paused');
    expect(await termOf(world.mongo)).toEqual(term);
    await reconfigureSet(world.mongo, { m1: { priority: 2 }, m3: { priority: 0 } });
    expect(await world.refused('switchover events to=m2')).toContain('m1 would take the role from it');
    expect(await world.refused('switchover events to=m3')).toContain('priority 0');
  });
});

describe('verify-data', () => {
  async function keepHistory() {
    const keep = (seconds) =>
      Promise.all(
        world.mongo.members.map((each) => each.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: seconds })),
      );
    await keep(300);
    onTestFinished(() => keep(0));
  }

  test('finds nothing under live writes, with keys of every type', async () => {
    expect(await world.refused('verify-data events')).toContain('minSnapshotHistoryWindowInSeconds');
    await keepHistory();
    const idOf = (n) => [n, n + 0.5, `k${n}`, { n }, new Date(n)][n % 5];
    await events().insertMany(
      Array.from({ length: 5000 }, (_, n) => ({ _id: idOf(n), n })),
      everywhere,
    );
    const db = world.mongo.client.db('app');
    await db.createCollection('names', { collation: { locale: 'en', strength: 2 } });
    await db.collection('names').insertMany(
      Array.from({ length: 2500 }, (_, n) => ({ _id: `${'aB'[n % 2]}${n}` })),
      everywhere,
    );
    await db.createCollection('series', { timeseries: { timeField: 'at' } });
    await db.collection('series').insertOne({ at: new Date() }, everywhere);
    let isOver = false;
    const changing = (async () => {
      for (let n = 0; !isOver; n++) await events().updateOne({ _id: idOf(n % 5000) }, { $inc: { n: 1 } });
    })();
    const run = await (await world.approved('verify-data events')).reaches('succeeded').finally(() => {
      isOver = true;
    });
    await changing;
    expect(run.text).toContain('Compared in app: 3 collections with 7,501 documents');
  });

  test('names the documents that differ on a member', SLOW, async () => {
    await keepHistory();
    await events().insertMany(
      Array.from({ length: 3000 }, (_, _id) => ({ _id, price: 1.25 })),
      everywhere,
    );
    await changeAlone(member('m3'), async (own) => {
      await own.collection('events').updateOne({ _id: 2500 }, { $set: { price: 1.26 } });
      await own.collection('events').deleteOne({ _id: 7 });
      await own.collection('events').insertOne({ _id: 'stray' });
    });
    await keepHistory();
    const { text } = await (await world.approved('verify-data events db=app')).reaches('partial');
    expect(text).toMatch(/app.events differs on m3: _id 7, _id 2500 and _id "stray"\n/);
    expect(text).not.toContain('on m2');
  });

  /** As in maintenance: out of its set for a moment. */
  async function changeAlone(server, change) {
    const { args } = server.options;
    const restart = async (own) => {
      server.process.signal('SIGTERM');
      await server.process.exited;
      await server.stop();
      server.options = { ...server.options, args: own };
      await server.launch();
    };
    await server.admin({ fsync: 1 });
    await restart(args.filter((arg) => !arg.startsWith('--replSet')));
    await change(server.client.db('app')).finally(() => restart(args));
    await world.mongo.awaitHealthy();
  }
});
