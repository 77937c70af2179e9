/** A server's variables and status, as they are now and as they will be after a restart. */
import { type Changer, identifier, queryOne, type Reader, type Value } from './connection.js';

/** `null` stands for a variable that is not persisted. */
export type Settings = Record<string, string | null>;

/** A numeric variable refuses a number in quotes, and one of JavaScript's would round the largest. */
const typed = (value: string): Value => (/^\d+(\.\d+)?$/.test(value) ? { toSqlString: () => value } : value);

export async function readVariables(reader: Reader, names: string[]): Promise<Record<string, string>> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(
    'SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)',
    [names],
  );
  return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
}

/** Whether statements may spell the names of databases and tables in any case. */
export const foldsCase = async (reader: Reader): Promise<boolean> =>
  (await readVariables(reader, ['lower_case_table_names'])).lower_case_table_names !== '0';

export async function readPersisted(reader: Reader, names: string[]): Promise<Settings> {
  const sql = 'SELECT variable_name AS name, variable_value AS value FROM performance_schema.persisted_variables';
  const rows = reader.isMariadb ? [] : await reader.query<{ name: string; value: string }>(sql);
  return Object.fromEntries(names.map((name) => [name, rows.find((row) => row.name === name)?.value ?? null]));
}

export async function persistForRestart(member: Changer, settings: Settings): Promise<void> {
  for (const [name, value] of Object.entries(settings)) {
    if (value === null) await member.change('RESET PERSIST IF EXISTS ?', [identifier(name)]);
    else await member.change('SET PERSIST_ONLY ? = ?', [identifier(name), typed(value)]);
  }
}

async function readUptimeSeconds(reader: Reader): Promise<number> {
  const [row] = await reader.query<{ Value: string }>("SHOW GLOBAL STATUS LIKE 'Uptime'");
  return Number(row?.Value);
}

/** The server answers OK even when it clamps a value, and says so only in a warning. */
export async function setNow(member: Changer, name: string, value: string): Promise<void> {
  await member.change('SET GLOBAL ? = ?', [identifier(name), typed(value)]);
  const warnings = await member.query<{ Message: string }>('SHOW WARNINGS');
  const now = (await readVariables(member, [name]))[name];
  if (now !== value)
    throw new Error(`${member.member} has ${name} = ${now}, not ${value}. ${warnings[0]?.Message ?? ''}`.trim());
}

async function readNamed(reader: Reader, sql: string): Promise<Record<string, string>> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(sql);
  return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
}

export const readAllVariables = (reader: Reader): Promise<Record<string, string>> =>
  readNamed(reader, 'SHOW GLOBAL VARIABLES');

export const readStatus = (reader: Reader): Promise<Record<string, string>> => readNamed(reader, 'SHOW GLOBAL STATUS');

/** The server marks a variable as changed when any session sets its own copy, and clients do that to these all the time. */
const SET_BY_CLIENTS =
  /^(autocommit|time_zone|max_execution_time|group_concat_max_len|information_schema_stats_expiry|terminology_use_previous|(sql|character_set|collation|transaction|session_track)_.*|.*_checks|(net_read|net_write|wait|lock_wait|innodb_lock_wait)_timeout)$/;

/** Runs set these for a while and put them back, and the server remembers only that they were set. */
const SET_BY_RUNS = /^(clone_.*|local_infile|innodb_buffer_pool_(dump_pct|dump_now|load_now))$/;

/** The variables that were set while the server ran, and that a restart would forget. */
export async function readUnpersisted(reader: Reader): Promise<string[]> {
  const rows = await reader.query<{ name: string; ours: number | null }>(
    reader.isMariadb
      ? `SELECT LOWER(variable_name) AS name, 1 AS ours FROM information_schema.system_variables
         WHERE global_value_origin = 'SQL'`
      : `SELECT variable_name AS name, CAST(set_user AS BINARY) = CAST(SUBSTRING_INDEX(USER(), '@', 1) AS BINARY) AS ours
         FROM performance_schema.variables_info WHERE variable_source = 'DYNAMIC'`,
  );
  const names = rows.filter(({ name, ours }) => !(ours && SET_BY_RUNS.test(name))).map(({ name }) => name);
  if (names.length === 0) return [];
  const [now, persisted] = [await readVariables(reader, names), await readPersisted(reader, names)];
  return names
    .filter((name) => now[name] !== undefined && now[name] !== persisted[name])
    .filter((name) => persisted[name] !== null || !SET_BY_CLIENTS.test(name));
}

/** In epoch seconds. By way of NOW() it would be an hour early in the hour that repeats when summer time ends. */
export const readClock = async (reader: Reader): Promise<number> =>
  Number((await queryOne<{ now: number }>(reader, 'SELECT @@timestamp AS now')).now);

/** By the server's own clock, in epoch seconds. */
export async function readBoot(reader: Reader): Promise<{ now: number; bootedAt: number }> {
  const uptime = await readUptimeSeconds(reader);
  const now = Math.floor(await readClock(reader));
  return { now, bootedAt: now - uptime };
}

export async function readConnections(reader: Reader): Promise<{ open: number; limit: number }> {
  const { open, most } = await queryOne<{ open: string; most: number }>(
    reader,
    `SELECT variable_value AS open, @@max_connections AS most
     FROM ${reader.isMariadb ? 'information' : 'performance'}_schema.global_status WHERE variable_name = 'Threads_connected'`,
  );
  return { open: Number(open), limit: most };
}
