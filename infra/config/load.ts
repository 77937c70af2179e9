import type { AuditServer } from '../../adapters/audit/store.js';
import type { Secret } from '../../adapters/secret.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Registry } from '../../runbooks/registry.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import type { Certificates } from './certificates.js';
import { readCertificates } from './certificates.js';
import { findClashes } from './clashes.js';
import { isBackedUp, listMembers, storageReader, toCluster } from './clusters.js';
import { toPolicy } from './policy.js';
import { nameProxies } from './proxysql.js';
import { loadRegistry } from './runbooks.js';
import { type ConfigFile, configSchema, slackForAll } from './schema.js';
import { ConfigSource, type KeyPath } from './source.js';
import { toRoutines } from './storage.js';
import { expandUris, isOnlyLoginUnresolved } from './uri.js';
import { describeIssue } from './values.js';
import { toWatch } from './watch.js';

/** The secrets that a process needs. It resolves no others, so they need not exist where it runs. */
export type Need = 'slack' | 'databases' | 'signing' | 'temporal';

export interface Config
  extends Pick<ConfigFile, 'dataDir' | 'logLevel' | 'signingKey' | 'slack' | 'monitoring' | 'logins' | 'readiness'> {
  temporal: Omit<ConfigFile['temporal'], 'ca'> & Certificates;
  /** `slack.proxy`, which is for buckets too. */
  proxy?: Secret;
  slashCommand: string;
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
  slack: /^slack\.(?!(proxy|command)$)/,
  databases:
    /^clusters\..+\.(user|password|ca|cert|key|env\.\w+)$|\.s3\.(accessKeyId|secretAccessKey)$|backups\.identity$/,
  signing: /^signingKey$/,
  temporal: /^temporal\./,
};

export function loadConfig(file: string, needs: Need[]): Config {
  const source = new ConfigSource(file);
  const unneeded = (Object.keys(SECRETS) as Need[]).filter((need) => !needs.includes(need));
  const wanted = (path: KeyPath): boolean => !unneeded.some((need) => SECRETS[need].test(path.join('.')));
  const isResolved = (path: KeyPath, written: string): boolean =>
    wanted(path) && (needs.includes('databases') || !isOnlyLoginUnresolved(path, written));
  const values = expandUris(source.values(isResolved), source);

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
  const clashes = findClashes(parsed);
  if (clashes.length > 0) throw source.error(clashes);

  const entries = Object.entries(parsed.clusters);
  const { proxy, command: slashCommand } = slackForAll.parse((values as { slack?: unknown }).slack);
  const storageOf = storageReader(parsed, source, proxy);
  let registry: Registry | undefined;
  return {
    registry: () => (registry ??= loadRegistry(parsed, source)),
    dataDir: source.resolve(parsed.dataDir),
    logLevel: parsed.logLevel,
    temporal: { ...parsed.temporal, ...readCertificates(parsed.temporal, ['temporal'], source) },
    proxy,
    slashCommand,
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
      proxies:
        'proxysql' in cluster && cluster.proxysql
          ? nameProxies(cluster.proxysql.admins, Object.keys(cluster.members))
          : undefined,
      labels: cluster.labels,
      slashCommand,
      ...toPolicy(parsed, cluster),
      routines: isBackedUp(cluster) ? toRoutines(parsed.backups, cluster.backups) : [],
      watch: toWatch(parsed.watch, cluster.watch),
      variables: cluster.engine === 'mysql' ? cluster.variables : undefined,
    })),
    clusters: needs.includes('databases')
      ? entries.map(([name, cluster]) => toCluster({ name, slashCommand }, cluster, storageOf(cluster), source))
      : [],
  };
}

function toAuditServer(audit: NonNullable<ConfigFile['audit']>, source: ConfigSource): AuditServer {
  const { url, password = url.password, tls } = audit;
  return { ...url, password, tls, ...readCertificates(audit, ['audit'], source) };
}
