import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import type { Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed, list } from '../../checks.js';
import { nearest } from '../../nearest.js';
import { memberList, optionalMember, parameter } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { setVariables, type VariableArgs } from '../actions/variables.js';
import { retryGate, sameServers } from '../identity.js';
import { DYNAMIC, durabilityLoss, lookUp, STATIC } from '../variables.js';
import { type Current, survey, surveyProbe } from './survey.js';

function explainUnknown(typed: string): string {
  if (lookUp(STATIC, typed)) return 'a dynamic variable. That one takes a restart: see rolling-restart';
  if (/buffer.pool.size/i.test(typed)) return 'another variable. That one has the runbook resize-buffer-pool';
  const names = Object.keys(DYNAMIC);
  return `a variable on the allow-list, such as ${nearest(typed, names) ?? names[0]}`;
}

const params = z
  .object({
    name: parameter(z.string(), {
      kind: 'name',
      description: 'The variable, from the allow-list.',
      choices: Object.keys(DYNAMIC),
    }),
    value: parameter(z.string(), { kind: 'name', description: 'Its new value. A size may have a unit, as in 64M.' }),
    member: optionalMember('The one member to change. Default: all.'),
    without: memberList('Members to leave out, separated by commas.'),
  })
  .check(({ value: given, issues }) => {
    const name = lookUp(DYNAMIC, given.name);
    const variable = name === undefined ? undefined : DYNAMIC[name];
    const value = variable?.parse(given.value.trim());
    if (name && value !== undefined) return void Object.assign(given, { name, value });
    const [key, message] = variable ? ['value', variable.takes] : ['name', explainUnknown(given.name)];
    issues.push({ code: 'custom', path: [key], message, input: given });
  });

export const setVariable: Runbook<typeof params, MysqlCluster> = {
  name: 'set-variable',
  engine: 'mysql',
  summary: 'Set and persist a dynamic variable from the allow-list, replicas first.',
  example: 'name=max_connections value=500',
  params,
  plan,
  actions: [setVariables],
  probes: [surveyProbe, sameServers],
};

async function plan(given: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const { name, value, member, without } = given;
  const title = `Set ${name} to ${value} on ${member ? `${member} in ` : ''}${cluster.name}`;
  const { checks, facts, current } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks)) return refusal(title, checks);

  const changing = current.filter(({ now, persisted }) => now !== value || persisted !== value);
  const effects = [
    ...current.map((each) => describeEffect(each, value)),
    ...without.map((left) => `${left}: left out.`),
  ];
  if (changing.length === 0) return { ...refusal(title, checks), effects };

  const names = list(changing.map((each) => each.member.name));
  const loss = durabilityLoss(name, value);
  const risk = loss
    ? `This lowers durability: ${loss}.`
    : `It takes effect at once${DYNAMIC[name]?.perSession ? ', for new connections only' : ''}, and overrides the option file from then on.`;
  const gate: Gate = {
    title,
    confirm: `${name} becomes ${value} on ${names}. ${loss ? risk : ''}`.trim(),
    probe: surveyProbe.name,
    args: given,
    facts,
    onRefusal: 'undo',
  };
  const step = ({ member: { name: on }, now, persisted, clamped }: Current): Step => {
    const setting = (to: string, persist: string | null): VariableArgs => ({
      member: on,
      values: { [name]: to },
      persist: { [name]: persist },
    });
    return {
      ...setVariables.call(`Set it on ${on}, read it back, and persist it`, [on], {
        ...setting(value, value),
        afresh: clamped,
      }),
      undo: setVariables.call(`Return ${on} to ${now}`, [on], setting(now, persisted)),
    };
  };
  return {
    title,
    effects,
    risk,
    reversal: `On a failure or Cancel, the earlier value is restored on ${names}, persisted as it was.`,
    checks,
    steps: behind(gate, changing.map(step)),
    always: [],
    retryGate: retryGate(changing.map((each) => each.member)),
  };
}

function describeEffect({ member, now, persisted }: Current, value: string): string {
  const who = `${member.name} (${member.writable ? 'primary' : 'replica'})`;
  if (now !== value) return `${who}: ${now} → ${value}`;
  return `${who}: has ${value} already${persisted === value ? '.' : ', and now gets it persisted.'}`;
}
