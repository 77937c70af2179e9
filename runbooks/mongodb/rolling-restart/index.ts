import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { defineRunbook } from '../../kit/define.js';
import { hook, hookTitle } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import { harmless, RESTORES_SERVICE, type Steps } from '../../kit/steps.js';
import { namesOf } from '../../kit/words.js';
import { mongodb } from '../lib/engine.js';
import { type Reading, type ReplicaSet, recheckOf, setLabels } from '../lib/set.js';
import { stepDownSteps } from '../lib/step-down.js';
import { startMember, stopMember } from '../lib/stop-start.js';
import { awaitRejoined, awaitSpare } from './actions.js';
import { isPrimary, setsProbe, surveySets } from './survey.js';

export const mongodbRollingRestart = defineRunbook({
  name: 'rolling-restart',
  engine: mongodb,
  summary: 'Restart one member at a time, and the primary last, once it has handed over.',
  params: { without: param.members('Dead members to leave out, separated by commas.') },

  async survey({ without }, readers) {
    const { checks, sets, hookFacts } = await surveySets({ sets: setLabels(readers.cluster), without }, readers);
    return { checks, found: { sets, hookFacts }, recheck: recheckOf(setsProbe, sets, hookFacts) };
  },
  title: (_, { name }) => `Restart ${name}, one member at a time`,

  describe: ({ sets }) => ({
    effects: sets.map(({ readings }) => readings.map(describeTurn)),
    confirm: 'The secondaries restart one after the other, which cuts their clients off.',
    risk: 'A set has one member fewer at a time. What was changed while it ran, such as the cache size, is lost. A former primary with the highest priority takes its role back, in a second election.',
    reversal: 'A member that was stopped is started again. Restarts and the step-down are not undone.',
  }),

  steps: ({ sets, hookFacts }, _, cluster) => [
    sets.map((set) => set.members.map((member) => !isPrimary(member) && restartSteps(member.name, set, cluster))),
    sets.map((set) =>
      set.members
        .filter(isPrimary)
        .map(({ name }) => [
          stepDownSteps(name, set.roster, 'restart', recheckOf(setsProbe, [set], hookFacts)),
          restartSteps(name, set, cluster),
        ]),
    ),
  ],
  actions: [awaitSpare, awaitRejoined],
  probes: [setsProbe],
});

function restartSteps(member: string, { roster, members }: ReplicaSet, cluster: MongoCluster): Steps {
  const args = { member, roster, witnesses: namesOf(members).filter((name) => name !== member) };
  const start = startMember.call(hookTitle(cluster, 'start', member), [member], args);
  return [
    harmless(awaitSpare.call(`Wait until the set can spare ${member}`, [], args), { keepsGoing: true }),
    hook('drain', member),
    { ...stopMember.call(hookTitle(cluster, 'stop', member), [member], args), undo: start },
    { ...start, ...RESTORES_SERVICE, checkpoint: true, keepsGoing: true },
    harmless(awaitRejoined.call(`Let ${member} rejoin and catch up`, [], args), {
      cancelLeaves: `${member} goes on catching up${cluster.hooks.drain ? ', and stays drained' : ''}.`,
    }),
    hook('restore', member),
  ];
}

function describeTurn(reading: Reading): string {
  if (reading.kind !== 'member')
    return `${reading.name}: not restarted${reading.kind === 'arbiter' ? ', since it is an arbiter' : ''}.`;
  return `${reading.name}: restarts ${isPrimary(reading) ? 'last, after a step-down that needs another approval' : 'as a secondary'}.`;
}
