import { expect, test } from 'vitest';
import { MongoWriter } from '../../../infra/lab/mongo-workload.js';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks, stopAndStart } from '../../support/hooks.js';
import { failCommand, primaryName } from '../../support/mongo.js';
import { SLOW } from '../../support/slow.js';

const MB = 1024 ** 2;
let mongo;
let hooks;
const world = useDirect({
  mysql: false,
  mongo: true,
  setUp(world) {
    ({ mongo } = world);
    hooks = new ScriptedHooks(world.lab, 'drain', 'restore', 'stop', 'start');
    world.clusters.events.hooks = hooks.config;
  },
});

const caches = () =>
  Promise.all(
    mongo.members.map(
      async (member) => (await member.admin({ serverStatus: 1 })).wiredTiger.cache['maximum bytes configured'] / MB,
    ),
  );

test('resize-cache goes secondaries first, says that it does not last, and undoes a failure', async () => {
  const run = await world.planned('resize-cache events size=400M');
  expect(run.text).toContain('lasts only until a member restarts');
  await (await run.approve()).reaches('succeeded');
  expect((await run.statements()).map((statement) => statement.slice(0, 2))).toEqual(['m2', 'm3', 'm1']);
  expect(await caches()).toEqual([400, 400, 400]);
  await (await world.request('resize-cache events size=400M')).reaches('unchanged');

  const failing = await world.planned('resize-cache events size=300M');
  expect(failing.text).toContain('A smaller cache evicts at once');
  await failCommand(mongo.member('m1'), 'setParameter', 1, { errorCode: 2 });
  await (await failing.approve()).reaches('rolled-back');
  expect(await caches()).toEqual([400, 400, 400]);
});

test('resize-cache refuses more than half of memory unless that is overridden', async () => {
  expect(await world.refused('resize-cache events size=60% member=m2')).toContain('add override=yes');
  expect(await world.refused('resize-cache events size=40%')).toContain('The caches on its host');
  const run = await world.planned('resize-cache events size=60% member=m2 override=yes');
  expect(run.text).toContain('m2: The cache would take more than half of memory');
  expect(run.text).toContain('A larger cache takes memory');
  expect(run.text).not.toContain('A smaller cache');
  await (await run.approve()).reaches('succeeded');
});

test('rolling-restart takes one member at a time, the primary after a step-down, and loses no majority write', async () => {
  expect(await world.refused('rolling-restart events to=m2')).toContain('to=, which is for MySQL');
  const writer = world.lab.own(new MongoWriter(mongo.client));
  const startWhenAsked = (name) => stopAndStart(hooks, mongo.member(name));
  const run = await world.approved('rolling-restart events');
  await startWhenAsked('m2');
  await startWhenAsked('m3');
  await run.shows(/Next: Step m1 down and restart it/);
  expect(await primaryName(mongo)).toBe('m1');
  await run.press('approve');
  await startWhenAsked('m1');
  await run.reaches('succeeded');
  await writer.stop();
  expect(hooks.calls).toEqual(
    ['m2', 'm3', 'm1'].flatMap((name) => ['drain', 'stop', 'start', 'restore'].map((hook) => `${hook} ${name}`)),
  );
  expect(await writer.missingOn(mongo.client)).toEqual([]);
});

test('rolling-restart with member= restarts that one alone', SLOW, async () => {
  hooks.reset();
  const run = await world.approved('rolling-restart events member=m3');
  await stopAndStart(hooks, mongo.member('m3'));
  await run.reaches('succeeded');
  expect(hooks.calls).toEqual(['drain m3', 'stop m3', 'start m3', 'restore m3']);
  expect(await world.refused('rolling-restart events version=7.0.1')).toContain('That would be a downgrade');
  expect(await world.refused('rolling-restart events version=8.2.1 member=m1')).toMatch(
    /The primary would be upgraded before its secondaries\nFound: m2 stays on 8.0/,
  );
});
