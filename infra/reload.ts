/** Changes the config of a running process in place, wholly or not at all. */

import { isDeepStrictEqual } from 'node:util';
import type { AuditStore } from '../adapters/audit/store.js';
import { Secret } from '../adapters/secret.js';
import type { RunReader } from '../workflows/client/run-reader.js';
import { clustersOf } from '../workflows/contract/request.js';
import type { Config } from './config/load.js';
import { recordPoliciesOf } from './trail.js';

/** What the connections were opened with. */
const fixedPartOf = ({
  dataDir,
  signingKey,
  temporal,
  audit,
  monitoring,
  proxy,
  slashCommand,
  slack,
}: Config): Record<string, unknown> => ({
  dataDir,
  signingKey,
  temporal,
  audit,
  monitoring,
  slack: { ...slack, proxy, command: slashCommand, channel: undefined },
});

const revealed = (value: unknown): unknown => {
  if (value instanceof Secret) return value.reveal();
  return value && typeof value === 'object'
    ? Object.entries(value).map(([key, inner]) => [key, revealed(inner)])
    : value;
};

/** Returns the sections that have changed, but are read only at start-up. */
export async function reloadConfig(
  config: Config,
  next: Config,
  audit: AuditStore,
  runs: RunReader,
): Promise<string[]> {
  const registry = next.registry().after(config.registry());
  await refuseOrphans(config, next, runs);
  await recordPoliciesOf(next, audit);
  const [before, after] = [fixedPartOf(config), fixedPartOf(next)];
  const { policies, clusters, logins, readiness, logLevel, hasFallbackChannel } = next;
  Object.assign(
    config,
    { policies, clusters, logins, readiness, logLevel, hasFallbackChannel },
    {
      registry: () => registry,
      slack: config.slack && { ...config.slack, channel: next.slack?.channel },
    },
  );
  return Object.keys(before).filter((key) => !isDeepStrictEqual(revealed(before[key]), revealed(after[key])));
}

/** A run could neither go on nor be undone without its cluster and its members. */
async function refuseOrphans(config: Config, next: Config, runs: RunReader): Promise<void> {
  const kept = new Map(next.policies.map(({ name, members }) => [name, members]));
  const losing = config.policies
    .filter(({ name, members }) => members.some((member) => !kept.get(name)?.includes(member)))
    .map(({ name }) => name);
  for (const { request } of losing.length > 0 ? await runs.open() : []) {
    const cluster = clustersOf(request).find((name) => losing.includes(name));
    if (cluster) throw new Error(`Run ${request.id} is open on ${cluster}, which would lose a member or be gone.`);
  }
}
