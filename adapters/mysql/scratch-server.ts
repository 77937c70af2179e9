/** A scratch mysqld that is like a member of the cluster. */

import { randomInt } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Address } from '../address.js';
import { formatAddress } from '../address.js';
import { memberOf } from '../cluster.js';
import type { Scratch, ScratchServer } from '../scratch.js';
import type { Bytes } from '../streams.js';
import { feed, findTool, outputOf } from '../tools.js';
import { authoritiesOf } from './clients.js';
import { presentInClone } from './clone.js';
import type { MysqlCluster } from './cluster.js';
import { Connection, NO_TIMEOUT, type Reader } from './connection.js';
import { toLines } from './dump/rows.js';
import { formatOffset, readOffset } from './dump/zones.js';
import { readVariables } from './settings.js';

/** Those that change what a definition or a logged statement means, or what a clone accepts. */
const COPIED_SETTINGS = [
  ...['lower_case_table_names', 'innodb_page_size', 'innodb_default_row_format'],
  ...['character_set_server', 'collation_server', 'character_set_filesystem', 'explicit_defaults_for_timestamp'],
  ...['div_precision_increment', 'default_week_format', 'lc_time_names', 'group_concat_max_len'],
  ...['innodb_ft_min_token_size', 'innodb_ft_max_token_size', 'ngram_token_size'],
];

const ZONE_TABLES = ['', '_name', '_transition', '_transition_type'].map((ending) => `mysql.time_zone${ending}`);

const SETTINGS = [
  'loose-mysqlx=OFF',
  'skip-log-bin',
  'gtid-mode=ON',
  'enforce-gtid-consistency=ON',
  'event-scheduler=OFF',
  'secure-file-priv=NULL',
  'local-infile=ON',
  'wait-timeout=31536000',
  'skip-replica-start',
  // So a physical backup keeps the list of pages that its member had.
  'innodb-buffer-pool-load-at-startup=OFF',
  'innodb-buffer-pool-dump-at-shutdown=OFF',
  'persisted-globals-load=OFF',
  'loose-restrict-fk-on-non-standard-key=OFF',
  'max-allowed-packet=1G',
  'relay-log=relay',
  'relay-log-space-limit=256M',
  // One applier, so that it stops exactly where it is told to.
  'replica-parallel-workers=1',
  'innodb-buffer-pool-size=512M',
  'loose-innodb-redo-log-capacity=128M',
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

/** Without accounts, whoever a view or a routine names as its definer exists. Only the worker can reach the socket. */
const PRIVATE = [
  ...['skip-networking', 'skip-grant-tables', 'auto-generate-certs=OFF'],
  ...['loose-sha256-password-auto-generate-rsa-keys=OFF', 'caching-sha2-password-auto-generate-rsa-keys=OFF'],
];

export interface Origin {
  /** It starts from this data folder, or from one that `archiveOf` has packed. Default: an empty one. */
  folder?: string;
  archive?(): Bytes;
  /** It is to be the recipient of a clone. */
  clones?: boolean;
  /** It is to be the donor of one, and listens here. Its accounts are then those of the backup. */
  donatesAt?: Address;
}

export async function scratchMysql(
  cluster: MysqlCluster,
  like: Reader,
  origin: Origin,
): Promise<ScratchServer<Connection>> {
  const { archive, clones, donatesAt } = origin;
  const isEmpty = !archive && !origin.folder;
  const names = [...COPIED_SETTINGS, ...(clones || !isEmpty ? ['innodb_data_file_path'] : [])];
  const copied = Object.entries(await readVariables(like, names)).map((pair) => pair.join('='));
  const [program, offset] = [await findTool(cluster, 'mysqld'), await readOffset(like, "'SYSTEM'")];
  return {
    command({ folder, socket }) {
      const options = [
        'no-defaults',
        `datadir=${origin.folder ?? join(folder, 'data')}`,
        `tmpdir=${folder}`,
        `socket=${socket}`,
        `pid-file=${join(folder, 'pid')}`,
        // A replica ignores what carries its own ID, and a source drops the older of two replicas that share one.
        `server-id=${randomInt(2 ** 31, 2 ** 32)}`,
        ...(process.getuid?.() === 0 ? ['user=root'] : []),
        ...SETTINGS,
        ...(donatesAt ? [`bind-address=${donatesAt.host}`, `port=${donatesAt.port}`, 'super-read-only=ON'] : PRIVATE),
        ...copied,
      ].map((option) => `--${option}`);
      const start = `exec "$@" ${clones || donatesAt ? '--plugin-load-add=mysql_clone.so' : ''}`;
      // POSIX counts offsets westwards.
      const zone = `TZ=LOCAL${formatOffset(-offset)}`;
      return [
        'env',
        zone,
        'bash',
        '-c',
        isEmpty ? `"$@" --initialize-insecure && ${start}` : start,
        'mysqld',
        program,
        ...options,
      ];
    },
    async prepare({ folder, signal }) {
      if (!archive) return;
      const data = join(folder, 'data');
      await mkdir(data);
      await feed(
        { command: [await findTool(cluster, 'tar'), '--ignore-zeros', '-xf', '-', '-C', data], secrets: [] },
        archive(),
        signal,
      );
    },
    connect: ({ socket }) => Connection.local('The scratch server', socket),
  };
}

/** Each server that starts from it gets an identity of its own. */
export async function archiveOf(folder: string, cluster: MysqlCluster, signal: AbortSignal): Promise<Bytes> {
  const command = [await findTool(cluster, 'tar'), '-cf', '-', '--exclude=./auto.cnf', '-C', folder, '.'];
  return outputOf({ command, secrets: [] }, signal);
}

/** Gives it the member's time zones, and ends the XA transactions that a physical backup found prepared. */
export async function makeLike(server: Connection, member: Connection): Promise<void> {
  await server.change('ALTER INSTANCE DISABLE INNODB REDO_LOG');
  for (const table of ZONE_TABLES) {
    if ((await server.query(`SELECT 1 FROM ${table} LIMIT 1`)).length > 0) continue;
    const lines: Buffer[] = [];
    for await (const rows of member.rows(`SELECT * FROM ${table}`)) lines.push(toLines(rows, rows[0]?.length ?? 0));
    if (lines.length > 0)
      await server.write(`LOAD DATA LOCAL INFILE 'rows' INTO TABLE ${table}`, [], Buffer.concat(lines));
  }
  await server.change('SET GLOBAL time_zone = ?', [(await readVariables(member, ['time_zone'])).time_zone ?? '']);
  for (const { formatID, gtrid_length: length, data } of await server.query<PreparedXa>('XA RECOVER CONVERT XID')) {
    const cut = '0x'.length + 2 * length;
    await server.change(`XA ROLLBACK X'${data.slice(2, cut)}', X'${data.slice(cut)}', ${formatID}`);
  }
}

interface PreparedXa {
  formatID: number;
  gtrid_length: number;
  data: string;
}

/** The member is the donor, and dbabot's own account logs in to it. */
export async function cloneInto(
  server: Connection,
  folder: string,
  scratch: Scratch,
  cluster: MysqlCluster,
  member: string,
): Promise<void> {
  const [{ address }, ca] = [memberOf(cluster, member), join(scratch.folder, 'ca.pem')];
  await server.change('SET GLOBAL clone_valid_donor_list = ?', [formatAddress(address)]);
  await writeFile(ca, authoritiesOf(cluster));
  if (cluster.tls === 'verify') await server.change('SET GLOBAL clone_ssl_ca = ?', [ca]);
  if (cluster.client) await presentInClone(server, cluster.client);
  await server.change(
    `CLONE INSTANCE FROM ?@?:? IDENTIFIED BY ? DATA DIRECTORY = ?${cluster.tls === 'off' ? '' : ' REQUIRE SSL'}`,
    [cluster.user, address.host, address.port, cluster.password, folder],
    NO_TIMEOUT,
  );
}
