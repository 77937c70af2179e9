/** Other clients that are in the way of a lock. Their SQL is left unread, because it can hold passwords and data. */

import type { Reader } from './connection.js';

export interface Holder {
  id: number;
  user: string;
  host: string;
  /** How long it has been doing what it does. */
  seconds: number;
  /** 1 between statements, when only ending the connection frees what it holds. */
  idle: number;
}

const IS_APPLIER = "name LIKE '%/replica\\\\_%'";

const holding = (locks: string): string =>
  `thread_id IN (SELECT owner_thread_id FROM performance_schema.metadata_locks WHERE lock_status = 'GRANTED' AND ${locks})`;

const readThreads = (reader: Reader, condition: string, ...values: (string | number)[]): Promise<Holder[]> =>
  reader.query(
    `SELECT processlist_id AS id, COALESCE(processlist_user, 'system') AS user, COALESCE(processlist_host, '') AS host,
       COALESCE(processlist_time, 0) AS seconds, processlist_command = 'Sleep' AS idle
     FROM performance_schema.threads WHERE processlist_id <> CONNECTION_ID() AND ${condition}`,
    values,
  );

/** While one holds it, the applier cannot be stopped. */
export const readBackupLockHolders = (reader: Reader): Promise<Holder[]> =>
  readThreads(reader, holding("object_type = 'BACKUP LOCK' AND lock_type = 'SHARED'"));

/** Those whose write or commit keeps a fence waiting. */
export const readWriters = (reader: Reader): Promise<Holder[]> =>
  readThreads(
    reader,
    `NOT ${IS_APPLIER} AND (${holding("object_type IN ('GLOBAL', 'COMMIT') AND lock_type = 'INTENTION_EXCLUSIVE'")}
       OR ${holding("object_type = 'TABLE' AND lock_type = 'SHARED_WRITE'")})`,
  );

const OWN_TABLE = "object_type = 'TABLE' AND object_schema NOT IN ('performance_schema', 'information_schema')";

/** Those that FLUSH TABLES would wait for: by LOCK TABLES, or in a statement that has run for at least this long. */
export const readTableUsers = (reader: Reader, seconds: number): Promise<Holder[]> =>
  readThreads(
    reader,
    `NOT ${IS_APPLIER} AND COALESCE(processlist_state, '') NOT IN
         ('Waiting for table flush', 'Waiting for global read lock', 'Waiting for commit lock')
       AND (${holding(`${OWN_TABLE} AND lock_type IN ('SHARED_READ_ONLY', 'SHARED_NO_READ_WRITE')`)}
         OR processlist_command <> 'Sleep' AND processlist_time >= ? AND ${holding(OWN_TABLE)})`,
    seconds,
  );

/** Those that a DROP would wait for, by a query or by an open transaction. */
export const readTableHolders = (reader: Reader): Promise<Holder[]> =>
  readThreads(reader, `NOT ${IS_APPLIER} AND ${holding(OWN_TABLE)}`);

/** The connections of a dump that wait for their flush, or for the global lock. Released workers used mysqldump. */
export const readWaitingDumps = (reader: Reader, user: string): Promise<Holder[]> =>
  readThreads(
    reader,
    `processlist_user = ? AND processlist_info LIKE 'FLUSH %' AND processlist_id IN (
       SELECT processlist_id FROM performance_schema.session_connect_attrs
       WHERE attr_name = 'program_name' AND attr_value IN ('dbabot', 'mysqldump'))`,
    user,
  );

/** An applier that waits for a lock would not stop until it has got it. */
export const isApplierBlocked = async (reader: Reader): Promise<boolean> =>
  (await readThreads(reader, `${IS_APPLIER} AND processlist_state LIKE 'Waiting for % lock'`)).length > 0;
