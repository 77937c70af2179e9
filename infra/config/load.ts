import { join } from 'node:path';
import { type Address, formatAddress } from '../../adapters/address.js';
import type { AuditServer } from '../../adapters/audit/store.js';
import { messageOf } from '../../adapters/errors.js';
import type { MongoMember } from '../../adapters/mongodb/cluster.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Registry } from '../../runbooks/registry.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import { resolveCommand, toHooks } from './hooks.js';
import { toPolicy } from './policy.js';
import { loadRegistry } from './runbooks.js';
import { type ConfigFile, configSchema } from './schema.js';
import { ConfigSource, type KeyPath, type Problem, readText } from './source.js';
import { toBackups, toPlace, toRoutines } from './storage.js';
import { describeIssue } from './values.js';

/** The secrets that a process needs. It resolves no others, so they need not exist where it runs. */
export type Need = 'slack' | 'databases' | 'signing' | 'temporal';

export interface Config
  extends Pick<ConfigFile, 'dataDir' | 'logLevel' | 'signingKey' | 'slack' | 'monitoring' | 'logins' | 'readiness'> {
  /** Its `ca` is the file's text. */
  temporal: ConfigFile['temporal'];
  /** Absent for the SQLite file in `dataDir`. */
  audit?: AuditServer;
  /** Whether `slack.channel` is set, which a process knows even without the rest of that section. */
  hasFallbackChannel: boolean;
  policies: ClusterPolicy[];
  /** Empty unless `databases` was needed. */
  clusters: Cluster[];
  /** Reads the team's runbooks at its first call, so that a bad one does not stand in the way of a rescue. */
  registry(): Registry;
}

const SECRETS: Record<Need, RegExp> = {
  slack: /^slack\./,
  databases: /^clusters\..+\.(user|password|ca|env\.\w+)$|\.s3\.(accessKeyId|secretAccessKey)$|backups\.identity$/,
  signing: /^signingKey$/,
  temporal: /^temporal\./,
};

export function loadConfig(file: string, needs: Need[]): Config {
  const source = new ConfigSource(file);
  const unneeded = (Object.keys(SECRETS) as Need[]).filter((need) => !needs.includes(need));
  const wanted = (path: KeyPath): boolean => !unneeded.some((need) => SECRETS[need].test(path.join('.')));
  const values = source.values(wanted);

  // What was left unresolved cannot be judged, but a misspelt key is an error in every role.
  const all = configSchema.safeParse(values).error?.issues ?? [];
  const issues = all.filter((issue) => issue.code === 'unrecognized_keys' || wanted(issue.path));
  if (issues.length > 0) throw source.error(issues.flatMap((issue) => describeIssue(issue, source)));
  const parsed = configSchema.parse({
    ...(values as object),
    ...(!needs.includes('slack') && { slack: undefined }),
    ...(!needs.includes('signing') && { signingKey: undefined }),
    ...(!needs.includes('temporal') && { temporal: undefined }),
  });
  if (needs.includes('slack') && !parsed.slack) {
    throw source.error([{ path: ['slack'], message: "missing; expected a section with the Slack app's tokens" }]);
  }
  const clashes = [...findRepeatedAddresses(parsed), ...findManagedTrail(parsed), ...findBackupMistakes(parsed)];
  if (clashes.length > 0) throw source.error(clashes);

  const entries = Object.entries(parsed.clusters);
  const storageOf = storageReader(parsed, source);
  let registry: Registry | undefined;
  return {
    registry: () => (registry ??= loadRegistry(parsed, source)),
    dataDir: source.resolve(parsed.dataDir),
    logLevel: parsed.logLevel,
    temporal: { ...parsed.temporal, ca: readCertificates(parsed.temporal.ca, ['temporal', 'ca'], source) },
    audit: parsed.audit && toAuditServer(parsed.audit, source),
    monitoring: parsed.monitoring,
    signingKey: parsed.signingKey,
    slack: parsed.slack,
    hasFallbackChannel: Boolean((values as { slack?: { channel?: string } }).slack?.channel),
    logins: parsed.logins,
    readiness: parsed.readiness,
    policies: entries.map(([name, cluster]) => ({
      name,
      engine: cluster.engine,
      members: listMembers(cluster).map((member) => member.name),
      labels: cluster.labels,
      ...toPolicy(parsed, cluster),
      routines: toRoutines(parsed.backups, cluster.backups),
    })),
    clusters: needs.includes('databases')
      ? entries.map(([name, cluster]) => toCluster(name, cluster, storageOf(cluster), source))
      : [],
  };
}

type ClusterSection = ConfigFile['clusters'][string];

/** The members of a cluster or of all its shards, each with its place in the cluster's section. */
function listMembers(cluster: ClusterSection): (MongoMember & { path: KeyPath })[] {
  const listed = (members: Record<string, { address: Address }> = {}, shard?: string): ReturnType<typeof listMembers> =>
    Object.entries(members).map(([name, { address }]) => {
      return { name, address, shard, path: shard ? ['shards', shard, name] : ['members', name] };
    });
  const shards = Object.entries(('shards' in cluster && cluster.shards) || {});
  return [...listed(cluster.members), ...shards.flatMap(([shard, members]) => listed(members, shard))];
}

/** One server under two names could be changed by two runs at once, each holding its own cluster's lock. */
function findRepeatedAddresses({ clusters }: ConfigFile): Problem[] {
  const owners = new Map<string, string>();
  return Object.entries(clusters).flatMap(([cluster, section]) =>
    listMembers(section).flatMap(({ name, address, path }) => {
      const key = formatAddress(address).toLowerCase();
      const owner = owners.get(key);
      owners.set(key, owner ?? `${name} of ${cluster}`);
      const message = `expected an address of its own, but ${owner} has the same`;
      return owner ? [{ path: ['clusters', cluster, ...path], message }] : [];
    }),
  );
}

/** A cut-over would fence the very trail that has to record it. */
function findManagedTrail({ audit, clusters }: ConfigFile): Problem[] {
  const isTrail = (address?: Address): boolean =>
    Boolean(
      address && audit && formatAddress(address).toLowerCase() === formatAddress(audit.url.address).toLowerCase(),
    );
  return Object.entries(clusters).flatMap(([name, cluster]) => {
    if (cluster.engine !== 'mysql') return [];
    const addresses = Object.values(cluster.members).flatMap((member) => [member.address, member.replicationAddress]);
    const message = `expected a server that dbabot does not manage, but this address belongs to ${name}`;
    return [...addresses, cluster.endpoint].some(isTrail) ? [{ path: ['audit', 'url'], message }] : [];
  });
}

function findBackupMistakes({ backups, clusters }: ConfigFile): Problem[] {
  return Object.entries(clusters).flatMap(([name, cluster]) => {
    const at = (...path: KeyPath): KeyPath => ['clusters', name, ...path];
    if (!backups && (cluster.backups || cluster.hooks.backup)) {
      const message = 'expected a backups section at the top of the file too, with the folder or the bucket';
      return [{ path: cluster.backups ? at('backups') : at('hooks', 'backup'), message }];
    }
    const [member, names] = [cluster.backups?.member, listMembers(cluster).map((each) => each.name)];
    if (member === undefined || names.includes(member)) return [];
    return [{ path: at('backups', 'member'), message: `expected one of: ${names.join(', ')}` }];
  });
}

type Storage = Pick<MysqlCluster, 'backups' | 'imports' | 'programs' | 'scratch'>;

/** Clusters share the places, and so one client for each bucket. */
function storageReader(file: ConfigFile, source: ConfigSource): (cluster: ClusterSection) => Storage {
  const [backups, imports] = [file.backups, file.imports].map((keys) => keys && toPlace(keys, source));
  const folder = source.resolve(file.scratch?.folder ?? join(file.dataDir, 'scratch'));
  return (cluster) => ({
    backups: file.backups && backups && toBackups(file.backups, cluster.backups, backups),
    imports: 'imports' in cluster && cluster.imports ? toPlace(cluster.imports, source) : imports,
    programs: (cluster.programs ?? file.programs ?? []).map((each) => source.resolve(each)),
    scratch: { folder, limitBytes: file.scratch?.limit, address: file.scratch?.address },
  });
}

function toAuditServer(
  { url, password, tls, ca }: NonNullable<ConfigFile['audit']>,
  source: ConfigSource,
): AuditServer {
  return { ...url, password: password ?? url.password, tls, ca: readCertificates(ca, ['audit', 'ca'], source) };
}

function toCluster(
  name: string,
  cluster: ClusterSection,
  { imports, ...storage }: Storage,
  source: ConfigSource,
): Cluster {
  const { user, password, tls } = cluster;
  const ca = readCertificates(cluster.ca, ['clusters', name, 'ca'], source);
  const common = {
    name,
    user,
    password,
    tls,
    ca,
    maxLagMs: cluster.maxLag,
    hooks: toHooks(cluster.hooks, source),
    silencedRules: cluster.checkup.silence,
    data: cluster.data ?? { user, password },
    ...storage,
  };
  if (cluster.engine === 'mongodb') {
    const { engine, authSource, minOplogWindow } = cluster;
    const members = listMembers(cluster).map(({ path: _, ...member }) => member);
    return { ...common, engine, authSource, minOplogWindowMs: minOplogWindow, members };
  }
  return {
    ...common,
    engine: cluster.engine,
    replication: cluster.replication,
    caFile: cluster.ca && source.resolve(cluster.ca),
    endpoint: cluster.endpoint,
    shell: { user, password, ...cluster.mysqlsh, command: resolveCommand(cluster.mysqlsh.command, source) },
    departed: [],
    joined: [],
    imports,
    members: Object.entries(cluster.members).map(([member, { address, replicationAddress, promotable, memory }]) => ({
      name: member,
      address,
      replicationAddress: replicationAddress ?? address,
      promotable,
      memoryBytes: memory ?? cluster.memory,
    })),
  };
}

function readCertificates(file: string | undefined, path: KeyPath, source: ConfigSource): string | undefined {
  if (file === undefined) return undefined;
  try {
    const text = readText(source.resolve(file));
    if (!text.includes('-----BEGIN CERTIFICATE-----')) throw new Error('expected a file of PEM certificates');
    return text;
  } catch (error) {
    throw source.error([{ path, message: messageOf(error) }]);
  }
}
