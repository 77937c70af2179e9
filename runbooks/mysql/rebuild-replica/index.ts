import { formatDuration } from '../../../adapters/units.js';
import { describeBackup } from '../../kit/backups/choose.js';
import { scratchCleanUp, verifyStep } from '../../kit/backups/restore-actions.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import type { Call } from '../../kit/plan.js';
import { OUTAGES } from '../../kit/runbook.js';
import { RESTORES_SERVICE } from '../../kit/steps.js';
import { configureSemiSync } from '../lib/actions/semi-sync.js';
import { diagnose } from '../lib/clone/judge.js';
import { copyParams, settingsOf, warmLimitOf } from '../lib/clone/params.js';
import { cloneCleanUp, pluginStep, wipeSteps } from '../lib/clone/steps.js';
import { listPagesStep } from '../lib/clone/warm.js';
import { mysql } from '../lib/engine.js';
import { attachmentOf, joinSteps } from '../lib/joining.js';
import { drain, withoutProxies } from '../lib/traffic.js';
import { survey } from './survey.js';

export const rebuildReplica = defineRunbook({
  name: 'rebuild-replica',
  engine: mysql,
  causes: OUTAGES,
  summary: 'Wipe a broken replica, clone a healthy member onto it, and let it catch up.',
  example: 'member=db3',
  params: {
    member: param.member('The member to wipe and rebuild.', { destructive: true }),
    from: param.string('A backup of method=clone to copy from, in place of a member.').optional(),
    ...copyParams,
    without: withoutProxies,
  },
  refine: ({ from, donor }, refuse) =>
    from && donor ? refuse('donor', 'no donor, since from= names a backup') : undefined,
  survey,
  title: ({ member }, { name }) => `Wipe and rebuild ${member} in ${name}`,

  describe(found, { member: name }) {
    const { member, donor, primary, seed, dropsSemiSync } = found;
    const lost = member.errant?.isEmpty ? '' : `, with transactions that exist nowhere else: ${member.errant}`;
    const { notes, delaySeconds } = attachmentOf(found);
    return {
      effects: [
        diagnose(member, primary),
        `${name}: wiped${lost}. Its clients are cut off. It is copied from ${seed ? `${describeBackup(seed)}, through the worker's host` : donor.name}, restarts, and follows ${primary.name}.`,
        delaySeconds > 0 &&
          `${name} keeps its delay of ${formatDuration(delaySeconds * 1000)}, but starts from today's data.`,
        notes,
        dropsSemiSync && `${primary.name}: asynchronous until the rebuild ends, since commits would wait for ${name}.`,
      ],
      confirm: `All data on ${name} is erased${lost}.`,
      risk: `${name} serves no reads until the end, and ${seed ? 'has to apply all that came after the backup' : `${donor.name} is slower while it is copied`}. dbabot cannot see free disk space.`,
      ifStopped: `If the wipe began and the clone did not finish, ${name} is empty and needs rebuild-replica again. If the clone finished, rejoin-replica is enough.`,
      reversal: `Until the wipe, everything but making ${name} read-only and installing the clone plugin. After it, nothing.`,
    };
  },

  steps(found, params, cluster) {
    const { member, donor, seed, dropsSemiSync } = found;
    const [primary, warmMs] = [found.primary.name, warmLimitOf(params)];
    const semiSync = (title: string, source: boolean): Call =>
      configureSemiSync.call(title, [primary], { [primary]: { source } });
    const semiSyncAgain = semiSync(`Make ${primary} semi-synchronous again`, true);
    return [
      seed && verifyStep(seed.name),
      drain(member.name, params.without),
      !seed && pluginStep(donor),
      pluginStep(member),
      !seed && warmMs > 0 && listPagesStep(donor),
      dropsSemiSync && { ...semiSync(`Make ${primary} asynchronous`, false), undo: semiSyncAgain },
      wipeSteps(found, settingsOf(params), seed?.name),
      joinSteps(found, cluster, {
        warmMs,
        without: params.without,
        alsoLeft: dropsSemiSync && `${primary} stays asynchronous until you enable semi-sync on it again.`,
      }),
      dropsSemiSync && { ...semiSyncAgain, ...RESTORES_SERVICE },
    ];
  },
  cleanUps: (found) => [cloneCleanUp(found), found.seed && scratchCleanUp],
});
