import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { harmless } from '../../kit/steps.js';
import { takeOut } from '../lib/clone/actions.js';
import { mysql } from '../lib/engine.js';
import { attachmentOf, joinSteps } from '../lib/joining.js';
import { withoutProxies } from '../lib/traffic.js';
import { survey } from './survey.js';

export const rejoinReplica = defineRunbook({
  name: 'rejoin-replica',
  engine: mysql,
  causes: OUTAGES,
  summary: 'Make a stopped, misdirected or returned member a read-only replica again, keeping its data.',
  example: 'member=db1',
  params: {
    member: param.member('The member to point at the primary.', { destructive: true }),
    without: withoutProxies,
  },
  survey,
  title: ({ member }, { name }) => `Rejoin ${member} to ${name}`,

  describe(found, { member }) {
    const confirm = `${member} becomes read-only, and follows ${found.primary.name}.`;
    return {
      effects: [`Why ${member} is out: ${found.faults.join('; ')}.`, confirm, attachmentOf(found).notes],
      confirm,
      risk: found.member.writable
        ? `Whatever still writes to ${member} will fail. If it takes a write before the fence, it needs a rebuild.`
        : `${member} fetches again what it has received but not applied.`,
      reversal: `${member} stays read-only, whatever happens. remove-replica takes it out again.`,
    };
  },

  steps: (found, { member, without }, cluster) => [
    harmless(takeOut.call(`Fence ${member} and stop its replication`, [member], { member }), {
      checkpoint: true,
    }),
    joinSteps(found, cluster, { without }),
  ],
});
