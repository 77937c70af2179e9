/** What InnoDB is busy with, for a checkup. */
import { queryOne, type Reader } from './connection.js';

export async function readHistoryLength(reader: Reader): Promise<number> {
  const sql =
    "SELECT count AS length FROM information_schema.innodb_metrics WHERE name = 'trx_rseg_history_len' AND status = 'enabled'";
  return Number((await queryOne<{ length: number }>(reader, sql)).length);
}

export interface Latches {
  /** The most waited on first, since the server started. */
  waits: { name: string; seconds: number }[];
  /** The table that writers have waited for longest. The latches of indexes do not name their tables. */
  busiestTable?: string;
}

/** Nothing if the server does not time its latches, as by default it does not. */
export async function readLatches(reader: Reader): Promise<Latches | undefined> {
  const rows = await reader.query<{ name: string; seconds: string }>(
    `SELECT SUBSTRING_INDEX(event_name, '/', -1) AS name, sum_timer_wait / 1e12 AS seconds
     FROM performance_schema.events_waits_summary_global_by_event_name
     JOIN performance_schema.setup_instruments instruments ON instruments.name = event_name
     WHERE event_name RLIKE '^wait/synch/(mutex|rwlock|sxlock)/innodb/' AND enabled = 'YES' AND timed = 'YES'
     ORDER BY sum_timer_wait DESC LIMIT 3`,
  );
  if (rows.length === 0) return undefined;
  const [table] = await reader.query<{ name: string }>(
    `SELECT CONCAT(object_schema, '.', object_name) AS name FROM performance_schema.table_io_waits_summary_by_table
     WHERE sum_timer_write > 0 ORDER BY sum_timer_write DESC LIMIT 1`,
  );
  return { waits: rows.map(({ name, seconds }) => ({ name, seconds: Number(seconds) })), busiestTable: table?.name };
}
