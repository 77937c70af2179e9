/** What a replica's threads are at, for whoever asks why it is behind. */

import { queryOne, type Reader } from './connection.js';

export interface Applying {
  /** The connection ID of the thread. */
  session: string;
  gtid: string;
  seconds: number;
}

/** The longest first. */
export async function readApplying(reader: Reader): Promise<Applying[]> {
  const rows = await reader.query<Applying>(
    `SELECT CAST(processlist_id AS CHAR) AS session, applying_transaction AS gtid,
       @@timestamp - UNIX_TIMESTAMP(applying_transaction_start_apply_timestamp) AS seconds
     FROM performance_schema.replication_applier_status_by_worker JOIN performance_schema.threads USING (thread_id)
     WHERE applying_transaction <> '' ORDER BY seconds DESC`,
  );
  return rows.map((row) => ({ ...row, seconds: Number(row.seconds) }));
}

/** How long ago the receiver was last known to have all that there was. `sourceClock` is in epoch seconds. */
export async function readReceiverAge(reader: Reader, sourceClock: number): Promise<number | undefined> {
  // A source sends heartbeats only while it has nothing else to send.
  const ages = await queryOne<Record<'queued' | 'heartbeat', string | null>>(
    reader,
    `SELECT ? - NULLIF(UNIX_TIMESTAMP(last_queued_transaction_immediate_commit_timestamp), 0) AS queued,
       @@timestamp - NULLIF(UNIX_TIMESTAMP(last_heartbeat_timestamp), 0) AS heartbeat
     FROM performance_schema.replication_connection_status`,
    [sourceClock],
  );
  const known = Object.values(ages).flatMap((age) => (age === null ? [] : Number(age)));
  return known.length > 0 ? Math.min(...known) : undefined;
}

/** Whether a replica can find each of its rows at once: by a primary key, or a unique one that takes no NULL. */
export async function hasRowKey(reader: Reader, table: string): Promise<boolean> {
  const keys = await reader.query(
    `SELECT 1 FROM information_schema.statistics WHERE table_schema = SUBSTRING_INDEX(?, '.', 1)
       AND CONCAT(table_schema, '.', table_name) = ? AND non_unique = 0 GROUP BY index_name HAVING MAX(nullable) = ''`,
    [table, table],
  );
  return keys.length > 0;
}
