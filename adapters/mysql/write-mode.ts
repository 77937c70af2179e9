import { type Changer, queryOne, type Reader } from './connection.js';
import { GtidSet } from './gtid-set.js';
import { persistForRestart, readPersisted } from './settings.js';

// Both are always persisted together: with one alone, a restart can undo the other.
export const FENCE = 'SET PERSIST super_read_only = ON, read_only = ON';
// Never persisted: that would override a read_only=ON in the option file, and a primary that crashed would come back as a second one.
export const OPEN_WRITES = 'SET GLOBAL super_read_only = OFF, read_only = OFF';

export interface WriteMode {
  /** Ordinary accounts can write. */
  writable: boolean;
  /** No account can write, not even one with SUPER. */
  fenced: boolean;
  executed: GtidSet;
}

export async function readWriteMode(reader: Reader, timeoutMs?: number): Promise<WriteMode> {
  const row = await queryOne<{ readOnly: number; superReadOnly: number; executed: string }>(
    reader,
    'SELECT @@read_only AS readOnly, @@super_read_only AS superReadOnly, @@global.gtid_executed AS executed',
    [],
    timeoutMs,
  );
  return { writable: row.readOnly === 0, fenced: row.superReadOnly === 1, executed: GtidSet.parse(row.executed) };
}

export type PersistedMode = 'fenced' | 'writable' | 'unset';

/** What the member will be after a restart, as far as persisted variables decide it. */
export async function readPersistedMode(reader: Reader): Promise<PersistedMode> {
  const rows = await reader.query<{ value: string }>(
    `SELECT variable_value AS value FROM performance_schema.persisted_variables
     WHERE variable_name IN ('read_only', 'super_read_only')`,
  );
  if (rows.length < 2) return 'unset';
  if (rows.every(({ value }) => value === 'ON')) return 'fenced';
  return rows.every(({ value }) => value === 'OFF') ? 'writable' : 'unset';
}

/** Whether the member is writable because this connection's account made it so, and nobody has set that since. */
export async function wasOpenedByOwnAccount(reader: Reader): Promise<boolean> {
  const rows = await reader.query(
    `SELECT 1 FROM performance_schema.variables_info WHERE variable_name = 'read_only' AND NOT @@read_only
       AND variable_source = 'DYNAMIC' AND CAST(set_user AS BINARY) = CAST(SUBSTRING_INDEX(USER(), '@', 1) AS BINARY)`,
  );
  return rows.length > 0;
}

/** By the member's own clock, how long ago its write mode was last set. Unknown after a restart. */
export async function readModeAgeMs(reader: Reader): Promise<number | undefined> {
  const [row] = await reader.query<{ seconds: number | null }>(
    `SELECT @@timestamp - UNIX_TIMESTAMP(set_time) AS seconds FROM performance_schema.variables_info
     WHERE variable_name = 'super_read_only' AND variable_source = 'DYNAMIC'`,
  );
  return row?.seconds == null ? undefined : Number(row.seconds) * 1000;
}

/** Bounds how long this connection's fence can wait, even if the worker dies. MySQL takes whole seconds only. */
export async function limitLockWaits(member: Changer, ms: number): Promise<void> {
  await member.query('SET SESSION lock_wait_timeout = ?', [Math.max(1, Math.ceil(ms / 1000))]);
}

const FENCE_WAIT_MS = 5000;

export async function ensureFenced(member: Changer): Promise<void> {
  if ((await readWriteMode(member)).fenced && (await readPersistedMode(member)) === 'fenced') return;
  await limitLockWaits(member, FENCE_WAIT_MS);
  await member.change(FENCE, [], 3 * FENCE_WAIT_MS);
}

export async function openWrites(member: Changer): Promise<void> {
  if (!(await readWriteMode(member)).writable) await member.change(OPEN_WRITES);
}

/** Leaves it to the option file whether the member restarts writable. */
export async function unpersistWriteMode(member: Changer): Promise<void> {
  for (const [name, value] of Object.entries(await readPersisted(member, ['super_read_only', 'read_only'])))
    if (value !== null) await persistForRestart(member, { [name]: null });
}

export async function ensureOpen(member: Changer): Promise<void> {
  await openWrites(member);
  await unpersistWriteMode(member);
}
