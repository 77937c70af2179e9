import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/servers/supervised.js';
import { useWorld } from '../support/world.js';

const world = useWorld();

/** What both processes say of it. */
async function reload(write) {
  const verdicts = ({ output }) => output.match(/The config (is reloaded|was not reloaded).*/g) ?? [];
  await write();
  return Promise.all(
    [world.bot, world.worker].map(async (role) => {
      const earlier = verdicts(role).length;
      role.signal('SIGHUP');
      await expect.poll(() => verdicts(role)).toHaveLength(earlier + 1);
      return verdicts(role).at(-1);
    }),
  );
}

function reloadWith(overrides) {
  world.overrides = overrides;
  return reload(() => world.writeConfig());
}

const both = (pattern) => Array(2).fill(expect.stringMatching(pattern));

test('SIGHUP changes policy and clusters, is recorded, and lets an open run go on', async () => {
  const run = await world.planned('switchover orders to=db2');
  const other = { ...world.clusters.orders, members: { db1: `127.0.0.1:${await freePort()}` } };
  const changes = { roles: { ...ROLES, viewer: [USERS.guest.id] }, clusters: { ...world.clusters, other } };
  expect(await reloadWith({ ...changes, monitoring: { port: await freePort() } })).toEqual(both(/is reloaded/));
  expect(world.bot.output).toContain('The changes to monitoring need a restart');
  expect(await world.ask('status other', { user: USERS.guest })).toContain('Cannot reach db1');
  expect(JSON.stringify(await world.audit.find({ kinds: ['policy'] }))).toContain(`viewer: now ${USERS.guest.id}`);
  await (await run.approve()).reaches('succeeded');
});

test('a bad file is refused, as is one that takes a member from an open run, and the old config stays', async () => {
  const run = await world.planned('switchover orders to=db2');
  expect(await reloadWith({ aprovals: 0 })).toEqual(both(/old one stays.*dbabot.yaml:\d+: aprovals: unknown key/));
  const { db2: _, ...members } = world.clusters.orders.members;
  expect(await reloadWith({ clusters: { orders: { ...world.clusters.orders, members } } })).toEqual(
    both(new RegExp(`Run ${run.id} is open on orders`)),
  );
  await (await run.approve()).reaches('succeeded');
});

test("a team's runbook that is under way ends in the version that was approved, and the next run gets the new one", async () => {
  const [file, go] = ['tell.yaml', 'go'].map((name) => join(world.lab.folder, name));
  const write = (title) => {
    const steps = [
      { title: 'Wait', run: ['sh', '-c', `until [ -e ${go} ]; do sleep 0.05; done`] },
      { title, run: ['true'] },
    ];
    writeFileSync(file, JSON.stringify({ name: 'tell', summary: 'Tell.', engine: 'mysql', steps }));
  };
  write('The old way');
  await reloadWith({ runbooks: [file] });
  const run = await world.approved('tell orders');
  await expect.poll(() => run.records('intent')).toHaveLength(1);
  expect(await reload(() => write('The new way'))).toEqual(both(/is reloaded/));
  writeFileSync(go, '');
  await run.reaches('succeeded');
  expect(run.text).toContain('The old way');
  expect(await world.ask('plan tell orders')).toContain('The new way');
});
