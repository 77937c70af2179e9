import { queryOne, type Reader } from './connection.js';
import { GtidSet } from './gtid-set.js';

export async function readExecuted(reader: Reader, timeoutMs?: number): Promise<GtidSet> {
  const sql = 'SELECT @@global.gtid_executed AS executed';
  return GtidSet.parse((await queryOne<{ executed: string }>(reader, sql, [], timeoutMs)).executed);
}

export const readPurged = async (reader: Reader): Promise<GtidSet> =>
  GtidSet.parse((await queryOne<{ purged: string }>(reader, 'SELECT @@global.gtid_purged AS purged')).purged);

/**
 * What a primary has written to its binary log. A replica can hold a transaction that the primary has not finished
 * committing, so comparing with `gtid_executed` alone would now and then call a healthy replica errant.
 */
export async function readLogged(primary: Reader): Promise<GtidSet> {
  const { owned } = await queryOne<{ owned: string }>(primary, 'SELECT @@global.gtid_owned AS owned');
  return GtidSet.parse(`${owned.replace(/#\d+/g, '')},${await readExecuted(primary)}`);
}

/** What a replica has applied, or holds whole in its relay log. */
export async function readReceived(replica: Reader): Promise<GtidSet> {
  const rows = await replica.query<{ received: string }>(
    'SELECT received_transaction_set AS received FROM performance_schema.replication_connection_status',
  );
  return GtidSet.parse([...rows.map(({ received }) => received), await readExecuted(replica)].join(','));
}

/** Whether the member has applied the set by the time that `waitMs` is over. Silence for `marginMs` more is an error. */
export async function awaitApplied(reader: Reader, set: GtidSet, waitMs: number, marginMs = 5000): Promise<boolean> {
  // A timeout of 0 would wait for ever.
  const seconds = Math.max(1, Math.round(waitMs)) / 1000;
  const sql = 'SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?) AS late';
  return (await queryOne<{ late: number }>(reader, sql, [set.toString(), seconds], waitMs + marginMs)).late === 0;
}

export async function countPreparedXa(reader: Reader, timeoutMs?: number): Promise<number> {
  return (await reader.query('XA RECOVER', [], timeoutMs)).length;
}

export interface WriteBlocker {
  id: number;
  user: string;
  host: string;
  seconds: number;
  /** It holds LOCK TABLES, or a transaction-wide write lock, between statements. */
  idle: boolean;
  tables: string;
}

/**
 * Connections that would keep `super_read_only` waiting: it needs the global and commit locks that every running
 * write holds. Their SQL is left unread, because it can hold passwords and customer data.
 */
export async function readWriteBlockers(reader: Reader): Promise<WriteBlocker[]> {
  const rows = await reader.query<Omit<WriteBlocker, 'idle'> & { idle: number }>(`
    SELECT t.processlist_id AS id, COALESCE(t.processlist_user, 'system') AS user,
           COALESCE(t.processlist_host, '') AS host, t.processlist_time AS seconds,
           t.processlist_command = 'Sleep' AS idle,
           COALESCE((SELECT GROUP_CONCAT(DISTINCT o.object_schema, '.', o.object_name SEPARATOR ', ')
                     FROM performance_schema.metadata_locks o
                     WHERE o.owner_thread_id = t.thread_id AND o.object_type = 'TABLE'), '') AS \`tables\`
    FROM performance_schema.threads t
    WHERE t.processlist_id IS NOT NULL AND (t.processlist_command = 'Sleep' OR t.processlist_time >= 2)
      AND t.thread_id IN (SELECT owner_thread_id FROM performance_schema.metadata_locks
                          WHERE object_type IN ('GLOBAL', 'COMMIT') AND lock_type = 'INTENTION_EXCLUSIVE'
                            AND lock_status = 'GRANTED')`);
  // The two tables are not read at one instant, so a short write that has just ended can look like an idle holder.
  return rows.filter((row) => !row.idle || row.tables !== '').map((row) => ({ ...row, idle: row.idle === 1 }));
}

export interface OpenTransaction {
  id: number;
  user: string;
  host: string;
  seconds: number;
}

/** InnoDB gives a transaction's start in the host's time zone, whatever the session's is. */
const OPEN_TRANSACTIONS = `
  SELECT trx_mysql_thread_id AS id, COALESCE(processlist_user, 'system') AS user, COALESCE(processlist_host, '') AS host,
         TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM')) AS seconds
  FROM information_schema.innodb_trx LEFT JOIN performance_schema.threads ON processlist_id = trx_mysql_thread_id`;

/** Whether or not it holds locks: a snapshot alone keeps purge from going on. */
export const readOldestTransaction = async (reader: Reader): Promise<OpenTransaction | undefined> =>
  (await reader.query<OpenTransaction>(`${OPEN_TRANSACTIONS} ORDER BY trx_started LIMIT 1`))[0];

/** Oldest first. A transaction's locks pin the pages that a shrinking pool has to give up. */
export function readLockingTransactions(reader: Reader, olderThanSeconds: number): Promise<OpenTransaction[]> {
  const sql = `${OPEN_TRANSACTIONS} WHERE trx_lock_structs > 0 HAVING seconds >= ? ORDER BY seconds DESC LIMIT 3`;
  return reader.query(sql, [olderThanSeconds]);
}

/** How old each client's open transaction is, in seconds, by the port that the client connects from. */
export async function readTransactionAgesByPort(reader: Reader): Promise<Map<number, number>> {
  const rows = await reader.query<{ port: string; seconds: number }>(
    `SELECT SUBSTRING_INDEX(host, ':', -1) AS port,
       TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM')) AS seconds
     FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id`,
  );
  return new Map(rows.map(({ port, seconds }) => [Number(port), Number(seconds)]));
}
