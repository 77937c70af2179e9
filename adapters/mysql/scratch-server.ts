/** A scratch mysqld, and having it apply a member's binary logs as a replica would. */
import { randomInt } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { memberOf } from '../cluster.js';
import type { Scratch, ScratchServer } from '../scratch.js';
import { findTool } from '../tools.js';
import { authoritiesOf } from './clients.js';
import type { MysqlCluster } from './cluster.js';
import { Connection, type Reader } from './connection.js';
import type { GtidSet } from './gtid-set.js';
import { readVariables } from './settings.js';

/** Those that change what a dump or a statement means, and cannot be set for a session. */
const COPIED_SETTINGS = ['lower_case_table_names', 'innodb_page_size', 'innodb_default_row_format'];

const SETTINGS = [
  'skip-networking',
  'loose-mysqlx=OFF',
  'skip-log-bin',
  'gtid-mode=ON',
  'enforce-gtid-consistency=ON',
  'event-scheduler=OFF',
  'secure-file-priv=NULL',
  'max-allowed-packet=1G',
  'relay-log=relay',
  'relay-log-space-limit=256M',
  // One applier, so that it stops exactly where it is told to.
  'replica-parallel-workers=1',
  'innodb-buffer-pool-size=512M',
  'loose-innodb-redo-log-capacity=256M',
  'innodb-strict-mode=OFF',
  // After a crash it is thrown away, not recovered.
  'innodb-flush-log-at-trx-commit=0',
  'innodb-doublewrite=OFF',
  'innodb-use-native-aio=OFF',
  'innodb-log-writer-threads=OFF',
  'performance-schema-digests-size=0',
  'performance-schema-error-size=0',
  'performance-schema-events-statements-history-long-size=0',
];

export async function scratchMysql(cluster: MysqlCluster, like: Reader): Promise<ScratchServer<Connection>> {
  const program = await findTool(cluster, 'mysqld');
  const copied = Object.entries(await readVariables(like, COPIED_SETTINGS)).map((pair) => pair.join('='));
  return {
    command({ folder, socket }) {
      const options = [
        'no-defaults',
        `datadir=${join(folder, 'data')}`,
        `tmpdir=${folder}`,
        `socket=${socket}`,
        // A replica ignores what carries its own ID, and a source drops the older of two replicas that share one.
        `server-id=${randomInt(2 ** 31, 2 ** 32)}`,
        ...(process.getuid?.() === 0 ? ['user=root'] : []),
        ...SETTINGS,
        ...copied,
      ].map((option) => `--${option}`);
      return ['bash', '-c', '"$@" --initialize-insecure && exec "$@"', 'mysqld', program, ...options];
    },
    connect: ({ socket }) => Connection.local('The scratch server', socket),
  };
}

export interface Replay {
  source: string;
  databases: string[];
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
  { source, databases, done, last, overwrites }: Replay,
): Promise<void> {
  const { host, port } = memberOf(cluster, source).address;
  const [ca, verifies] = [join(folder, 'ca.pem'), cluster.tls === 'verify'];
  await writeFile(ca, authoritiesOf(cluster));
  const patterns = databases.map((db) => `${db.replace(/[\\%_]/g, '\\$&')}.%`);
  await server.change('SET GLOBAL gtid_purged = ?', [done.toString()]);
  await server.change('SET GLOBAL replica_exec_mode = ?', [overwrites ? 'IDEMPOTENT' : 'STRICT']);
  await server.change('CHANGE REPLICATION FILTER REPLICATE_WILD_DO_TABLE = (?)', [patterns]);
  await server.change(
    `CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = ?,
       SOURCE_SSL_CA = ?, SOURCE_SSL_VERIFY_SERVER_CERT = ?, GET_SOURCE_PUBLIC_KEY = ?, SOURCE_CONNECT_RETRY = 1,
       SOURCE_RETRY_COUNT = 30`,
    [host, port, Number(cluster.tls !== 'off'), verifies ? ca : '', Number(verifies), Number(cluster.tls === 'off')],
  );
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
