import { isOlder } from '../version.js';
import { type Changer, NO_TIMEOUT, queryOne, type Reader } from './connection.js';
import { isMariadb } from './version.js';

/** If this server does not report a resize's end in a way that can be relied on, the first that does. */
export function neededForResize(version: string, { largest }: BufferPool): string | undefined {
  if (isMariadb(version)) return largest === undefined ? 'MariaDB 10.11.12, 11.4.6, 11.8.2' : undefined;
  return isOlder(version, '8.0.31') ? 'MySQL 8.0.31' : undefined;
}

export interface ResizeStatus {
  state: 'idle' | 'resizing' | 'withdrawing' | 'failed';
  /** Of the current stage, from 0 to 1. */
  fraction: number;
  text: string;
}

export interface BufferPool {
  /** During a resize this is already the target. */
  size: number;
  persistedSize?: number;
  /** Where it cannot grow beyond this without a restart. */
  largest?: number;
  chunkSize: number;
  instances: number;
  keyBuffer: number;
  /** What all connections' temporary tables share. Under the MEMORY engine each has its own instead. */
  temporaryTables: number;
  /** The buffers that one busy connection can allocate. */
  perConnection: number;
  usedConnections: number;
  maxConnections: number;
  dataBytes: number;
  resize: ResizeStatus;
}

const STATES: Record<string, ResizeStatus['state']> = { 0: 'idle', 3: 'withdrawing', 7: 'failed' };

async function readStatus(reader: Reader): Promise<Record<string, string>> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(
    "SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Innodb_buffer_pool%' OR Variable_name = 'Max_used_connections'",
  );
  return Object.fromEntries(rows.map((row) => [row.Variable_name.replace('Innodb_buffer_pool_', ''), row.Value]));
}

const SETTINGS = `@@innodb_buffer_pool_size AS size, @@key_buffer_size AS keyBuffer, @@max_connections AS maxConnections,
  0e0 + @@global.read_buffer_size + @@global.read_rnd_buffer_size + @@global.sort_buffer_size
      + @@global.join_buffer_size AS perConnection,
  LEAST(@@global.tmp_table_size, @@global.max_heap_table_size) AS ownTemporary`;

const OF_MYSQL = `@@innodb_buffer_pool_chunk_size AS chunkSize, @@innodb_buffer_pool_instances AS instances,
  @@global.internal_tmp_mem_storage_engine AS temporaryEngine, @@temptable_max_ram AS sharedTemporary, NULL AS largest,
  (SELECT variable_value FROM performance_schema.persisted_variables
   WHERE variable_name = 'innodb_buffer_pool_size') AS persistedSize`;

/** It has no chunks, but goes by megabytes, up to a limit that is set at start-up. */
const OF_MARIADB = `1048576 AS chunkSize, 1 AS instances,
  'MEMORY' AS temporaryEngine, NULL AS persistedSize,
  (SELECT variable_value FROM information_schema.global_variables
   WHERE variable_name = 'innodb_buffer_pool_size_max') AS largest`;

export async function readBufferPool(reader: Reader): Promise<BufferPool> {
  const settings = await queryOne<Record<string, number | string | null>>(
    reader,
    `SELECT ${SETTINGS}, ${reader.isMariadb ? OF_MARIADB : OF_MYSQL}`,
  );
  const [status, shares] = [await readStatus(reader), settings.temporaryEngine !== 'MEMORY'];
  const text = status.resize_status ?? '';
  // MariaDB has no code for it, but its SET GLOBAL returns only once the resize has ended.
  const code = reader.isMariadb ? '0' : (status.resize_status_code ?? '');
  return {
    size: Number(settings.size),
    persistedSize: settings.persistedSize === null ? undefined : Number(settings.persistedSize),
    largest: settings.largest === null ? undefined : Number(settings.largest),
    chunkSize: Number(settings.chunkSize),
    instances: Number(settings.instances),
    keyBuffer: Number(settings.keyBuffer),
    temporaryTables: shares ? Number(settings.sharedTemporary) : 0,
    perConnection: Number(settings.perConnection) + (shares ? 0 : Number(settings.ownTemporary)),
    maxConnections: Number(settings.maxConnections),
    usedConnections: Number(status.Max_used_connections),
    dataBytes: Number(status.bytes_data),
    resize: { state: STATES[code] ?? 'resizing', fraction: Number(status.resize_status_progress ?? 0) / 100, text },
  };
}

export interface PoolCounters {
  diskReads: number;
  readRequests: number;
  /** The share of pages that are not free. */
  fill: number;
}

export async function readPoolCounters(reader: Reader): Promise<PoolCounters> {
  const { reads, read_requests, pages_free, pages_total } = await readStatus(reader);
  return {
    diskReads: Number(reads),
    readRequests: Number(read_requests),
    fill: 1 - Number(pages_free) / Number(pages_total),
  };
}

/** As far as the server counts it. */
export async function readAllocated(reader: Reader): Promise<number> {
  const sql =
    'SELECT SUM(current_number_of_bytes_used) AS bytes FROM performance_schema.memory_summary_global_by_event_name';
  return Number((await queryOne<{ bytes: string | null }>(reader, sql)).bytes);
}

/** Recent servers of the 9 series log it at start-up, and the log's table forgets old lines. */
export async function readHostMemory(reader: Reader): Promise<number | undefined> {
  if (reader.isMariadb) return undefined;
  const [row] = await reader.query<{ data: string }>(
    `SELECT data FROM performance_schema.error_log
     WHERE data LIKE 'MySQL Server has access to % bytes of physical memory%' ORDER BY logged DESC LIMIT 1`,
  );
  return row && Number(/\d+/.exec(row.data)?.[0]);
}

/** The server answers OK even when it ignores the statement, and says so only in a warning. */
export async function startResize(member: Changer, bytes: number): Promise<void> {
  await member.change('SET GLOBAL innodb_buffer_pool_size = ?', [bytes], member.isMariadb ? NO_TIMEOUT : undefined);
  const [warning] = await member.query<{ Message: string }>('SHOW WARNINGS');
  if (warning) throw new Error(`${member.member} did not take the size as given: ${warning.Message}`);
}

export const persistPoolSize = (member: Changer, bytes: number): Promise<void> =>
  member.change('SET PERSIST_ONLY innodb_buffer_pool_size = ?', [bytes]);

export const forgetPoolSize = (member: Changer): Promise<void> =>
  member.change('RESET PERSIST IF EXISTS innodb_buffer_pool_size');
