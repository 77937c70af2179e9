/** Rules on indexes, which are the same for every engine. */

import { formatDuration } from '../../../adapters/units.js';
import { type Problem, type Rules, Unseen } from './rule.js';

export interface IndexInfo {
  name: string;
  parts: string[];
  unique: boolean;
  /** It is ordered and in use, and has every row. So it can do another's work, or another its. */
  isPlain: boolean;
  /** It has to stay, however little it is read. */
  isNeeded: boolean;
  /** Over every member. */
  uses: number;
  /** The shortest time for which a member has been counting them. */
  countedMs: number;
}

export interface Indexes {
  /** What drop-index calls them. */
  param: 'table' | 'collection';
  tables: { name: string; indexes: IndexInfo[] }[];
  /** Why the uses are not known. */
  uncounted?: Unseen;
}

/** So that a weekly report has run. */
const ENOUGH_MS = 7 * 86_400_000;

/** Of two that are the same, the first stays, unless only the second is unique or needed. */
function findCover(index: IndexInfo, all: IndexInfo[]): IndexInfo | undefined {
  const rankOf = (each: IndexInfo): number =>
    Number(each.unique) + Number(each.isNeeded) - all.indexOf(each) / all.length;
  return all.find((other) => {
    const begins = other.isPlain && index.parts.every((part, at) => other.parts[at] === part);
    const isTwin = other.parts.length === index.parts.length;
    return begins && (isTwin ? rankOf(other) > rankOf(index) && (other.unique || !index.unique) : !index.unique);
  });
}

const eachIndex = (
  { tables, param }: Indexes,
  judge: (index: IndexInfo, all: IndexInfo[]) => Pick<Problem, 'evidence' | 'remedy'> | false | undefined,
): Problem[] =>
  tables.flatMap(({ name, indexes }) =>
    indexes.flatMap((index) => {
      const problem = !index.isNeeded && judge(index, indexes);
      const fix = { runbook: 'drop-index', params: { [param]: name, index: index.name } };
      return problem ? { ...problem, severity: 'advice' as const, subject: name, fix } : [];
    }),
  );

const describe = ({ name, parts }: IndexInfo): string => `${name} (${parts.join(', ')})`;

export const indexRules: Rules<Indexes> = {
  'duplicate-index': (all) =>
    eachIndex(all, (index, others) => {
      const cover = index.isPlain && findCover(index, others);
      return (
        cover && {
          evidence: `The index ${describe(index)} is covered by ${describe(cover)}.`,
          remedy: 'Every write updates both. Drop it, unless a query names it in a hint.',
        }
      );
    }),

  'unused-index'(all) {
    const candidates = all.tables.flatMap(({ indexes }) =>
      indexes.filter(({ unique, isNeeded }) => !unique && !isNeeded),
    );
    if (all.uncounted) return all.uncounted;
    if (candidates.length > 0 && candidates.every(({ countedMs }) => countedMs < ENOUGH_MS))
      return new Unseen('a member has been counting uses for less than 7 days');
    return eachIndex(
      all,
      (index, others) =>
        !index.unique &&
        index.uses === 0 &&
        index.countedMs >= ENOUGH_MS &&
        // Where nothing was read at all, the counts may have begun anew.
        others.some(({ uses }) => uses > 0) &&
        !(index.isPlain && findCover(index, others)) && {
          evidence: `No member has used the index ${describe(index)}, in up to ${formatDuration(index.countedMs)}.`,
          remedy: 'Every write updates it. If no monthly job needs it, hide it for a while, and then drop it.',
        },
    );
  },
};
