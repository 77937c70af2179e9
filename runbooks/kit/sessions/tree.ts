/** Sessions as trees of who waits for whom. */

import type { LiveSession } from '../../../adapters/live-session.js';
import { ageOf } from './filter.js';

export interface Branch {
  session: LiveSession;
  depth: number;
  /** All that wait for it, also by way of others. */
  blocked: LiveSession[];
}

const byUrgency = (a: Branch, b: Branch): number =>
  b.blocked.length - a.blocked.length || ageOf(b.session) - ageOf(a.session);

/** Each session once, after one that it waits for. The one that blocks most comes first. */
export function asTrees(sessions: LiveSession[]): Branch[] {
  const waiters = new Map(sessions.map(({ id }) => [id, [] as LiveSession[]]));
  for (const session of sessions) for (const id of session.wait?.blockers ?? []) waiters.get(id)?.push(session);

  function blockedBy(root: LiveSession): LiveSession[] {
    const reached = new Set([root]);
    for (const { id } of reached) for (const waiter of waiters.get(id) ?? []) reached.add(waiter);
    return [...reached].slice(1);
  }
  const branches = new Map(sessions.map((session) => [session, { session, depth: 0, blocked: blockedBy(session) }]));
  const sorted = (some: LiveSession[]): Branch[] => some.map((each) => branches.get(each) as Branch).sort(byUrgency);

  const placed = new Map<LiveSession, Branch>();
  function place(branch: Branch, depth: number): void {
    if (placed.has(branch.session)) return;
    placed.set(branch.session, { ...branch, depth });
    for (const waiter of sorted(waiters.get(branch.session.id) ?? [])) place(waiter, depth + 1);
  }
  const roots = sessions.filter(({ wait }) => !wait?.blockers.some((id) => waiters.has(id)));
  // What is left over waits in a circle, as in a deadlock that the server has yet to notice.
  for (const branch of [...sorted(roots), ...sorted(sessions)]) place(branch, 0);
  return [...placed.values()];
}
