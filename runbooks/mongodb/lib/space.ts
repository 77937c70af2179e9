/** What is worth compacting, and the list of it that travels with the plan. */
import type { Files, Namespace } from '../../../adapters/mongodb/storage.js';
import type { Table } from '../../kit/plan.js';

export interface Entry extends Namespace {
  member: string;
  bytes: number;
  reclaimable: number;
  /** Why it is not compacted. */
  skip?: string;
}

const COMPACT = 'compact';

export const sum = <Item>(items: Item[], amount: (item: Item) => number): number =>
  items.reduce((total, item) => total + amount(item), 0);

export const sizeOf = (files: Files): number => sum(files, ({ bytes }) => bytes);
export const reclaimableIn = (files: Files): number => sum(files, ({ free }) => free);

/** WiredTiger leaves a file alone unless a megabyte and a tenth of it are free. */
export const canShrink = (files: Files): boolean =>
  files.some(({ bytes, free }) => free >= 1024 ** 2 && free >= bytes / 10);

export function reasonToSkip(files: Files, minReclaim: number): string | undefined {
  if (reclaimableIn(files) < minReclaim) return 'less than min-reclaim';
  return canShrink(files) ? undefined : 'too little of any one file is free';
}

export const ranked = <Item extends { reclaimable: number }>(items: Item[]): Item[] =>
  items.toSorted((a, b) => b.reclaimable - a.reclaimable);

/** Open runs read their list back with `targetsIn`, so columns may be added only at the end. */
export const toTable = (entries: Entry[]): Table => ({
  columns: ['member', 'database', 'collection', 'bytes', 'reclaimable bytes', 'action'],
  rows: ranked(entries).map(({ member, db, collection, bytes, reclaimable, skip }) => [
    member,
    db,
    collection,
    bytes,
    reclaimable,
    skip ? `skip: ${skip}` : COMPACT,
  ]),
});

export const targetsIn = ({ rows }: Table, member: string): Entry[] =>
  (rows as [string, string, string, number, number, string][])
    .filter((row) => row[0] === member && row[5] === COMPACT)
    .map(([, db, collection, bytes, reclaimable]) => ({ member, db, collection, bytes, reclaimable }));
