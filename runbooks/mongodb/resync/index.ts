import { z } from 'zod';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { formatSize } from '../../../adapters/units.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { hooks, hookTitle, runHook } from '../../hooks.js';
import { memberList, requiredMember } from '../../parameters.js';
import { noChecks, retryGate } from '../../retry.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind, onward } from '../../steps.js';
import { awaitSync, startMember, stopMember, wipeMember } from './actions.js';
import { survey, surveyProbe } from './survey.js';

const params = z.object({
  member: requiredMember('The secondary to wipe.'),
  without: memberList('Other members that are down.'),
});

export const resync: Runbook<typeof params, MongoCluster> = {
  name: 'resync',
  engine: 'mongodb',
  summary: 'Stop a secondary, erase its data, and let it copy everything afresh.',
  example: 'member=db3',
  params,
  plan,
  actions: [stopMember, wipeMember, startMember, awaitSync, runHook],
  probes: [surveyProbe, noChecks],
};

async function plan(given: z.output<typeof params>, cluster: MongoCluster): Promise<Plan> {
  const { member } = given;
  const title = `Wipe and resync ${member} in ${cluster.name}`;
  const { checks, facts, cast } = await MongoConnections.read(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);

  const { roster, witnesses, state, bytes } = cast;
  const args = { member, roster, witnesses };
  const gate: Gate = {
    title,
    confirm: `All data on ${member} is erased.`,
    probe: surveyProbe.name,
    args: given,
    facts,
    onRefusal: 'undo',
  };
  const starting = startMember.call(hookTitle(cluster, 'start', member), [member], args);
  return {
    title,
    effects: [
      `${member} is ${state} now. It is stopped and erased, then copies about ${formatSize(bytes)} and builds its indexes.`,
    ],
    risk: `${roster.label} has one copy fewer until the sync ends, and the member that it copies from is slower. A delayed member loses its head start.`,
    reversal: `Until the wipe, ${member} is started again if it was running. After it, nothing.`,
    checks,
    steps: behind(gate, [
      hooks.drain(cluster, member),
      {
        ...stopMember.call(hookTitle(cluster, 'stop', member), [member], args),
        undo: state === 'DOWN' ? 'not-needed' : starting,
        keepsGoing: true,
      },
      { ...wipeMember.call(hookTitle(cluster, 'wipe', member), [member], args), undo: 'point-of-no-return' },
      { ...starting, ...onward },
      {
        ...awaitSync.call(`Let ${member} copy the data and catch up`, [member], args),
        undo: 'not-needed',
        cancelLeaves: `${member} goes on syncing by itself${cluster.hooks.drain ? ', and stays drained' : ''}.`,
      },
      hooks.restore(cluster, member),
    ]),
    always: [],
    retryGate,
  };
}
