/** The variables that dbabot may set, and the values that each takes. Roles, replication and identity are never among them. */
import { formatSize, parseSize } from '../../../adapters/units.js';

export interface Variable {
  /** Completes the sentence "expected ...". */
  takes: string;
  /** The value as the server shows it, or nothing if it is not one. */
  parse(text: string): string | undefined;
  /** Connections that are open keep their old value. */
  perSession?: boolean;
}

const [KB, MB, GB] = [1024, 1024 ** 2, 1024 ** 3];
const group = (amount: number): string => amount.toLocaleString('en-US');

const whole = (least: number, most: number): Variable => ({
  takes: `a whole number from ${group(least)} to ${group(most)}`,
  parse: (text) =>
    /^\d{1,15}$/.test(text) && Number(text) >= least && Number(text) <= most ? String(Number(text)) : undefined,
});

const decimal = (least: number, most: number): Variable => ({
  takes: `a number from ${least} to ${group(most)}`,
  parse: (text) =>
    /^\d{1,9}(\.\d{1,6})?$/.test(text) && Number(text) >= least && Number(text) <= most
      ? Number(text).toFixed(6)
      : undefined,
});

/** The server would round anything that is no multiple of `step`. */
const bytes = (least: number, most: number, step = KB): Variable => ({
  takes: `a size from ${formatSize(least)} to ${formatSize(most)}, in steps of ${formatSize(step)}`,
  parse(text) {
    const size = /^\d{1,15}$/.test(text) ? Number(text) : (parseSize(text) ?? -1);
    return size >= least && size <= most && size % step === 0 ? String(size) : undefined;
  },
});

const oneOf = (...values: string[]): Variable => ({
  takes: new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(values),
  parse: (text) =>
    values.find((value) => value.toLowerCase().replaceAll('-', ' ') === text.toLowerCase().replaceAll('-', ' ')),
});

const flag: Variable = {
  takes: 'ON or OFF',
  parse: (text) => (/^(on|1|true|yes)$/i.test(text) ? 'ON' : /^(off|0|false|no)$/i.test(text) ? 'OFF' : undefined),
};

const perSession = (variable: Variable): Variable => ({ ...variable, perSession: true });

export const IO_CAPACITY = whole(100, 1_000_000);
export const REDO_CAPACITY = bytes(8 * MB, 128 * GB, MB);

export const DYNAMIC: Record<string, Variable> = {
  binlog_expire_logs_seconds: whole(3600, 366 * 86_400),
  innodb_adaptive_flushing: flag,
  innodb_adaptive_hash_index: flag,
  innodb_buffer_pool_dump_at_shutdown: flag,
  innodb_buffer_pool_dump_pct: whole(1, 100),
  innodb_flush_log_at_trx_commit: whole(0, 2),
  innodb_flush_neighbors: whole(0, 2),
  innodb_io_capacity: IO_CAPACITY,
  innodb_io_capacity_max: IO_CAPACITY,
  innodb_lock_wait_timeout: perSession(whole(1, 86_400)),
  innodb_log_buffer_size: bytes(MB, GB, MB),
  innodb_lru_scan_depth: whole(100, 100_000),
  innodb_max_dirty_pages_pct: decimal(1, 99),
  innodb_print_all_deadlocks: flag,
  innodb_redo_log_capacity: REDO_CAPACITY,
  innodb_stats_on_metadata: flag,
  innodb_thread_concurrency: whole(0, 1000),
  interactive_timeout: perSession(whole(60, 31_536_000)),
  join_buffer_size: perSession(bytes(128 * KB, 64 * MB)),
  long_query_time: perSession(decimal(0, 3600)),
  max_connect_errors: whole(1, 1_000_000_000),
  max_connections: whole(20, 100_000),
  max_heap_table_size: perSession(bytes(MB, 4 * GB)),
  slow_query_log: flag,
  sort_buffer_size: perSession(bytes(32 * KB, 64 * MB)),
  sync_binlog: whole(0, 100_000),
  table_definition_cache: whole(400, 524_288),
  table_open_cache: whole(400, 524_288),
  thread_cache_size: whole(0, 16_384),
  tmp_table_size: perSession(bytes(MB, 4 * GB)),
  transaction_isolation: perSession(oneOf('READ-COMMITTED', 'REPEATABLE-READ')),
  wait_timeout: perSession(whole(60, 31_536_000)),
};

/** These take a restart. */
export const STATIC: Record<string, Variable> = {
  innodb_autoinc_lock_mode: whole(0, 2),
  innodb_buffer_pool_instances: whole(1, 64),
  innodb_doublewrite_files: whole(2, 256),
  innodb_doublewrite_pages: whole(4, 512),
  innodb_flush_method: oneOf('O_DIRECT', 'O_DIRECT_NO_FSYNC', 'fsync'),
  innodb_page_cleaners: whole(1, 64),
  innodb_purge_threads: whole(1, 32),
  innodb_read_io_threads: whole(1, 64),
  innodb_write_io_threads: whole(1, 64),
  table_open_cache_instances: whole(1, 64),
};

/** Roles, replication, identity, the integrity of data, code that the server runs, and what has a runbook of its own. */
const CLOSED =
  /^((super_)?read_only|offline_mode|pxc_maint_mode|wsrep_(on|desync|reject_queries|(provider|cluster|node|sst|start|notify).*)|transaction_read_only|server_(id|uuid)|.*gtid.*|log_bin.*|sql_log_bin|binlog_format|rpl_semi_sync_.*|sql_(replica|slave)_skip_counter|(replica|slave)_exec_mode|relay_log_purge|group_replication_.*|clone_.*|innodb_buffer_pool_size|init_(connect|replica|slave)|.*_file|.*_pwd)$/;

export const OPEN_VARIABLE =
  'a variable that is not about roles, replication, identity, files or the size of the buffer pool';

const spelt = (typed: string): string => typed.trim().toLowerCase().replaceAll('-', '_');

/** For a cluster's own additions to the list. */
export const parseOpenVariable = (typed: string): string | undefined =>
  /^[a-z][\w.]{0,63}$/.test(spelt(typed)) && !CLOSED.test(spelt(typed)) ? spelt(typed) : undefined;

/** Only the server knows what such a one takes. */
export const UNTYPED: Variable = {
  takes: 'a number, a size or up to 200 letters, digits and signs',
  parse: (text) => (/^[\w.,=:+/ -]{1,200}$/.test(text) ? text : undefined),
};

/** The value as the server will show it, going by how it shows the present one. */
export function spellLike(now: string, value: string): string {
  if (/^(ON|OFF)$/.test(now)) return flag.parse(value) ?? value.toUpperCase();
  if (/^\d+\.\d{6}$/.test(now) && /^[\d.]+$/.test(value)) return Number(value).toFixed(6);
  if (/^\d+$/.test(now)) return String(parseSize(value) ?? value);
  return now === now.toUpperCase() ? value.toUpperCase() : value;
}

/** As in an option file, dashes and letter case do not matter. */
export function lookUp(allowed: Record<string, Variable>, typed: string): string | undefined {
  const name = spelt(typed);
  return Object.hasOwn(allowed, name) ? name : undefined;
}

const LOSSES: Record<string, string> = {
  innodb_flush_log_at_trx_commit: 'a crash can lose about a second of acknowledged commits',
  sync_binlog: 'a crash of the host can lose commits from the binary log, which replicas then never get',
};

export const DURABILITY = Object.keys(LOSSES);

/** What a value costs in durability, if anything. */
export const durabilityLoss = (name: string, value: string): string | undefined =>
  value === '1' ? undefined : LOSSES[name];
