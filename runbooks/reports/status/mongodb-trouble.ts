/** Puts what is wrong with a MongoDB set into a headline and a next step. */

import type { LiveSession } from '../../../adapters/live-session.js';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readConnections, readOperations } from '../../../adapters/mongodb/operations.js';
import { count } from '../../../adapters/units.js';
import type { Check } from '../../kit/plan.js';
import { ageOf } from '../../kit/sessions/filter.js';
import { describeSession, killStep } from '../../kit/sessions/words.js';
import type { ReplicaSet } from '../../mongodb/lib/set.js';
import type { Trouble } from '../types.js';
import { describeBlocker } from './blocked.js';
import { asSetup, judgeConnections, showSessions, unexamined } from './trouble.js';

export function troubleOf(check: Check, { label }: ReplicaSet): Trouble {
  const { member = '', title } = check;
  const as = (kind: Trouble['kind'], headline: string, more?: Partial<Trouble>): Trouble => ({
    ...check,
    kind,
    headline,
    next: [],
    ...more,
  });
  switch (title) {
    case 'Answers':
      return as('unreachable', `${member} does not answer`, { remedy: undefined });
    case 'Healthy':
      return as('replication', `${member} is not serving`, { remedy: undefined });
    case 'Keeps up':
      return as('lag', `${member} lags`, { remedy: undefined, next: [showSessions(member)] });
    case `${label} has a primary`:
      return as('no-primary', `${label} takes no writes`);
    case `${label} can acknowledge majority writes`:
      return as('no-primary', `Majority writes to ${label} hang`);
    default:
      return asSetup(check);
  }
}

function judgeStuck(member: string, operations: LiveSession[], cluster: MongoCluster): Trouble[] {
  const clients = operations.filter(({ owner }) => owner === 'client').sort((a, b) => ageOf(b) - ageOf(a));
  const isStuck = ({ running, seconds, wait }: LiveSession): boolean =>
    running &&
    seconds * 1000 >= (wait ? Math.min(cluster.maxLockWaitMs, cluster.maxOperationMs) : cluster.maxOperationMs);
  const stuck = clients.filter(isStuck);
  const [oldest] = stuck;
  if (!oldest) return [];
  // MongoDB does not say whom an operation waits for, but it can only be one that began earlier.
  const holder = oldest.wait && clients.find((each) => each.transaction && !each.wait && ageOf(each) >= oldest.seconds);
  const suspect = holder ? `. It may be waiting for session ${describeSession(holder)}` : '';
  return [
    {
      ...{ kind: 'stuck-operation', member, status: 'fail', title: 'No operation is stuck', expected: 'none' },
      headline: `${count(stuck.length, 'operation')} stuck on ${member}`,
      seen: `The oldest is ${describeBlocker({ session: oldest })}${suspect}`,
      next: [killStep(member, holder ?? oldest, Boolean(holder)) ?? [], showSessions(member)].flat(),
    },
  ];
}

/** What only its operations show. */
export async function examine(member: string, readers: MongoConnections): Promise<Trouble[]> {
  const [reader, { cluster }] = [readers.of(member), readers];
  try {
    const [operations, { open, limit }] = await Promise.all([readOperations(reader, cluster), readConnections(reader)]);
    return [...judgeStuck(member, operations, cluster), ...judgeConnections(member, open, limit, operations)];
  } catch (error) {
    return [unexamined(member, error)];
  }
}
