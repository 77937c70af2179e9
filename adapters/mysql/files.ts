/** What takes a server's disk. */

import { queryOne, type Reader } from './connection.js';
import { readMetadataLocks } from './metadata-locks.js';

export interface TableFile {
  /** As `db.table`, or the name of a tablespace that tables share. */
  name: string;
  bytes: number;
  /** Unknown for a shared tablespace, and while the table is locked. */
  free?: number;
}

/** A file's name is encoded, and a partition's ends in its own. */
export const tableOfFile = (name: string): string =>
  name
    .replace(/#p#.*/i, '')
    .replace(/@([0-9a-f]{4})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));

export async function readBinlogFiles(reader: Reader): Promise<{ name: string; bytes: number }[]> {
  const rows = await reader.query<{ Log_name: string; File_size: number }>('SHOW BINARY LOGS');
  return rows.map((row) => ({ name: row.Log_name, bytes: Number(row.File_size) }));
}

export interface DiskUse {
  /** The largest first. */
  tables: TableFile[];
  bytes: Record<'tables' | 'binaryLogs' | 'relayLogs' | 'undo' | 'temporary', number>;
}

const total = (files: { bytes: number }[]): number => files.reduce((sum, { bytes }) => sum + Number(bytes), 0);

export async function readDiskUse(reader: Reader, mostTables: number): Promise<DiskUse> {
  const spaces = await reader.query<{ name: string; type: string; bytes: number }>(
    'SELECT name AS name, space_type AS type, file_size AS bytes FROM information_schema.innodb_tablespaces',
  );
  const sessions = await queryOne<{ bytes: number }>(
    reader,
    'SELECT COALESCE(SUM(size), 0) AS bytes FROM information_schema.innodb_session_temp_tablespaces',
  );
  const channels = await reader.query<{ Relay_Log_Space: number }>('SHOW REPLICA STATUS');
  const ofTables = spaces.filter(({ type }) => type === 'Single' || type === 'General');
  const sizes = new Map<string, number>();
  for (const { name, bytes } of ofTables.filter((space) => !/^(mysql$|mysql\/|sys\/)/.test(space.name)))
    sizes.set(tableOfFile(name), (sizes.get(tableOfFile(name)) ?? 0) + Number(bytes));
  const largest = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, mostTables);
  const free = await readFree(
    reader,
    largest.map(([name]) => name),
  );
  return {
    tables: largest.map(([name, bytes]) => ({ name: name.replace('/', '.'), bytes, free: free.get(name) })),
    bytes: {
      tables: total(ofTables),
      binaryLogs: total(await readBinlogFiles(reader)),
      relayLogs: total(channels.map((row) => ({ bytes: row.Relay_Log_Space }))),
      undo: total(spaces.filter(({ type }) => type === 'Undo')),
      temporary: total([sessions, ...spaces.filter(({ name }) => name === 'innodb_temporary')]),
    },
  };
}

/** The server opens a table for this, which only an exclusive lock would hold up. So those are passed over. */
async function readFree(reader: Reader, files: string[]): Promise<Map<string, number>> {
  const locked = (await readMetadataLocks(reader)).flatMap(({ type, name }) => (type === 'EXCLUSIVE' ? name : []));
  const open = files.filter((file) => !locked.includes(file.replace('/', '.')));
  if (open.length === 0) return new Map();
  // By default it would be up to a day old.
  await reader.query('SET SESSION information_schema_stats_expiry = 0');
  await reader.query('SET SESSION lock_wait_timeout = 1');
  const rows = await reader.query<{ file: string; free: number | null }>(
    `SELECT CONCAT(table_schema, '/', table_name) AS file, data_free AS free
     FROM information_schema.tables WHERE CONCAT(table_schema, '/', table_name) IN (?)`,
    [open],
  );
  return new Map(rows.flatMap(({ file, free }) => (free === null ? [] : [[file, Number(free)]])));
}
