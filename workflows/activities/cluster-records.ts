/** What the audit trail knows of a cluster, and its servers cannot say. */

import type { AuditStore } from '../../adapters/audit/store.js';
import type { Lease } from '../../adapters/cluster.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { RunRecords } from '../contract/trail.js';

const LEASES_LOOKED_AT = 1000;

export async function withRecords(cluster: Cluster, audit: AuditStore): Promise<Cluster> {
  return { ...(await withMembership(cluster, audit)), readLeases: () => readLeases(cluster.name, audit) };
}

async function readLeases(cluster: string, audit: AuditStore): Promise<Lease[]> {
  const leases = await audit.find({ clusters: [cluster], kinds: ['lease'], limit: LEASES_LOOKED_AT });
  if (leases.length === 0) return [];
  const endings = await audit.find({ runs: leases.map(({ run }) => run as string), kinds: ['finished'] });
  const ended = new Map(endings.map(({ run, data }) => [run, data as RunRecords['finished']]));
  const isTakenBack = ({ cleanUps }: RunRecords['finished']): boolean =>
    cleanUps.length > 0 && cleanUps.every(({ status }) => status === 'done');
  return leases.flatMap(({ run = '', data }) => {
    const ending = ended.get(run);
    return ending && isTakenBack(ending) ? [] : { ...(data as RunRecords['lease']), run, stranded: Boolean(ending) };
  });
}

/** A member that is down cannot say that it has left its set. */
async function withMembership(cluster: Cluster, audit: AuditStore): Promise<Cluster> {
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
