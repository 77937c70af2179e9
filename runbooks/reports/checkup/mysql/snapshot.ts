import { setTimeout as sleep } from 'node:timers/promises';
import { type Latches, readHistoryLength, readLatches } from '../../../../adapters/mysql/activity.js';
import { type BufferPool, readBufferPool, readHostMemory } from '../../../../adapters/mysql/buffer-pool.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { Readers } from '../../../../adapters/mysql/connection.js';
import { type Redo, readRedo } from '../../../../adapters/mysql/redo.js';
import { type Counter, readCounters } from '../../../../adapters/mysql/schema/counters.js';
import { readAllVariables, readPersisted, readStatus, type Settings } from '../../../../adapters/mysql/settings.js';
import { readSnapshot } from '../../../../adapters/mysql/snapshot.js';
import { readTables, type TableInfo } from '../../../../adapters/mysql/tables.js';
import { type OpenTransaction, readOldestTransaction } from '../../../../adapters/mysql/transactions.js';
import { IO_CAPACITIES } from '../../../mysql/lib/io-capacity.js';
import { type Host, inspectHost } from '../host.js';
import type { Indexes } from '../indexes.js';
import { orUnseen, Unseen } from '../rule.js';
import { readAllIndexes } from './indexes.js';

type Texts = Record<string, string>;

/** Pairs are from the start and the end of the sample. */
export interface Member {
  name: string;
  variables: Texts;
  persistedIo: Settings;
  status: [Texts, Texts];
  redo: [Redo, Redo];
  history: [number, number] | Unseen;
  oldest?: OpenTransaction;
  pool: BufferPool;
  memory: number | Unseen;
  latches: Latches | Unseen;
  host: Host | Unseen;
  seesTables: boolean;
}

export interface Tables {
  tables: TableInfo[];
  rowImage: string;
  counters: Counter[] | Unseen;
  indexes: Indexes | Unseen;
}

export interface MysqlSnapshot {
  cluster: string;
  members: { name: string; member: Member | Unseen }[];
  tables: Tables | Unseen;
}

const SAMPLE_MS = 1000;
const NO_LATCHES = "latches are not timed; start mysqld with performance-schema-instrument='wait/synch/%/innodb/%=ON'";

export function takeSnapshot(cluster: MysqlCluster): Promise<MysqlSnapshot> {
  return Readers.use(cluster, async (readers) => {
    const members = await Promise.all(
      cluster.members.map(async ({ name, memoryBytes }) => ({
        name,
        member: await orUnseen(readMember(readers, name, memoryBytes)),
      })),
    );
    const readable = members.flatMap(({ member }) => (member instanceof Unseen ? [] : [member]));
    return { cluster: cluster.name, members, tables: await readSchema(readers, readable) };
  });
}

async function readMember(readers: Readers, name: string, configured?: number): Promise<Member> {
  const reader = await readers.of(name);
  const { privileges } = await readSnapshot(reader);
  const host = inspectHost(readers.cluster, name);
  const look = async (): Promise<[Texts, Redo, number | Unseen]> => [
    await readStatus(reader),
    await readRedo(reader),
    await orUnseen(readHistoryLength(reader)),
  ];
  const first = await look();
  await sleep(SAMPLE_MS);
  const last = await look();
  return {
    name,
    variables: await readAllVariables(reader),
    persistedIo: await readPersisted(reader, IO_CAPACITIES),
    status: [first[0], last[0]],
    redo: [first[1], last[1]],
    history:
      first[2] instanceof Unseen || last[2] instanceof Unseen
        ? new Unseen('the metric trx_rseg_history_len is off')
        : [first[2], last[2]],
    oldest: await readOldestTransaction(reader),
    pool: await readBufferPool(reader),
    memory: configured ?? (await readHostMemory(reader)) ?? new Unseen("the host's memory is not in dbabot's config"),
    latches: (await orUnseen(readLatches(reader))) ?? new Unseen(NO_LATCHES),
    host: await host,
    // Without a privilege on them, the server leaves tables out rather than fail.
    seesTables: privileges.has('REFERENCES') || privileges.has('SELECT'),
  };
}

/** From the primary, whose schema is the one that counts, or else from any member. */
async function readSchema(readers: Readers, members: Member[]): Promise<Tables | Unseen> {
  const member = members.find(({ variables }) => variables.read_only === 'OFF') ?? members[0];
  if (!member) return new Unseen('no member can be read');
  if (!member.seesTables) return new Unseen("dbabot's account lacks REFERENCES, so it sees no tables");
  const rowImage = member.variables.binlog_row_image ?? '';
  const read = async (): Promise<Tables> => {
    const reader = await readers.of(member.name);
    const [tables, counters] = [await readTables(reader), await orUnseen(readCounters(reader))];
    const indexes =
      counters instanceof Unseen ? counters : await orUnseen(readAllIndexes(member.name, counters, readers));
    return { tables, rowImage, counters, indexes };
  };
  return orUnseen(read());
}
