import { memberOf } from '../../../adapters/cluster.js';
import { readBufferPool, readHostMemory } from '../../../adapters/mysql/buffer-pool.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatSize } from '../../../adapters/units.js';
import type { Facts } from '../../../workflows/contract.js';
import { probed } from '../../checks.js';
import type { Findings } from '../../runbook.js';
import { mysqlProbe } from '../define.js';
import { explainUnreadable, readMembers } from '../topology.js';
import { checkSize, type Host, targetSize, type Wanted } from './sizing.js';

export interface Sized extends Host {
  snapshot: Snapshot;
  target: number;
}

export interface Survey extends Findings {
  /** Replicas first, so that a size that does harm does it there. */
  members: Sized[];
}

/** Replication is not checked: a member whose applier is broken can need a larger pool all the more. */
export async function survey(wanted: Record<string, Wanted>, readers: Readers): Promise<Survey> {
  const { cluster } = readers;
  const without = cluster.members.map(({ name }) => name).filter((name) => !Object.hasOwn(wanted, name));
  const topology = await readMembers(readers, {
    without,
    privileges: ['SYSTEM_VARIABLES_ADMIN', 'PERSIST_RO_VARIABLES_ADMIN'],
  });
  const checks = topology.unreadable.map((member) => explainUnreadable(member, topology.members.length > 0));
  const members: Sized[] = [];
  const facts: Facts = {};

  for (const snapshot of topology.members.toSorted((a, b) => Number(a.writable) - Number(b.writable))) {
    const { name, version } = snapshot;
    const found = await probed('Buffer pool settings', name, async () => {
      const reader = await readers.of(name);
      const pool = await readBufferPool(reader);
      const host = {
        name,
        version,
        pool,
        memory: memberOf(cluster, name).memoryBytes ?? (await readHostMemory(reader)),
      };
      const target = targetSize(wanted[name] as Wanted, host);
      if (target !== undefined) members.push({ ...host, snapshot, target });
      facts[`${name}: role`] = snapshot.writable ? 'primary' : 'replica';
      facts[`${name}: server UUID`] = snapshot.uuid;
      facts[`${name}: buffer pool`] =
        `${pool.size} bytes in ${pool.instances} × chunks of ${formatSize(pool.chunkSize)}`;
      facts[`${name}: persisted pool size`] = String(pool.persistedSize ?? 'none');
      return checkSize(host, target, cluster.name);
    });
    checks.push(...found);
  }
  return { checks, facts, members };
}

export const surveyProbe = mysqlProbe('resize-buffer-pool', survey);
