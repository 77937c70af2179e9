import type { LiveSession } from '../../../adapters/live-session.js';
import { count, formatDuration, formatSeconds } from '../../../adapters/units.js';
import { ageOf } from '../../kit/sessions/filter.js';
import { asTrees, type Branch } from '../../kit/sessions/tree.js';
import { describeSession, killStep } from '../../kit/sessions/words.js';
import type { Trouble } from '../types.js';
import { showSessions } from './trouble.js';

/** Where applications give up and try again quickly, no single wait is ever long. */
const PILE_UP = 10;

/** Applications wait for a named lock on purpose, and a blocked applier is reported as lag. */
const victimsOf = ({ blocked }: Branch): LiveSession[] =>
  blocked.filter(({ owner, wait }) => owner === 'client' && wait?.for !== 'a named lock');

const longestWait = (sessions: LiveSession[]): number => Math.max(0, ...sessions.map(({ wait }) => wait?.seconds ?? 0));

export function describeBlocker({ session }: Pick<Branch, 'session'>): string {
  const { statement, running } = session;
  return `session ${describeSession(session)}${statement ? `. ${running ? 'It runs' : 'It last ran'} ${statement}` : ''}`;
}

export function judgeBlocked(member: string, sessions: LiveSession[], limitMs: number): Trouble[] {
  const roots = asTrees(sessions).filter((branch) => {
    const victims = victimsOf(branch);
    const seconds = Math.max(longestWait(victims), victims.length >= PILE_UP ? ageOf(branch.session) : 0);
    return branch.depth === 0 && seconds * 1000 >= limitMs;
  });
  const [worst] = roots;
  if (!worst) return [];
  const victims = [...new Set(roots.flatMap(victimsOf))];
  const others = roots.length > 1 ? `, and ${count(roots.length - 1, 'more blocker')}` : '';
  return [
    {
      ...{ kind: 'blocked', member, status: 'fail', title: 'No session is blocked' },
      headline: `${count(victims.length, 'session')} blocked on ${member}, for up to ${formatSeconds(longestWait(victims))}`,
      expected: `no wait for a lock of ${formatDuration(limitMs)} or more`,
      seen: `At the root is ${describeBlocker(worst)}${others}`,
      next: [killStep(member, worst.session, true) ?? [], showSessions(member)].flat(),
    },
  ];
}
