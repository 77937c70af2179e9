/**
 * Every session of a server, with what it waits for. No table of the applications is opened, and `data_locks` is left
 * alone, since reading it holds up every transaction.
 */

import { type LiveSession, STATEMENT_LENGTH, type Wait } from '../live-session.js';
import type { MysqlCluster } from './cluster.js';
import type { Reader } from './connection.js';
import { maskLiterals } from './mask.js';
import { findLockWaits, type MetadataLock, readMetadataLocks } from './metadata-locks.js';

interface Thread {
  thread: number;
  id: number;
  name: string;
  user: string | null;
  host: string | null;
  db: string | null;
  command: string;
  seconds: number | null;
  state: string | null;
  text: string | null;
  statementId: number | null;
  transactionId: number | null;
  transactionSeconds: number | null;
  autocommit: string | null;
}

interface InnodbTransaction {
  id: string;
  session: number;
  seconds: number;
  rowsChanged: number;
  wantedLock: string | null;
  waitSeconds: number | null;
}

/** It has outlived its connection, and holds its locks until XA COMMIT or XA ROLLBACK. */
const PREPARED_XA = '0';

const NUMBERS_STATEMENTS = `SELECT COUNT(*) = 3 FROM performance_schema.setup_consumers WHERE enabled = 'YES'
  AND name IN ('global_instrumentation', 'thread_instrumentation', 'events_statements_current')`;

const THREADS = `
  SELECT t.thread_id AS thread, processlist_id AS id, name, processlist_user AS user, processlist_host AS host,
    processlist_db AS db, processlist_command AS command, processlist_time AS seconds, processlist_state AS state,
    LEFT(COALESCE(processlist_info, s.sql_text), ${STATEMENT_LENGTH}) AS text, 
    IF(instrumented = 'YES' AND (${NUMBERS_STATEMENTS}), COALESCE(s.event_id, 0), NULL) AS statementId,
    x.event_id AS transactionId, x.timer_wait DIV 1000000000000 AS transactionSeconds, x.autocommit AS autocommit
  FROM performance_schema.threads t
    LEFT JOIN performance_schema.events_statements_current s ON s.thread_id = t.thread_id AND s.nesting_event_level = 0
    LEFT JOIN performance_schema.events_transactions_current x ON x.thread_id = t.thread_id AND x.state = 'ACTIVE'
  WHERE processlist_id <> CONNECTION_ID()`;

/** MariaDB's performance_schema is off by default, and nothing else numbers a transaction as it is at this moment. */
const MARIADB_THREADS = `
  SELECT * FROM (
    SELECT COALESCE(thread_id, -tid) AS thread, id, id AS processlist_id, '' AS name, user, SUBSTRING_INDEX(host, ':', 1) AS host,
      db, command, time AS seconds, state, LEFT(info, ${STATEMENT_LENGTH}) AS text, query_id AS statementId,
      NULL AS transactionId, NULL AS transactionSeconds, 'YES' AS autocommit
    FROM information_schema.processlist LEFT JOIN performance_schema.threads ON processlist_id = id
  ) threads WHERE id <> CONNECTION_ID()`;

const threadsOf = ({ isMariadb }: Reader): string => (isMariadb ? MARIADB_THREADS : THREADS);

/** InnoDB gives its times in the host's zone, whatever the session's is. */
const since = (time: string): string =>
  `TIMESTAMPDIFF(SECOND, ${time}, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'))`;

/** InnoDB renews this list only once nobody has read it for 0.1 s. */
const readInnodbTransactions = (reader: Reader): Promise<InnodbTransaction[]> =>
  reader.query(
    `SELECT CAST(trx_id AS CHAR) AS id, trx_mysql_thread_id AS session, ${since('trx_started')} AS seconds,
       trx_rows_modified AS rowsChanged, trx_requested_lock_id AS wantedLock, ${since('trx_wait_started')} AS waitSeconds
     FROM information_schema.innodb_trx`,
  );

/** By session. Each waiter also waits for all that came before it, so of those only one is asked for. */
async function readRowBlockers(reader: Reader, transactions: InnodbTransaction[]): Promise<Map<number, number[]>> {
  const wanted = transactions.flatMap(({ wantedLock }) => wantedLock ?? []);
  if (wanted.length === 0) return new Map();
  const [table, transaction, lock] = reader.isMariadb
    ? ['information_schema.innodb_lock_waits', 'trx_id', 'lock_id']
    : ['performance_schema.data_lock_waits', 'engine_transaction_id', 'engine_lock_id'];
  const rows = await reader.query<{ waiter: string; blocker: string; holder: string }>(
    `SELECT CAST(requesting_${transaction} AS CHAR) AS waiter, CAST(MIN(blocking_${transaction}) AS CHAR) AS blocker,
       IF(CAST(blocking_${lock} AS BINARY) IN (?), 0, blocking_${transaction}) AS holder
     FROM ${table} GROUP BY requesting_${transaction}, holder`,
    [wanted],
  );
  // The thread IDs in that table can name the one that asked for the lock in place of its holder.
  const sessions = new Map(transactions.map(({ id, session }) => [id, session]));
  // MariaDB gives every transaction that has only read this one.
  sessions.delete('0');
  const blockers = new Map<number, number[]>();
  const isHeld = ({ holder }: (typeof rows)[number]): boolean => Number(holder) !== 0;
  for (const row of [...rows.filter(isHeld), ...rows.filter((each) => !isHeld(each))]) {
    const [waiter, blocker] = [sessions.get(row.waiter), sessions.get(row.blocker)];
    if (waiter === undefined || blocker === undefined) continue;
    if (!blockers.has(waiter)) blockers.set(waiter, [blocker]);
    else if (isHeld(row)) blockers.get(waiter)?.push(blocker);
  }
  return blockers;
}

function ownerOf({ name, user, command }: Thread, cluster: MysqlCluster): LiveSession['owner'] {
  if (
    /\/(replica|slave)_|group_rpl/.test(name) ||
    command.startsWith('Binlog Dump') ||
    user === cluster.replication?.user
  )
    return 'replication';
  // The event scheduler is no Daemon any more once it has started an event.
  if (user === null || user === 'system user' || command === 'Daemon' || name.endsWith('/event_scheduler'))
    return 'server';
  return [cluster, cluster.data, cluster.shell].some((account) => account.user === user) ? 'dbabot' : 'client';
}

function sessionOf(thread: Thread, cluster: MysqlCluster, innodb?: InnodbTransaction): LiveSession {
  const running = thread.command !== 'Sleep';
  // The thread's number is part of it, since a connection's is used again after a restart.
  const mark = (event: number | null): string | undefined => (event === null ? undefined : `${thread.thread}:${event}`);
  const transaction = {
    seconds: Math.max(innodb?.seconds ?? 0, Number(thread.transactionSeconds)),
    explicit: !running || thread.autocommit !== 'YES',
    rowsChanged: innodb?.rowsChanged ?? 0,
  };
  return {
    id: String(thread.id),
    owner: ownerOf(thread, cluster),
    user: thread.user ?? 'system',
    host: thread.host ?? '',
    db: thread.db ?? undefined,
    running,
    seconds: Math.max(0, thread.seconds ?? 0),
    statement: thread.text ? maskLiterals(thread.text) : undefined,
    state: thread.state || undefined,
    transaction: innodb || thread.transactionId !== null ? transaction : undefined,
    tables: [],
    work: { statement: mark(thread.statementId), transaction: mark(thread.transactionId) },
  };
}

/** Without its locks, which take much longer to read. */
export async function readSession(reader: Reader, cluster: MysqlCluster, id: string): Promise<LiveSession | undefined> {
  const [thread] = await reader.query<Thread>(`${threadsOf(reader)} AND processlist_id = ?`, [Number(id)]);
  return thread && sessionOf(thread, cluster);
}

export async function readProcesslist(reader: Reader, cluster: MysqlCluster): Promise<LiveSession[]> {
  const threads = await reader.query<Thread>(threadsOf(reader));
  const [locks, transactions] = [await readMetadataLocks(reader), await readInnodbTransactions(reader)];
  const waits = new Waits(threads, locks, await readRowBlockers(reader, transactions));
  const innodb = new Map(transactions.map((each) => [each.session, each]));
  const sessions = threads.map((thread): LiveSession => {
    const own = innodb.get(thread.id);
    const session = sessionOf(thread, cluster, own);
    return { ...session, tables: waits.tablesOf(thread), wait: waits.of(thread, own?.waitSeconds ?? session.seconds) };
  });
  const prepared = sessions.some(({ wait }) => wait?.blockers.includes(PREPARED_XA)) && innodb.get(Number(PREPARED_XA));
  if (!prepared) return sessions;
  const { seconds, rowsChanged } = prepared;
  const transaction = { seconds, rowsChanged, explicit: true };
  const nobody = { owner: 'server', user: 'a prepared XA transaction', host: '', running: false } as const;
  return [...sessions, { id: PREPARED_XA, ...nobody, seconds, transaction, tables: [], work: {} }];
}

const FLUSH = 'Waiting for table flush';
/** All that a server shows which does not instrument its metadata locks. */
const UNNAMED_WAIT = /^Waiting for .*metadata lock$/;

class Waits {
  private readonly ids: Map<number, number>;
  private readonly tables = new Map<number, Set<string>>();
  private readonly forMetadata: ReturnType<typeof findLockWaits>;

  constructor(
    private readonly threads: Thread[],
    locks: MetadataLock[],
    private readonly forRows: Map<number, number[]>,
  ) {
    this.ids = new Map(threads.map(({ thread, id }) => [thread, id]));
    this.forMetadata = findLockWaits(locks);
    for (const { thread, name } of locks.filter(({ scope, granted }) => granted && scope === 'TABLE'))
      this.tables.set(thread, (this.tables.get(thread) ?? new Set<string>()).add(name));
  }

  tablesOf({ thread }: Thread): string[] {
    return [...(this.tables.get(thread) ?? [])];
  }

  of(thread: Thread, seconds: number): Wait | undefined {
    const [rows, metadata] = [this.forRows.get(thread.id), this.forMetadata.get(thread.thread)];
    if (rows) return { for: 'a row lock', seconds, blockers: rows.map(String) };
    if (thread.state === FLUSH) return { for: 'a table flush', seconds, blockers: this.keepingOpen(thread) };
    if (!metadata)
      return UNNAMED_WAIT.test(thread.state ?? '') ? { for: 'a metadata lock', seconds, blockers: [] } : undefined;
    const { scope, name } = metadata.lock;
    const blockers = metadata.blockers.flatMap((each) => this.ids.get(each)?.toString() ?? []);
    // A lock's name is a literal of the application's.
    if (/USER LEVEL|LOCKING SERVICE/.test(scope)) return { for: 'a named lock', seconds, blockers };
    return { for: 'a metadata lock', on: name || `the server (${scope})`, seconds, blockers };
  }

  /** The statements that had a table open before the flush. FLUSH TABLES itself names none. */
  private keepingOpen(waiter: Thread): string[] {
    const wanted = this.tablesOf(waiter);
    const isInWay = (other: Thread): boolean =>
      other.state !== FLUSH &&
      other.command !== 'Sleep' &&
      (other.seconds ?? 0) >= (waiter.seconds ?? 0) &&
      this.tablesOf(other).some((table) => wanted.length === 0 || wanted.includes(table));
    return this.threads.filter(isInWay).map(({ id }) => String(id));
  }
}
