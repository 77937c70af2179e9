import { setTimeout as sleep } from 'node:timers/promises';
import { CODE, CommandError, hasCode, type MongoReader } from '../../../adapters/mongodb/connection.js';
import { type IdRange, readCommitted, Snapshot } from '../../../adapters/mongodb/snapshot-read.js';
import { type Collection, listCollections, type Namespace, nameOf } from '../../../adapters/mongodb/storage.js';
import { formatDuration } from '../../../adapters/units.js';
import { type Comparison, describeScope } from '../../kit/verify-data/define.js';
import { MOST_DIFFERENCES, Tally } from '../../kit/verify-data/tally.js';
import { type MongoContext, mongoAction } from '../lib/engine.js';

const CHUNK_DOCUMENTS = 2000;
const PAUSE_MS = 250;
const TRIES = 8;

export const compareData = mongoAction(
  'compare-data',
  async (args: Comparison, context) => {
    const tally = new Tally({ table: 'collection', row: 'document' });
    const members = [args.primary, ...args.replicas].map((name) => context.connections.of(name));
    for (const db of args.databases) {
      const lists = await Promise.all(members.map((member) => listCollections(member, db)));
      const all = new Map(lists.flat().map((each) => [each.collection, each]));
      for (const target of [...all.values()].filter(({ collection }) => collection === (args.table ?? collection)))
        await compareCollection(target, members, tally, context).catch((error: unknown) => {
          // As for a capped collection, which older servers take no snapshot of.
          if (!(error instanceof CommandError)) throw error;
          tally.leftOut(`${nameOf(target)} (${error.message})`);
        });
    }
    return tally.outcome(describeScope(args));
  },
  { account: 'data' },
);

/** The newest point that every member has. It is waited for while that is more than `maxLag` old. */
async function commonSnapshot(stored: Namespace, members: MongoReader[], context: MongoContext): Promise<Snapshot> {
  for (; ; await sleep(PAUSE_MS, undefined, { signal: context.signal })) {
    context.signal.throwIfAborted();
    const points = await Promise.all(members.map(readCommitted));
    const oldest = points.reduce((least, point) => (point.at.lessThan(least.at) ? point : least));
    const lagMs = Math.max(...points.map(({ time }) => time)) - oldest.time;
    if (lagMs <= context.cluster.maxLagMs) return new Snapshot(stored, oldest.at);
    context.progress({
      text: `${members[points.indexOf(oldest)]?.member} is ${formatDuration(lagMs)} behind`,
      waiting: true,
    });
  }
}

/** A collection that a member lacks reads as an empty one. */
async function compareCollection(
  target: Collection,
  members: MongoReader[],
  tally: Tally,
  context: MongoContext,
): Promise<void> {
  const stored = { db: target.db, collection: `${target.timeSeries ? 'system.buckets.' : ''}${target.collection}` };
  let [min, findings]: [IdRange['min'], number] = [undefined, 0];
  for (let tries = 1; ; ) {
    context.progress({
      text: `comparing ${nameOf(target)}, with ${tally.rows.toLocaleString('en-US')} documents so far`,
    });
    try {
      const chunk = await compareChunk(await commonSnapshot(stored, members, context), min, members);
      for (const [member, id] of chunk.differing) tally.differs(nameOf(target), member, `_id ${id}`);
      tally.rows += chunk.documents;
      [min, findings, tries] = [chunk.max, findings + chunk.differing.length, 1];
    } catch (error) {
      // A point from before an index was built, say, cannot be read.
      if (!hasCode(error, CODE.snapshotTooOld, CODE.snapshotUnavailable) || ++tries > TRIES) throw error;
      await sleep(tries * PAUSE_MS, undefined, { signal: context.signal });
      continue;
    }
    if (findings >= MOST_DIFFERENCES)
      tally.leftOut(`the rest of ${nameOf(target)}, after ${MOST_DIFFERENCES} findings`);
    if (!min || findings >= MOST_DIFFERENCES) break;
  }
  tally.tables += 1;
}

async function compareChunk(
  snapshot: Snapshot,
  min: IdRange['min'],
  members: MongoReader[],
): Promise<{ max: IdRange['max']; documents: number; differing: [member: string, id: string][] }> {
  const max = await snapshot.after(members[0] as MongoReader, { min }, CHUNK_DOCUMENTS);
  const most = CHUNK_DOCUMENTS + MOST_DIFFERENCES;
  const [own = new Map<string, () => Promise<string>>(), ...others] = await Promise.all(
    members.map((member) => snapshot.digests(member, { min, max }, most)),
  );
  const differing: [string, string][] = [];
  for (const [index, other] of others.entries()) {
    const unlike = [
      ...[...other].filter(([digest]) => !own.has(digest)),
      ...[...own].filter(([digest]) => !other.has(digest)),
    ];
    const ids = new Set<string>();
    for (const [, describe] of unlike.slice(0, 2 * MOST_DIFFERENCES))
      if (ids.size < MOST_DIFFERENCES) ids.add(await describe());
    differing.push(...[...ids].map((id): [string, string] => [members[index + 1]?.member ?? '', id]));
  }
  return { max, documents: own.size, differing };
}
