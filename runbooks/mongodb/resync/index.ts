import { formatSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { hook, hookTitle } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { harmless, RESTORES_SERVICE } from '../../kit/steps.js';
import { mongodb } from '../lib/engine.js';
import { startMember, stopMember } from '../lib/stop-start.js';
import { awaitSync, wipeMember } from './actions.js';
import { releasedProbe, survey } from './survey.js';

export const resync = defineRunbook({
  name: 'resync',
  engine: mongodb,
  causes: OUTAGES,
  summary: 'Stop a secondary, erase its data, and let it copy everything afresh.',
  example: 'member=db3',
  params: {
    member: param.member('The secondary to wipe.', { destructive: true }),
    without: param.members('Other members that are down.'),
  },
  survey,
  title: ({ member }, { name }) => `Wipe and resync ${member} in ${name}`,

  describe: ({ roster, state, bytes }, { member }) => ({
    effects: `${member} is ${state} now. It is stopped and erased, then copies about ${formatSize(bytes)} and builds its indexes.`,
    confirm: `All data on ${member} is erased.`,
    risk: `${roster.label} has one copy fewer until the sync ends, and the member that it copies from is slower. A delayed member loses its head start.`,
    reversal: `Until the wipe, ${member} is started again if it was running. After it, nothing.`,
  }),

  steps({ roster, witnesses, state }, { member }, cluster) {
    const args = { member, roster, witnesses };
    const start = startMember.call(hookTitle(cluster, 'start', member), [member], args);
    const stop = stopMember.call(hookTitle(cluster, 'stop', member), [member], args);
    return [
      hook('drain', member),
      { ...stop, undo: state === 'DOWN' ? 'not-needed' : start, keepsGoing: true },
      { ...wipeMember.call(hookTitle(cluster, 'wipe', member), [member], args), undo: 'point-of-no-return' },
      { ...start, ...RESTORES_SERVICE, stands: true },
      harmless(awaitSync.call(`Let ${member} copy the data and catch up`, [member], args), {
        cancelLeaves: `${member} goes on syncing by itself${cluster.hooks.drain ? ', and stays drained' : ''}.`,
      }),
      hook('restore', member),
    ];
  },
  actions: [wipeMember, awaitSync],
  probes: [releasedProbe],
});
