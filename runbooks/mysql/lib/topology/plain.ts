import { formatDuration } from '../../../../adapters/units.js';
import type { Step } from '../../../kit/plan.js';
import { harmless, RESTORES_SERVICE } from '../../../kit/steps.js';
import { list, namesOf } from '../../../kit/words.js';
import { promote, resumeReceivers, stopReceivers } from '../actions/failover.js';
import { type Following, linkBack, type NewChannel, repoint, unlink } from '../actions/replication.js';
import { rejoinCopy } from '../clone/actions.js';
import { cutOver } from '../cut-over/index.js';
import { checkReplicationAccount, surveyNewAccount } from '../replication-account.js';
import { withReplication } from './replication.js';

export const plain = withReplication({
  name: 'MySQL replica set',
  settings: {},
  unusableServerIds: ['0'],

  checkRoles: () => [],
  survey: async () => ({ checks: [], facts: {} }),

  checkAccount: (member, readers) => checkReplicationAccount(readers, member),
  checkCreate: surveyNewAccount,
  create: () => ({ notes: [] }),

  checkPromote: (_set, candidate, _without, readers) => checkReplicationAccount(readers, candidate),
  promote({ primary: { name: from }, candidate: { name: to }, others, channel, pause, semiSync }) {
    const followers = [from, ...namesOf(others)];
    const cutting = cutOver.call(
      `Fence ${from} and promote ${to}, pausing writes for at most ${formatDuration(pause.maxPauseMs)}`,
      [from, to, ...(semiSync.during?.movers ?? [])],
      { from, to, channel: channel.name, ...pause, semiSync: semiSync.during, finishedLater: true },
    );
    return {
      notes: [],
      prepare: {
        ...linkBack.call(`Prove that ${from} can replicate from ${to}`, [from], { member: from, source: to, channel }),
        undo: unlink.call(`Remove the new channel from ${from}`, [from], { member: from }),
      },
      promote: { ...cutting, undo: 'point-of-no-return', restoresService: true, promotes: [to] },
      follow: repointStep(followers, to, channel, semiSync.after),
    };
  },

  checkForcePromote: () => [],
  forcePromote({ dead, successor: { name: to }, others, channel }) {
    const all = [to, ...others];
    return {
      notes: [],
      prepare: {
        ...stopReceivers.call(`Stop the IO thread on ${list(all)}`, all, { dead }),
        undo: resumeReceivers.call(`Point ${list(all)} at ${dead} again`, all, { dead }),
      },
      promote: {
        ...promote.call(`Promote ${to}`, all, { dead, to, others, finishedLater: true }),
        undo: 'point-of-no-return',
        promotes: [to],
      },
      follow: repointStep(others, to, channel),
    };
  },

  checkAttach: (source, readers) => checkReplicationAccount(readers, source),
  attach: (args) => ({
    notes: [],
    delaySeconds: Number(args.channel.options.SOURCE_DELAY ?? 0),
    step: harmless(rejoinCopy.call(`Repoint ${args.member} to ${args.primary}`, [args.member], args), { stands: true }),
  }),

  detach: () => ({ notes: [], checks: [] }),
});

function repointStep(members: string[], to: string, channel: NewChannel, semiSync?: Following['semiSync']): Step {
  const title =
    members.length > 0
      ? `Repoint ${list(members)} to ${to}, and remove the old channel of ${to}`
      : `Remove the old channel of ${to}`;
  return {
    ...repoint.call(title, [to, ...members], { members, to, finishes: true, semiSync, channel }),
    ...RESTORES_SERVICE,
  };
}
