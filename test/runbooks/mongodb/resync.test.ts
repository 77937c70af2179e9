import { beforeEach, expect, test } from 'vitest';
import { bloat, fileSize, MongoWriter } from '../../../infra/lab/mongo-workload.js';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks } from '../../support/hooks.js';
import { SLOW } from '../../support/slow.js';

let set;
let hooks;
const world = useDirect({
  mysql: false,
  mongo: true,
  setUp({ lab, clusters, mongo }) {
    set = mongo;
    hooks = new ScriptedHooks(lab, 'drain', 'restore', 'stop', 'wipe', 'start');
    clusters.events = { ...set.config, hooks: hooks.config };
  },
});

const m3 = () => set.member('m3');

beforeEach(() => {
  hooks.reset();
  hooks.script('stop', `kill -9 "$(cat '${m3().dataFolder}/mongod.lock')"`);
  hooks.script('wipe', `rm -r '${m3().dataFolder}'`);
});

/** The test plays the host's service manager, so that the server stays the lab's to clean up. */
async function startWhenAsked() {
  await expect.poll(() => hooks.calls).toContain('start m3');
  await m3().stop();
  await m3().launch();
}

test('a secondary is stopped, wiped and synced afresh under majority writes', async () => {
  await bloat(set.client, set.members);
  const before = await fileSize(m3());
  const writer = world.lab.own(new MongoWriter(set.client));
  const run = await world.approved('resync events member=m3');
  await startWhenAsked();
  await run.reaches('succeeded');
  await writer.stop();
  expect(hooks.calls).toEqual(['drain m3', 'stop m3', 'wipe m3', 'start m3', 'restore m3']);
  await expect.poll(() => writer.missingOn(m3().client)).toEqual([]);
  expect(await m3().client.db('app').collection('events').countDocuments()).toBe(400);
  expect(await fileSize(m3())).toBeLessThan(before / 3);
});

test('a wipe hook that fails needs attention, and one that erases nothing is found out', SLOW, async () => {
  hooks.script('wipe', 'exit 1');
  const run = await (await world.approved('resync events member=m3')).reaches('needs-attention');
  hooks.script('wipe', 'true');
  await run.press('retry');
  await startWhenAsked();
  await run.shows(/came back without an initial sync/);
  expect(hooks.calls).not.toContain('restore m3');
});

test('when another member fails after the stop, nothing is wiped and the member is started again', async () => {
  hooks.script('stop', `kill -9 "$(cat '${m3().dataFolder}/mongod.lock')"; until [ -e go.sh ]; do sleep 0.05; done`);
  const run = await world.approved('resync events member=m3');
  await m3().process.exited;
  await set.member('m2').process.kill();
  await expect.poll(async () => (await set.member('m1').admin({ replSetGetStatus: 1 })).members[1].health).toBe(0);
  hooks.script('go', '');
  await startWhenAsked();
  await run.reaches('rolled-back');
  expect(run.text).toMatch(/cannot spare m3.*It was not wiped/);
  expect(hooks.calls).toEqual(['drain m3', 'stop m3', 'start m3', 'restore m3']);
});

test('the primary, a member that the majority needs, and a cluster without hooks are refused', async () => {
  const failures = async (section, params) => {
    const { checks } = await builtIn.plan(
      { runbook: 'resync', cluster: 'events', params },
      clusterFrom(world.lab, section, 'events'),
    );
    return checks.flatMap(({ status, seen }) => (status === 'fail' ? seen : [])).join('\n');
  };
  const { events } = world.clusters;
  expect(await failures(set.config, { member: 'm3' })).toBe('no stop, wipe, start');
  expect(await failures(events, { member: 'm1' })).toBe('m1 is the primary');
  await set.member('m2').process.kill();
  await expect
    .poll(() => failures(events, { member: 'm3', without: 'm2' }))
    .toContain('without m3, 1 vote and 1 can acknowledge');
  expect(await failures(events, { member: 'm2' })).toBe('');
});

test('compact takes traffic off each member while it works on it', async () => {
  await bloat(set.client, set.members);
  const run = await world.approved('compact events');
  await run.shows(/Next: Step m1 down/);
  await (await run.approve()).reaches('succeeded');
  expect(hooks.calls).toEqual(['m2', 'm3', 'm1'].flatMap((name) => [`drain ${name}`, `restore ${name}`]));
});

test('a compact whose undo fails needs attention, and Retry ends it', async () => {
  await bloat(set.client, set.members);
  for (const name of ['drain', 'restore']) hooks.script(name, 'exit 1');
  const run = await (await world.approved('compact events')).reaches('needs-attention');
  hooks.reset();
  await run.press('retry');
  await run.reaches('rolled-back');
  expect(hooks.calls).toEqual(['restore m2']);
});
