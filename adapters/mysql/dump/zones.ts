/**
 * A generated column, an index on an expression or a CHECK is computed again as a row is loaded, in the session's time
 * zone. So each row is loaded at the offset from UTC that gives what it holds. Offsets are in minutes, and need no
 * time zone tables.
 */

import type { Column } from '../columns.js';
import { queryOne, quoted, type Reader } from '../connection.js';
import { NAME } from './definition.js';

const COMPUTES = / GENERATED ALWAYS AS | CHECK \(|^ {2}[A-Z ]*KEY .*[(,]\(/m;
const STORED = new RegExp(`^ {2}(${NAME}) .*? GENERATED ALWAYS AS \\((.*?)\\) STORED`, 'gm');
/** Every one that is in use anywhere. */
const OFFSETS = Array.from({ length: 105 }, (_, index) => 15 * index - 720);

export const formatOffset = (minutes: number): string =>
  `${minutes < 0 ? '-' : '+'}${new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)}`;

const offsetAt = (utc: string, zone: string): string =>
  `TIMESTAMPDIFF(MINUTE, ${utc}, CONVERT_TZ(${utc}, '+00:00', ${zone}))`;

export const readOffset = async (reader: Reader, zone: '@@global.time_zone' | "'SYSTEM'"): Promise<number> =>
  Number((await queryOne<{ now: number }>(reader, `SELECT ${offsetAt('UTC_TIMESTAMP()', zone)} AS now`)).now);

/**
 * A replica computes them again too, in the zone that the binary log gives for the transaction. The log gives one only
 * if it was used before the first row was written, which a row without a time does not do. So this uses it.
 */
export const usingZone = (value: string): string => `IF(HOUR(NOW()) < 24, ${value}, NULL)`;

export interface Zoning {
  /** The offset at which the table is read. */
  usual: number;
  /** SQL for a row's own offset, where that can be another. The table is called `t`. */
  ofRow?: string;
  /** Something is computed as a row is loaded. */
  matters: boolean;
}

export function zoningOf(definition: string, columns: Column[], serversOffset: number): Zoning {
  if (!COMPUTES.test(definition)) return { usual: 0, matters: false };
  const [usual, matters] = [serversOffset, true];
  const times = columns.flatMap(({ name, type, generated }) =>
    type === 'timestamp' && !generated ? quoted(name) : [],
  );
  if (times.length === 0) return { usual, matters };

  const shifted = (time: string, offset: string): string => `t.${time} + INTERVAL (${offset}) - (${usual}) MINUTE`;
  const servers = `COALESCE(${times.map((time) => offsetAt(shifted(time, '0'), '@@global.time_zone'))}, ${usual})`;
  const stored = [...definition.matchAll(STORED)].filter(([, , sql]) => times.some((time) => sql?.includes(time)));
  if (stored.length === 0) return { usual, matters, ofRow: servers };

  const timesAt = (offset: string): string => `(SELECT ${times.map((time) => `${shifted(time, offset)} AS ${time}`)})`;
  const agrees = stored.map(([, column, sql]) => `t.${column} <=> (${sql})`).join(' AND ');
  const others = `(SELECT dbabot_offset
    FROM JSON_TABLE('[${[usual, 0, ...OFFSETS]}]', '$[*]' COLUMNS (dbabot_offset INT PATH '$')) offsets,
      LATERAL ${timesAt('dbabot_offset')} shifted WHERE ${agrees} LIMIT 1)`;
  return {
    usual,
    matters,
    ofRow: `IF((SELECT ${agrees} FROM ${timesAt(servers)} shifted), ${servers}, COALESCE(${others}, ${servers}))`,
  };
}
