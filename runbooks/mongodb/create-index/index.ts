import { describeIndex } from '../../../adapters/mongodb/indexes.js';
import { nameOf } from '../../../adapters/mongodb/storage.js';
import { formatSize } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { list } from '../../kit/words.js';
import { mongodb } from '../lib/engine.js';
import { abortIndex, buildIndex } from './actions.js';
import { params } from './params.js';
import { survey } from './survey.js';

export const createIndex = defineRunbook({
  name: 'create-index',
  engine: mongodb,
  causes: ['lag', 'stuck-operation'],
  summary: 'Build an index on every member at once, with its progress on each.',
  example: 'collection=shop.orders keys=customer:1,at:-1',
  params,
  refine: ({ sparse, partial }, refuse) =>
    sparse && partial ? refuse('sparse', 'either that or partial=') : undefined,
  survey,
  title: ({ collection: { db, table } }, { name }) => `Create an index on ${db}.${table} in ${name}`,

  describe: ({ args, late, bytes }, { keys, unique, sparse, partial }) => ({
    effects: [
      `The index: ${describeIndex({ name: args.name, key: keys, unique, sparse })}${partial ? `, where ${partial}` : ''}`,
      `${list(args.watched)}: each reads all of ${nameOf(args)}, ${formatSize(bytes)} on disk, and needs room for the index and its sort files.`,
      late.length > 0 && `${list(late)}: the same in time, but not waited for.`,
      `It is committed once ${args.quorum === 'voters' ? 'every voting member has' : 'a majority have'} built it.`,
    ],
    confirm: `Every member builds ${args.name} on ${nameOf(args)} at the same time.`,
    risk: `The build takes disk and memory on every member. It locks the collection at its start and its end, and operations wait meanwhile for any open transaction on it.${unique ? ' A duplicate fails it, and nothing is lost.' : ''}`,
    reversal: 'Cancel ends the build and leaves nothing. Afterwards there is drop-index.',
  }),

  steps: ({ args, members }) => ({
    ...buildIndex.call(`Build ${args.name}`, members, args),
    undo: abortIndex.call(`End the build of ${args.name}, and drop it`, members, args),
    lengthy: 'resumes',
  }),
  actions: [buildIndex, abortIndex],
});
