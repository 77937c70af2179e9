import { formatSize, parseSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { mongodb } from '../lib/engine.js';
import { resize } from './action.js';
import { type Given, type Sized, SMALLEST, survey } from './survey.js';

const LASTS =
  'This lasts only until a member restarts. To keep it, set storage.wiredTiger.engineConfig.cacheSizeGB in mongod.conf too.';

export const resizeCache = defineRunbook({
  name: 'resize-cache',
  engine: mongodb,
  summary: "Change WiredTiger's cache online, secondaries first. It lasts until a restart.",
  example: 'size=40%',
  params: {
    size: param.custom(
      { kind: 'size', description: "A size such as 8G, or a share of the host's memory such as 40%." },
      'a size of at least 256M, or a percentage such as 40%',
      parseWanted,
    ),
    member: param.member('The one member to resize. Default: all.').optional(),
    override: param.boolean('Allow more than half of memory. Default: no.').optional(),
    without: param.members('Members to leave out, separated by commas.'),
  },
  survey,
  title: ({ member }, { name }) => `Resize the cache of ${member ? `${member} in ` : ''}${name}`,

  describe: ({ changing, effects }) => ({
    effects: [effects, LASTS],
    confirm: LASTS,
    risk: riskOf(changing),
    reversal: 'On a failure or Cancel, the earlier sizes are restored.',
  }),

  steps: ({ changing }) =>
    changing.map(({ name: member, from, to }) => ({
      ...resize.call(`Resize the cache of ${member} to ${formatSize(to)}`, [member], { member, from, to }),
      undo: resize.call(`Return the cache of ${member} to ${formatSize(from)}`, [member], {
        member,
        from: to,
        to: from,
      }),
    })),
  actions: [resize],
});

function parseWanted(text: string): Given['size'] | undefined {
  const percent = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(text)?.[1]);
  if (percent > 0 && percent < 100) return { percent };
  const bytes = parseSize(text) ?? 0;
  return bytes >= SMALLEST ? { bytes } : undefined;
}

function riskOf(changing: Sized[]): string {
  const risks = changing.map(({ from, to }) =>
    to < from
      ? 'A smaller cache evicts at once, and operations on that member can stall until it has.'
      : 'A larger cache takes memory from the file cache, and from whatever else runs on its host.',
  );
  return [...new Set(risks)].join(' ');
}
