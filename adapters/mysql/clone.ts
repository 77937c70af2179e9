import { type Address, formatAddress } from '../address.js';
import type { Account } from '../cluster.js';
import { isOlder, seriesOf } from '../version.js';
import type { CertificateFiles } from './cluster.js';
import { type Changer, ERRNO, hasErrno, type Reader } from './connection.js';
import { readVariables } from './settings.js';
import { readWriteMode } from './write-mode.js';

/** The data is complete, but nothing started the server again. */
export const ERRNO_NO_SUPERVISOR = 3707;
const ERRNO_UNKNOWN_VARIABLE = 1193;
/** The longest that a timer can wait: about 24 days. */
const UNBOUNDED_MS = 2 ** 31 - 1;

export type CloneSettings = Record<string, string | number>;

const SETTINGS = [
  'clone_valid_donor_list',
  'clone_max_data_bandwidth',
  'clone_autotune_concurrency',
  'clone_max_concurrency',
  'clone_enable_compression',
];

/** A clone is refused, or is wrong, unless donor and recipient agree on these. */
const MUST_MATCH = [
  'version_compile_os',
  'version_compile_machine',
  'innodb_page_size',
  'lower_case_table_names',
  'character_set_server',
  'collation_server',
  'character_set_filesystem',
];

export interface CloneTraits {
  mustMatch: Record<string, string>;
  maxPacket: number;
  /** innodb_buffer_pool_dump_pct. */
  dumpShare: string;
  plugins: string[];
  /** Those that come from no library. */
  builtInPlugins: string[];
  /** Empty without the plugin. */
  settings: CloneSettings;
}

export async function readCloneTraits(reader: Reader): Promise<CloneTraits> {
  const values = await readVariables(reader, [
    ...MUST_MATCH,
    ...SETTINGS,
    'max_allowed_packet',
    'innodb_data_file_path',
    'innodb_buffer_pool_dump_pct',
  ]);
  const among = (names: string[]): [string, string][] =>
    Object.entries(values).filter(([name]) => names.includes(name));
  const value = (name: string): string => values[name] ?? '';
  const systemFiles = String(value('innodb_data_file_path').split(';').length);
  return {
    mustMatch: { ...Object.fromEntries(among(MUST_MATCH)), 'files in innodb_data_file_path': systemFiles },
    maxPacket: Number(value('max_allowed_packet')),
    dumpShare: value('innodb_buffer_pool_dump_pct'),
    plugins: await readPlugins(reader),
    builtInPlugins: await readPlugins(reader, { builtIn: true }),
    settings: Object.fromEntries(
      among(SETTINGS).map(([name, text]) => [name, /^\d+$/.test(text) ? Number(text) : text]),
    ),
  };
}

async function readPlugins(reader: Reader, { builtIn = false } = {}): Promise<string[]> {
  const sql = `SELECT plugin_name AS name FROM information_schema.plugins
    WHERE plugin_status = 'ACTIVE'${builtIn ? ' AND plugin_library IS NULL' : ''}`;
  return (await reader.query<{ name: string }>(sql)).map(({ name }) => name);
}

/** Before 8.0.37, even patch releases of one series cannot clone each other. */
export function canClone(donor: string, recipient: string): boolean {
  const exact = !isOlder(donor, recipient) && !isOlder(recipient, donor);
  return (
    exact || (seriesOf(donor) === seriesOf(recipient) && !isOlder(donor, '8.0.37') && !isOlder(recipient, '8.0.37'))
  );
}

/** Clone copies InnoDB alone. MEMORY tables lose their rows at any restart, so they lose nothing here. */
export async function readUncloneableTables(reader: Reader): Promise<string[]> {
  const rows = await reader.query<{ name: string }>(
    `SELECT CONCAT(table_schema, '.', table_name, ' (', engine, ')') AS name FROM information_schema.tables
     WHERE engine NOT IN ('InnoDB', 'MEMORY', 'BLACKHOLE', 'PERFORMANCE_SCHEMA') AND table_schema <> 'mysql' ORDER BY 1 LIMIT 20`,
  );
  return rows.map(({ name }) => name);
}

/** Installing a plugin and cloning fail under `super_read_only`. `read_only` still keeps applications out. */
const allowAdministration = (member: Changer): Promise<void> => member.change('SET GLOBAL super_read_only = OFF');

export async function ensureClonePlugin(member: Changer, refence: boolean): Promise<void> {
  if (!(await readPlugins(member)).includes('clone')) {
    if ((await readWriteMode(member)).fenced) await allowAdministration(member);
    await member.change("INSTALL PLUGIN clone SONAME 'mysql_clone.so'").finally(() => restoreFence(member, refence));
  }
  await restoreFence(member, refence);
}

async function restoreFence(member: Changer, wanted: boolean): Promise<void> {
  const { writable, fenced } = await readWriteMode(member);
  if (wanted && !writable && !fenced) await member.change('SET GLOBAL super_read_only = ON');
}

/** Not persisted. What is not given returns to its default. Without the plugin there is nothing to set. */
export async function setCloneSettings(member: Changer, settings: CloneSettings): Promise<void> {
  // MySQL takes no empty donor list, only its default of none.
  const given = SETTINGS.filter((name) => (settings[name] ?? '') !== '');
  const sql = `SET GLOBAL ${SETTINGS.map((name) => `${name} = ${given.includes(name) ? '?' : 'DEFAULT'}`).join(', ')}`;
  await member
    .change(
      sql,
      given.map((name) => settings[name] as string | number),
    )
    .catch((error: unknown) => {
      if (!hasErrno(error, ERRNO_UNKNOWN_VARIABLE)) throw error;
    });
}

export const presentInClone = (recipient: Changer, { certFile, keyFile }: CertificateFiles): Promise<void> =>
  recipient.change('SET GLOBAL clone_ssl_cert = ?, clone_ssl_key = ?', [certFile, keyFile]);

/** The worker's files are not on the member's host, so it shows the donor the certificate that it replicates or serves with. */
export async function ensureCloneCertificate(member: Changer, configured?: CertificateFiles): Promise<void> {
  const own = await readVariables(member, ['clone_ssl_cert', 'ssl_cert', 'ssl_key']);
  if (own.clone_ssl_cert) return;
  const [ofChannel] = await member.query<CertificateFiles>(
    `SELECT ssl_certificate AS certFile, ssl_key AS keyFile FROM performance_schema.replication_connection_configuration
     WHERE ssl_certificate <> ''`,
  );
  await presentInClone(member, configured ?? ofChannel ?? { certFile: own.ssl_cert ?? '', keyFile: own.ssl_key ?? '' });
}

/** Resolves when the copy has ended. The clone goes on even if this connection does not. */
export async function cloneFrom(
  member: Changer,
  donor: Address,
  account: Account,
  options: { tls: boolean; settings: CloneSettings },
): Promise<void> {
  await setCloneSettings(member, { ...options.settings, clone_valid_donor_list: formatAddress(donor) });
  await allowAdministration(member);
  const sql = `CLONE INSTANCE FROM ?@?:? IDENTIFIED BY ?${options.tls ? ' REQUIRE SSL' : ''}`;
  await member.change(sql, [account.user, donor.host, donor.port, account.password], UNBOUNDED_MS);
}

export interface CloneStage {
  name: string;
  state: string;
  bytes: number;
  estimate: number;
  bytesPerSecond: number;
}

export interface CloneStatus {
  /** The only thing that tells one clone from the next, since the result of the last outlives restarts. */
  began: string;
  state: 'running' | 'completed' | 'failed';
  error: string;
  /** Whether it got as far as dropping the recipient's data. */
  wiped: boolean;
  stages: CloneStage[];
}

export async function readCloneStatus(reader: Reader): Promise<CloneStatus | 'never' | 'no-plugin'> {
  try {
    const [row] = await reader.query<{ began: string; state: string; errno: number; error: string }>(
      'SELECT CAST(UNIX_TIMESTAMP(begin_time) AS CHAR) AS began, state AS state, error_no AS errno, error_message AS error FROM performance_schema.clone_status',
    );
    if (!row) return 'never';
    const stages = await reader.query<CloneStage>(
      `SELECT stage AS name, state AS state, data AS bytes, estimate AS estimate, data_speed AS bytesPerSecond
       FROM performance_schema.clone_progress`,
    );
    const failed = row.state === 'Failed' && row.errno !== ERRNO_NO_SUPERVISOR;
    // The statement ends before the restart, and the copy is usable only after the recovery that follows it.
    const recovered = row.state === 'Completed' && stages.at(-1)?.state === 'Completed';
    return {
      began: row.began,
      state: failed ? 'failed' : recovered ? 'completed' : 'running',
      error: `${row.error} (error ${row.errno})`,
      wiped: (stages[0]?.state ?? 'Not Started') !== 'Not Started',
      stages,
    };
  } catch (error) {
    if (hasErrno(error, ERRNO.noSuchTable)) return 'no-plugin';
    throw error;
  }
}
