/** Turns a cluster's section into what the worker works with. */
import { join } from 'node:path';
import type { Account } from '../../adapters/cluster.js';
import type { MongoMember } from '../../adapters/mongodb/cluster.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Secret } from '../../adapters/secret.js';
import type { Place } from '../../adapters/storage/store.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Certificates } from './certificates.js';
import { readCertificates, subjectOf } from './certificates.js';
import { resolveCommand, toHooks } from './hooks.js';
import { toProxysql } from './proxysql.js';
import type { ConfigFile } from './schema.js';
import type { ConfigSource, KeyPath } from './source.js';
import { toBackups, toPlace } from './storage.js';

export type ClusterSection = ConfigFile['clusters'][string];

/** The members of a cluster or of all its shards, each with its place in the cluster's section. */
export function listMembers(cluster: ClusterSection): (MongoMember & { path: KeyPath })[] {
  const listed = (
    members: Record<string, Pick<MongoMember, 'address' | 'replicationAddress'>> = {},
    shard?: string,
  ): ReturnType<typeof listMembers> =>
    Object.entries(members).map(([name, { address, replicationAddress }]) => {
      return { name, address, replicationAddress, shard, path: shard ? ['shards', shard, name] : ['members', name] };
    });
  const shards = Object.entries(('shards' in cluster && cluster.shards) || {});
  return [...listed(cluster.members), ...shards.flatMap(([shard, members]) => listed(members, shard))];
}

/** The general schedule passes a Galera cluster by. */
export const isBackedUp = (cluster: ClusterSection): boolean => !('topology' in cluster && cluster.topology);

type Storage = Pick<MysqlCluster, 'backups' | 'imports' | 'programs' | 'scratch'>;

/** Clusters share the places, and so one client for each bucket. */
export function storageReader(
  file: ConfigFile,
  source: ConfigSource,
  proxy?: Secret,
): (cluster: ClusterSection) => Storage {
  function placeOf(keys: Parameters<typeof toPlace>[0]): Place {
    const place = toPlace(keys, source);
    return 's3' in place ? { s3: { ...place.s3, proxy } } : place;
  }
  const [backups, imports] = [file.backups, file.imports].map((keys) => keys && placeOf(keys));
  const folder = source.resolve(file.scratch?.folder ?? join(file.dataDir, 'scratch'));
  return (cluster) => ({
    backups:
      file.backups && backups && isBackedUp(cluster) ? toBackups(file.backups, cluster.backups, backups) : undefined,
    imports: 'imports' in cluster && cluster.imports ? placeOf(cluster.imports) : imports,
    programs: (cluster.programs ?? file.programs ?? []).map((each) => source.resolve(each)),
    scratch: { folder, limitBytes: file.scratch?.limit, address: file.scratch?.address },
  });
}

function loginOf(cluster: ClusterSection, { client }: Certificates): Account {
  const { user = '', password = new Secret('') } = cluster;
  return cluster.engine === 'mongodb' && cluster.authMechanism === 'x509' && client
    ? { user: subjectOf(client), password, byCertificate: true }
    : { user, password };
}

function toReplication({
  cert,
  key = cert,
  ...account
}: Account & { cert?: string; key?: string }): MysqlCluster['replication'] {
  return cert && key ? { ...account, certificate: { certFile: cert, keyFile: key } } : account;
}

export function toCluster(
  { name, slashCommand }: Pick<Cluster, 'name' | 'slashCommand'>,
  cluster: ClusterSection,
  { imports, ...storage }: Storage,
  source: ConfigSource,
): Cluster {
  const certificates = readCertificates(cluster, ['clusters', name], source);
  const login = loginOf(cluster, certificates);
  const common = {
    name,
    slashCommand,
    ...login,
    tls: cluster.tls,
    ...certificates,
    maxLagMs: cluster.maxLag,
    maxLockWaitMs: cluster.maxLockWait,
    hooks: toHooks(cluster.hooks, source),
    silencedRules: cluster.checkup.silence,
    data: cluster.data ?? login,
    access: cluster.access,
    ...storage,
  };
  if (cluster.engine === 'mongodb') {
    const { engine, authSource, minOplogWindow, maxOperationTime } = cluster;
    const members = listMembers(cluster).map(({ path: _, ...member }) => member);
    return {
      ...common,
      engine,
      authSource,
      minOplogWindowMs: minOplogWindow,
      maxOperationMs: maxOperationTime,
      members,
    };
  }
  return {
    ...common,
    engine: cluster.engine,
    replication: cluster.replication && toReplication(cluster.replication),
    caFile: cluster.ca && source.resolve(cluster.ca),
    endpoint: cluster.endpoint,
    topology: cluster.topology,
    proxysql:
      cluster.proxysql &&
      toProxysql(cluster.proxysql, Object.keys(cluster.members), ['clusters', name, 'proxysql'], source),
    shell: { ...login, ...cluster.mysqlsh, command: resolveCommand(cluster.mysqlsh.command, source) },
    departed: [],
    joined: [],
    imports,
    variables: cluster.variables,
    members: Object.entries(cluster.members).map(
      ([member, { address, replicationAddress, proxyAddress, adminPort, promotable, memory }]) => ({
        name: member,
        address,
        replicationAddress: replicationAddress ?? address,
        proxyAddress,
        adminPort: adminPort ?? cluster.adminPort,
        promotable,
        memoryBytes: memory ?? cluster.memory,
      }),
    ),
  };
}
