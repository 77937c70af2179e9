import { createHash } from 'node:crypto';
import type { AuditRecord, AuditStore } from '../../adapters/audit/store.js';
import { formatDuration } from '../../adapters/units.js';
import type { Person } from '../contract/request.js';
import type { ClusterPolicy, Policy } from './rules.js';

/** Flat, so that two can be compared key by key. */
type Terms = Record<string, string[]>;

interface Change {
  /** Null once the cluster has left the config. */
  terms: Terms | null;
  earlier: Terms | null;
}

const pairs = (record: Record<string, string> = {}): string[] => Object.entries(record).map((pair) => pair.join(':'));

const rulesOf = (policy: Policy): Terms => ({
  ...policy.roles,
  approvals: [String(policy.approvals)],
  approvalTimeout: [formatDuration(policy.approvalTimeoutMs)],
  requireReason: [String(policy.requireReason)],
  channels: policy.channels,
  windows: policy.windows.map(({ text }) => text),
});

function termsOf(policy: ClusterPolicy): Terms {
  const usual = rulesOf(policy);
  const exceptions = Object.entries(policy.perRunbook ?? {}).flatMap(([runbook, own]) =>
    Object.entries(rulesOf(own))
      .filter(([key, values]) => values.join() !== usual[key]?.join())
      .map(([key, values]) => [`${key} for ${runbook}`, values.length > 0 ? values : ['none']]),
  );
  return {
    ...usual,
    labels: pairs(policy.labels),
    'runs without approval': policy.routines.map(({ runbook, time }) => `${runbook} ${time.text}`),
    ...Object.fromEntries(exceptions),
  };
}

function describeDifferences({ terms, earlier }: Change): string[] {
  return [...new Set([...Object.keys(terms ?? {}), ...Object.keys(earlier ?? {})])].flatMap((key) => {
    const [now = [], before = []] = [terms?.[key], earlier?.[key]];
    const [added, removed] = [now.filter((it) => !before.includes(it)), before.filter((it) => !now.includes(it))];
    const parts = [
      added.length > 0 && `now ${added.join(', ')}`,
      removed.length > 0 && `no longer ${removed.join(', ')}`,
    ];
    return parts.some(Boolean) ? [`${key}: ${parts.filter(Boolean).join(' and ')}`] : [];
  });
}

/** The key names the record that it follows, so that processes which start together record a change once. */
async function recordChange(
  audit: AuditStore,
  subject: { kind: 'policy' | 'group'; name: string; title: string; cluster?: string; actor?: Person },
  terms: Terms | null,
  last?: AuditRecord,
): Promise<void> {
  const { kind, name, title, cluster, actor } = subject;
  const change: Change = { terms, earlier: (last?.data as Change | undefined)?.terms ?? null };
  const differences = describeDifferences(change);
  if (differences.length === 0) return;
  const what = terms ? `${change.earlier ? 'changed' : 'first seen'}. ${differences.join('; ')}` : 'removed';
  const key = `${kind}/${name}/after-${last?.seq ?? 0}/${createHash('sha256').update(what).digest('hex')}`;
  await audit.append({
    key,
    at: new Date().toISOString(),
    kind,
    cluster,
    actor,
    summary: `${title}: ${what}`,
    data: { name, ...change },
  });
}

async function lastOf(audit: AuditStore, kind: string): Promise<Map<string, AuditRecord>> {
  const last = new Map<string, AuditRecord>();
  for await (const page of audit.scan({ kinds: [kind] }))
    for (const record of page) last.set((record.data as { name: string }).name, record);
  return last;
}

/** No cluster has this name. */
const LOGINS = '(logins)';

/** `actor` is the process that read the config. Who edited the file is for its own history to say. */
export async function recordPolicies(
  audit: AuditStore,
  { policies, logins }: { policies: ClusterPolicy[]; logins: Record<string, string> },
  actor: Person,
): Promise<void> {
  const last = await lastOf(audit, 'policy');
  const current = new Map(policies.map((policy) => [policy.name, termsOf(policy)])).set(LOGINS, {
    logins: pairs(logins),
  });
  for (const name of new Set([...current.keys(), ...last.keys()])) {
    const about = name === LOGINS ? { title: 'Command-line logins' } : { title: `Policy of ${name}`, cluster: name };
    await recordChange(audit, { kind: 'policy', name, actor, ...about }, current.get(name) ?? null, last.get(name));
  }
}

/** A role that is given to a user group changes in Slack, without any change to the config. */
export function groupRecorder(audit: AuditStore): (group: string, members: string[]) => Promise<void> {
  const recorded = new Map<string, string>();
  return async (name, members) => {
    if (recorded.get(name) === members.join()) return;
    recorded.set(name, members.join());
    try {
      const last = (await lastOf(audit, 'group')).get(name);
      await recordChange(audit, { kind: 'group', name, title: `User group ${name}` }, { members }, last);
    } catch (error) {
      recorded.delete(name);
      throw error;
    }
  };
}
