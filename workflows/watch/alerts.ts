/** Open alerts and snoozes are records in the audit trail, so every bot and worker sees the same ones. */

import type { AuditStore } from '../../adapters/audit/store.js';
import type { Trouble } from '../../runbooks/reports/types.js';
import type { Alert, News, Snooze } from '../contract/watch.js';
import type { ClusterPolicy } from '../policy/rules.js';
import { onCallFor } from '../policy/rules.js';

export interface PostedAlert extends Alert {
  channel: string;
  ts: string;
}

const SNOOZES_LOOKED_AT = 100;

/** Each record holds all that are open after it. */
export async function readOpenAlerts(
  audit: AuditStore,
  cluster: string,
): Promise<{ open: PostedAlert[]; seq: number }> {
  const [last] = await audit.find({ clusters: [cluster], kinds: ['alert'], limit: 1 });
  return { open: (last?.data as { open: PostedAlert[] } | undefined)?.open ?? [], seq: last?.seq ?? 0 };
}

/** The oldest first. */
export const readSnoozes = async (audit: AuditStore, cluster: string): Promise<Snooze[]> =>
  (await audit.find({ clusters: [cluster], kinds: ['snooze'], limit: SNOOZES_LOOKED_AT })).map(
    ({ data }) => data as Snooze,
  );

export function keyOf({ kind, member, title }: Trouble): string {
  const isOneOfSeveral = kind === 'setup' || kind === 'no-primary';
  return [kind, member, isOneOfSeveral && title.toLowerCase().replace(/\W+/g, '-')].filter(Boolean).join('/');
}

interface Situation {
  cluster: string;
  troubles: Trouble[];
  /** The keys of those that the last look saw too, and that no run is causing. */
  lasting: string[];
  open: Alert[];
  snoozes: Snooze[];
  now: string;
}

function snoozeOf(key: string, { kind }: Trouble, { snoozes, now }: Situation): Snooze | undefined {
  // Whoever silences a cluster for some work on it does not mean its backups.
  const last = snoozes.findLast((snooze) => (snooze.key ? snooze.key === key : kind !== 'backup-overdue'));
  return last && last.until > now ? last : undefined;
}

/** What a member that cannot be read had wrong, it may still have. */
function isOutOfSight({ kind, member }: Trouble, troubles: Trouble[]): boolean {
  if (kind === 'unreachable' || kind === 'backup-overdue') return false;
  const needsPrimary = kind === 'lag' || kind === 'errant-gtids' || member === undefined;
  return troubles.some((other) => other.kind === 'unreachable' && (other.member === member || needsPrimary));
}

export function findNews(situation: Situation): News[] {
  const { cluster, troubles, lasting, open, now } = situation;
  const current = new Map(troubles.map((trouble) => [keyOf(trouble), trouble]));
  const fresh = [...current].flatMap(([key, trouble]): News[] => {
    const [known, snooze] = [open.find((alert) => alert.key === key), snoozeOf(key, trouble, situation)];
    const alert = { key, trouble, since: known?.since ?? now, snooze };
    if (!known) return lasting.includes(key) && !snooze ? [{ cluster, what: 'raise', alert }] : [];
    if (known.snooze && !snooze) return [{ cluster, what: 'remind', alert }];
    // Figures move all the time, but a button must not be left pointing at a session that is gone.
    const [before, after] = [known, alert].map((it) =>
      JSON.stringify([it.trouble.next.map(({ label }) => label), it.snooze?.until]),
    );
    return before === after ? [] : [{ cluster, what: 'redraw', alert }];
  });
  const gone = open.filter(({ key, trouble }) => !current.has(key) && !isOutOfSight(trouble, troubles));
  return [...fresh, ...gone.map((alert): News => ({ cluster, what: 'clear', alert }))];
}

export const whomToMention = (policy: ClusterPolicy, { kind }: Trouble): string[] =>
  kind === 'backup-overdue' ? onCallFor(policy) : (policy.watch?.mention ?? []);
