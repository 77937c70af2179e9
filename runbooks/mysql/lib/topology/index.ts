import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { plain } from './plain.js';
import { innodbReplicaSet } from './shell/index.js';
import type { Topology } from './topology.js';

/** By `kind=`, the topologies that a new set can have. */
export const TOPOLOGIES = { plain, innodb: innodbReplicaSet({ view: 0, instances: [] }) };

/** It goes by the newest metadata that a writable member has. A replica's may be a change that was taken back. */
export function topologyOf(members: Snapshot[]): Topology {
  const managed = members.filter(({ shell }) => shell);
  const writable = managed.filter((member) => member.writable);
  const [metadata] = (writable.length > 0 ? writable : managed)
    .flatMap(({ shell }) => shell ?? [])
    .sort((a, b) => b.view - a.view);
  return metadata ? innodbReplicaSet(metadata) : plain;
}
