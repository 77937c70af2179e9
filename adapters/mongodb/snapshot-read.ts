/** A collection's documents as they were at one point of the oplog, in ranges of `_id`. */

import { createHash } from 'node:crypto';
import type { Timestamp } from 'mongodb';
import { driver, type MongoReader } from './connection.js';
import type { Namespace } from './storage.js';

/** Unlike $gte and $lt, an index's bounds take in values of every type. */
export interface IdRange {
  min?: { _id: unknown };
  max?: { _id: unknown };
}

export interface Committed {
  at: Timestamp;
  /** In epoch milliseconds. */
  time: number;
}

/** The newest point that the member knows a majority to have. */
export async function readCommitted(reader: MongoReader): Promise<Committed> {
  type Hello = { lastWrite: { majorityOpTime: { ts: Timestamp }; majorityWriteDate: Date } };
  const { lastWrite } = await reader.read<Hello>('admin', { isMaster: 1 });
  return { at: lastWrite.majorityOpTime.ts, time: lastWrite.majorityWriteDate.getTime() };
}

export async function readSnapshotSeconds(reader: MongoReader): Promise<number> {
  const answer = await reader.read<Record<string, number>>('admin', {
    getParameter: 1,
    minSnapshotHistoryWindowInSeconds: 1,
  });
  return Number(answer.minSnapshotHistoryWindowInSeconds);
}

/** A number keeps its type, so that it finds the same place again. */
const idIn = async (document: Uint8Array): Promise<{ _id: unknown }> => ({
  _id: (await driver()).BSON.deserialize(document, { promoteValues: false, bsonRegExp: true })._id,
});

export class Snapshot {
  constructor(
    private readonly namespace: Namespace,
    private readonly at: Timestamp,
  ) {}

  /** The `_id` that comes after this many documents of the range. */
  async after(reader: MongoReader, range: IdRange, documents: number): Promise<IdRange['max']> {
    const [found] = await this.find(reader, range, { skip: documents, limit: 1, projection: { _id: 1 } });
    return found && idIn(found);
  }

  /** By its digest, a way to name each document of the range, for at most `most`. */
  async digests(reader: MongoReader, range: IdRange, most: number): Promise<Map<string, () => Promise<string>>> {
    const found = new Map<string, () => Promise<string>>();
    for (let skip = 0; skip < most; skip = found.size) {
      const page = await this.find(reader, range, { skip, limit: most - skip, batchSize: most - skip });
      for (const [index, document] of page.entries()) {
        const position = skip + index;
        found.set(createHash('md5').update(document).digest('base64'), () => this.describeAt(reader, range, position));
      }
      if (page.length === 0) break;
    }
    return found;
  }

  private async describeAt(reader: MongoReader, range: IdRange, position: number): Promise<string> {
    const id = await this.after(reader, range, position);
    return (await driver()).BSON.EJSON.stringify(id?._id ?? null).slice(0, 100);
  }

  private find(reader: MongoReader, { min, max }: IdRange, more: object): Promise<Uint8Array[]> {
    const { db, collection } = this.namespace;
    const readConcern = { level: 'snapshot', atClusterTime: this.at };
    return reader.readRaw(db, {
      find: collection,
      hint: { _id: 1 },
      ...(min && { min }),
      ...(max && { max }),
      ...more,
      readConcern,
    });
  }
}
