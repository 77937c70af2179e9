/** What a change can destroy, from the definitions before and after it. */

import type { Column } from '../../../adapters/mysql/columns.js';
import { type Clause, folded, renamesIn } from '../../../adapters/mysql/schema/clauses.js';
import { holdsAllOf } from '../../../adapters/mysql/schema/column-types.js';
import type { Pair } from '../../../adapters/mysql/schema/compare-copy.js';
import type { Index } from '../../../adapters/mysql/schema/indexes.js';
import type { TableState } from '../../../adapters/mysql/schema/table-state.js';
import { list } from '../../kit/words.js';

export interface Change {
  before: TableState;
  after: TableState;
  clauses: Clause[];
}

export interface Loss {
  kind: 'dropped' | 'narrowed' | 'partition' | 'duplicates';
  /** Columns by their old names, or partitions. For duplicates: those of the key that the table has already. */
  names: string[];
  text: string;
}

/** Each column that stores values before and after. */
export function pairsOf({ before, after, clauses }: Change): Pair[] {
  const renames = renamesIn(clauses);
  const dropped = clauses.flatMap(({ verb, object, names }) => (verb === 'drop' && object === 'column' ? names : []));
  return before.columns.flatMap((old) => {
    const name = folded(renames.get(folded(old.name)) ?? old.name);
    const copied = after.columns.find((column) => folded(column.name) === name);
    const isKept = copied && !copied.generated && !dropped.map(folded).includes(folded(old.name));
    return isKept ? { old, copied } : [];
  });
}

const typeOf = ({ declared, collation }: Column, other: Column): string =>
  collation && collation !== other.collation ? `${declared} ${collation}` : declared;

export function findLosses(change: Change): Loss[] {
  const [{ before, after, clauses }, pairs] = [change, pairsOf(change)];
  const dropped = before.columns.filter((column) => !column.generated && !pairs.some(({ old }) => old === column));
  const narrowed = pairs.filter(({ old, copied }) => !holdsAllOf(old, copied));
  const partitions = clauses.flatMap((it) => (it.verb === 'drop' && it.object === 'partition' ? it.names : []));
  // Another collation can take two values for equal.
  const steady = pairs.filter((pair) => !narrowed.includes(pair) && pair.old.collation === pair.copied.collation);
  const isImplied = (key: Index): boolean =>
    key.columns.some((name) => after.columns.some((it) => it.name === name && it.counts && isNew(it))) ||
    before.indexes.some(
      ({ unique, parts }) =>
        unique && parts.every((part) => steady.some((pair) => keepsPart(part, pair, key)) || keepsAsItIs(part, key)),
    );
  const isNew = (column: Column): boolean => !pairs.some(({ copied }) => copied === column);
  const keepsAsItIs = (part: string, key: Index): boolean =>
    key.parts.includes(part) && !pairs.some(({ old }) => nameIn(part) === old.name);
  const oldNamesOf = ({ columns }: Index): string[] =>
    pairs.flatMap(({ old, copied }) => (columns.includes(copied.name) ? old.name : []));
  return [
    ...dropped.map(({ name }): Loss => ({ kind: 'dropped', names: [name], text: `every value of the column ${name}` })),
    ...narrowed.map(
      ({ old, copied }): Loss => ({
        kind: 'narrowed',
        names: [old.name],
        text: `whatever of ${old.name} fits ${typeOf(old, copied)} but not ${typeOf(copied, old)}`,
      }),
    ),
    ...partitions.map(
      (name): Loss => ({ kind: 'partition', names: [name], text: `every row of the partition ${name}` }),
    ),
    ...after.indexes
      .filter((key) => key.unique && !isImplied(key))
      .map(
        (key): Loss => ({
          kind: 'duplicates',
          names: oldNamesOf(key),
          text: `rows that repeat ${list(key.parts)}, which the key ${key.name} forbids`,
        }),
      ),
  ];
}

const nameIn = (part: string): string => part.replace(/(\(\d+\))?( DESC)?$/, '');

/** Whether the key has this part of an old one, or the whole of its column. */
const keepsPart = (part: string, { old, copied }: Pair, key: Index): boolean =>
  nameIn(part) === old.name &&
  [copied.name + part.slice(old.name.length), copied.name].some((kept) => key.parts.includes(kept));
