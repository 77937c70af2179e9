/** Other clients' connections. Their SQL never leaves the server, because it can hold passwords and customer data. */
import { type Changer, ERRNO, hasErrno, type Reader } from './connection.js';

export interface Session {
  id: number;
  user: string;
  host: string;
  /** How long it has been doing what it does. */
  seconds: number;
  busy: boolean;
  /** It is MySQL Shell, logged in with the given account. */
  shell: boolean;
  /** It holds, or waits for, the lock that stops every write. */
  locksAll: boolean;
  /** It waits for a lock, or for a replica, as Shell does before it changes any role. */
  waitsToSwitch: boolean;
  /** It waits for other clients to close their tables. */
  awaitsFlush: boolean;
  /** It has a table open in a running statement, or by LOCK TABLES. */
  usesTables: boolean;
}

/** Those that are busy, or are Shell's. */
export async function readSessions(reader: Reader, shellUser: string, timeoutMs?: number): Promise<Session[]> {
  const rows = await reader.query<Record<keyof Session, string | number>>(
    `SELECT * FROM (
       SELECT processlist_id AS id, processlist_user AS user, processlist_host AS host, processlist_time AS seconds,
         processlist_command IN ('Query', 'Execute') AS busy,
         processlist_user = ? AND processlist_id IN (SELECT processlist_id FROM performance_schema.session_connect_attrs
           WHERE attr_name = 'program_name' AND attr_value = 'mysqlsh') AS shell,
         thread_id IN (SELECT owner_thread_id FROM performance_schema.metadata_locks
           WHERE object_type = 'GLOBAL' AND lock_type = 'SHARED') AS locksAll,
         COALESCE(processlist_info RLIKE '^ *(FLUSH|SET .*read_only.*(ON|1)|SELECT +WAIT_FOR_EXECUTED)', 0) AS waitsToSwitch,
         COALESCE(processlist_state = 'Waiting for table flush', 0) AS awaitsFlush,
         COALESCE(processlist_state NOT LIKE 'Waiting for % lock', 1) AND thread_id IN (
           SELECT owner_thread_id FROM performance_schema.metadata_locks
           WHERE object_type = 'TABLE' AND lock_status = 'GRANTED'
             AND object_schema NOT IN ('performance_schema', 'information_schema')) AS usesTables
       FROM performance_schema.threads
       WHERE type = 'FOREGROUND' AND processlist_user IS NOT NULL AND name NOT LIKE '%/replica\\\\_%'
         AND processlist_id <> CONNECTION_ID()
     ) sessions WHERE busy OR shell`,
    [shellUser],
    timeoutMs,
  );
  return rows.map(({ id, user, host, seconds, busy, shell, locksAll, waitsToSwitch, awaitsFlush, usesTables }) => ({
    id: Number(id),
    user: String(user),
    host: String(host),
    seconds: Number(seconds),
    busy: Boolean(busy),
    shell: Boolean(shell),
    locksAll: Boolean(locksAll),
    waitsToSwitch: Boolean(waitsToSwitch),
    awaitsFlush: Boolean(awaitsFlush),
    usesTables: Boolean(usesTables),
  }));
}

export async function kill(member: Changer, what: 'QUERY' | 'CONNECTION', id: number): Promise<void> {
  await member.change(`KILL ${what} ?`, [id]).catch((error: unknown) => {
    if (!hasErrno(error, ERRNO.noSuchConnection)) throw error;
  });
}
