/** Which way of making a change is safe for this table. */

import { folded } from '../../../adapters/mysql/schema/clauses.js';
import type { Index } from '../../../adapters/mysql/schema/indexes.js';
import { canName, PT_OSC } from '../../../adapters/mysql/schema/pt-osc.js';
import type { TableFiles } from '../../../adapters/mysql/schema/table-state.js';
import type { Feasible } from '../../../adapters/mysql/schema/trial.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import type { TableName } from '../../kit/schema.js';
import { type Lines, linesIn, namesOf, some } from '../../kit/words.js';
import { LONGEST_NAME } from './copy/names.js';
import { type Change, pairsOf } from './loss.js';
import type { Method } from './params.js';

export interface Situation extends Change, Feasible, TableName {
  files: TableFiles;
  /** The most that any member has. */
  rowVersions: number;
  /** How long the replicas may be behind. Absent if there is none. */
  maxLagMs?: number;
  /** The tables whose foreign keys refer to it. */
  referrers: string[];
  triggers: { name: string; body: string }[];
  byHook: boolean;
  /** Those that have the change already, while others lack it. */
  ahead: string[];
}

/** Slower than the lab's two cores, so that an estimate errs towards caution. */
const REBUILD_BYTES_PER_MS = (20 * 1024 ** 2) / 1000;
const MOST_ROW_VERSIONS = 64;

/** How long replicas stand still for the change, if that is more than they may. */
export function excessLag({ inplace, files, maxLagMs = Infinity }: Situation): string | undefined {
  const lagMs = inplace?.readsRows ? files.bytes / REBUILD_BYTES_PER_MS : 0;
  if (lagMs <= maxLagMs) return undefined;
  return `at ${formatSize(files.bytes)}, replicas would fall about ${formatDuration(Math.ceil(lagMs / 1000) * 1000)} behind, and maxLag is ${formatDuration(maxLagMs)}`;
}

const lacking = (indexes: Index[], others: Index[]): Index[] =>
  indexes.filter((index) => !others.some((other) => JSON.stringify(other) === JSON.stringify(index)));

export const addedIndexes = ({ before, after }: Change): Index[] => lacking(after.indexes, before.indexes);
export const droppedIndexes = ({ before, after }: Change): Index[] => lacking(before.indexes, after.indexes);

/** Rows must replicate between a table that has the change and one that lacks it, in both directions. */
function againstRolling(situation: Situation): Lines {
  const { clauses, before, after, inplace } = situation;
  const isRebuild = clauses.every(({ verb }) => verb === 'rebuild') && before.digest === after.digest;
  const isOfIndexes =
    clauses.every(({ verb, object }) => object === 'index' && (verb === 'add' || verb === 'drop')) &&
    // An expression is a hidden column, which the binary log would have on one side only.
    [...addedIndexes(situation), ...droppedIndexes(situation)].every((it) => !it.unique && !it.columns.includes(null));
  if (!isRebuild && !isOfIndexes) return 'it is only for rebuilds, and for plain indexes that are not unique';
  return !inplace && 'it would stop replication on each member meanwhile';
}

function againstCopy(situation: Situation): Lines {
  const { before, after, clauses, referrers, triggers, byHook, table } = situation;
  const pairs = pairsOf(situation);
  const isSolid = (name: string | null): boolean => pairs.some(({ old }) => old.name === name && !old.nullable);
  // The first of them is the one by which a trigger finds a row in the copy.
  const key = before.indexes
    .filter(({ unique, columns }) => unique && columns.every(isSolid))
    .sort((a, b) => Number(b.name === 'PRIMARY') - Number(a.name === 'PRIMARY'))[0];
  const keyAfter = pairs.flatMap(({ old, copied }) => (key?.columns.includes(old.name) ? copied.name : []));
  const isIndexed = after.indexes.some(({ columns }) =>
    keyAfter.every((_, at) => keyAfter.includes(columns[at] ?? '')),
  );
  const unfilled = after.columns.filter((it) => !it.optional && !pairs.some(({ copied }) => copied === it));
  const general = [
    referrers.length > 0 &&
      `foreign keys of ${some(referrers)} refer to it, and would go on referring to the old table`,
    triggers.length > 0 && `it has the triggers ${some(namesOf(triggers))}, which would stay with the old table`,
    !(key && isIndexed) && 'it needs a primary key, or a unique one without NULL, that is indexed before and after',
    clauses.some(({ verb, object }) => verb === 'drop' && object === 'partition') &&
      'the rows of the partition would be copied too',
  ];
  if (byHook) return general;
  return [
    general,
    unfilled.length > 0 && `${some(namesOf(unfilled))} needs a DEFAULT, or every write would fail meanwhile`,
    clauses.some(({ verb, object }) => verb === 'drop' && object === 'constraint') &&
      'a constraint has another name in the copy, so drop it in a run of its own',
    clauses.some(({ verb, object }) => verb === 'rename' && object === 'column') &&
      `${PT_OSC} follows a new name only in CHANGE COLUMN`,
    // The tool takes a question mark in the definition for a placeholder.
    before.columns.some(({ name, declared }) => (name + declared).includes('?')) &&
      `${PT_OSC} cannot handle a question mark in a column`,
    (!canName(situation) || table.length > LONGEST_NAME) &&
      `${PT_OSC} needs a name of at most ${LONGEST_NAME} letters, digits and dashes`,
  ];
}

/** Why a method cannot be used, as far as the table decides that. */
export function obstaclesTo(method: Method, situation: Situation): string[] {
  const { instant, inplace, rowVersions, ahead } = situation;
  if (method !== 'rolling' && ahead.length > 0)
    return [`it would stop replication on ${some(ahead)}, where it is done`];
  const isExhausted = instant?.addsRowVersion && rowVersions >= MOST_ROW_VERSIONS;
  return linesIn(
    {
      instant: () =>
        instant
          ? isExhausted && `the table has used up its ${MOST_ROW_VERSIONS} instant changes since it was last rebuilt`
          : 'it takes more than metadata',
      inplace: () => !inplace && 'MySQL would block writes meanwhile',
      rolling: () => againstRolling(situation),
      copy: () => againstCopy(situation),
    }[method](),
  );
}

/** MySQL lets such a change through, and from then on every write that fires the trigger fails. */
export function findBrokenTriggers({ before, after, triggers }: Situation): string[] {
  const gone = namesOf(before.columns).filter((name) => !namesOf(after.columns).map(folded).includes(folded(name)));
  const usesOne = (body: string): boolean =>
    [...body.matchAll(/\b(?:NEW|OLD)`?\s*\.\s*(?:`([^`]+)`|([\w$]+))/gi)].some(([, a, b]) =>
      gone.map(folded).includes(folded(a ?? b ?? '')),
    );
  return namesOf(triggers.filter(({ body }) => usesOne(body)));
}
