/** A collection's indexes, their builds, and how much they are used. */

import type { Document } from 'mongodb';
import { CODE, hasCode, type MongoReader } from './connection.js';
import type { Namespace } from './storage.js';

export interface Index {
  name: string;
  key: Record<string, number | string>;
  unique?: boolean;
  sparse?: boolean;
  hidden?: boolean;
  partialFilterExpression?: Document;
  expireAfterSeconds?: number;
  collation?: Document;
  isBuilding?: boolean;
}

export const ID_INDEX = '_id_';

/** Nothing for a collection that does not exist. */
export async function readIndexes(reader: MongoReader, { db, collection }: Namespace): Promise<Index[] | undefined> {
  try {
    const all = await reader.readAll<Index | { spec: Index }>(db, { listIndexes: collection, includeBuildUUIDs: true });
    return all.map((each) => ('spec' in each ? { ...each.spec, isBuilding: true } : each));
  } catch (error) {
    if (hasCode(error, CODE.namespaceNotFound)) return undefined;
    throw error;
  }
}

export const describeKey = ({ key }: Pick<Index, 'key'>): string =>
  Object.entries(key)
    .map((pair) => pair.join(':'))
    .join(',');

/** Without the values of a partial index's filter. */
export const describeIndex = (index: Index): string =>
  [
    `${index.name} (${describeKey(index)})`,
    index.unique && 'unique',
    index.sparse && 'sparse',
    index.partialFilterExpression && 'partial',
    index.expireAfterSeconds !== undefined && `TTL ${index.expireAfterSeconds} s`,
  ]
    .filter(Boolean)
    .join(', ');

/** Each count begins when the member starts, or the index is built, hidden or shown. */
export async function readIndexUses(
  reader: MongoReader,
  { db, collection }: Namespace,
): Promise<{ name: string; amount: number; forMs: number }[]> {
  const pipeline = [{ $indexStats: {} }, { $set: { forMs: { $subtract: ['$$NOW', '$accesses.since'] } } }];
  type Row = { name: string; accesses: { ops: unknown }; forMs: unknown };
  const rows = await reader.readAll<Row>(db, { aggregate: collection, pipeline });
  return rows.map(({ name, accesses, forMs }) => ({ name, amount: Number(accesses.ops), forMs: Number(forMs) }));
}

export interface Build {
  /** Such as "scanning collection". */
  stage?: string;
  fraction?: number;
}

/** The operations that ask for this index, or work on it. */
export async function readBuilds(reader: MongoReader, { db, collection }: Namespace, name: string): Promise<Build[]> {
  const $match = {
    ns: { $in: [`${db}.${collection}`, `${db}.$cmd`] },
    'command.createIndexes': collection,
    'command.indexes.name': name,
  };
  const rows = await reader.readAll<{ msg?: string; progress?: { done: unknown; total: unknown } }>('admin', {
    aggregate: 1,
    pipeline: [{ $currentOp: { allUsers: true } }, { $match }, { $project: { msg: 1, progress: 1 } }],
  });
  return rows.map(({ msg, progress }) => ({
    stage: /^Index Build: (.+?)(?: Index Build|:|$)/.exec(msg ?? '')?.[1],
    fraction: progress && Math.min(1, Number(progress.done) / Math.max(1, Number(progress.total))),
  }));
}
