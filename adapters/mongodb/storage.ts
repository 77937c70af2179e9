import { CODE, hasCode, type MongoReader } from './connection.js';

export interface Namespace {
  db: string;
  collection: string;
}

export interface Collection extends Namespace {
  timeSeries: boolean;
}

/** A collection's own file, and then one for each index. */
export type Files = { bytes: number; free: number }[];

export const INTERNAL_DATABASES = ['admin', 'config', 'local'];

export const nameOf = ({ db, collection }: Namespace): string => `${db}.${collection}`;

export async function listDatabases(reader: MongoReader): Promise<string[]> {
  const { databases } = await reader.read<{ databases: { name: string }[] }>('admin', {
    listDatabases: 1,
    nameOnly: true,
  });
  return databases.map(({ name }) => name).filter((name) => !INTERNAL_DATABASES.includes(name));
}

/** Those that have files of their own and are not MongoDB's. A time series stands for its buckets. */
export async function listCollections(reader: MongoReader, db: string): Promise<Collection[]> {
  const all = await reader.readAll<{ name: string; type: string }>(db, { listCollections: 1, nameOnly: true });
  return all
    .filter(({ name, type }) => type !== 'view' && !name.startsWith('system.'))
    .map(({ name, type }) => ({ db, collection: name, timeSeries: type === 'timeseries' }));
}

const BLOCKS = '$$index.v.block-manager';

/** The full statistics take tens of kilobytes for each file, so the server picks out the two numbers. */
const FILE_SIZES = [
  { $collStats: { storageStats: {} } },
  {
    $project: {
      bytes: '$storageStats.storageSize',
      free: '$storageStats.freeStorageSize',
      indexes: {
        $map: {
          input: { $objectToArray: { $ifNull: ['$storageStats.indexDetails', {}] } },
          as: 'index',
          in: { bytes: `${BLOCKS}.file size in bytes`, free: `${BLOCKS}.file bytes available for reuse` },
        },
      },
    },
  },
];

/** Nothing if the collection is gone, or has not reached a delayed member yet. */
export async function measure(reader: MongoReader, { db, collection }: Namespace): Promise<Files | undefined> {
  type Sizes = Partial<Files[number]>;
  try {
    const [own] = await reader.readAll<Sizes & { indexes: Sizes[] }>(db, {
      aggregate: collection,
      pipeline: FILE_SIZES,
    });
    return own && [own, ...own.indexes].map(({ bytes = 0, free = 0 }) => ({ bytes, free }));
  } catch (error) {
    if (hasCode(error, CODE.namespaceNotFound)) return undefined;
    throw error;
  }
}

export interface Disk {
  used: number;
  total: number;
}

export async function readDisk(reader: MongoReader): Promise<Disk> {
  const stats = await reader.read<{ fsUsedSize: number; fsTotalSize: number }>('admin', { dbStats: 1 });
  return { used: stats.fsUsedSize, total: stats.fsTotalSize };
}

export interface Oplog {
  windowMs: number;
  /** Until it is nearly full, its window says only how young it is. */
  full: boolean;
}

export async function readOplog(reader: MongoReader): Promise<Oplog> {
  const end = (order: 1 | -1): Promise<{ wall: Date }[]> =>
    reader.readAll('local', { find: 'oplog.rs', projection: { wall: 1 }, sort: { $natural: order }, limit: 1 });
  const [[first], [last]] = [await end(1), await end(-1)];
  const [stats] = await reader.readAll<{ size: number; maxSize: number }>('local', {
    aggregate: 'oplog.rs',
    pipeline: [
      { $collStats: { storageStats: {} } },
      { $project: { size: '$storageStats.size', maxSize: '$storageStats.maxSize' } },
    ],
  });
  if (!first || !last || !stats) throw new Error(`${reader.member} has an empty oplog.`);
  return { windowMs: last.wall.getTime() - first.wall.getTime(), full: stats.size >= 0.8 * stats.maxSize };
}

/** On disk, without the oplog. */
export async function readDataBytes(reader: MongoReader): Promise<number> {
  const { databases } = await reader.read<{ databases: { name: string; sizeOnDisk: number }[] }>('admin', {
    listDatabases: 1,
  });
  return databases.filter(({ name }) => name !== 'local').reduce((sum, { sizeOnDisk }) => sum + sizeOnDisk, 0);
}

/** Bytes on disk, by database. */
export async function readDatabaseSizes(reader: MongoReader): Promise<Map<string, number>> {
  type Listed = { databases: { name: string; sizeOnDisk: unknown }[] };
  const { databases } = await reader.read<Listed>('admin', { listDatabases: 1 });
  return new Map(databases.map(({ name, sizeOnDisk }) => [name, Number(sizeOnDisk)]));
}
