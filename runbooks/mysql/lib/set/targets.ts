import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { must } from '../../../kit/checks.js';
import type { Check, Facts } from '../../../kit/plan.js';
import { topologyIn } from '../topology/index.js';
import { readSet } from './read.js';
import { explainUnreadable } from './unreadable.js';

export interface Targets {
  member?: string;
  without: string[];
}

/**
 * The members that a change of settings is for: replicas first, so that a value that does harm does it there.
 * Replication is not checked, since a member whose applier is broken can need the change all the more.
 */
export async function readTargets(
  readers: Readers,
  { member, without }: Targets,
): Promise<{ members: Snapshot[]; checks: Check[]; facts: Facts }> {
  const others = readers.cluster.members
    .map(({ name }) => name)
    .filter((name) => member !== undefined && name !== member);
  const privileges = ['SYSTEM_VARIABLES_ADMIN', 'PERSIST_RO_VARIABLES_ADMIN'];
  const { members, unreadable } = await readSet(readers, { without: [...without, ...others], privileges });
  const none = must('A member to change', undefined, members.length + unreadable.length > 0, {
    problem: 'There is no member to change',
    expected: 'at least one',
    seen: 'all are left out',
    remedy: 'Name fewer in without=.',
  });
  return {
    members: members.toSorted((a, b) => Number(a.writable) - Number(b.writable)),
    checks: [
      none,
      ...unreadable.map((each) => explainUnreadable(each, members.length > 0)),
      ...(await topologyIn(readers.cluster).checkTurns(members, { mayStop: false }, readers)),
    ],
    facts: roleFacts(members),
  };
}

export const roleFacts = (members: Snapshot[]): Facts =>
  Object.fromEntries(
    members.flatMap(({ name, writable, uuid }) => [
      [`${name}: role`, writable ? 'primary' : 'replica'],
      [`${name}: server UUID`, uuid],
    ]),
  );
