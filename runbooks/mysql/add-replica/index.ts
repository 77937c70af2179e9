import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { copyParams, settingsOf, warmLimitOf } from '../lib/clone/params.js';
import { cloneCleanUp, pluginStep, takeOutStep, wipeSteps } from '../lib/clone/steps.js';
import { listPagesStep } from '../lib/clone/warm.js';
import { configureSteps, describeFix } from '../lib/configure.js';
import { mysql } from '../lib/engine.js';
import { attachmentOf, joinSteps } from '../lib/joining.js';
import { withoutProxies } from '../lib/traffic.js';
import { type Newcomer, survey } from './survey.js';

export const addReplica = defineRunbook({
  name: 'add-replica',
  engine: mysql,
  causes: OUTAGES,
  summary: 'Bring a server into the set, by clone or from the binary logs.',
  example: 'member=db3',
  params: { member: param.member('The server to add.', { destructive: true }), ...copyParams, without: withoutProxies },
  survey,
  title: ({ member }, { name }) => `Add ${member} to ${name}`,

  describe(found, { member }) {
    const { primary, fixes, clone } = found;
    return {
      effects: [
        fixes.map(describeFix),
        clone
          ? `${member}: cloned from ${clone.copy.donor.name}, because ${clone.reason}. ${confirmOf(found)}`
          : `${member}: catches up incrementally, because it has only transactions of ${primary.name}, whose binary logs hold the rest.`,
        `${member}: read-only replica of ${primary.name}.`,
        attachmentOf(found).notes,
      ],
      confirm: confirmOf(found),
      risk: clone
        ? `${clone.copy.donor.name} is slower while it is copied. dbabot cannot see free disk space.`
        : `GTIDs cannot show changes that were made on ${member} with the binary log off.`,
      reversal: `${clone ? 'The wipe cannot be undone. ' : ''}remove-replica takes ${member} out again.`,
    };
  },

  steps(found, params, cluster) {
    const [copy, warmMs] = [found.clone?.copy, warmLimitOf(params)];
    return [
      configureSteps(found.fixes, confirmOf(found)),
      copy
        ? [
            pluginStep(copy.donor),
            pluginStep(copy.member),
            warmMs > 0 && listPagesStep(copy.donor),
            wipeSteps(copy, settingsOf(params)),
          ]
        : { ...takeOutStep(found.member), checkpoint: true },
      joinSteps(found, cluster, { warmMs, without: params.without, isNew: true }),
    ];
  },
  cleanUps: ({ clone }) => clone && cloneCleanUp(clone.copy),
});

function confirmOf({ member: { name, databases }, primary, clone }: Newcomer): string {
  if (!clone) return `${name} becomes read-only, and follows ${primary.name}.`;
  return databases.length > 0
    ? `All data on ${name} is erased, including ${databases.join(', ')}.`
    : `${name} has no databases, and is overwritten.`;
}
