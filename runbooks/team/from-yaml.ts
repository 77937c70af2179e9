/** Makes a runbook of a YAML file, with the same kit as any other. */

import { isInstalled } from '../../adapters/program.js';
import type { Action } from '../kit/action.js';
import { anyFailed, must, probed } from '../kit/checks.js';
import type { Cluster } from '../kit/cluster.js';
import { defineRunbook } from '../kit/define.js';
import { param } from '../kit/parameters.js';
import type { Call, Check } from '../kit/plan.js';
import type { Runbook } from '../kit/runbook.js';
import { type Roles, teamStep } from '../kit/statement.js';
import { approve, harmless, type Steps } from '../kit/steps.js';
import { type Lines, list } from '../kit/words.js';
import { type ProgramRun, pathOf, programAction, type Waiting, waitAction } from './actions.js';
import { testCondition } from './condition.js';
import { bindingsOf, describeText, dialectOf, membersOn, showValue, type Values } from './dialect.js';
import type { Deed, Written, WrittenStep } from './written.js';

const PROGRAM_LIMIT_MS = 60_000;
const WAIT_LIMIT_MS = 600_000;

export function runbookFrom(written: Written): Runbook {
  const { name, summary, engine, steps } = written;
  const dialect = dialectOf(engine);
  const actions = { program: programAction(written), wait: waitAction(written) };
  return defineRunbook({
    name,
    engine: dialect.engine,
    summary,
    params: { ...written.params, without: param.members('Members to leave out, separated by commas.') },

    async survey(values, readers) {
      const set = await dialect.surveyRoles(readers, values.without);
      if (!set.found || anyFailed(set.checks)) return set;
      const roles = set.found;
      const own = await checkAll(written, roles, values, readers.cluster);
      const idle = steps.every(({ on }) => membersOn(on, roles, values).length === 0);
      return {
        ...set,
        checks: [...set.checks, ...own],
        unchanged: idle && 'No member has the role that its steps are for.',
      };
    },

    describe(roles, values, cluster) {
      const bindings = Object.entries(bindingsOf(written, values)).map(
        ([key, value]) => `${key} = ${showValue(value)}`,
      );
      const lasting = steps.filter(({ deed, undo }) => deed && !undo).map(({ title }) => `"${title}"`);
      const undoing = 'On a failure or Cancel, the steps so far are undone, the last first.';
      return {
        effects: [
          steps.map((step) => describeStep(step, list(membersOn(step.on, roles, values)) || 'no member')),
          bindings.length > 0 && `With ${list(bindings)}.`,
        ],
        confirm: `${summary} It runs on ${cluster.name}.`,
        risk: "This is your team's own runbook, so dbabot does not know what its steps do.",
        reversal:
          lasting.length === 0
            ? undoing
            : `${list(lasting)} cannot be undone, and from there on nothing is. Until then: ${undoing}`,
      };
    },

    steps: (roles, values) =>
      steps.map((step) => {
        const members = membersOn(step.on, roles, values);
        const titleOn = (member: string): string => (members.length > 1 ? `${step.title}, on ${member}` : step.title);
        return [
          step.approve !== undefined && members.length > 0 && approve({ title: step.title, confirm: step.approve }),
          members.map((member) =>
            stepsOn(member, { ...step, title: titleOn(member) }, { written, roles, values, actions }),
          ),
        ];
      }),
    actions: Object.values(actions),
  });
}

async function checkAll(written: Written, roles: Roles, values: Values, cluster: Cluster): Promise<Check[]> {
  const { checks, steps, params } = written;
  const bindings = bindingsOf(written, values);
  const named = [...checks, ...steps].flatMap(({ on }) =>
    Object.hasOwn(params, on) ? membersOn(on, roles, values) : [],
  );
  const strangers = named.filter((member) => !membersOn('all', roles, values).includes(member));
  if (strangers.length > 0) {
    const finding = {
      expected: 'the primary, or a replica that is not delayed',
      seen: 'it takes no part',
      remedy: 'Name another.',
    };
    return [...new Set(strangers)].map((member) =>
      must('Takes part', member, false, { problem: 'It does not take part', ...finding }),
    );
  }
  const found: Check[] = [];
  for (const { title, remedy = '', ...condition } of checks) {
    for (const member of membersOn(condition.on, roles, values)) {
      const asked = await probed(title, member, async () => {
        const { holds, seen } = await testCondition(condition, bindings, member, cluster);
        return [must(title, member, holds, { expected: condition.expect, seen, remedy })];
      });
      found.push(...asked);
    }
  }
  const deeds = steps.flatMap(({ deed, undo }) => [deed, undo]);
  for (const program of new Set(
    deeds.flatMap((deed) => (typeof deed === 'object' && 'run' in deed ? deed.run.slice(0, 1) : [])),
  )) {
    const finding = {
      expected: "an executable file on the worker's host",
      seen: 'none',
      remedy: 'Correct it in the runbook.',
    };
    found.push(
      must(`${program} can be run`, undefined, await isInstalled(pathOf(program, written)), {
        problem: `${program} cannot be run`,
        ...finding,
      }),
    );
  }
  return found;
}

const describeDeed = (deed: Deed): string => ('run' in deed ? `run ${deed.run.join(' ')}` : describeText(deed.text));

const describeStep = ({ title, deed, undo, untilNoRows, waitUntil }: WrittenStep, members: string): Lines => [
  deed && `${title}, on ${members}${untilNoRows ? ', until it changes no row' : ''}: ${describeDeed(deed)}`,
  typeof undo === 'object' && `To undo that: ${describeDeed(undo)}`,
  waitUntil &&
    `${deed ? 'Then wait' : `${title}, on ${members}: wait`} until this gives ${waitUntil.expect}: ${describeText(waitUntil.text)}`,
];

interface Setting {
  written: Written;
  roles: Roles;
  values: Values;
  actions: { program: Action<ProgramRun>; wait: Action<Waiting> };
}

function stepsOn(member: string, step: WrittenStep, { written, roles, values, actions }: Setting): Steps {
  const { title, deed, undo, repeatable, untilNoRows, waitUntil, timeoutMs } = step;
  const bindings = bindingsOf(written, values);
  const callOf = (what: Deed, words: string, repeats = false): Call => {
    if ('run' in what)
      return actions.program.call(words, [member], {
        ...what,
        member,
        values,
        timeoutMs: timeoutMs ?? PROGRAM_LIMIT_MS,
      });
    // What is sent to every member must not reach the replicas a second time.
    const statement = {
      title: words,
      on: member,
      roles,
      values: bindings,
      untilNoRows: repeats,
      unlogged: step.on === 'all',
    };
    const { action, args, members } = dialectOf(written.engine).step({
      ...statement,
      db: what.db,
      text: what.text as never,
    });
    return { title: words, action, args, members };
  };
  const waiting = { member, values, condition: JSON.stringify(waitUntil), timeoutMs: timeoutMs ?? WAIT_LIMIT_MS };
  return [
    deed &&
      teamStep(
        callOf(deed, title, untilNoRows),
        typeof undo === 'object' ? callOf(undo, `Undo: ${title}`) : undo,
        repeatable,
      ),
    waitUntil &&
      harmless(actions.wait.call(deed ? `Wait for its effect: ${title}` : title, [], waiting), {
        cancelLeaves: 'Whatever has no undo stays.',
      }),
  ];
}
