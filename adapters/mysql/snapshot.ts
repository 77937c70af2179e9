import { isOlder } from '../version.js';
import { ERRNO, hasErrno, queryOne, type Reader } from './connection.js';
import { GtidSet } from './gtid-set.js';
import { Privileges } from './privileges.js';
import { type Channel, readChannels } from './replication.js';
import { readSemiSync, type SemiSync } from './semi-sync.js';
import { OLDEST_SUPPORTED } from './version.js';
import { readWriteMode, type WriteMode } from './write-mode.js';

export interface Snapshot extends WriteMode {
  name: string;
  version: string;
  uuid: string;
  /** `user@host`, as the server matched dbabot's login. */
  account: string;
  variables: Record<string, string>;
  purged: GtidSet;
  channels: Channel[];
  semiSync: SemiSync;
  privileges: Privileges;
  /** `binlog-do-db` and `binlog-ignore-db`, which keep changes from every replica. */
  binlogFilters: string[];
  managedByShell: boolean;
}

/** The server is one that dbabot does not handle. The message names it. */
export class UnsupportedServer extends Error {}

export class MissingPrivileges extends Error {
  constructor(
    readonly account: string,
    readonly missing: string[],
  ) {
    super(`${account} lacks ${missing.join(', ')}`);
  }
}

/** Without PROCESS or EVENT the server hides rows rather than fail, so a check would pass blindly. */
const NEEDED_TO_LOOK = ['PROCESS', 'REPLICATION CLIENT', 'EVENT', 'SELECT ON performance_schema.*'];

const VARIABLES = [
  'version',
  'server_id',
  'server_uuid',
  'gtid_mode',
  'enforce_gtid_consistency',
  'log_bin',
  'log_replica_updates',
  'binlog_format',
  'performance_schema',
  'persisted_globals_load',
  'event_scheduler',
  'offline_mode',
  'basedir',
  'aurora_version',
  'wsrep_on',
];

export async function readSnapshot(reader: Reader, alsoNeeded: string[] = []): Promise<Snapshot> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(
    'SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)',
    [VARIABLES],
  );
  const variables = Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
  const unsupported = nameUnsupported(variables);
  if (unsupported) throw new UnsupportedServer(unsupported);

  const { account, purged } = await queryOne<{ account: string; purged: string }>(
    reader,
    'SELECT CURRENT_USER() AS account, @@global.gtid_purged AS purged',
  );
  const privileges = await Privileges.read(reader);
  const missing = [...NEEDED_TO_LOOK, ...alsoNeeded].filter((privilege) => !privileges.has(privilege));
  if (missing.length > 0) throw new MissingPrivileges(account, missing);

  const group = await reader.query(
    "SELECT 1 FROM performance_schema.replication_group_members WHERE member_state <> 'OFFLINE'",
  );
  if (group.length > 0) throw new UnsupportedServer('Group Replication');

  const version = variables.version ?? '';
  return {
    name: reader.member,
    version,
    uuid: variables.server_uuid ?? '',
    account,
    variables,
    privileges,
    purged: GtidSet.parse(purged),
    channels: await readChannels(reader),
    semiSync: await readSemiSync(reader),
    binlogFilters: await readBinlogFilters(reader, version),
    managedByShell: await isManagedByShell(reader),
    ...(await readWriteMode(reader)),
  };
}

export function nameUnsupported(variables: Record<string, string>): string | undefined {
  const { version = '', basedir = '' } = variables;
  if (variables.wsrep_on === 'ON') return 'Galera';
  if (/mariadb/i.test(version)) return `MariaDB (${version})`;
  if (variables.aurora_version) return 'Amazon Aurora';
  if (basedir.startsWith('/rdsdbbin')) return 'Amazon RDS';
  return isOlder(version, OLDEST_SUPPORTED) ? `MySQL ${version}` : undefined;
}

async function readBinlogFilters(reader: Reader, version: string): Promise<string[]> {
  const sql = isOlder(version, '8.2.0') ? 'SHOW MASTER STATUS' : 'SHOW BINARY LOG STATUS';
  const [row = {}] = await reader.query<Record<string, string>>(sql);
  return ['Binlog_Do_DB', 'Binlog_Ignore_DB']
    .filter((key) => row[key])
    .map((key) => `${key.toLowerCase()}=${row[key]}`);
}

async function isManagedByShell(reader: Reader): Promise<boolean> {
  const schemas = await reader.query(
    "SELECT 1 FROM information_schema.schemata WHERE schema_name = 'mysql_innodb_cluster_metadata'",
  );
  if (schemas.length === 0) return false;
  try {
    // A dissolved set leaves the schema behind, empty.
    return (await reader.query('SELECT 1 FROM mysql_innodb_cluster_metadata.v2_this_instance')).length > 0;
  } catch (error) {
    // Metadata that cannot be read still counts, since a plain switch would leave Router on the old primary.
    if (hasErrno(error, ERRNO.tableAccessDenied, ERRNO.noSuchTable)) return true;
    throw error;
  }
}
