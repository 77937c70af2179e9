/** `status`, with what only the config's schedules and the audit trail can add. */

import { LRUCache } from 'lru-cache';
import type { AuditStore } from '../../adapters/audit/store.js';
import { Catalogue } from '../../adapters/backups/catalogue.js';
import { messageOf } from '../../adapters/errors.js';
import { PROMPTLY } from '../../adapters/live-session.js';
import { describePlace } from '../../adapters/storage/store.js';
import { within } from '../../adapters/timeout.js';
import { formatAge, formatTime } from '../../adapters/units.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import { reportStatus } from '../../runbooks/reports/status/index.js';
import { fix, worstFirst } from '../../runbooks/reports/status/trouble.js';
import type { Report, Trouble } from '../../runbooks/reports/types.js';
import { lastOpenStep } from '../client/open-step.js';
import type { ClusterPolicy } from '../policy/rules.js';
import { lastBefore, type WeeklyTime } from '../policy/weekly.js';

const HOUR_MS = 3_600_000;
/** A start is put off by up to an hour, where many are due together. */
const GRACE_MS = { toBegin: 2 * HOUR_MS, toEnd: 24 * HOUR_MS };

const LISTING_MS = 15_000;

/** A bucket charges for each listing. By place and cluster, the time of a backup that is known to be complete. */
const newestKnown = new LRUCache<string, number>({ max: 10_000, ttl: HOUR_MS });

export const backupTimes = (policy?: ClusterPolicy): WeeklyTime[] =>
  policy?.routines.flatMap(({ runbook, time }) => (runbook === 'backup' ? time : [])) ?? [];

export async function judgeBackups(cluster: Cluster, times: WeeklyTime[]): Promise<Trouble[]> {
  if (times.length === 0 || !cluster.backups) return [];
  const dueBefore = (graceMs: number): number =>
    Math.max(...times.map((time) => lastBefore(time, Date.now() - graceMs)));
  const [due, key] = [dueBefore(GRACE_MS.toBegin), `${describePlace(cluster.backups.place)} ${cluster.name}`];
  if ((newestKnown.get(key) ?? 0) >= due) return [];
  const trouble = (headline: string, seen: string): Trouble[] => [
    {
      ...{ kind: 'backup-overdue', status: 'fail', title: 'The scheduled backup was taken', headline, seen },
      expected: `one since ${formatTime(due)}`,
      next: [fix('Back up now', 'backup')],
    },
  ];
  try {
    const entries = await within(LISTING_MS, (await Catalogue.open(cluster)).list());
    const newest = entries.find(({ state }) => state === 'complete');
    const at = newest ? Date.parse(newest.at) : 0;
    newestKnown.set(key, at);
    const isUnderWay = entries.some((entry) => entry.state === 'incomplete' && Date.parse(entry.at) >= due);
    if (at >= (isUnderWay ? dueBefore(GRACE_MS.toEnd) : due)) return [];
    const last = newest ? `the newest is ${formatAge(newest.at)} old` : 'there is none';
    return trouble(`The backup of ${cluster.name} is overdue`, `One was due at ${formatTime(due)}, and ${last}`);
  } catch (error) {
    return trouble(`The backups of ${cluster.name} cannot be listed`, messageOf(error));
  }
}

export async function fullStatus(cluster: Cluster, policies: ClusterPolicy[], audit?: AuditStore): Promise<Report> {
  const [report, backups, step] = await Promise.all([
    reportStatus(cluster),
    judgeBackups(cluster, backupTimes(policies.find(({ name }) => name === cluster.name))),
    audit && within(PROMPTLY.patienceMs, lastOpenStep(audit, cluster.name)).catch(() => undefined),
  ]);
  return { ...report, problems: worstFirst([...report.problems, ...backups]), busyWith: step?.run };
}
