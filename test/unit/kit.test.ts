import { describe, expect, test } from 'vitest';
import * as testing from '../../infra/testing/index.js';
import { defineAction } from '../../runbooks/kit/action.js';
import { harmless } from '../../runbooks/kit/steps.js';
import { validatePlan } from '../../runbooks/kit/validate.js';
import * as forMongodb from '../../runbooks/public/mongodb.js';
import * as forMysql from '../../runbooks/public/mysql.js';
import * as kit from '../../runbooks/public/runbook.js';
import { Registry } from '../../runbooks/registry.js';

const cluster = {
  name: 'orders',
  engine: 'mysql',
  members: [{ name: 'db1' }, { name: 'db2' }, { name: 'db3' }],
  hooks: {},
};
const act = defineAction('act', async () => ({ summary: '' }));
const step = (title, more) => harmless(act.call(title, ['db1'], {}), more);

const engine = {
  name: 'mysql',
  read: (given, work) => work({ cluster: given }),
  retryCheck: async (_, matters) => ({
    probe: 'mysql.same-servers',
    args: ['db1', 'db2', 'db3'].filter((name) => matters(name, `uuid of ${name}`)),
    facts: {},
  }),
};

function planOf(more) {
  const runbook = kit.defineRunbook({
    name: 'it',
    engine,
    summary: 'It.',
    params: { to: kit.param.member('Where.').optional(), most: kit.param.integer('How many.').default('3') },
    survey: async ({ to = 'db2' }) => ({ checks: [], facts: { donor: `uuid of ${to}` }, found: {}, chosen: { to } }),
    describe: () => ({ effects: ['One.', false, ['Two.']], confirm: 'Sure?', risk: '', reversal: '' }),
    steps: () => step('a'),
    actions: [act],
    ...more,
  });
  return new Registry([runbook]).plan({ runbook: 'it', cluster: 'orders', params: {} }, cluster);
}

test('the gate, its re-check and the retry gate follow from the survey', async () => {
  const { effects, steps, retryGate } = await planOf();
  expect(effects).toEqual(['One.', 'Two.']);
  expect(steps[0].gate).toMatchObject({
    probe: 'mysql.it',
    args: { to: 'db2', most: 3 },
    facts: { donor: 'uuid of db2' },
  });
  expect(retryGate.args).toEqual(['db1', 'db2']);
});

test('a later gate undoes on a refusal, unless it comes after a point of no return', async () => {
  const again = kit.approve({ title: 'Again', confirm: 'Still?' });
  const { steps } = await planOf({
    steps: () => [
      again,
      step('a'),
      kit.hook('drain', 'db1'),
      again,
      [false, step('b', { undo: 'point-of-no-return' })],
      again,
      step('c'),
    ],
  });
  expect(steps.map(({ title, gate }) => [title, gate.confirm, gate.onRefusal, gate.probe])).toEqual([
    ['a', 'Still? Sure?', 'undo', 'mysql.it'],
    ['b', 'Still?', 'undo', 'mysql.it'],
    ['c', 'Still?', 'partial', 'mysql.it'],
  ]);
});

describe('a plan that could wedge is refused', () => {
  test.each([
    ['"a" does not say how it is undone', { steps: () => step('a', { undo: undefined }) }],
    ['"a" has the action act, which', { actions: [] }],
    ['"b" has the action other, which', { steps: () => step('a', { undo: { ...step('b'), action: 'other' } }) }],
    ['"a" names db9', { cleanUps: () => step('a', { members: ['db9'] }) }],
    [
      'unknown probe gone',
      { survey: async () => ({ checks: [], found: {}, recheck: { probe: 'gone', args: {}, facts: {} } }) },
    ],
  ])('%s', async (seen, more) => {
    expect(await planOf(more)).toMatchObject({
      steps: [],
      checks: [{ status: 'fail', seen: expect.stringContaining(seen) }],
    });
  });

  test('as is one without its gates', async () => {
    const plan = { ...(await planOf()), steps: [step('a')], retryGate: undefined };
    const { checks } = validatePlan(plan, { members: ['db1'], actions: ['act'], probes: [] });
    expect(checks.map(({ seen }) => seen)).toEqual([
      'its first step stands behind no gate',
      'it has no gate for Retry and Resume',
    ]);
  });
});

test('what the entry points export is what is promised', () => {
  const either = ['defineAction', 'query', 'statement', 'surveyRoles'];
  expect([kit, forMysql, forMongodb, testing].map((entry) => new Set(Object.keys(entry)))).toEqual([
    new Set(['Reverted', 'approve', 'defineRunbook', 'hook', 'must', 'param', 'should']),
    new Set(['mysql', 'drain', 'restore', ...either]),
    new Set(['mongodb', ...either]),
    new Set(['startMysql', 'startMongodb']),
  ]);
});
