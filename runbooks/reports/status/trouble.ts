/** What both engines' status makes of its checks and its sessions. */

import { sentenceOf } from '../../../adapters/errors.js';
import type { LiveSession } from '../../../adapters/live-session.js';
import { count, percent } from '../../../adapters/units.js';
import { headlineOf } from '../../kit/checks.js';
import type { Check, NextStep, TroubleKind } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import type { Trouble } from '../types.js';

/** Of max_connections. */
const NEARLY_FULL = 0.85;

const WORST_FIRST: TroubleKind[] = [
  ...(['second-writer', 'no-primary', 'unreachable', 'proxy', 'blocked', 'connections', 'stuck-operation'] as const),
  ...(['failback', 'replication', 'lag', 'errant-gtids', 'backup-overdue', 'setup'] as const),
];

export const worstFirst = (troubles: Trouble[]): Trouble[] =>
  troubles.toSorted((a, b) => WORST_FIRST.indexOf(a.kind) - WORST_FIRST.indexOf(b.kind));

/** For a check of the set that has no words of its own here. */
export const asSetup = (check: Check): Trouble => ({
  ...check,
  kind: 'setup',
  headline: headlineOf(check),
  next: [],
});

export const fix = (label: string, runbook: string, params: Record<string, string> = {}): NextStep => ({
  label,
  runbook,
  params: { ...params, reason: 'seen in status' },
});

export const showSessions = (member: string): NextStep => ({
  label: 'Sessions',
  runbook: 'sessions',
  params: { member },
});

/** Silence about a member would read as good news. */
export const unexamined = (member: string, error: unknown): Trouble => ({
  ...{ kind: 'unreachable', member, status: 'fail', title: 'Its sessions can be read', expected: 'an answer' },
  headline: `${member} did not say what it is doing`,
  seen: sentenceOf(error),
  next: [showSessions(member)],
});

export function judgeConnections(member: string, open: number, limit: number, sessions: LiveSession[]): Trouble[] {
  if (open < NEARLY_FULL * limit) return [];
  const users = new Map<string, number>();
  for (const { user } of sessions.filter(({ owner }) => owner === 'client'))
    users.set(user, (users.get(user) ?? 0) + 1);
  const most = [...users].sort((a, b) => b[1] - a[1]).map(([user, amount]) => `${user} ${amount}`);
  const running = sessions.filter((session) => session.owner === 'client' && session.running).length;
  return [
    {
      ...{ kind: 'connections', member, status: 'fail', title: 'Connections to spare' },
      headline: `${member} has used ${open} of its ${count(limit, 'connection')}`,
      expected: `less than ${percent(NEARLY_FULL)} in use`,
      seen: `${running} are running something${most.length > 0 ? `. Sessions by user: ${some(most, 3)}` : ''}`,
      remedy: 'End what they wait for, kill idle ones with user= and older=, or raise the limit.',
      next: [showSessions(member)],
    },
  ];
}

export const withoutRowKey = ({ rowKey: _, ...trouble }: Trouble): Trouble => trouble;
