import { canPersist } from '../../../adapters/mysql/version.js';
import { formatSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import type { Step } from '../../kit/plan.js';
import { harmless } from '../../kit/steps.js';
import { list, namesOf } from '../../kit/words.js';
import { mysql } from '../lib/engine.js';
import { parseWanted } from '../lib/pool-sizing.js';
import { topologyIn } from '../lib/topology/index.js';
import { measureReads, resize } from './actions.js';
import { poolsProbe, type Sized, survey } from './survey.js';

export const resizeBufferPool = defineRunbook({
  name: 'resize-buffer-pool',
  engine: mysql,
  onGalera: true,
  summary: "Change InnoDB's buffer pool online, replicas first, after checking that it fits.",
  example: 'size=75%',
  params: {
    size: param.custom(
      { kind: 'size', description: "A size such as 8G, a share of the host's memory such as 75%, or auto." },
      'a size with its unit such as 8G, a percentage such as 75%, or auto',
      parseWanted,
    ),
    member: param.member('The one member to resize. Default: all.').optional(),
    without: param.members('Members to leave out, separated by commas.'),
  },
  survey,
  title: ({ member }, { name }) => `Resize the buffer pool of ${member ? `${member} in ` : ''}${name}`,

  describe: ({ changing, effects }) => ({
    effects: [
      effects,
      changing.some(({ version }) => !canPersist(version)) &&
        'MariaDB persists nothing, so write the size into the option files too. Otherwise it lasts until the next restart.',
    ],
    confirm: `${changing.map(({ name, target }) => `${name} to ${formatSize(target)}`).join(', ')}. Queries stall briefly on each in turn.`,
    risk: 'Queries on a member stall briefly while its pool changes. A shrink waits for open transactions, and cannot be stopped once begun.',
    reversal: `On a failure or Cancel, the earlier size is restored on ${list(namesOf(changing))}.`,
  }),

  steps: ({ changing }, _, cluster) => [
    measure(changing, 'before'),
    changing.map((member) => [topologyIn(cluster).awaitTurn(member.name, { mayStop: true }), resizeStep(member)]),
    measure(changing, 'after'),
  ],
  actions: [resize, measureReads],
  probes: [poolsProbe],
});

const measure = (members: Sized[], moment: string): Step =>
  harmless(measureReads.call(`Measure disk reads ${moment}`, [], { members: namesOf(members), moment }));

function resizeStep({ name: member, version, pool, target }: Sized): Step {
  const back = { member, from: target, to: pool.size, persist: pool.persistedSize };
  return {
    ...resize.call(
      `Resize ${member} to ${formatSize(target)}${canPersist(version) ? ', then persist it' : ''}`,
      [member],
      {
        member,
        from: pool.size,
        to: target,
        persist: canPersist(version) ? target : undefined,
      },
    ),
    undo: resize.call(`Return ${member} to ${formatSize(pool.size)}`, [member], back),
    cancelLeaves: `The resize under way on ${member} has to end first. Then every member returns to its earlier size.`,
  };
}
