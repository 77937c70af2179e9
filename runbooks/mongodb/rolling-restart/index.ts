import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { must } from '../../kit/checks.js';
import { defineRunbook } from '../../kit/define.js';
import { hook, hookTitle } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { harmless, RESTORES_SERVICE, type Steps } from '../../kit/steps.js';
import type { Turns } from '../../kit/upgrade.js';
import { isDue, restartParams } from '../../kit/upgrade.js';
import { namesOf } from '../../kit/words.js';
import { mongodb } from '../lib/engine.js';
import type { DataMember } from '../lib/set.js';
import { isPrimary, type Reading, type ReplicaSet, recheckOf, setLabels } from '../lib/set.js';
import { stepDownSteps } from '../lib/step-down.js';
import { startMember, stopMember } from '../lib/stop-start.js';
import { awaitRejoined, awaitSpare } from './actions.js';
import { checkVersionOrder, setsProbe, stepDownProbe, surveySets, withoutVersions } from './survey.js';

export const mongodbRollingRestart = defineRunbook({
  name: 'rolling-restart',
  engine: mongodb,
  causes: OUTAGES,
  summary: 'Restart one member at a time, and the primary last, once it has handed over.',
  params: { ...restartParams, without: param.members('Dead members to leave out, separated by commas.') },

  async survey({ without, ...turns }, readers) {
    const { cluster } = readers;
    const own = cluster.members.find(({ name }) => name === turns.member);
    const args = { sets: own ? [own.shard ?? cluster.name] : setLabels(cluster), without, ...turns };
    const { checks, facts, sets, hookFacts } = await surveySets(args, readers);
    const known = must(
      'It holds data, and takes part',
      turns.member,
      !own || sets.some(({ members }) => namesOf(members).includes(own.name)),
      {
        problem: 'It is an arbiter, left out or down',
        expected: 'a member that can be read',
        seen: 'an arbiter, or one that is left out or down',
        remedy: 'Name another with member=.',
      },
    );
    const orders = await Promise.all(sets.map((set) => checkVersionOrder(set, turns, readers)));
    return {
      checks: [...checks, ...(own ? [known] : []), ...orders.flat()],
      found: { sets, hookFacts },
      recheck: setsProbe.expects(args, facts),
      unchanged:
        !sets.some(({ members }) => members.some((member) => isDue(member, turns))) &&
        `${turns.member ?? 'Every member'} has version ${turns.version} already.`,
    };
  },

  title: ({ member }, { name }) => (member ? `Restart ${member} in ${name}` : `Restart ${name}, one member at a time`),
  describe: ({ sets }, turns) => ({
    effects: sets.map(({ readings }) => readings.map((reading) => describeTurn(reading, turns))),
    confirm: `${turns.member ? `${turns.member} restarts, which cuts its` : 'The secondaries restart one after the other, which cuts their'} clients off.`,
    risk: 'A set has one member fewer at a time. What was changed while it ran, such as the cache size, is lost. A former primary with the highest priority takes its role back, in a second election.',
    reversal: 'A member that was stopped is started again. Restarts and the step-down are not undone.',
  }),

  steps: ({ sets, hookFacts }, turns, cluster) => [
    sets.map((set) =>
      set.members.map(
        (member) => isDue(member, turns) && !isPrimary(member) && restartSteps(member, set, turns, cluster),
      ),
    ),
    sets.map((set) => {
      const primary = set.members.find((member) => isDue(member, turns) && isPrimary(member));
      const recheck = recheckOf(stepDownProbe, [set], hookFacts);
      return (
        primary && [
          stepDownSteps(primary.name, set.roster, 'restart', { ...recheck, facts: withoutVersions(recheck.facts) }),
          restartSteps(primary, set, turns, cluster),
        ]
      );
    }),
  ],
  actions: [awaitSpare, awaitRejoined],
  probes: [setsProbe, stepDownProbe],
});

function restartSteps(
  { name: member, version: was }: DataMember,
  { roster, members }: ReplicaSet,
  { version: wanted }: Turns,
  cluster: MongoCluster,
): Steps {
  const args = {
    member,
    roster,
    witnesses: namesOf(members).filter((name) => name !== member),
    versions: { was, wanted },
  };
  const start = startMember.call(hookTitle(cluster, 'start', member), [member], args);
  return [
    harmless(awaitSpare.call(`Wait until the set can spare ${member}`, [], args), { keepsGoing: true }),
    hook('drain', member),
    { ...stopMember.call(hookTitle(cluster, 'stop', member), [member], args), undo: start },
    { ...start, ...RESTORES_SERVICE, checkpoint: true, keepsGoing: true, stands: true },
    harmless(awaitRejoined.call(`Let ${member} rejoin and catch up`, [], args), {
      cancelLeaves: `${member} goes on catching up${cluster.hooks.drain ? ', and stays drained' : ''}.`,
    }),
    hook('restore', member),
  ];
}

function describeTurn(reading: Reading, turns: Turns): string {
  if (reading.kind !== 'member' || !isDue(reading, turns))
    return `${reading.name}: not restarted${reading.kind === 'arbiter' ? ', since it is an arbiter' : ''}.`;
  const when = turns.member ? 'after a step-down' : 'last, after a step-down that needs another approval';
  return `${reading.name}: restarts ${isPrimary(reading) ? when : 'as a secondary'}${turns.version ? `, from ${reading.version} to ${turns.version}` : ''}.`;
}
