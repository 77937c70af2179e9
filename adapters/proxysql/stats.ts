/** A proxy's settings, and what its clients are doing. */

import type { Address } from '../address.js';
import { type Admin, literal } from './admin.js';

export interface ProxySettings {
  version: string;
  readOnly: boolean;
  /** How long it holds a query for which there is no server. */
  holdLimitMs: number;
  /** For how many queries a session keeps its connection after an AUTO_INCREMENT insert. */
  autoIncrementDelay: number;
  /** The nodes of its ProxySQL Cluster, itself among them. */
  peers: number;
}

export const HOLD_LIMIT = 'mysql-connect_timeout_server_max';
export const AUTO_INCREMENT_DELAY = 'mysql-auto_increment_delay_multiplex';

export async function readSettings(admin: Admin): Promise<ProxySettings> {
  const names = ['admin-version', 'admin-read_only', HOLD_LIMIT, AUTO_INCREMENT_DELAY];
  const rows = await admin.query<'name' | 'value'>(
    `SELECT variable_name AS name, variable_value AS value FROM runtime_global_variables WHERE variable_name IN (${names.map(literal)})
     UNION ALL SELECT 'peers', COUNT(*) FROM runtime_proxysql_servers`,
  );
  const [version, readOnly, holdLimit, delay, peers] = [...names, 'peers'].map(
    (name) => rows.find((row) => row.name === name)?.value ?? '',
  );
  return {
    version: version ?? '',
    readOnly: readOnly === 'true',
    holdLimitMs: Number(holdLimit),
    autoIncrementDelay: Number(delay),
    peers: Number(peers),
  };
}

async function readPool(admin: Admin, condition: string): Promise<{ used: number; online: number }> {
  const [row] = await admin.query<'used' | 'online'>(
    `SELECT SUM(ConnUsed) AS used, SUM(status = 'ONLINE') AS online FROM stats_mysql_connection_pool WHERE ${condition}`,
  );
  return { used: Number(row?.used), online: Number(row?.online) };
}

/** The connections that clients are using, and the servers that could give them more. */
export const readHostgroupUse = (admin: Admin, hostgroup: number): ReturnType<typeof readPool> =>
  readPool(admin, `hostgroup = ${hostgroup}`);

export const readServerUse = (admin: Admin, addresses: Address[]): ReturnType<typeof readPool> =>
  readPool(
    admin,
    addresses.map(({ host, port }) => `(srv_host = ${literal(host)} AND srv_port = ${port})`).join(' OR '),
  );

/** A client that has a connection to a server. */
export interface ProxySession {
  id: number;
  user: string;
  host: string;
  /** At the proxy's end of that connection. */
  localPort: number;
  running: boolean;
  ms: number;
  /** Why ProxySQL will not give the connection to another client. It does not show transactions or AUTO_INCREMENT here. */
  pins: string[];
}

const PINS: [flags: number, why: string][] = [
  [0x4, 'a user or @@ variable'],
  [0x8, 'PREPARE'],
  [0x10, 'LOCK TABLES'],
  [0x20, 'a temporary table'],
  [0x40, 'GET_LOCK'],
  [0x100, 'sql_log_bin=0'],
  [0x200, 'SQL_CALC_FOUND_ROWS'],
  [0x400, 'a hostgroup that does not multiplex'],
  [0x800, 'a savepoint'],
  [0x1000, 'a warning that it has not read'],
];
const NO_MULTIPLEX = 0x80;

export async function readProxySessions(admin: Admin, hostgroup: number): Promise<ProxySession[]> {
  const rows = await admin.query<'id' | 'user' | 'host' | 'port' | 'command' | 'ms' | 'flags'>(
    `SELECT SessionID AS id, user, cli_host AS host, l_srv_port AS port, command, time_ms AS ms, status_flags AS flags
     FROM stats_mysql_processlist WHERE hostgroup = ${hostgroup} AND srv_host IS NOT NULL ORDER BY SessionID`,
  );
  return rows.map(({ id, user, host, port, command, ms, flags }) => {
    const pins = PINS.flatMap(([flag, why]) => (Number(flags) & flag ? why : []));
    if (pins.length === 0 && Number(flags) & NO_MULTIPLEX) pins.push('a system variable or a query rule');
    return {
      ...{ id: Number(id), user: user ?? '', host: host ?? '', localPort: Number(port) },
      ...{ running: command !== 'Sleep', ms: Number(ms), pins },
    };
  });
}

/** ProxySQL's own error for a query that it has held for too long. */
const HELD_TOO_LONG = 9001;

/** By error number, since the proxy's start. The timeouts are those of all its hostgroups. */
export async function readErrorCounts(admin: Admin, hostgroup: number): Promise<Map<number, number>> {
  const rows = await admin.query<'errno' | 'amount'>(
    `SELECT errno, SUM(count_star) AS amount FROM stats_mysql_errors WHERE hostgroup = ${hostgroup} GROUP BY errno
     UNION ALL SELECT ${HELD_TOO_LONG}, Variable_Value FROM stats_mysql_global WHERE Variable_Name = 'max_connect_timeouts'`,
  );
  return new Map(rows.map(({ errno, amount }) => [Number(errno), Number(amount)]));
}
