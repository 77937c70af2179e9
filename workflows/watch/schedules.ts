/** Clusters that are looked at equally often share a Schedule, since each of its starts is an action to pay for. */

import type { Client } from '@temporalio/client';
import type { Look } from '../contract/watch.js';
import type { ClusterPolicy } from '../policy/rules.js';
import { backupTimes } from './status.js';

export const WATCH_PREFIX = 'dbabot-watch/';
/** So that a few dead hosts do not make a look outlast its interval. */
const CLUSTERS_IN_ONE = 50;
/** For a cluster that has scheduled backups, but no watch. */
const BACKUPS_EVERY_MS = 15 * 60_000;

const ANSWER_MS = 5000;

interface WatchGroup {
  id: string;
  everyMs: number;
  clusters: string[];
}

export function groupsOf(policies: ClusterPolicy[]): WatchGroup[] {
  const groups: WatchGroup[] = [];
  for (const policy of policies) {
    const everyMs = policy.watch?.everyMs ?? (backupTimes(policy).length > 0 ? BACKUPS_EVERY_MS : 0);
    if (!everyMs) continue;
    const alike = groups.filter((group) => group.everyMs === everyMs);
    const withRoom = alike.find(({ clusters }) => clusters.length < CLUSTERS_IN_ONE);
    if (withRoom) withRoom.clusters.push(policy.name);
    else groups.push({ id: `${WATCH_PREFIX}${everyMs / 1000}s/${alike.length + 1}`, everyMs, clusters: [policy.name] });
  }
  return groups;
}

/** Any worker may have made a look, so it is Temporal that is asked. */
export async function readLastLooks(temporal: Client, policies: ClusterPolicy[]): Promise<Look[]> {
  const lastOf = async ({ id }: WatchGroup): Promise<Look[]> => {
    const { info } = await temporal.schedule.getHandle(id).describe();
    for (const { action } of info.recentActions.slice(-2).reverse()) {
      const handle = temporal.workflow.getHandle(action.workflow.workflowId);
      if ((await handle.describe()).status.name === 'COMPLETED') return [(await handle.result()) as Look];
    }
    return [];
  };
  const reading = (): Promise<Look[][]> =>
    Promise.all(groupsOf(policies).map((group) => lastOf(group).catch(() => [])));
  return (await temporal.withDeadline(Date.now() + ANSWER_MS, reading)).flat();
}
