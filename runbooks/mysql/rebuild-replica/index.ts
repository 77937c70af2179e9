import { formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { hook } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import type { Call } from '../../kit/plan.js';
import { RESTORES_SERVICE } from '../../kit/steps.js';
import { configureSemiSync } from '../lib/actions/semi-sync.js';
import { diagnose } from '../lib/clone/judge.js';
import { copyParams, settingsOf } from '../lib/clone/params.js';
import { cloneCleanUp, pluginStep, wipeSteps } from '../lib/clone/steps.js';
import { mysql } from '../lib/engine.js';
import { attachmentOf, joinSteps } from '../lib/joining.js';
import { survey } from './survey.js';

export const rebuildReplica = defineRunbook({
  name: 'rebuild-replica',
  engine: mysql,
  summary: 'Wipe a broken replica, clone a healthy member onto it, and let it catch up.',
  example: 'member=db3',
  params: { member: param.member('The member to wipe and rebuild.', { destructive: true }), ...copyParams },
  survey,
  title: ({ member }, { name }) => `Wipe and rebuild ${member} in ${name}`,

  describe(found, { member: name }) {
    const { member, donor, primary, dropsSemiSync } = found;
    const lost = member.errant?.isEmpty ? '' : `, with transactions that exist nowhere else: ${member.errant}`;
    const { notes, delaySeconds } = attachmentOf(found);
    return {
      effects: [
        diagnose(member, primary),
        `${name}: wiped${lost}. It is copied from ${donor.name}, restarts, and follows ${primary.name}.`,
        delaySeconds > 0 &&
          `${name} keeps its delay of ${formatDuration(delaySeconds * 1000)}, but starts from today's data.`,
        notes,
        dropsSemiSync && `${primary.name}: asynchronous until the rebuild ends, since commits would wait for ${name}.`,
      ],
      confirm: `All data on ${name} is erased${lost}.`,
      risk: `${name} serves no reads until the end, and ${donor.name} is slower while it is copied. dbabot cannot see free disk space.`,
      reversal: `Until the wipe, everything but making ${name} read-only and installing the clone plugin. After it, nothing.`,
    };
  },

  steps(found, params, cluster) {
    const { member, donor, dropsSemiSync } = found;
    const primary = found.primary.name;
    const semiSync = (title: string, source: boolean): Call =>
      configureSemiSync.call(title, [primary], { [primary]: { source } });
    const semiSyncAgain = semiSync(`Make ${primary} semi-synchronous again`, true);
    return [
      hook('drain', member.name),
      pluginStep(donor),
      pluginStep(member),
      dropsSemiSync && { ...semiSync(`Make ${primary} asynchronous`, false), undo: semiSyncAgain },
      wipeSteps(found, settingsOf(params)),
      joinSteps(
        found,
        cluster,
        dropsSemiSync && `${primary} stays asynchronous until you enable semi-sync on it again.`,
      ),
      dropsSemiSync && { ...semiSyncAgain, ...RESTORES_SERVICE },
    ];
  },
  cleanUps: (found) => cloneCleanUp(found),
});
