/** What an application does to a MongoDB cluster in the demo, the tests and the benchmarks. */
import { randomBytes, randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Binary, type Collection, type MongoClient } from 'mongodb';
import { pollUntil } from '../../runbooks/wait.js';
import type { MongoServer } from './mongo-server.js';

const DOCUMENT_BYTES = 10_000;
const BATCH = 1000;

export interface Bloat {
  db?: string;
  collection?: string;
  documents?: number;
  /** About how much of it each member holds: less than 1 when it is sharded. */
  share?: number;
}

/** Fills a collection and deletes its older four fifths, until each of `members` counts the space as free. */
export async function bloat(client: MongoClient, members: MongoServer[], what: Bloat = {}): Promise<void> {
  const { db = 'app', collection = 'events', documents = 2000, share = 1 } = what;
  const bytes = documents * DOCUMENT_BYTES * share;
  const target = client.db(db).collection<{ n: number; filler: Binary }>(collection);
  const awaitOnAll = async (holds: (stats: Record<string, number>) => boolean): Promise<void> => {
    const settled = async (): Promise<boolean> => {
      // Space counts as free only once a checkpoint has followed a later write.
      await client.db(db).collection('ticks').insertOne({});
      const stats = await Promise.all(
        members.map(async (member) => {
          await member.admin({ fsync: 1 });
          return member.client.db(db).command({ collStats: collection });
        }),
      );
      return stats.every(holds);
    };
    if (!(await pollUntil(() => settled().catch(() => false), 120_000)))
      throw new Error(`${collection} did not bloat.`);
  };

  for (let first = 0; first < documents; first += BATCH) {
    const length = Math.min(BATCH, documents - first);
    await target.insertMany(
      Array.from({ length }, (_, n) => ({ n: first + n, filler: new Binary(randomBytes(DOCUMENT_BYTES)) })),
    );
  }
  await awaitOnAll(({ storageSize = 0, size = 0 }) => size > bytes && storageSize >= size);
  // The newest stay, at the end of the file, where they keep the server from shortening it by itself.
  await target.deleteMany({ n: { $lt: 0.8 * documents } });
  await awaitOnAll(({ freeStorageSize = 0 }) => freeStorageSize > 0.7 * bytes);
}

/** The size of a collection's file as the file system has it, whatever the server or dbabot may say. */
export async function fileSize(
  member: MongoServer,
  { db = 'app', collection = 'events' }: Bloat = {},
): Promise<number> {
  const { wiredTiger } = await member.client.db(db).command({ collStats: collection });
  return (await stat(join(member.dataFolder, `${wiredTiger.uri.replace('statistics:table:', '')}.wt`))).size;
}

/** Writes with a majority write concern, and remembers every write that was acknowledged. */
export class MongoWriter {
  readonly acknowledged: string[] = [];
  private readonly collection: Collection<{ _id: string }>;
  private readonly finished: Promise<void>;
  private running = true;

  constructor(client: MongoClient, intervalMs = 10) {
    this.collection = client.db('app').collection('writes', { writeConcern: { w: 'majority' } });
    this.finished = this.write(intervalMs);
  }

  /** The acknowledged writes that cannot be read through this client. */
  async missingOn(client: MongoClient): Promise<string[]> {
    const expected = [...this.acknowledged];
    const present = new Set(await client.db('app').collection<{ _id: string }>('writes').distinct('_id'));
    return expected.filter((id) => !present.has(id));
  }

  async stop(): Promise<void> {
    this.running = false;
    await Promise.race([this.finished, sleep(2000, undefined, { ref: false })]);
  }

  private async write(intervalMs: number): Promise<void> {
    while (this.running) {
      const _id = randomUUID();
      await this.collection.insertOne({ _id }).then(
        () => this.acknowledged.push(_id),
        () => undefined,
      );
      await sleep(intervalMs);
    }
  }
}
