import pMap from 'p-map';
import type { MongoConnections } from '../../../../adapters/mongodb/connection.js';
import { ID_INDEX, readIndexes, readIndexUses } from '../../../../adapters/mongodb/indexes.js';
import { listCollections, listDatabases, type Namespace, nameOf } from '../../../../adapters/mongodb/storage.js';
import type { Indexes } from '../indexes.js';

/** Each collection takes a command on each member. */
const MOST_COLLECTIONS = 2000;
const AT_ONCE = 4;

/** The indexes that the first member has, with their uses on all. It takes the data account. */
export async function readAllIndexes(members: string[], data: MongoConnections): Promise<Indexes> {
  const first = data.of(members[0] as string);
  const lists = await pMap(await listDatabases(first), (db) => listCollections(first, db), { concurrency: AT_ONCE });
  const collections = lists.flat().filter(({ timeSeries }) => !timeSeries);
  if (collections.length > MOST_COLLECTIONS) throw new Error(`there are more than ${MOST_COLLECTIONS} collections`);

  async function read(of: Namespace): Promise<Indexes['tables'][number]> {
    const indexes = ((await readIndexes(first, of)) ?? []).filter(({ isBuilding }) => !isBuilding);
    const uses =
      indexes.length > 1 ? (await Promise.all(members.map((name) => readIndexUses(data.of(name), of)))).flat() : [];
    const ageOf = (name: string): number => Math.min(...uses.flatMap((use) => (use.name === name ? use.forMs : [])));
    return {
      name: nameOf(of),
      indexes: indexes.map((index) => ({
        name: index.name,
        parts: Object.entries(index.key).map((pair) => pair.join(':')),
        unique: index.name === ID_INDEX || Boolean(index.unique),
        isPlain:
          Object.entries(index.key).every(([field, kind]) => typeof kind !== 'string' && !field.endsWith('$**')) &&
          !(index.hidden || index.sparse || index.partialFilterExpression || index.collation),
        isNeeded: index.name === ID_INDEX || index.expireAfterSeconds !== undefined,
        uses: uses.reduce((sum, use) => sum + (use.name === index.name ? use.amount : 0), 0),
        countedMs: ageOf(index.name),
      })),
    };
  }
  const tables = await pMap(collections, read, { concurrency: AT_ONCE });
  return { param: 'collection', tables };
}
