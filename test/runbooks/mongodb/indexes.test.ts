import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { failPoint, primaryName } from '../../support/mongo.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({ mysql: false, mongo: true });
const EVERYWHERE = { writeConcern: { w: 3 } };
const HANG = 'hangAfterStartingIndexBuild';
const CREATE = 'create-index events collection=shop.t keys=name:1,amount:-1';
const DROP = 'drop-index events collection=shop.t index=by_amount';

const on = (member) => member.client.db('shop').collection('t', { readPreference: 'nearest' });
const collection = () => world.mongo.client.db('shop').collection('t');
const indexesOn = async (member) =>
  (await on(member).indexes()).map(({ name, hidden }) => (hidden ? `(${name})` : name));
const expectOnAll = (names) =>
  expect.poll(() => Promise.all(world.mongo.members.map(indexesOn))).toEqual([names, names, names]);
const last = () => world.mongo.members[2];

beforeEach(async () => {
  const documents = Array.from({ length: 300 }, (_, n) => ({ name: `secret-${n}`, amount: n % 100 }));
  await collection().createIndex({ amount: 1 }, { name: 'by_amount' });
  await collection().insertMany(documents, EVERYWHERE);
});

afterEach(() =>
  Promise.all(world.mongo.members.map((member) => member.process.isRunning && failPoint(member, HANG, 'off'))),
);

describe('create-index', () => {
  async function building() {
    await failPoint(last(), HANG, 'alwaysOn');
    const run = await world.approved(CREATE);
    await run.shows(new RegExp(`${world.mongo.members[0].name}: (waiting for the commit quorum|draining)`));
    return run;
  }

  test('it shows the build on each member, outlasts its attempt, and is then unchanged', async () => {
    const run = await building();
    expect(run.text).toContain(`${last().name}: `);
    await run.replaceAttempt();
    await failPoint(last(), HANG, 'off');
    await run.reaches('succeeded');
    await expectOnAll(['_id_', 'by_amount', 'name_1_amount_-1']);
    expect(Object.entries((await collection().indexes())[2].key)).toEqual([
      ['name', 1],
      ['amount', -1],
    ]);
    await (await world.request(CREATE)).reaches('unchanged');
  });

  test('Cancel ends the build on every member', async () => {
    const run = await building();
    await run.press('cancel');
    await run.reaches('cancelled');
    await failPoint(last(), HANG, 'off');
    await expectOnAll(['_id_', 'by_amount']);
  });

  test('a build goes on through an election', SLOW, async () => {
    const run = await building();
    const next = world.mongo.members[1];
    await expect.poll(() => next.admin({ replSetStepUp: 1 }).then(() => primaryName(world.mongo))).toBe(next.name);
    await failPoint(last(), HANG, 'off');
    await run.reaches('succeeded');
    await expectOnAll(['_id_', 'by_amount', 'name_1_amount_-1']);
  });

  test('a duplicate fails it, and is not shown', async () => {
    await collection().insertOne({ name: 'secret-1' });
    const run = await (await world.approved('create-index events collection=shop.t keys=name unique=yes')).reaches(
      'rolled-back',
    );
    expect(run.text).toContain('duplicate key');
    expect(run.text + JSON.stringify(await run.records())).not.toContain('secret');
    await expectOnAll(['_id_', 'by_amount']);
  });

  test('a partial index has its filter, and another of its name is refused', async () => {
    const partial = `${CREATE} name=large partial='{"amount": {"$gt": 50}}'`;
    await (await world.approved(partial)).reaches('succeeded');
    expect((await collection().indexes())[2].partialFilterExpression).toEqual({ amount: { $gt: 50 } });
    await (await world.request(partial)).reaches('unchanged');
    expect(await world.refused(`${CREATE} name=large`)).toContain('large (name:1,amount:-1), partial');
    expect(await world.refused('create-index events collection=shop.tt keys=a')).toContain('no such shop.tt');
  });

  test('a quorum that cannot be met is refused', SLOW, async () => {
    await last().stop();
    const command = `${CREATE} without=${last().name}`;
    await expect
      .poll(async () => (await world.request(command)).text)
      .toMatch(/2, since .* is DOWN[\s\S]*quorum=majority/);
    await (await world.approved(`${command} quorum=majority`)).reaches('succeeded');
  });
});

describe('drop-index', () => {
  test('it shows the uses on each member, hides the index, and drops it after a second approval', async () => {
    await on(last()).findOne({ amount: 7 });
    const run = await world.approved(DROP);
    await run.shows(/Next: Drop/);
    expect(run.text).toContain(`Used on ${last().name}: 1 operation in`);
    await expectOnAll(['_id_', '(by_amount)']);
    await (await run.approve()).reaches('succeeded');
    await expectOnAll(['_id_']);
    await (await world.request(DROP)).reaches('unchanged');
    expect(await world.refused(DROP.replace('by_amount', '_id_'))).toContain('that of _id');
  });

  test('it waits for an open transaction without holding others up, and Cancel brings the index back', async () => {
    const session = world.mongo.client.startSession();
    onTestFinished(() => session.endSession());
    session.startTransaction();
    await collection().insertOne({}, { session });
    const run = await world.approved(DROP);
    await run.shows(/for the lock of shop.t/);
    await collection().insertOne({}, { maxTimeMS: 30_000 });
    await session.commitTransaction();
    await run.shows(/Next: Drop/);
    await run.press('cancel');
    await run.reaches('cancelled');
    await expectOnAll(['_id_', 'by_amount']);
  });
});
