import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { galera } from './galera/index.js';
import { plain } from './plain.js';
import { innodbReplicaSet } from './shell/index.js';
import type { Replicating, Topology } from './topology.js';

/** By `kind=`, the topologies that a new set can have. */
export const TOPOLOGIES = { plain, innodb: innodbReplicaSet({ view: 0, instances: [] }) };

/** It goes by the newest metadata that a writable member has. A replica's may be a change that was taken back. */
export function topologyOf(members: Snapshot[]): Replicating {
  const managed = members.filter(({ shell }) => shell);
  const writable = managed.filter((member) => member.writable);
  const [metadata] = (writable.length > 0 ? writable : managed)
    .flatMap(({ shell }) => shell ?? [])
    .sort((a, b) => b.view - a.view);
  return metadata ? innodbReplicaSet(metadata) : plain;
}

/** For what works on every topology. Without `members` it does not tell an InnoDB ReplicaSet from a plain one. */
export const topologyIn = (cluster: MysqlCluster, members: Snapshot[] = []): Topology =>
  cluster.topology === 'galera' ? galera : topologyOf(members);
