import { expect, test } from 'vitest';
import { parseCommand } from '../../bot/grammar.js';
import { renderCard } from '../../bot/render/card.js';
import { builtIn, builtInRunbooks } from '../../runbooks/registry.js';
import { pausePoints } from '../../workflows/contract/plan-parts.js';
import { inWaves, planFleet } from '../../workflows/fleet/plan.js';
import { fleetParams, resolveFleet } from '../../workflows/fleet/resolve.js';
import { fc } from '../support/properties.js';

const clusters = [
  { name: 'a', engine: 'mysql', members: ['db1', 'db2'], labels: { env: 'prod', tier: 'one' } },
  { name: 'b', engine: 'mysql', members: ['db1', 'db3'], labels: { env: 'prod' } },
  { name: 'c', engine: 'mysql', members: ['db1'], labels: { env: 'test' } },
  { name: 'd', engine: 'mongodb', members: ['m1'], labels: { env: 'prod', tier: 'two' } },
];

function resolve(typed) {
  const { words, params } = parseCommand(typed);
  return resolveFleet(builtIn.pick(words[0]), words.slice(1), params, clusters);
}

test.each([
  ['switchover env:prod', ['a', 'b']],
  ['switchover Tier:One env:prod', ['a']],
  ['switchover env:prod canary=B', ['b', 'a']],
  ['switchover env:prod except=a', ['b']],
  ['switchover tier:two', ['d']],
  ['compact env:prod', ['d']],
])('fleet %s is %j', (typed, names) => {
  expect(resolve(typed).fleet.clusters).toEqual(names);
});

test.each([
  ['switchover', 'Name labels, such as env:prod'],
  ['switchover env=prod', 'Name labels, such as env:prod'],
  ['switchover env:prd', 'Did you mean env:prod?'],
  ['switchover env:test,tier:one', 'No cluster has all of'],
  ['resize-buffer-pool tier:two size=1G', 'no mysql cluster'],
  ['switchover env:prod except=c', 'no cluster in this fleet named "c"'],
  ['switchover env:prod canary=a except=a', 'no cluster in this fleet named "a"'],
  ['switchover env:prod wave=0', 'expected a number from 1 to 50'],
  ['switchover env:prod to=db2', 'no member of b named "db2"'],
  ['failover env:prod', 'one cluster at a time'],
])('fleet %s is refused', (typed, cause) => {
  expect(() => resolve(typed)).toThrow(cause);
});

test("no runbook has a parameter that is the fleet's or every run's", () => {
  const taken = [...Object.keys(fleetParams.shape), 'at', 'reason'];
  expect(
    builtInRunbooks.flatMap(({ params }) => Object.keys(params.shape)).filter((name) => taken.includes(name)),
  ).toEqual([]);
});

test('waves hold every cluster once and in order, the canary alone', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(), { minLength: 1 }), fc.integer({ min: 1, max: 50 }), (items, size) => {
      const waves = inWaves(items, size);
      expect(waves.flat()).toEqual(items);
      expect(waves[0]).toHaveLength(1);
      expect(waves.filter(({ length }) => length === 0 || length > size)).toEqual([]);
    }),
  );
});

test('200 clusters with warnings fit on one card from plan to receipt, and 2,000 into a plan', () => {
  const at = '2030-01-01T00:00:00.000Z';
  const request = { id: 'r', runbook: 'r', cluster: 'env:prod', params: {}, requester: { id: 'U1' }, requestedAt: at };
  const planFor = (size, fleet = {}) => {
    const all = Array.from({ length: size }, (_, n) => ({
      run: {
        id: `2nsqvx2jgr-${n}`,
        runbook: 'switchover',
        cluster: `eu-west-orders-${n}`,
        params: {},
        planHash: 'f'.repeat(64),
      },
      plan: {
        title: `Switch ${n}`,
        effects: [],
        risk: 'r'.repeat(200),
        steps: [{}],
        checks: [{ status: 'warn', title: 'Memory', seen: `${n}` }],
      },
    }));
    return planFleet(request, { waveSize: 5, withinMs: 1000, ...fleet }, all);
  };
  const plan = planFor(200);
  const done = {
    status: 'done',
    outcome: { figures: [{ label: 'Wave 10', text: 'runs 2nsqvx2jgr-100 to 2nsqvx2jgr-105 succeeded' }] },
  };
  for (const [state, step] of [
    ['awaiting-approval', { status: 'pending' }],
    ['succeeded', done],
  ]) {
    const view = { request, state, plan, steps: plan.steps.map(() => step), cleanUps: [], decisions: [], problems: [] };
    expect(renderCard(view, '').overflow).toEqual([]);
  }
  expect(planFor(2000).steps).toHaveLength(401);
  const refusalOf = (...size) => planFor(...size).checks.map(({ title }) => title);
  expect(refusalOf(3000)).toEqual(['Plan size']);
  expect(refusalOf(2000, { waveSize: 1, clusters: Array(2000).fill('eu-west-orders') })).toEqual([
    'Temporal can hold the run',
  ]);
});

test('a run is never paused while traffic waits, past its point of no return, or in a failover', () => {
  const steps = [{}, { keepsGoing: true }, {}, { restoresService: true }, { undo: 'point-of-no-return' }, {}];
  expect(pausePoints({ steps })).toEqual([1, 4]);
  expect(pausePoints({ steps: [{ gate: { preempts: true } }, {}] })).toEqual([]);
});
