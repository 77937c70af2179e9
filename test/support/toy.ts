/** A runbook that touches no server, for the tests of the engine. Each test says what its steps are and what they do. */

import { defineAction } from '../../runbooks/kit/action.js';
import { anyFailed, must } from '../../runbooks/kit/checks.js';
import { param, schemaOf } from '../../runbooks/kit/parameters.js';
import { refusal } from '../../runbooks/kit/runbook.js';
import { RESTORES_SERVICE } from '../../runbooks/kit/steps.js';
import { noChecks } from '../../runbooks/mongodb/lib/engine.js';
import { builtInRunbooks } from '../../runbooks/registry.js';

const act = defineAction('toy.act', async ({ name }, context) => {
  const call = context.cluster.name === 'orders' ? name : `${context.cluster.name}: ${name}`;
  toy.calls.push(call);
  return (await toy.scripts.get(call)?.shift()?.(context)) ?? { summary: `It did ${name}.` };
});

const look = async (_, { name }) => ({
  checks: [must('In order', 'db1', !toy.broken.has(name), { expected: 'order', seen: 'disorder', remedy: 'Tidy up.' })],
  facts: { colour: toy.changed.has(name) ? 'red' : 'green' },
});

export const step = (name, more = {}) => ({ ...act.call(name, [], { name }), undo: 'not-needed', ...more });

export const undoable = (name, more = {}) =>
  step(name, { undo: act.call(`undo ${name}`, [], { name: `undo ${name}` }), ...more });

export const gate = (onRefusal = 'undo', more = {}) => ({
  gate: {
    title: 'Go on',
    confirm: 'Sure?',
    probe: 'toy.look',
    args: {},
    facts: { colour: 'green' },
    onRefusal,
    ...more,
  },
});

const retryGate = { title: 'Try again', confirm: 'Sure?', ...noChecks.expects({}, {}), onRefusal: 'undo' };

export const toy = {
  reset() {
    this.plan = {
      steps: [
        undoable('prepare'),
        step('switch', { ...RESTORES_SERVICE, undo: 'point-of-no-return' }),
        step('route', RESTORES_SERVICE),
      ],
    };
    this.calls = [];
    this.scripts = new Map();
    /** The clusters whose check fails, and those that are no longer as any plan has them. */
    this.broken = new Set();
    this.changed = new Set();
  },

  /** What the next call of this name does. */
  script(call, behaviour) {
    this.scripts.set(call, [...(this.scripts.get(call) ?? []), behaviour]);
  },

  fail(call, error = new Error(`${call} went wrong`)) {
    this.script(call, () => Promise.reject(error));
  },

  /** Resolves when the call is made. It lasts until it is released or told to stop. */
  hold(call) {
    return new Promise((reached) =>
      this.script(
        call,
        (context) =>
          new Promise((release, fail) => {
            context.signal.addEventListener('abort', () => fail(context.signal.reason));
            reached({ context, release, fail });
          }),
      ),
    );
  },
};

const runbook = {
  name: 'toy',
  summary: 'Do what the test says.',
  example: 'to=db2',
  params: schemaOf({
    to: param.member('It tells one request from another.').optional(),
    'max-pause': param.duration('So does this.', { min: '1s', max: '60s' }).default('5s'),
  }),
  async plan(_, cluster) {
    const { checks } = await look({}, cluster);
    const { steps, ...more } = toy.plan;
    const [first, ...rest] = steps;
    const plan = { ...refusal(`Play with ${cluster.name}`, checks), risk: 'None.', reversal: 'All of it.', retryGate };
    return anyFailed(checks) ? plan : { ...plan, steps: [{ ...gate(), ...first }, ...rest], ...more };
  },
  actions: [act],
  probes: [{ name: 'toy.look', run: look }],
};

// The second is routine work, which keeps the toy's steps.
builtInRunbooks.push(runbook, { ...runbook, name: 'chore', yields: true, causes: ['unreachable'] });
