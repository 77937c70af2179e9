/** What a node of a Galera cluster says of itself and of its component. */

import type { Reader } from './connection.js';
import { readVariables } from './settings.js';

export interface GaleraState {
  /** The same on every node of one cluster. */
  clusterUuid: string;
  inPrimaryComponent: boolean;
  /** Of its component. */
  size: number;
  /** In a vote on the quorum: its own, and its component's. */
  votes: { own: number; all: number };
  /** Such as Synced, Joined or Donor/Desynced. */
  state: string;
  /** The setting by which it turns writes away, if there is one. */
  closedBy?: string;
  /** Write sets that it has received and not applied. */
  queue: number;
  /** It is making every node's commits wait now. */
  throttles: boolean;
  /** The share of the time in which commits waited for any node, since the status was last flushed. */
  pausedShare: number;
}

const WHEN_OPEN = { read_only: 'OFF', wsrep_reject_queries: 'NONE', wsrep_desync: 'OFF', pxc_maint_mode: 'DISABLED' };

export async function readGaleraState(reader: Reader): Promise<GaleraState> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>("SHOW GLOBAL STATUS LIKE 'wsrep%'");
  const status = Object.fromEntries(rows.map((row) => [row.Variable_name.replace('wsrep_', ''), row.Value]));
  const variables = await readVariables(reader, [...Object.keys(WHEN_OPEN), 'wsrep_provider_options']);
  const [closedBy] = Object.entries(WHEN_OPEN).flatMap(([name, open]) =>
    (variables[name] ?? open) === open ? [] : `${name}=${variables[name]}`,
  );
  return {
    clusterUuid: status.cluster_state_uuid ?? '',
    inPrimaryComponent: status.cluster_status === 'Primary',
    size: Number(status.cluster_size),
    votes: {
      own: Number(/\bpc\.weight = (\d+)/.exec(variables.wsrep_provider_options ?? '')?.[1] ?? 1),
      all: Number(status.cluster_weight ?? status.cluster_size),
    },
    state: status.local_state_comment ?? 'Unknown',
    closedBy,
    queue: Number(status.local_recv_queue ?? 0),
    throttles: status.flow_control_requested === 'true',
    pausedShare: Number(status.flow_control_paused ?? 0),
  };
}

export const isSynced = ({ inPrimaryComponent, state }: GaleraState): boolean =>
  inPrimaryComponent && state === 'Synced';

/** Returns a function that waits until the node has applied all that the cluster has committed by then. */
export async function prepareCausalRead(reader: Reader): Promise<(timeoutMs: number) => Promise<unknown>> {
  await reader.query('SET SESSION wsrep_sync_wait = 1');
  return (timeoutMs) => reader.query('SELECT 1 FROM information_schema.engines LIMIT 1', [], timeoutMs);
}
