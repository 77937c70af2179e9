import type { Entry } from '../../../adapters/backups/catalogue.js';
import type { Retention } from '../../../adapters/cluster.js';

/**
 * The backups that may go, of a list that has the newest first. The newest complete one of each method always stays,
 * and so does whatever this release cannot read.
 */
export function expired(entries: Entry[], { keep, keepForMs }: Retention, now: number): Entry[] {
  const good = entries.filter(({ state }) => state === 'complete');
  const isYoung = ({ at }: Entry): boolean => keepForMs !== undefined && now - Date.parse(at) <= keepForMs;
  return entries.filter((entry) => {
    if (entry.state === 'incomplete') return true;
    if (entry.state === 'unreadable' || (keep ?? keepForMs) === undefined || isYoung(entry)) return false;
    const newer = good.filter(({ at, manifest }) => at > entry.at && manifest?.method === entry.manifest?.method);
    return newer.length >= (keep ?? 1);
  });
}
