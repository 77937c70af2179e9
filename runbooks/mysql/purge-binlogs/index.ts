import { formatSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { harmless } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { mysql } from '../lib/engine.js';
import { purge } from './action.js';
import { stillUnneeded, survey } from './survey.js';

export const purgeBinlogs = defineRunbook({
  name: 'purge-binlogs',
  engine: mysql,
  summary: 'Free disk by removing the old binary logs that no member and no backup needs.',
  example: 'keep=3d',
  params: {
    keep: param.duration('How far back the logs are kept in any case, such as 3d.', { min: '0s' }),
    member: param.member('The one member to purge on. Default: all.').optional(),
  },
  survey,
  title: ({ member }, { name }) => `Purge binary logs on ${member ? `${member} in ` : ''}${name}`,
  describe: ({ effects, cuts, bytes }) => ({
    effects,
    confirm: `${formatSize(bytes)} of binary logs are deleted on ${list(cuts.map(({ member }) => member))}.`,
    risk: 'An older backup can no longer be rolled forward through them. A reader that dbabot does not know, such as change capture, loses them unless it has them open.',
    reversal: 'None.',
  }),
  steps: ({ cuts, members }) =>
    cuts.map((cut) =>
      harmless(purge.call(`Purge the logs of ${cut.member} before ${cut.to}`, [cut.member], { ...cut, members }), {
        checkpoint: true,
      }),
    ),
  actions: [purge],
  probes: [stillUnneeded],
});
