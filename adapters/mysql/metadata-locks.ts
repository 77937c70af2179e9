/** Who is in whose way for a metadata lock. The server lists the locks, but not that. */

import type { Reader } from './connection.js';

export interface MetadataLock {
  thread: number;
  /** Such as TABLE, GLOBAL or BACKUP LOCK. */
  scope: string;
  /** Empty for a lock on the whole server. */
  name: string;
  type: string;
  granted: number;
}

export const readMetadataLocks = (reader: Reader): Promise<MetadataLock[]> =>
  reader.query(
    `SELECT owner_thread_id AS thread, object_type AS scope, CONCAT_WS('.', object_schema, object_name) AS name,
       lock_type AS type, lock_status = 'GRANTED' AS granted
     FROM performance_schema.metadata_locks WHERE lock_status IN ('GRANTED', 'PENDING')
       AND COALESCE(object_schema, '') NOT IN ('performance_schema', 'information_schema')`,
  );

const WRITES = ['SHARED_WRITE', 'SHARED_WRITE_LOW_PRIO'];
const KEEPS_WRITERS_OUT = ['SHARED_NO_WRITE', 'SHARED_NO_READ_WRITE'];

/** Each pair once. EXCLUSIVE goes with nothing. */
const CONFLICTS: Record<string, string[]> = {
  INTENTION_EXCLUSIVE: ['SHARED'],
  SHARED_READ: ['SHARED_NO_READ_WRITE'],
  SHARED_UPGRADABLE: ['SHARED_UPGRADABLE', ...KEEPS_WRITERS_OUT],
  SHARED_READ_ONLY: [...WRITES, 'SHARED_NO_READ_WRITE'],
  SHARED_NO_WRITE: [...WRITES, ...KEEPS_WRITERS_OUT],
  SHARED_NO_READ_WRITE: [...WRITES, 'SHARED_NO_READ_WRITE'],
};

const conflict = (one: string, other: string): boolean =>
  [one, other].includes('EXCLUSIVE') || Boolean(CONFLICTS[one]?.includes(other) || CONFLICTS[other]?.includes(one));

/** By thread, the lock that it waits for and the threads that it waits behind. */
export function findLockWaits(locks: MetadataLock[]): Map<number, { lock: MetadataLock; blockers: number[] }> {
  const objects = new Map<string, MetadataLock[]>();
  for (const lock of locks) {
    const key = `${lock.scope} ${lock.name}`;
    objects.get(key)?.push(lock) ?? objects.set(key, [lock]);
  }
  const waits = new Map<number, { lock: MetadataLock; blockers: number[] }>();
  for (const same of objects.values()) {
    const [held, pending] = [same.filter(({ granted }) => granted), same.filter(({ granted }) => !granted)];
    const inWayOf = (lock: MetadataLock, others: MetadataLock[]): number[] => [
      ...new Set(others.flatMap((it) => (it.thread !== lock.thread && conflict(lock.type, it.type) ? it.thread : []))),
    ];
    const direct = new Map(pending.map((lock) => [lock, inWayOf(lock, held)]));
    // The rest queue behind one of these, as every SELECT does behind an ALTER TABLE that waits.
    const first = pending.filter((lock) => direct.get(lock)?.length);
    for (const [lock, holders] of direct)
      waits.set(lock.thread, { lock, blockers: holders.length > 0 ? holders : inWayOf(lock, first) });
  }
  return waits;
}
