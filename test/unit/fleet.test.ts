import { expect, test } from 'vitest';
import { parseCommand } from '../../bot/grammar.js';
import { inWaves } from '../../runbooks/fleet/plan.js';
import { fleetParams, pickRunbook, resolveFleet, runbooks } from '../../runbooks/registry.js';
import { pausePoints } from '../../workflows/plan-parts.js';
import { fc } from '../support/properties.js';

const clusters = [
  { name: 'a', engine: 'mysql', members: ['db1', 'db2'], labels: { env: 'prod', tier: 'one' } },
  { name: 'b', engine: 'mysql', members: ['db1', 'db3'], labels: { env: 'prod' } },
  { name: 'c', engine: 'mysql', members: ['db1'], labels: { env: 'test' } },
  { name: 'd', engine: 'mongodb', members: ['m1'], labels: { env: 'prod', tier: 'two' } },
];

function resolve(typed) {
  const { words, params } = parseCommand(typed);
  return resolveFleet(pickRunbook(words[0]), words.slice(1), params, clusters);
}

test.each([
  ['switchover env:prod', ['a', 'b']],
  ['switchover Tier:One env:prod', ['a']],
  ['switchover env:prod canary=B', ['b', 'a']],
  ['switchover env:prod except=a', ['b']],
  ['compact env:prod', ['d']],
])('fleet %s is %j', (typed, names) => {
  expect(resolve(typed).fleet.clusters).toEqual(names);
});

test.each([
  ['switchover', 'Name labels, such as env:prod'],
  ['switchover env=prod', 'Name labels, such as env:prod'],
  ['switchover env:prd', 'Did you mean env:prod?'],
  ['switchover env:test,tier:one', 'No cluster has all of'],
  ['switchover tier:two', 'no mysql cluster'],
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
  expect(runbooks.flatMap(({ params }) => Object.keys(params.shape)).filter((name) => taken.includes(name))).toEqual(
    [],
  );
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

test('a run is never paused while traffic waits, past its point of no return, or in a failover', () => {
  const steps = [{}, { keepsGoing: true }, {}, { restoresService: true }, { undo: 'point-of-no-return' }, {}];
  expect(pausePoints({ steps })).toEqual([1, 4]);
  expect(pausePoints({ steps: [{ gate: { preempts: true } }, {}] })).toEqual([]);
});
