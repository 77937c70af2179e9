import type { Settings } from '../../../adapters/mysql/settings.js';
import { canPersist } from '../../../adapters/mysql/version.js';
import { defineRunbook } from '../../kit/define.js';
import { nearest } from '../../kit/nearest.js';
import type { Refinement } from '../../kit/parameters.js';
import { param, schemaOf } from '../../kit/parameters.js';
import type { Step } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { setVariables } from '../lib/actions/variables.js';
import { mysql } from '../lib/engine.js';
import { topologyIn } from '../lib/topology/index.js';
import type { Variable } from '../lib/variables.js';
import { DYNAMIC, durabilityLoss, lookUp, STATIC, UNTYPED } from '../lib/variables.js';
import { type Current, type SurveyArgs, survey } from './survey.js';

const paramsWith = (allowed: Record<string, Variable>) => ({
  name: param.custom(
    { kind: 'name', description: 'The variable, from the allow-list.', choices: Object.keys(allowed) },
    'a variable',
    (text) => text,
  ),
  value: param.string('Its new value. A size may have a unit, as in 64M.'),
  member: param.member('The one member to change. Default: all.').optional(),
  without: param.members('Members to leave out, separated by commas.'),
});

const refineWith =
  (allowed: Record<string, Variable>): Refinement<SurveyArgs> =>
  (given, refuse) => {
    const name = lookUp(allowed, given.name);
    const variable = name === undefined ? undefined : allowed[name];
    if (!name || !variable) return refuse('name', explainUnknown(given.name, Object.keys(allowed)));
    const value = variable.parse(given.value);
    return value === undefined ? refuse('value', variable.takes) : { name, value };
  };

export const setVariable = defineRunbook({
  name: 'set-variable',
  engine: mysql,
  onGalera: true,
  summary: 'Set and persist a dynamic variable from the allow-list, replicas first.',
  example: 'name=max_connections value=500',
  params: paramsWith(DYNAMIC),
  refine: refineWith(DYNAMIC),
  paramsOn({ variables = [] }) {
    const allowed = { ...Object.fromEntries(variables.map((name) => [name, UNTYPED])), ...DYNAMIC };
    return schemaOf(paramsWith(allowed), refineWith(allowed));
  },
  survey,
  title: ({ name, value, member }, cluster) =>
    `Set ${name} to ${value} on ${member ? `${member} in ` : ''}${cluster.name}`,

  describe({ changing, effects }, { name, value }) {
    const members = list(changing.map(({ member }) => member.name));
    const loss = durabilityLoss(name, value);
    const lasts = changing.every(({ member }) => canPersist(member.version))
      ? 'overrides the option file from then on'
      : 'lasts until the next restart, since MariaDB persists nothing. Write it into the option files too';
    const risk = loss
      ? `This lowers durability: ${loss}.`
      : `It takes effect at once${DYNAMIC[name]?.perSession ? ', for new connections only' : ''}, and ${lasts}.${DYNAMIC[name] ? '' : ' dbabot knows no safe range for this variable.'}`;
    return {
      effects,
      confirm: `${name} becomes ${value} on ${members}. ${loss ? risk : ''}`.trim(),
      risk,
      reversal: `On a failure or Cancel, the earlier value is restored on ${members}, persisted as it was.`,
    };
  },

  steps: ({ changing }, { name }, cluster) =>
    changing.map((each) => [topologyIn(cluster).awaitTurn(each.member.name, { mayStop: false }), setStep(name, each)]),
});

function setStep(name: string, { member: { name: member, version }, now, value, persisted, clamped }: Current): Step {
  const persisting = (held: string | null): Settings => (canPersist(version) ? { [name]: held } : {});
  const title = `Set it on ${member}, ${canPersist(version) ? 'read it back, and persist it' : 'and read it back'}`;
  return {
    ...setVariables.call(title, [member], {
      member,
      values: { [name]: value },
      persist: persisting(value),
      afresh: clamped,
    }),
    undo: setVariables.call(`Return ${member} to ${now}`, [member], {
      member,
      values: { [name]: now },
      persist: persisting(persisted),
    }),
  };
}

function explainUnknown(typed: string, names: string[]): string {
  if (lookUp(STATIC, typed)) return 'a dynamic variable. That one takes a restart: see rolling-restart';
  if (/buffer.pool.size/i.test(typed)) return 'another variable. That one has the runbook resize-buffer-pool';
  return `a variable on the allow-list, such as ${nearest(typed, names) ?? names[0]}. A cluster's variables: in dbabot's config adds to that list`;
}
