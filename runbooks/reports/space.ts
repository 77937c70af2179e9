import pMap from 'p-map';
import type { MongoReader } from '../../adapters/mongodb/connection.js';
import {
  INTERNAL_DATABASES,
  listCollections,
  measure,
  nameOf,
  readDatabaseSizes,
  readDisk,
  readOplog,
} from '../../adapters/mongodb/storage.js';
import type { Reader } from '../../adapters/mysql/connection.js';
import { readDiskUse } from '../../adapters/mysql/files.js';
import { count, formatDuration, formatSize, percent } from '../../adapters/units.js';
import { defineLookup } from '../kit/define.js';
import { param } from '../kit/parameters.js';
import type { Item } from '../kit/runbook.js';
import { linesIn } from '../kit/words.js';
import { reclaimableIn, sizeOf } from '../mongodb/lib/space.js';
import { askMembers, memberParam } from './each-member.js';

interface Space {
  summary: string;
  /** In bytes. */
  files: Record<string, number>;
  largest: { name: string; bytes: number; free?: number }[];
  note?: string;
}

/** MongoDB is asked about each collection alone, and a member can have very many. */
const MEASURING_MS = { all: 1500, alone: 60_000 };

export const space = defineLookup({
  name: 'space',
  summary: 'The largest tables or collections, what is reclaimable, and what the logs take.',
  params: {
    member: memberParam,
    limit: param.integer('How many tables or collections to list.', { min: 1, max: 200 }).default('10'),
  },
  async look({ member: only, limit }, cluster) {
    const { answers, notes } = await askMembers(cluster, only, {
      mysql: (reader) => onMysql(reader, limit),
      mongodb: (reader) => onMongo(reader, limit, MEASURING_MS[only ? 'alone' : 'all']),
    });
    // The members of a set have the same tables, so those of the fullest stand for all.
    const shards = new Map(
      cluster.members.map((member) => [member.name, 'shard' in member ? member.shard : undefined]),
    );
    const fullestLast = answers.toSorted((a, b) => (a.answer.files.tables ?? 0) - (b.answer.files.tables ?? 0));
    const listed = [...new Map(fullestLast.map((each) => [shards.get(each.member), each])).values()];
    const command = `${cluster.slashCommand} ${cluster.engine === 'mysql' ? `purge-binlogs ${cluster.name} keep=…` : `compact ${cluster.name}`}`;
    return {
      title: `Space of ${cluster.name}`,
      items: [
        ...answers.map(({ member, answer: { summary, files } }) => ({
          key: member,
          text: summary,
          data: { member, files },
        })),
        ...listed.flatMap(({ member, answer }) => answer.largest.map((table) => itemOf(member, table))),
      ],
      notes: linesIn([notes, listed.map(({ answer }) => answer.note), `To free some: ${command}`]),
    };
  },
});

const itemOf = (member: string, { name, bytes, free }: Space['largest'][number]): Item => ({
  heading: `Largest on ${member}`,
  key: name,
  text: `${formatSize(bytes)}${free ? `, ${formatSize(free)} reclaimable` : ''}`,
  data: { member, name, bytes, reclaimable: free ?? null },
});

async function onMysql(reader: Reader, limit: number): Promise<Space> {
  const { tables, bytes } = await readDiskUse(reader, limit);
  const { binaryLogs, relayLogs, undo, temporary } = bytes;
  const named = { 'InnoDB tables': bytes.tables, 'binary logs': binaryLogs, 'relay logs': relayLogs, undo, temporary };
  const summary = Object.entries(named).map(([name, size]) => `${name} ${formatSize(size)}`);
  return { summary: summary.join(' · '), files: bytes, largest: tables };
}

async function onMongo(reader: MongoReader, limit: number, measuringMs: number): Promise<Space> {
  const deadline = performance.now() + measuringMs;
  const [sizes, disk, { windowMs }, oplogFiles = []] = await Promise.all([
    readDatabaseSizes(reader),
    readDisk(reader),
    readOplog(reader),
    measure(reader, { db: 'local', collection: 'oplog.rs' }),
  ]);
  const databases = [...sizes].filter(([name]) => !INTERNAL_DATABASES.includes(name)).sort((a, b) => b[1] - a[1]);
  const [measured, unfinished] = [[] as Space['largest'], new Set<string>()];
  const isLate = (db: string): boolean => performance.now() > deadline && Boolean(unfinished.add(db));
  for (const [db] of databases) {
    if (isLate(db)) continue;
    const measureOne = async (target: Parameters<typeof nameOf>[0]): Promise<void> => {
      const files = !isLate(db) && (await measure(reader, target));
      if (files) measured.push({ name: nameOf(target), bytes: sizeOf(files), free: reclaimableIn(files) });
    };
    await pMap(await listCollections(reader, db), measureOne, { concurrency: 4 });
  }
  const [tables, oplog] = [databases.reduce((sum, [, bytes]) => sum + bytes, 0), sizeOf(oplogFiles)];
  return {
    summary: [
      `collections ${formatSize(tables)}`,
      `oplog ${formatSize(oplog)}, for ${formatDuration(windowMs)}`,
      `disk ${percent(disk.used / disk.total)} full, ${formatSize(disk.total - disk.used)} free`,
    ].join(' · '),
    files: { tables, oplog, diskUsed: disk.used, diskTotal: disk.total },
    largest: measured.sort((a, b) => b.bytes - a.bytes).slice(0, limit),
    note:
      unfinished.size > 0
        ? `There was no time for all of ${count(unfinished.size, 'database')}. It looks for longer with member=${reader.member}.`
        : undefined,
  };
}
