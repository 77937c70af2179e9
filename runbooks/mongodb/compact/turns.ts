/** Which member goes when. */

import type { Disk } from '../../../adapters/mongodb/storage.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { acknowledgers } from '../lib/health.js';
import type { DataMember, ReplicaSet } from '../lib/set.js';
import type { Entry } from '../lib/space.js';
import { successorsIn } from '../lib/step-down.js';

export interface Turn {
  set: ReplicaSet;
  member: DataMember;
  entries: Entry[];
  disk: Disk;
}

export const isPrimary = ({ member }: Turn): boolean => member.view.self.state === 'PRIMARY';
const hasWork = ({ entries }: Turn): boolean => entries.some(({ skip }) => !skip);
const isStuck = (turn: Turn): boolean => isPrimary(turn) && successorsIn(turn.member.view).length === 0;

/** Shard by shard, the members that matter least first. Every primary comes after every secondary. */
export function order(turns: Turn[]): Turn[] {
  const sets = [...new Set(turns.map(({ set }) => set))];
  const weight = ({ member }: Turn): number => (member.view.self.hidden ? -1 : member.view.self.priority);
  return turns
    .filter((turn) => hasWork(turn) && !isStuck(turn))
    .toSorted(
      (a, b) =>
        Number(isPrimary(a)) - Number(isPrimary(b)) ||
        sets.indexOf(a.set) - sets.indexOf(b.set) ||
        weight(a) - weight(b),
    );
}

export function checkTurns(all: Turn[], taken: Turn[]): Check[] {
  const handOver = all
    .filter((turn) => hasWork(turn) && isPrimary(turn))
    .map((turn) =>
      (taken.length > 0 ? should : must)('Another member can take over', turn.member.name, !isStuck(turn), {
        problem: 'No other member can take over',
        expected: 'a healthy secondary with a priority above 0',
        seen: 'none',
        remedy: `${turn.member.name} is not compacted, since a primary never is.`,
      }),
    );
  const slack = taken.map(({ member: { name, view } }) => {
    const others = acknowledgers(view).filter((seat) => seat !== view.self);
    return should('Majority writes can do without it', name, others.length >= view.writeMajority, {
      problem: 'Majority writes depend on it',
      expected: `${view.writeMajority} other members to acknowledge them`,
      seen: String(others.length),
      remedy: 'If it lags while it is compacted, majority writes wait for it.',
    });
  });
  return [...handOver, ...slack];
}
