/** The part of `switchover` that is the same for every engine. */

import { param } from './parameters.js';
import { OUTAGES } from './runbook.js';

/** The label of the receipt's figure. */
export const WRITE_PAUSE = 'Write pause';

export const SWITCHOVER = {
  name: 'switchover',
  summary: 'Make a replica the primary, with a short write pause and no lost write.',
  example: 'to=db2 reason="kernel patch"',
  params: {
    to: param.member('The member to promote. Default: the best candidate.').optional(),
    'max-pause': param
      .duration('The longest that writes may pause before the switch is given up.', { min: '500ms', max: '5min' })
      .default('5s'),
    without: param.members('Dead members or proxies to leave out, separated by commas.', { proxies: 'too' }),
    overtake: param
      .boolean('Whether approving cancels routine work, such as a backup, that holds the cluster. Default: yes.')
      .optional(),
  },
  causes: OUTAGES,
  overtakes: ({ overtake = true }: { overtake?: boolean }): boolean => overtake,
};

export const switchoverTitle = (cluster: string, successor?: string): string =>
  successor ? `Make ${successor} the primary of ${cluster}` : `Switch the primary of ${cluster}`;
