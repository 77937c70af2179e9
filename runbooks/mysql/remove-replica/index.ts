import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { mysql } from '../lib/engine.js';
import { drain, withoutProxies } from '../lib/traffic.js';
import { detach } from './action.js';
import { survey } from './survey.js';

export const removeReplica = defineRunbook({
  name: 'remove-replica',
  engine: mysql,
  causes: OUTAGES,
  summary: 'Take a replica out of the set, and leave it read-only with its data.',
  example: 'member=db3',
  params: {
    member: param.member('The member to take out. It may be dead.', { destructive: true }),
    without: withoutProxies,
  },
  survey,
  title: ({ member }, { name }) => `Remove ${member} from ${name}`,

  describe({ alive, primary, leaving }, { member }) {
    const confirm = alive
      ? `${member} stops replicating, and stays read-only with its data.`
      : `${member} no longer counts as a member.`;
    return {
      effects: [confirm, leaving.notes, "It may stay in dbabot's config. Other runs pass it by."],
      confirm,
      risk: `The set has one replica fewer, and whatever still reads from ${member} gets ageing data.`,
      reversal: `add-replica brings ${member} back, without a clone for as long as ${primary} keeps its binary logs.`,
    };
  },

  steps({ alive, leaving }, { member, without }) {
    const title = alive ? `Fence ${member} and end its replication` : `Record that ${member} has left`;
    return [
      drain(member, without),
      leaving.step,
      { ...detach.call(title, [member], { member, alive }), undo: leaving.step ? 'not-needed' : 'point-of-no-return' },
    ];
  },
  actions: [detach],
});
