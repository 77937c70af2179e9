/** The part of `drop-index` that is the same for every engine. */

import { count, formatDuration } from '../../../adapters/units.js';
import type { Action } from '../action.js';
import { anyFailed, type Findings, should } from '../checks.js';
import { defineRunbook } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { didYouMean } from '../nearest.js';
import { param, type ValuesOf } from '../parameters.js';
import type { Check, Figure, Outcome } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { lockWaitParam, type TableName, tableParam } from '../schema.js';
import { approve, harmless } from '../steps.js';
import { list } from '../words.js';

export interface IndexName extends TableName {
  index: string;
}

export interface IndexArgs extends IndexName {
  primary: string;
  /** Those that are waited for. */
  replicas: string[];
  /** How long to go on trying for the lock. Absent: without limit. */
  waitMs?: number;
}

export interface Use {
  member: string;
  amount: number;
  /** How long the member has been counting, at the most. */
  forMs: number;
}

export interface IndexFound extends Pick<IndexArgs, 'primary' | 'replicas'> {
  /** Every member that takes part. */
  members: string[];
  /** Absent if no member has it. */
  index?: { name: string; definition: string; isHidden: boolean; isUnique: boolean; uses: Use[] };
  others: string[];
}

export interface Indexes<Connections> {
  /** The engine's words. */
  words: { hidden: string; use: string; risk: string };
  survey(of: IndexName & { without: string[] }, readers: Connections): Promise<Findings & { found?: IndexFound }>;
  countUses: Action<IndexArgs & { members: string[] }>;
  hide: Action<IndexArgs>;
  /** Finds the primary for itself, and leaves an index that is gone so. */
  show: Action<IndexArgs>;
  drop: Action<IndexArgs>;
  verify: Action<IndexArgs>;
}

const params = {
  table: tableParam('The table, as database.table.').optional(),
  collection: tableParam('On MongoDB: the collection, as database.collection.', 'database.collection').optional(),
  index: param.custom({ kind: 'name', description: 'The name of the index.', destructive: true }, 'a name', (text) =>
    text.replace(/^`(.+)`$/, '$1'),
  ),
  'hide-for': param
    .duration('How long it stays hidden for the second approval, before it comes back.', { min: '1min', max: '7d' })
    .default('1h'),
  'lock-wait': lockWaitParam,
  without: param.members('Dead members to leave out, separated by commas.'),
};

const targetOf = ({ table, collection, index }: ValuesOf<typeof params>): IndexName => ({
  ...((table ?? collection) as TableName),
  index,
});

export const nameOfIndex = ({ db, table, index }: IndexName): string => `${index} of ${db}.${table}`;

const describeUse = ({ amount, forMs }: Use, noun: string): string =>
  `${count(amount, noun)} in ${formatDuration(Math.max(1000, Math.round(forMs / 1000) * 1000))}`;

export function usesOutcome(uses: Use[], noun: string): Outcome {
  const figures = uses.map(
    (use): Figure => ({ label: `Used on ${use.member}`, text: describeUse(use, noun), value: use.amount }),
  );
  const users = uses.flatMap(({ member, amount }) => (amount > 0 ? member : []));
  return { summary: users.length > 0 ? `It was used on ${list(users)}.` : 'No member has used it.', figures };
}

function warnOf({ uses, isUnique }: NonNullable<IndexFound['index']>, noun: string): Check[] {
  const used = uses.filter(({ amount }) => amount > 0);
  return [
    should('Nothing uses the index', undefined, used.length === 0, {
      problem: 'The index is in use',
      expected: 'no use',
      seen: used.map((use) => `${describeUse(use, noun)} on ${use.member}`).join(', '),
      remedy: 'Unless another index serves those queries, they slow down as soon as it is hidden.',
    }),
    should('It enforces nothing', undefined, !isUnique, {
      problem: 'The index keeps duplicates out',
      expected: 'an index that is not unique',
      seen: 'a unique one',
      remedy: 'While it is hidden it still keeps duplicates out, so that shows nothing of what dropping it does.',
    }),
  ];
}

export function defineDropIndex<Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  { words, survey, ...actions }: Indexes<Connections>,
): Runbook {
  type Found = Required<IndexFound> & { args: IndexArgs };
  return defineRunbook({
    name: 'drop-index',
    engine,
    yields: true,
    summary: 'Hide an index, show how much it was used, and drop it after a second approval.',
    example: 'table=shop.orders index=by_date',
    params,
    refine: ({ table, collection }, refuse) =>
      Boolean(table) === Boolean(collection) ? refuse('table', 'either table= or collection=') : undefined,

    async survey(given, readers) {
      const target = targetOf(given);
      const { checks, facts, found } = await survey({ ...target, without: given.without }, readers);
      if (!found || anyFailed(checks)) return { checks, facts };
      const { index, primary, replicas, others } = found;
      const own = { ...facts, [`Index ${nameOfIndex(target)}`]: index?.definition ?? 'none' };
      const hint = didYouMean(target.index, others);
      if (!index) return { checks, facts: own, unchanged: `There is no index ${nameOfIndex(target)}.${hint}` };
      const args = { ...target, index: index.name, primary, replicas, waitMs: given['lock-wait'] };
      return {
        checks: [...checks, ...warnOf(index, words.use)],
        facts: own,
        found: { ...found, index, args } as Found,
      };
    },
    title: (given, { name }) => `Drop the index ${nameOfIndex(targetOf(given))} in ${name}`,

    describe: ({ index, args }, given) => ({
      effects: [
        `The index: ${index.definition}`,
        index.uses.map((use) => `${use.member}: ${describeUse(use, words.use)}.`),
        index.isHidden
          ? `It is ${words.hidden} already.`
          : `It becomes ${words.hidden} on every member: kept up to date, but not used.`,
        `A second approval, within ${formatDuration(given['hide-for'])}, drops it. Other changes to the cluster wait meanwhile.`,
      ],
      firstGate: `${index.isHidden ? 'Count the uses of' : 'Hide'} ${nameOfIndex(args)}`,
      confirm: index.isHidden
        ? 'Nothing is dropped yet.'
        : `Queries stop using ${nameOfIndex(args)}. Nothing is dropped yet.`,
      risk: words.risk,
      reversal: `${index.isHidden ? '' : 'Until it is dropped, Cancel brings it back at once. '}A dropped index has to be built again.`,
    }),

    // Every member is named, since MongoDB may elect another primary at any time.
    steps: ({ index, args, members }, given) => [
      // First, since MySQL counts from zero after each ALTER.
      harmless(actions.countUses.call('Count its uses on every member', [], { ...args, members })),
      !index.isHidden && harmless(actions.hide.call(`Make it ${words.hidden}`, members, args)),
      approve({
        title: `Drop ${nameOfIndex(args)}`,
        confirm: `${nameOfIndex(args)} is dropped on every member. Building it again reads all the data.`,
        openForMs: given['hide-for'],
      }),
      {
        ...actions.drop.call('Drop it', members, args),
        undo: 'point-of-no-return',
        cancelLeaves: 'The index comes back, unless it has just been dropped.',
      },
      harmless(actions.verify.call(`Verify that it is gone from ${list([args.primary, ...args.replicas])}`, [], args), {
        cancelLeaves: `It is dropped on ${args.primary}, and the others follow.`,
      }),
    ],

    // Not an undo, which a failover that stops this run would leave out.
    cleanUps: ({ index, args, members }) =>
      !index.isHidden &&
      harmless(actions.show.call('Bring it back, unless it is dropped', members, { ...args, waitMs: undefined }), {
        withoutDeparted: true,
      }),
    actions: Object.values(actions),
  });
}
