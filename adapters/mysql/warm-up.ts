/** What is in a buffer pool, and ways of filling one before it is needed. */

import type { Changer, Reader } from './connection.js';
import { queryOne, quoted, ServerError } from './connection.js';
import { DICTIONARY_TIMEOUT_MS } from './databases.js';

export interface Transfer {
  state: 'not-started' | 'under-way' | 'completed' | 'failed';
  text: string;
}

export async function readTransfer(reader: Reader, what: 'dump' | 'load'): Promise<Transfer> {
  const [row] = await reader.query<{ Value: string }>('SHOW GLOBAL STATUS LIKE ?', [
    `Innodb_buffer_pool_${what}_status`,
  ]);
  const text = row?.Value ?? '';
  if (text === '' || /not started/i.test(text)) return { state: 'not-started', text };
  if (/completed/i.test(text)) return { state: 'completed', text };
  return { state: /^(dumping|loading|loaded)/i.test(text) ? 'under-way' : 'failed', text };
}

export const startTransfer = (member: Changer, what: 'dump' | 'load'): Promise<void> =>
  member.change(`SET GLOBAL innodb_buffer_pool_${what}_now = ON`);

export async function readPool(reader: Reader): Promise<{ bytes: number; usedBytes: number }> {
  const { pages, used, size } = await queryOne<Record<'pages' | 'used' | 'size', number>>(
    reader,
    'SELECT SUM(pool_size) AS pages, SUM(database_pages) AS used, @@innodb_page_size AS size FROM information_schema.innodb_buffer_pool_stats',
  );
  return { bytes: pages * size, usedBytes: used * size };
}

export interface CachedIndex {
  /** The same on every member. */
  key: string;
  db: string;
  table: string;
  index: string;
  pages: number;
}

/** The largest first. InnoDB keeps these counts, so unlike a look at the pages themselves it costs nothing. */
export async function readCachedIndexes(reader: Reader): Promise<CachedIndex[]> {
  const rows = await reader.query<{ path: string; index: string; pages: string }>(
    `SELECT SUBSTRING_INDEX(t.name, '#p#', 1) AS path, i.name AS \`index\`, SUM(n_cached_pages) AS pages
     FROM information_schema.innodb_cached_indexes c JOIN information_schema.innodb_indexes i USING (index_id)
       JOIN information_schema.innodb_tables t USING (table_id)
     WHERE t.name NOT LIKE 'mysql/%' GROUP BY 1, 2 HAVING pages > 1 ORDER BY 3 DESC`,
    [],
    DICTIONARY_TIMEOUT_MS,
  );
  return rows.map(({ path, index, pages }) => {
    const [db = '', table = ''] = path.split('/');
    return { key: `${path}/${index}`, db, table, index, pages: Number(pages) };
  });
}

/**
 * Reads about as many pages as `index` says, from its end, since new rows tend to be the wanted ones. One that is gone, or
 * cannot be scanned, is passed over.
 */
export async function scanIndex(
  reader: Reader,
  { db, table, index, pages }: CachedIndex,
  limitMs: number,
): Promise<void> {
  const [first] = await reader.query<{ name: string | null }>(
    `SELECT column_name AS name FROM information_schema.statistics
     WHERE table_schema = ? AND table_name = ? AND index_name = ? AND seq_in_index = 1 AND index_type = 'BTREE'`,
    [db, table, index],
  );
  const [{ density } = { density: 0 }] = await reader.query<{ density: number | null }>(
    `SELECT SUM(n_rows) / SUM(stat_value) AS density FROM mysql.innodb_index_stats JOIN mysql.innodb_table_stats USING (database_name, table_name)
     WHERE database_name = ? AND SUBSTRING_INDEX(table_name, '#p#', 1) = ? AND index_name = ? AND stat_name = 'n_leaf_pages'`,
    [db, table, index],
  );
  if (!first?.name) return;
  const [column, rows] = [quoted(first.name), Math.ceil(pages * Math.max(1, Number(density)))];
  const sql = `SELECT /*+ MAX_EXECUTION_TIME(${Math.max(1, Math.ceil(limitMs))}) */ ${column} IS NULL
    FROM ${quoted(db, table)} FORCE INDEX (${quoted(index)}) ORDER BY ${column} DESC LIMIT ${rows}, 1`;
  await reader.query(sql, [], limitMs + 10_000).catch((error: unknown) => {
    if (!(error instanceof ServerError)) throw error;
  });
}
