import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import type { Check, Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed, must } from '../../checks.js';
import { hooks, hookTitle, runHook, surveyHooks } from '../../hooks.js';
import { noChecks, retryGate } from '../../retry.js';
import { type Action, type Findings, type Probe, refusal } from '../../runbook.js';
import { behind, onward, present } from '../../steps.js';
import { mongoProbe } from '../define.js';
import { startMember, stopMember } from '../resync/actions.js';
import { checkDispensable } from '../resync/survey.js';
import { CATCH_UP_SECONDS, release, stepDown, successorsIn } from '../step-down.js';
import { checkSet, type DataMember, factsOf, type ReplicaSet, readSet, setLabels } from '../topology.js';
import { awaitRejoined, awaitSpare } from './actions.js';

interface SurveyArgs {
  sets: string[];
  without: string[];
}

const isPrimary = ({ view }: DataMember): boolean => view.self.state === 'PRIMARY';

async function survey(
  { sets: labels, without }: SurveyArgs,
  readers: MongoConnections,
): Promise<Findings & { sets: ReplicaSet[]; hookFacts: Findings['facts'] }> {
  const { cluster } = readers;
  const sets = await Promise.all(labels.map((label) => readSet(readers, label, without)));
  const found = await surveyHooks(cluster, ['drain', 'restore', 'stop', 'start']);
  const hasHooks = must('Hooks for its hosts', undefined, Boolean(cluster.hooks.stop && cluster.hooks.start), {
    expected: 'stop and start',
    seen: 'not both',
    remedy: `Add them under clusters.${cluster.name}.hooks.`,
  });
  const checks = [hasHooks, ...found.checks, ...sets.flatMap((set) => checkSet(set, cluster.maxLagMs))];
  return {
    sets,
    hookFacts: found.facts,
    checks: anyFailed(checks) ? checks : [...checks, ...sets.flatMap(checkTurns)],
    facts: Object.assign({}, ...sets.map(factsOf), found.facts),
  };
}

/** The primary is judged as the secondary that it will be by then. */
function checkTurns({ view, members, roster, label }: ReplicaSet): Check[] {
  const [successor] = view ? successorsIn(view) : [];
  const handOver = must(`Another member of ${label} can take over`, undefined, successor !== undefined, {
    expected: 'a healthy secondary with a priority above 0',
    seen: 'none',
    remedy: 'A primary is never restarted as such.',
  });
  if (!view || !successor) return [handOver];
  return [
    handOver,
    ...members.flatMap((member) =>
      checkDispensable(member.name, isPrimary(member) ? { ...view, primary: successor } : view, roster),
    ),
  ];
}

const surveyProbe = mongoProbe('rolling-restart', survey);

export const actions: Action[] = [awaitSpare, stopMember, startMember, awaitRejoined, stepDown, release, runHook];
export const probes: Probe[] = [surveyProbe, noChecks];

export async function plan({ without }: { without: string[] }, cluster: MongoCluster): Promise<Plan> {
  const title = `Restart ${cluster.name}, one member at a time`;
  const { checks, sets, hookFacts } = await MongoConnections.read(cluster, (readers) =>
    survey({ sets: setLabels(cluster), without }, readers),
  );
  if (anyFailed(checks)) return refusal(title, checks);

  const gateOn = (watched: ReplicaSet[], words: Pick<Gate, 'title' | 'confirm' | 'onRefusal'>): Gate => ({
    ...words,
    probe: surveyProbe.name,
    args: { sets: watched.map(({ label }) => label), without } satisfies SurveyArgs,
    facts: Object.assign({}, ...watched.map(factsOf), hookFacts),
  });
  const secondaries = sets.flatMap((set) =>
    set.members.filter((member) => !isPrimary(member)).flatMap(({ name }) => restartSteps(name, set, cluster)),
  );
  const primaries = sets.flatMap((set) =>
    set.members.filter(isPrimary).flatMap(({ name: member }): Step[] => {
      const confirm = `Writes to ${set.label} pause for an election, and for up to ${CATCH_UP_SECONDS} s more if a secondary has to catch up.`;
      const steppingDown: Step = {
        ...stepDown.call(`Step ${member} down`, [member], { member, roster: set.roster }),
        undo: release.call(`Let ${member} be elected again`, [member], { member }),
        undoneAs: 'it can be elected again',
        keepsGoing: true,
        promotes: [],
        gate: gateOn([set], { title: `Step ${member} down and restart it`, confirm, onRefusal: 'partial' }),
      };
      return [steppingDown, ...restartSteps(member, set, cluster)];
    }),
  );
  const first = gateOn(sets, {
    title,
    confirm: 'The secondaries restart one after the other, which cuts their clients off.',
    onRefusal: 'undo',
  });
  return {
    title,
    effects: sets.flatMap(({ readings }) =>
      readings.map((reading) => {
        if (reading.kind !== 'member')
          return `${reading.name}: not restarted${reading.kind === 'arbiter' ? ', since it is an arbiter' : ''}.`;
        return `${reading.name}: restarts ${isPrimary(reading) ? 'last, after a step-down that needs another approval' : 'as a secondary'}.`;
      }),
    ),
    risk: 'A set has one member fewer at a time. What was changed while it ran, such as the cache size, is lost. A former primary with the highest priority takes its role back, in a second election.',
    reversal: 'A member that was stopped is started again. Restarts and the step-down are not undone.',
    checks,
    steps: [...behind(first, secondaries), ...primaries],
    always: [],
    retryGate,
  };
}

function restartSteps(member: string, { roster, members }: ReplicaSet, cluster: MongoCluster): Step[] {
  const args = { member, roster, witnesses: members.map(({ name }) => name).filter((name) => name !== member) };
  const starting = startMember.call(hookTitle(cluster, 'start', member), [member], args);
  return present([
    { ...awaitSpare.call(`Wait until the set can spare ${member}`, [], args), undo: 'not-needed', keepsGoing: true },
    hooks.drain(cluster, member),
    { ...stopMember.call(hookTitle(cluster, 'stop', member), [member], args), undo: starting },
    { ...starting, ...onward, checkpoint: true, keepsGoing: true },
    {
      ...awaitRejoined.call(`Let ${member} rejoin and catch up`, [], args),
      undo: 'not-needed',
      cancelLeaves: `${member} goes on catching up${cluster.hooks.drain ? ', and stays drained' : ''}.`,
    },
    hooks.restore(cluster, member),
  ]);
}
