import { isOlder } from '../version.js';
import { readCloneStatus } from './clone.js';
import { queryOne, type Reader } from './connection.js';
import type { GaleraState } from './galera-state.js';
import { GtidSet } from './gtid-set.js';
import { Privileges } from './privileges.js';
import { type Channel, readChannels } from './replication.js';
import { isAcknowledging, readSemiSync, type SemiSync } from './semi-sync.js';
import { readVariables } from './settings.js';
import { METADATA_SCHEMA, readShellMetadata, type ShellMetadata } from './shell-metadata.js';
import { OLDEST_SUPPORTED } from './version.js';
import { type PersistedMode, readPersistedMode, readWriteMode, type WriteMode } from './write-mode.js';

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
  /** It is set to give semi-sync acknowledgements, and its receiver does. */
  acknowledges: boolean;
  privileges: Privileges;
  /** `binlog-do-db` and `binlog-ignore-db`, which keep changes from every replica. */
  binlogFilters: string[];
  /** The first few that are not MySQL's own. */
  databases: string[];
  /** A clone has dropped its data, and did not finish. */
  emptied?: boolean;
  persistedMode: PersistedMode;
  shell?: ShellMetadata;
  galera?: GaleraState;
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
  'binlog_transaction_dependency_tracking',
  'replica_parallel_type',
  'replica_preserve_commit_order',
  'performance_schema',
  'persisted_globals_load',
  'event_scheduler',
  'offline_mode',
  'basedir',
  'aurora_version',
  'wsrep_on',
];

export async function readSnapshot(reader: Reader, alsoNeeded: string[] = []): Promise<Snapshot> {
  const variables = await readVariables(reader, VARIABLES);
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
  const semiSync = await readSemiSync(reader);
  return {
    name: reader.member,
    version,
    uuid: variables.server_uuid ?? '',
    account,
    variables,
    privileges,
    purged: GtidSet.parse(purged),
    channels: await readChannels(reader),
    semiSync,
    acknowledges: semiSync.replica === true && (await isAcknowledging(reader)),
    binlogFilters: await readBinlogFilters(reader, version),
    persistedMode: await readPersistedMode(reader),
    ...(await readSchemas(reader)),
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

async function readSchemas(reader: Reader): Promise<Pick<Snapshot, 'databases' | 'emptied' | 'shell'>> {
  const rows = await reader.query<{ name: string }>(
    `SELECT schema_name AS name FROM information_schema.schemata
     WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
     ORDER BY schema_name <> ?, schema_name LIMIT 10`,
    [METADATA_SCHEMA],
  );
  const names = rows.map(({ name }) => name);
  const databases = names.filter((name) => name !== METADATA_SCHEMA);
  // The result of the last clone outlives restarts, and also a later load by hand.
  const clone = databases.length === 0 && (await readCloneStatus(reader));
  const emptied = typeof clone === 'object' && clone.state === 'failed' && clone.wiped;
  return { databases, emptied, shell: names.includes(METADATA_SCHEMA) ? await readShellMetadata(reader) : undefined };
}
