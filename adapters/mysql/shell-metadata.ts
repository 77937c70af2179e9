/** What MySQL Shell records of an InnoDB ReplicaSet, and what MySQL Router believes. */
import { ERRNO, hasErrno, type Reader } from './connection.js';

export const METADATA_SCHEMA = 'mysql_innodb_cluster_metadata';

export interface ShellInstance {
  uuid: string;
  /** How Shell is told which one is meant. */
  address: string;
  /** An invalidated instance is a former primary, or one that a forced failover left behind. */
  role: 'primary' | 'secondary' | 'invalidated';
}

export interface ShellMetadata {
  /** Rises with each change of primary. */
  view: number;
  instances: ShellInstance[];
  /** Why dbabot cannot go by it. It still counts, since a plain switch would leave Router on the old primary. */
  problem?: string;
}

/** Nothing on a server that has been removed from its set, or whose set was dissolved: both keep the schema. */
export async function readShellMetadata(reader: Reader): Promise<ShellMetadata | undefined> {
  const unusable = (problem: string): ShellMetadata => ({ view: 0, instances: [], problem });
  try {
    const [own] = await reader.query<{ id: string; type: string }>(
      `SELECT cluster_id AS id, cluster_type AS type FROM ${METADATA_SCHEMA}.v2_this_instance`,
    );
    if (!own) return undefined;
    if (own.type !== 'ar') return unusable('the metadata of an InnoDB Cluster, which uses Group Replication');
    const rows = await reader.query<{ uuid: string; address: string; role: string | null; view: number | null }>(
      `SELECT i.mysql_server_uuid AS uuid, i.address AS address, m.member_role AS role, m.view_id AS view
       FROM ${METADATA_SCHEMA}.v2_instances i LEFT JOIN ${METADATA_SCHEMA}.v2_ar_members m USING (instance_id)
       WHERE i.cluster_id = ? ORDER BY i.instance_id`,
      [own.id],
    );
    return {
      view: Math.max(0, ...rows.map(({ view }) => view ?? 0)),
      instances: rows.map(({ uuid, address, role }) => ({
        uuid,
        address,
        role: (role?.toLowerCase() ?? 'invalidated') as ShellInstance['role'],
      })),
    };
  } catch (error) {
    if (hasErrno(error, ERRNO.noSuchDatabase)) return undefined;
    if (!hasErrno(error, ERRNO.tableAccessDenied, ERRNO.noSuchTable, ERRNO.noSuchColumn)) throw error;
    return unusable(`${METADATA_SCHEMA}, which dbabot may not read or does not understand`);
  }
}

export const instanceIn = (metadata: ShellMetadata | undefined, uuid: string): ShellInstance | undefined =>
  metadata?.instances.find((instance) => instance.uuid === uuid);

export const primaryIn = (metadata: ShellMetadata | undefined): ShellInstance | undefined =>
  metadata?.instances.find(({ role }) => role === 'primary');
