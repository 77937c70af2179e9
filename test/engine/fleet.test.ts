import { expect, test } from 'vitest';
import { ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';
import { toy } from '../support/toy.js';
import { SlackRun } from '../support/world.js';

const world = useEngine({
  a: { labels: { env: 'prod', tier: 'one' } },
  b: { labels: { env: 'prod', tier: 'one' }, approvals: 0 },
  c: { labels: { env: 'prod' } },
  d: { labels: { env: 'Prod' } },
});

const planned = async (command) => (await world.request(`fleet toy ${command}`)).reaches('awaiting-approval');
const approved = async (command) => (await planned(command)).approve();
/** The clusters that got past their point of no return, in order. */
const switched = () => toy.calls.flatMap((call) => /^(\w): switch/.exec(call)?.[1] ?? []).join(' ');

test('a fleet stops at the first failure, and says where and why', async () => {
  const run = await planned('env:prod wave=1');
  toy.broken.add('c');
  await (await run.approve()).reaches('partial');
  expect(run.text).toMatch(new RegExp(`On c, run ${run.id}-3 ended stale.*disorder`));
  expect(switched()).toBe('a b');
});

test('it goes no further than a canary that fails', async () => {
  const run = await planned('env:prod');
  toy.broken.add('a');
  await (await run.approve()).reaches('stale');
  expect(toy.calls).toEqual([]);
});

test('it is refused whole for one bad or frozen cluster, unless that is left out', async () => {
  toy.broken.add('c');
  await world.ask('freeze d');
  expect(await world.ask('fleet toy env:prod')).toContain('froze d');
  const refused = await (await world.request('fleet toy env:prod except=d')).reaches('refused');
  expect(refused.text).toMatch(/❌ db1 of c[\s\S]*except=c/);
  await (await approved('env:prod except=c,d')).reaches('succeeded');
  expect(switched()).toBe('a b');
  await world.ask('unfreeze env:prod');
});

test('it needs the roles and the approvals of its strictest cluster', async () => {
  const roles = { approver: [USERS.approver.id, USERS.guest.id] };
  await world.reconfigure({
    clusters: { ...world.clusters, b: { ...world.clusters.b, approvals: 2, roles } },
    roles: { ...ROLES, approver: [...ROLES.approver, USERS.guest.id] },
  });
  const run = await approved('tier:one');
  expect(await world.replyTo(run.press('approve', USERS.onCall))).toContain('needs the approver role on b');
  await run.shows(/1 of 2/);
  await run.press('approve', USERS.guest);
  await run.reaches('succeeded');
  expect(switched()).toBe('a b');
});

test('it passes Cancel on to the run under way', async () => {
  toy.hold('a: prepare');
  const run = await approved('env:prod');
  await run.shows(/a: prepare/);
  await run.press('cancel', USERS.operator);
  await run.reaches('cancelled');
  expect(await world.ask(`show ${run.id}-1`)).toMatch(/Demo Operator cancelled it[\s\S]*undone/);
  expect(toy.calls).toEqual(['a: prepare', 'a: undo prepare']);
});

test('it stops when a run needs attention, which then gets a card of its own', async () => {
  toy.fail('a: route');
  const run = await (await approved('env:prod')).reaches('partial');
  expect(run.text).toContain('needs attention, on a card of its own');
  await expect.poll(() => world.cards.at(-1).metadata.event_payload.id).toBe(`${run.id}-1`);
  const own = await new SlackRun(world, world.cards.at(-1)).reaches('needs-attention');
  await own.press('retry');
  await own.reaches('succeeded');
  expect(switched()).toBe('a');
});

test('it starts no cluster after its approval has run out', async () => {
  const switching = toy.hold('a: switch');
  const run = await approved('env:prod within=1h');
  const { release } = await switching;
  world.skip('61min');
  release();
  await run.reaches('partial');
  expect(switched()).toBe('a');
});
