import { type ClusterBase, MOST_THREADS } from '../../../../adapters/cluster.js';
import { Connection } from '../../../../adapters/mysql/connection.js';
import { dataLock, type LockedMember } from '../../../../adapters/mysql/member-locks.js';
import type { Scratch } from '../../../../adapters/scratch.js';
import type { MysqlContext } from '../engine.js';

const DEFAULT_THREADS = 4;

const numbersTo = (last: number): number[] => Array.from({ length: last }, (_, index) => index + 1);

const threadsOf = ({ backups }: ClusterBase): number[] => numbersTo(backups?.threads ?? DEFAULT_THREADS);

/** Ends whatever an earlier attempt still does on any lane. Returns lane 0, which is for all but rows. */
export async function clearLanes(member: string, context: MysqlContext): Promise<LockedMember> {
  const [first, all] = [await context.lockData(member), numbersTo(MOST_THREADS)];
  const [holders = {}] = await first.query<Record<string, number | null>>(
    `SELECT ${all.map((lane) => `IS_USED_LOCK(?) AS lane${lane}`)}`,
    all.map(dataLock),
  );
  await Promise.all(all.filter((lane) => holders[`lane${lane}`]).map((lane) => context.lockData(member, lane)));
  return first;
}

export const takeLanes = (member: string, context: MysqlContext): Promise<LockedMember[]> =>
  Promise.all(threadsOf(context.cluster).map((lane) => context.lockData(member, lane)));

/** They end with the scratch server. */
export const scratchLanes = ({ socket }: Scratch, cluster: ClusterBase): Promise<Connection[]> =>
  Promise.all(threadsOf(cluster).map(() => Connection.local('The scratch server', socket)));
