import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { backUp } from '../support/data.js';
import { useUntidyMongo } from '../support/untidy.js';

/** The runbooks that the gate does not run on the untidy MongoDB set. */
const world = useUntidyMongo();

const inFolderOfMember = (command) =>
  `case $DBABOT_MEMBER in ${world.mongo.members.map(({ name, dataFolder }) => `${name}) folder='${dataFolder}';;`).join(' ')} esac; ${command}`;

beforeEach(() => {
  world.hooks.script('stop', inFolderOfMember('kill "$(cat "$folder/mongod.lock")"'));
  world.hooks.script('wipe', inFolderOfMember('rm -r "$folder"'));
});

/** The test plays the hosts' service manager, so that the servers stay the lab's to clean up. */
async function startWhenAsked(name, meanwhile) {
  await expect.poll(() => world.hooks.calls).toContain(`start ${name}`);
  await world.mongo.member(name).stop();
  await meanwhile?.();
  await world.mongo.member(name).launch();
}

async function expectNothingLost() {
  await world.application.stop();
  expect(await world.application.missingOn(world.mongo.client)).toEqual([]);
}

test('resize-cache', async () => {
  await (await world.approved('resize-cache events size=400M')).reaches('succeeded');
  const { wiredTiger } = await world.mongo.member('m1').admin({ serverStatus: 1 });
  expect(wiredTiger.cache['maximum bytes configured']).toBe(400 * 1024 ** 2);
});

test('rolling-restart, with a member that needs ten minutes to start', async () => {
  const run = await world.approved('rolling-restart events');
  await startWhenAsked('m2', async () => {
    await run.shows(/may still be opening its files/);
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 600_000);
    onTestFinished(() => clock.mockRestore());
  });
  await startWhenAsked('m3');
  await run.approveAt('Step m1 down');
  await startWhenAsked('m1');
  await run.reaches('succeeded');
  await expectNothingLost();
});

test('switchover and verify-data', async () => {
  await (await world.approved('switchover events to=m3 max-pause=60s')).reaches('succeeded');
  expect(await world.ask('status events')).toMatch(/All is well[\s\S]*m3 \(primary\)/);
  for (const member of world.mongo.members)
    await member.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: 300 });
  await (await world.approved('verify-data events')).reaches('succeeded');
  await expectNothingLost();
});

test('resync', async () => {
  const run = await world.approved('resync events member=m3');
  await startWhenAsked('m3');
  await run.reaches('succeeded');
  await expectNothingLost();
});

test('backup, recover-database and verify-backup', async () => {
  const things = (db) => world.mongo.client.db(db).collection('things');
  const writeConcern = { w: 3 };
  await things('shop').insertOne({ _id: 1 }, { writeConcern });
  await backUp(world, 'backup events');
  await things('shop').insertOne({ _id: 2 }, { writeConcern });
  // A backup counts as that of the end of its second.
  const [{ at }] = await world.lookUp('backups events');
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(at));
  await things('shop').deleteOne({ _id: 1 }, { writeConcern });
  const { wall } = await world.mongo.client.db('local').collection('oplog.rs').findOne({ op: 'd', ns: 'shop.things' });
  const run = await world.approved(`recover-database events db=shop until=${wall.toISOString()}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  expect(await things('shop_restored').find().toArray()).toEqual([{ _id: 1 }, { _id: 2 }]);
  await (await world.approved('verify-backup events')).reaches('succeeded');
});
