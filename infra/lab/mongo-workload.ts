/** What an application does to a MongoDB cluster in the demo, the tests and the benchmarks. */
import { randomBytes, randomUUID } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Binary, type Collection, type MongoClient } from 'mongodb';
import { pollUntil } from '../../runbooks/kit/wait.js';
import type { MongoServer } from './mongo-server.js';

const DOCUMENT_BYTES = 10_000;
const BATCH = 1000;
const ATTEMPTS = 3;
const WAIT_LIMIT_MS = 120_000;

export interface Bloat {
  db?: string;
  collection?: string;
  documents?: number;
  /** How much of each file has to be free in the end. */
  share?: number;
  /** For a collection that its first insert should not create, such as a sharded one. */
  create?(): Promise<unknown>;
}

/** Fills a collection and deletes its older four fifths, until each of `members` counts the space as free. */
export async function bloat(client: MongoClient, members: MongoServer[], what: Bloat = {}): Promise<void> {
  const { db = 'app', collection = 'events', documents = 2000 } = what;
  const target = client.db(db).collection<{ n: number; filler: Binary }>(collection);
  const everyMember = <Result>(work: (member: MongoServer) => Promise<Result>): Promise<Result[]> =>
    Promise.all(members.map(work));

  /** A checkpoint that comes before the deletes are behind a majority's newest write keeps their documents. */
  async function checkpoint(): Promise<void> {
    for (const mark of [randomUUID(), randomUUID()]) {
      // Several, so that each shard gets one.
      await client
        .db(db)
        .collection('ticks')
        .insertMany(Array.from({ length: 30 }, () => ({ mark })));
      const arrived = async ({ client: direct }: MongoServer): Promise<boolean> =>
        Boolean(
          await direct
            .db(db)
            .collection('ticks')
            .findOne({ mark }, { readConcern: { level: 'majority' } }),
        );
      await everyMember((member) => pollUntil(() => arrived(member), WAIT_LIMIT_MS));
    }
    await everyMember((member) => member.admin({ fsync: 1 }));
  }

  // The server's own checkpoint, once a minute, can come at just that moment.
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    if (attempt > 1) await target.drop();
    await what.create?.();
    for (let first = 0; first < documents; first += BATCH) {
      const length = Math.min(BATCH, documents - first);
      await target.insertMany(
        Array.from({ length }, (_, n) => ({ n: first + n, filler: new Binary(randomBytes(DOCUMENT_BYTES)) })),
      );
    }
    await checkpoint();
    // The newest stay, at the end of the file, where they keep the server from shortening it by itself.
    await target.deleteMany({ n: { $lt: 0.8 * documents } });
    await checkpoint();
    const stats = await everyMember((member) => member.client.db(db).command({ collStats: collection }));
    if (stats.every(({ freeStorageSize, storageSize }) => freeStorageSize > (what.share ?? 0.7) * storageSize)) return;
  }
  throw new Error(`${collection} did not bloat.`);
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
