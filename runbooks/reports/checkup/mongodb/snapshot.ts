import {
  type Cache,
  type Machine,
  readCache,
  readMachine,
  readParameters,
} from '../../../../adapters/mongodb/cache.js';
import type { MongoCluster } from '../../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../../adapters/mongodb/connection.js';
import { anyFailed } from '../../../kit/checks.js';
import { namesOf } from '../../../kit/words.js';
import { takeStock } from '../../../mongodb/lib/collections.js';
import { checkDataAccount, checkUnsharded, withDataReaders } from '../../../mongodb/lib/data-account.js';
import {
  type DataMember,
  isPrimary,
  type Reading,
  type ReplicaSet,
  readSet,
  setLabels,
} from '../../../mongodb/lib/set.js';
import type { Entry } from '../../../mongodb/lib/space.js';
import { buildsIndexes } from '../../../mongodb/lib/through-primary.js';
import { type Host, inspectHost } from '../host.js';
import type { Indexes } from '../indexes.js';
import { orUnseen, Unseen } from '../rule.js';
import { readAllIndexes } from './indexes.js';

export interface Member {
  name: string;
  version: string;
  cache: Cache;
  machine: Machine | Unseen;
  parameters: Record<string, string> | Unseen;
  collections: Entry[] | Unseen;
  host: Host | Unseen;
}

export interface MongoSnapshot {
  cluster: string;
  members: { name: string; member: Member | Unseen }[];
  indexes: Indexes | Unseen;
}

const WORTH_RECLAIMING = 10 * 1024 ** 2;
/** Each collection takes a command of its own, and the rest of the checkup should not wait for thousands. */
const STOCK_LIMIT_MS = 15_000;

export function takeSnapshot(cluster: MongoCluster): Promise<MongoSnapshot> {
  return MongoConnections.read(cluster, async (readers) => {
    const sets = await Promise.all(setLabels(cluster).map((label) => readSet(readers, label)));
    const read = async (reading: Reading): Promise<Member | Unseen> => {
      if (reading.kind === 'member') return orUnseen(readMember(reading, readers));
      return new Unseen(
        'error' in reading ? reading.error : `it is ${'what' in reading ? reading.what : reading.kind}`,
      );
    };
    const holding = sets.flatMap(({ readings }) => readings).filter(({ kind }) => kind !== 'arbiter');
    const indexes = orUnseen(readIndexes(sets, cluster));
    return {
      cluster: cluster.name,
      members: await Promise.all(holding.map(async (reading) => ({ name: reading.name, member: await read(reading) }))),
      indexes: await indexes,
    };
  });
}

async function readIndexes(sets: ReplicaSet[], cluster: MongoCluster): Promise<Indexes> {
  const [{ members = [], readings = [] } = {}] = sets;
  if (anyFailed([checkUnsharded(cluster)])) throw new Error('a shard alone cannot say which indexes are needed');
  const unread = readings.find(({ kind }) => kind === 'unreadable');
  if (unread) throw new Error(`${unread.name} cannot be read`);
  const names = namesOf(members.filter(buildsIndexes).sort((a, b) => Number(isPrimary(b)) - Number(isPrimary(a))));
  const [lack] = (await checkDataAccount(cluster, names[0] ?? '', ['listIndexes', 'indexStats'])).filter(
    ({ seen }) => seen,
  );
  if (lack) throw new Error(`that takes the data account, and ${lack.seen}`);
  return withDataReaders(cluster, (data) => readAllIndexes(names, data));
}

async function readMember(member: DataMember, readers: MongoConnections): Promise<Member> {
  const { name, version } = member;
  const reader = readers.of(name);
  const host = inspectHost(readers.cluster, name);
  const signal = AbortSignal.timeout(STOCK_LIMIT_MS);
  const stock = async (): Promise<Entry[] | Unseen> => {
    const entries = await orUnseen(
      takeStock(member, { minReclaim: WORTH_RECLAIMING, signal }, reader).then((it) => it.entries),
    );
    return signal.aborted
      ? new Unseen('there are too many collections to measure here; "plan compact" measures them all')
      : entries;
  };
  return {
    name,
    version,
    cache: await readCache(reader),
    machine: await orUnseen(readMachine(reader)),
    parameters: await orUnseen(readParameters(reader)),
    collections: await stock(),
    host: await host,
  };
}
