/** The sessions that write a dump and load one. Nothing in them depends on the server's defaults. */

import { type Connection, ERRNO, hasErrno, identifier, type RawRow, type Reader } from '../connection.js';

export type Lane = Pick<Connection, 'member' | 'query' | 'write' | 'rows' | 'destroy'>;

export const UTC = '+00:00';

/** A lane waits for as long as the storage, or a replica, holds it up. */
const PATIENT = 'wait_timeout = 31536000, net_read_timeout = 31536000, net_write_timeout = 31536000';

/** Any value that a column holds is let in again, as it is. */
export const LOADING = `time_zone = '${UTC}', sql_quote_show_create = 1, sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', unique_checks = 0, foreign_key_checks = 0`;

/** Rules for new tables, which would refuse or change an older definition. */
const POLICIES = {
  sql_require_primary_key: 'OFF',
  sql_generate_invisible_primary_key: 'OFF',
  restrict_fk_on_non_standard_key: 'OFF',
  innodb_strict_mode: 'OFF',
  explicit_defaults_for_timestamp: 'ON',
};

/** Only where the server has the variable and the account may set it. What that lets through, the proof finds. */
async function setIfPossible(lane: Reader, settings: Record<string, string>): Promise<void> {
  const rows = await lane.query<{ Variable_name: string; Value: string }>(
    'SHOW SESSION VARIABLES WHERE Variable_name IN (?)',
    [Object.keys(settings)],
  );
  for (const { Variable_name: name, Value: value } of rows) {
    if (value === settings[name]) continue;
    await lane.query('SET SESSION ? = ?', [identifier(name), settings[name] as string]).catch((error: unknown) => {
      if (!hasErrno(error, ERRNO.privilegeNeeded)) throw error;
    });
  }
}

export async function prepareToRead(lane: Reader): Promise<void> {
  await lane.query(
    `SET SESSION ${PATIENT}, time_zone = '${UTC}', sql_quote_show_create = 1, transaction_isolation = 'REPEATABLE-READ'`,
  );
  await setIfPossible(lane, { show_gipk_in_create_table_and_information_schema: 'ON' });
}

export async function prepareToLoad(lane: Reader): Promise<void> {
  await lane.query(`SET SESSION ${PATIENT}, ${LOADING}`);
  await setIfPossible(lane, POLICIES);
}

/** The bytes that the columns hold, in no other character set. Times are in `zone`. */
export async function* readRaw(lane: Lane, sql: string, zone: string = UTC): AsyncGenerator<RawRow[]> {
  await lane.query('SET SESSION character_set_results = binary, time_zone = ?', [zone]);
  yield* lane.rows(sql);
  await lane.query('SET SESSION character_set_results = utf8mb4, time_zone = ?', [UTC]);
}
