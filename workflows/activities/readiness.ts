/** Reports on many clusters at once: their health, or whether each could switch over and who last moved its primary. */

import pMap from 'p-map';
import type { AuditStore } from '../../adapters/audit/store.js';
import { messageOf } from '../../adapters/errors.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Check } from '../../runbooks/kit/plan.js';
import { findObstacles } from '../../runbooks/reports/readiness.js';
import { reportMembers } from '../../runbooks/reports/status/index.js';
import { withoutRowKey } from '../../runbooks/reports/status/trouble.js';
import type { ClusterSummary, Report } from '../../runbooks/reports/types.js';
import { lastOpenStep } from '../client/open-step.js';
import type { RunRecords } from '../contract/trail.js';
import { checkFreeze, readFreezes } from '../policy/freezes.js';
import { withRecords } from './cluster-records.js';

/** Enough to get past dead hosts quickly, and few enough to leave the worker free for its runs. */
export const CLUSTERS_AT_ONCE = 8;
const PROBLEMS_SHOWN = 3;
const MOVES_SHOWN = 3;
const MOVE_SHOWN_FOR_MS = 7 * 86_400_000;

const primariesIn = ({ members }: Report): string[] =>
  members.flatMap(({ name, role }) => (role === 'primary' ? [name] : [])).sort();

const summary = (cluster: string, primaries: string[], problems: Check[]): ClusterSummary => ({
  cluster,
  primaries,
  problems: problems.slice(0, PROBLEMS_SHOWN),
  moreProblems: Math.max(0, problems.length - PROBLEMS_SHOWN),
});

/** One cluster that cannot be read must not hide the others. */
function eachOf(
  clusters: Cluster[],
  audit: AuditStore | undefined,
  onCluster: OnCluster | undefined,
  read: (cluster: Cluster) => Promise<ClusterSummary>,
): Promise<ClusterSummary[]> {
  const readOne = async (cluster: Cluster): Promise<ClusterSummary> =>
    read(audit ? await withRecords(cluster, audit) : cluster).catch((error: unknown) =>
      summary(
        cluster.name,
        [],
        [
          {
            title: 'Checked',
            problem: 'It could not be checked',
            status: 'fail',
            expected: 'an answer',
            seen: messageOf(error),
          },
        ],
      ),
    );
  return mapClusters(clusters, readOne, onCluster);
}

/** Is told of each cluster that is done, with how many there are. */
export type OnCluster = (total: number) => void;

export const mapClusters = <Each, Result>(
  clusters: Each[],
  work: (cluster: Each, index: number) => Promise<Result>,
  onCluster?: OnCluster,
): Promise<Result[]> =>
  pMap(clusters, (cluster, index) => work(cluster, index).finally(() => onCluster?.(clusters.length)), {
    concurrency: CLUSTERS_AT_ONCE,
  });

/** Temporal takes no answer of more than 2 MB, so a report on thousands in trouble keeps the first problem of each. */
export function fitForTemporal(report: ClusterSummary[]): ClusterSummary[] {
  if (Buffer.byteLength(JSON.stringify(report)) < 1_500_000) return report;
  return report.map(({ problems, moreProblems, ...cluster }) => ({
    ...cluster,
    problems: problems.slice(0, 1).map(({ title, problem, member, status, seen }) => ({
      title,
      problem,
      member,
      status,
      seen: seen?.slice(0, 120),
    })),
    moreProblems: moreProblems + Math.max(0, problems.length - 1),
  }));
}

export const surveyHealth = (
  clusters: Cluster[],
  audit: AuditStore,
  onCluster?: OnCluster,
  look: (cluster: Cluster) => Promise<Report> = reportMembers,
): Promise<ClusterSummary[]> =>
  eachOf(clusters, audit, onCluster, async (cluster) => {
    const report = await look(cluster);
    const failed = report.problems.filter(({ status }) => status === 'fail').map(withoutRowKey);
    return summary(cluster.name, primariesIn(report), failed);
  });

/** Without a trail there is nothing to compare a primary with. */
export async function surveyReadiness(
  clusters: Cluster[],
  audit?: AuditStore,
  onCluster?: OnCluster,
): Promise<ClusterSummary[]> {
  const freezes = audit && (await readFreezes(audit));
  return eachOf(clusters, audit, onCluster, async (cluster) => {
    const lookedAt = new Date().toISOString();
    const [report, obstacles] = await Promise.all([reportMembers(cluster), findObstacles(cluster)]);
    const frozen = checkFreeze(freezes?.get(cluster.name), Date.now(), cluster.slashCommand);
    const found = summary(cluster.name, primariesIn(report), [...frozen, ...obstacles]);
    if (!audit) return found;
    const busyWith = (await lastOpenStep(audit, cluster.name))?.run;
    const sets = new Set(report.members.map(({ details }) => details.shard ?? null)).size;
    if (!busyWith && found.primaries.length === sets) await notePrimaries(audit, found, lookedAt);
    return { ...found, busyWith, moves: await recentMoves(audit, cluster.name) };
  });
}

/** Runs record the primaries that they make, so any other difference from the last record came from outside. */
async function notePrimaries(audit: AuditStore, { cluster, primaries }: ClusterSummary, at: string): Promise<void> {
  const [last] = await audit.find({ clusters: [cluster], kinds: ['primary', 'primary-moved'], limit: 1 });
  const known = (last?.data as RunRecords['primary'] | undefined)?.primaries ?? [];
  // A record that is newer than this look knows better.
  if (known.join() === primaries.join() || (last && last.at > at)) return;
  const from = known.length > 0 ? known : undefined;
  await audit.append({
    key: `primary/${cluster}/after-${last?.seq ?? 0}`,
    at,
    kind: from ? 'primary-moved' : 'primary',
    cluster,
    summary: from
      ? `The primary changed outside dbabot, from ${from.join(', ')} to ${primaries.join(', ')}`
      : `The primary is ${primaries.join(', ')}`,
    data: { primaries, from } satisfies RunRecords['primary'],
  });
}

async function recentMoves(audit: AuditStore, cluster: string): Promise<ClusterSummary['moves']> {
  const records = await audit.find({ clusters: [cluster], kinds: ['primary-moved'], limit: MOVES_SHOWN });
  return records
    .filter(({ at }) => Date.now() - Date.parse(at) < MOVE_SHOWN_FOR_MS)
    .map(({ at, data }) => {
      const { from = [], primaries } = data as RunRecords['primary'];
      return { from, to: primaries, noticedAt: at };
    });
}
