/** A member that is down cannot say that it has left its set, so the audit trail says it. */
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { RunRecords } from '../contract/trail.js';

export async function withMembership(cluster: Cluster, audit: AuditStore): Promise<Cluster> {
  if (cluster.engine !== 'mysql') return cluster;
  // If the trail cannot be read, every member counts, and one that is down is refused as usual.
  const records = await audit.find({ clusters: [cluster.name], kinds: ['membership'] }).catch(() => []);
  const latest = new Map(
    records.map(({ data }) => data as RunRecords['membership']).map((it) => [it.member, it.inSet]),
  );
  const having = (wanted: boolean): string[] =>
    [...latest].flatMap(([member, inSet]) => (inSet === wanted ? member : []));
  return { ...cluster, departed: having(false), joined: having(true) };
}
