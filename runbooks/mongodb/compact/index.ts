import { INTERNAL_DATABASES } from '../../../adapters/mongodb/storage.js';
import { formatSize, parseSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { hook } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import type { Step } from '../../kit/plan.js';
import { linesIn } from '../../kit/words.js';
import { mongodb } from '../lib/engine.js';
import { recheckOf } from '../lib/set.js';
import { stepDownSteps } from '../lib/step-down.js';
import { compactMember, stopCompact } from './actions.js';
import { setsProbe } from './checks.js';
import { describeEffects } from './effects.js';
import { DEFAULT_MIN_RECLAIM, survey } from './survey.js';
import { isPrimary, type Turn } from './turns.js';

export const compact = defineRunbook({
  name: 'compact',
  engine: mongodb,
  causes: ['lag', 'no-primary'],
  summary:
    'Give free space back to the disk: the secondaries one at a time, then the primary once it has stepped down.',
  example: 'db=shop min-reclaim=1G',
  params: {
    db: param
      .custom(
        { kind: 'name', description: 'Only this database. Default: all.' },
        `a database other than MongoDB's own (${INTERNAL_DATABASES.join(', ')})`,
        (text) => (INTERNAL_DATABASES.includes(text) ? undefined : text),
      )
      .optional(),
    collection: param.string('Only collections of this name. Default: all.').optional(),
    member: param.member('Only this member. Default: all.').optional(),
    'min-reclaim': param
      .custom(
        {
          kind: 'size',
          description: `Skip collections with less to reclaim. Default: ${formatSize(DEFAULT_MIN_RECLAIM)}.`,
        },
        'a size with its unit, 1M or more',
        (text) => ((parseSize(text) ?? 0) >= 1024 ** 2 ? parseSize(text) : undefined),
      )
      .optional(),
    without: param.members('Members that are down, to be neither compacted nor waited for.'),
  },
  survey,

  title({ db, collection, member }, { name }) {
    const what = linesIn([db, collection]).join('.');
    return `Compact ${what && `${what} in `}${name}${member ? `, on ${member}` : ''}`;
  },

  describe: ({ turns, collections, lastBackup }) => ({
    effects: describeEffects(turns),
    confirm: 'I confirm that there is a recent backup.',
    risk: `A member that is compacted is slower and may lag, and changes to that collection's indexes wait. ${lastBackup}`,
    reversal:
      'There is nothing to undo. Cancel stops the compact under way. Space that was freed stays free, and a new primary stays the primary.',
    attachments: [collections],
  }),

  steps: ({ turns, collections, hookFacts }, _, cluster) =>
    turns.map((turn) => [
      isPrimary(turn) &&
        stepDownSteps(turn.member.name, turn.set.roster, 'compact', recheckOf(setsProbe, [turn.set], hookFacts)),
      hook('drain', turn.member.name),
      { ...compactStep(turn, collections.digest), checkpoint: !cluster.hooks.restore },
      hook('restore', turn.member.name, { checkpoint: true }),
    ]),
  actions: [compactMember, stopCompact],
  probes: [setsProbe],
});

function compactStep(turn: Turn, list: string): Step {
  const [{ name: member, version }, { roster }, frozen] = [turn.member, turn.set, isPrimary(turn)];
  const title = frozen ? `Compact ${member} as a secondary, then let it be elected again` : `Compact ${member}`;
  return {
    ...compactMember.call(title, [member], { member, version, roster, list, frozen }),
    undo: stopCompact.call(`Stop the compact on ${member}`, [member], { member }),
    undoneAs: 'stopped',
  };
}
