import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { formatDuration } from '../../../adapters/units.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, list } from '../../checks.js';
import { hooks } from '../../hooks.js';
import { type Action, type Probe, refusal } from '../../runbook.js';
import { behind, type Steps } from '../../steps.js';
import type { Values } from '../actions/variables.js';
import { persistSettings } from '../configure.js';
import { retryGate, sameServers } from '../identity.js';
import { actions as switchActions, switchoverSteps } from '../switchover/steps.js';
import { surveyProbe as switchProbe } from '../switchover/survey.js';
import { lookUp, STATIC } from '../variables.js';
import { awaitReplica, restartReplica } from './actions.js';
import { type SurveyArgs, survey, surveyProbe, type Turn } from './survey.js';

export const actions: Action[] = [persistSettings, restartReplica, awaitReplica, ...switchActions];
export const probes: Probe[] = [surveyProbe, switchProbe, sameServers];

/** Reads `name:value,name:value`, or says what was expected instead. */
export function parseSettings(text: string): Values | string {
  const settings: Values = {};
  for (const pair of text.split(',').filter((part) => part.trim())) {
    const [typed = '', value = '', extra] = pair.split(/[:=]/);
    const name = lookUp(STATIC, typed);
    const variable = name === undefined ? undefined : STATIC[name];
    if (!name || !variable || extra !== undefined)
      return `name:value pairs, separated by commas, of ${list(Object.keys(STATIC))}`;
    const parsed = variable.parse(value.trim());
    if (parsed === undefined || name in settings) return `${name} once, with ${variable.takes}`;
    settings[name] = parsed;
  }
  return settings;
}

export async function plan(given: SurveyArgs & { maxPauseMs: number }, cluster: MysqlCluster): Promise<Plan> {
  const { settings, without, maxPauseMs } = given;
  const title = `Restart ${cluster.name}, one member at a time`;
  const { checks, facts, switchFacts, cast, turns } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);

  const [from, to] = [cast.primary.name, cast.candidate.name];
  const replicas = turns.filter(({ name }) => name !== from);
  const pause = `Writes to ${cluster.name} pause for up to ${formatDuration(maxPauseMs)}.`;
  const putBack = Object.keys(settings).length > 0 ? 'Until a member restarts, its settings are put back. ' : '';
  const first: Gate = {
    title,
    confirm: `${list(replicas.map(({ name }) => name))} restart one after the other, which cuts their clients off.`,
    probe: surveyProbe.name,
    args: { to, without, settings } satisfies SurveyArgs,
    facts,
    onRefusal: 'undo',
  };
  const second: Gate = {
    title: `Switch over to ${to}, and restart ${from}`,
    confirm: `${pause} Then ${to} is the primary, and stays so.`,
    probe: switchProbe.name,
    args: { to, without },
    facts: switchFacts,
    onRefusal: 'partial',
  };
  const restart =
    (primary: string) =>
    (turn: Turn): Steps =>
      restartSteps(turn, primary, given, cluster);
  return {
    title,
    effects: [
      ...turns.map((turn) => describeEffect(turn, settings, turn.name === from ? to : undefined)),
      ...without.map((name) => `${name}: left out, and not repointed.`),
      'Each dumps its buffer pool first, and has reloaded it and caught up before the next begins.',
    ],
    risk: `The set has one replica fewer at a time. ${pause} A member that nothing restarts by itself waits for a person.`,
    reversal: `${putBack}Restarts and the switchover are not undone.`,
    checks,
    steps: [
      ...behind(first, replicas.flatMap(restart(from))),
      ...behind(second, [
        ...switchoverSteps(cast, maxPauseMs, cluster),
        ...turns.filter(({ name }) => name === from).flatMap(restart(to)),
      ]),
    ],
    always: [],
    retryGate: retryGate([cast.primary, cast.candidate, ...cast.others]),
  };
}

function restartSteps(
  { name, persisted, lookedAt }: Turn,
  primary: string,
  { settings, without }: SurveyArgs,
  cluster: MysqlCluster,
): Steps {
  const args = { member: name, primary, without, settings, lookedAt };
  const goesOn = `If ${name} has begun to restart, it finishes that by itself${cluster.hooks.drain ? ', and may stay drained' : ''}.`;
  return [
    hooks.drain(cluster, name),
    Object.keys(settings).length > 0 && {
      ...persistSettings.call(`Persist the new settings on ${name}`, [name], { [name]: settings }),
      undo: persistSettings.call(`Restore the persisted settings of ${name}`, [name], { [name]: persisted }),
      keepsGoing: true,
    },
    {
      ...restartReplica.call(`Dump the buffer pool of ${name}, and restart it`, [name], args),
      undo: 'not-needed',
      checkpoint: true,
      keepsGoing: true,
      cancelLeaves: goesOn,
    },
    {
      ...awaitReplica.call(`Let ${name} reload its pool and catch up`, [name], args),
      undo: 'not-needed',
      cancelLeaves: goesOn,
    },
    hooks.restore(cluster, name),
  ];
}

function describeEffect({ name, now }: Turn, settings: Values, successor?: string): string {
  const changes = Object.entries(settings).map(([variable, value]) => `${variable} ${now[variable]} → ${value}`);
  const when = successor
    ? `last, as a replica of ${successor}, after a switchover that needs another approval`
    : 'as a replica';
  return `${name}: restarts ${when}${changes.length > 0 ? `, with ${changes.join(', ')}` : ''}.`;
}
