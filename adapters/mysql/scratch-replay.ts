/** Has a scratch server apply a member's binary logs, as a replica would. */

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { memberOf } from '../cluster.js';
import type { Scratch } from '../scratch.js';
import { isOlder } from '../version.js';
import { authoritiesOf } from './clients.js';
import type { MysqlCluster } from './cluster.js';
import type { Connection, Reader } from './connection.js';
import type { GtidSet } from './gtid-set.js';
import { readVariables } from './settings.js';
import type { Name } from './statement.js';

export interface Replay {
  source: string;
  databases: string[];
  /** Only these of their tables. */
  tables?: Name[];
  /** What it has, and what it is to pass over. */
  done: GtidSet;
  last: string;
  /** A row that is there already is overwritten, and one that is missing is passed over. */
  overwrites: boolean;
}

/** Unlike mysqlbinlog's --database, a replica's table filter does not go by the connection's default schema. */
export async function startReplay(
  server: Connection,
  { folder }: Scratch,
  cluster: MysqlCluster,
  { source, databases, tables, done, last, overwrites }: Replay,
): Promise<void> {
  const { host, port } = memberOf(cluster, source).address;
  const [ca, verifies] = [join(folder, 'ca.pem'), cluster.tls === 'verify'];
  await writeFile(ca, authoritiesOf(cluster));
  const literally = (name: string): string => name.replace(/[\\%_]/g, '\\$&');
  const patterns =
    tables?.map(({ db, table }) => literally(`${db}.${table}`)) ?? databases.map((db) => `${literally(db)}.%`);
  // One that began as a physical backup has GTIDs already.
  const { version = '' } = await readVariables(server, ['version']);
  await server.change(isOlder(version, '8.2.0') ? 'RESET MASTER' : 'RESET BINARY LOGS AND GTIDS');
  await server.change('SET GLOBAL gtid_purged = ?', [done.toString()]);
  await server.change('SET GLOBAL replica_exec_mode = ?', [overwrites ? 'IDEMPOTENT' : 'STRICT']);
  await server.change('CHANGE REPLICATION FILTER REPLICATE_WILD_DO_TABLE = (?)', [patterns]);
  await server.change(
    `CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = ?,
       SOURCE_SSL_CA = ?, SOURCE_SSL_VERIFY_SERVER_CERT = ?, GET_SOURCE_PUBLIC_KEY = ?, SOURCE_CONNECT_RETRY = 1,
       SOURCE_RETRY_COUNT = 30`,
    [host, port, Number(cluster.tls !== 'off'), verifies ? ca : '', Number(verifies), Number(cluster.tls === 'off')],
  );
  if (cluster.client)
    await server.change('CHANGE REPLICATION SOURCE TO SOURCE_SSL_CERT = ?, SOURCE_SSL_KEY = ?', [
      cluster.client.certFile,
      cluster.client.keyFile,
    ]);
  // Given here, the password is not written to the scratch server's disk.
  const { user, password } = cluster.data;
  await server.change('START REPLICA UNTIL SQL_AFTER_GTIDS = ? USER = ? PASSWORD = ?', [last, user, password]);
}

/** Its message is left out, since that quotes the row or the statement. */
export async function readReplayFailure(server: Reader): Promise<{ gtid: string; errno: number } | undefined> {
  const [row] = await server.query<{ gtid: string; errno: number }>(
    `SELECT applying_transaction AS gtid, last_error_number AS errno
     FROM performance_schema.replication_applier_status_by_worker WHERE last_error_number <> 0`,
  );
  return row;
}
