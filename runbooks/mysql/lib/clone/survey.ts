import { readCloneStatus, readCloneTraits, readUncloneableTables } from '../../../../adapters/mysql/clone.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readClock } from '../../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { must, probed, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import type { Replica } from '../set/set.js';
import { checkPair, chooseDonor, donorFaults, type Side } from './judge.js';

export interface Copy {
  member: Side & Replica;
  donor: Side;
  primary: Snapshot;
  /** When the member's last clone began, by which this run's is told from it. */
  previousClone: string;
  lookedAt?: number;
}

interface Roles {
  member: Replica;
  primary: Snapshot;
  replicas: Replica[];
  /** Default: the best one. */
  donor?: string;
}

/** Everything that would make a clone fail, or the copy wrong. */
export async function surveyCopy(roles: Roles, readers: Readers): Promise<{ checks: Check[]; copy?: Copy }> {
  const { member, primary, replicas } = roles;
  const donor = roles.donor
    ? [primary, ...replicas].find(({ name }) => name === roles.donor)
    : chooseDonor(replicas, primary, member);
  const absent = roles.donor === member.name ? 'it is the member to be wiped' : 'it is not in the set';
  const faults = donor ? donorFaults(donor, primary, member) : [absent];
  const checks = [
    must('A healthy donor', donor?.name ?? roles.donor, faults.length === 0, {
      problem: 'There is no healthy donor',
      expected: 'the primary or a sound replica of it, on the same version',
      seen: faults.join('; '),
      remedy: 'Pick another member with donor=.',
    }),
    should('The donor is a replica', donor?.name, donor !== primary, {
      problem: 'The primary is the donor',
      expected: 'a healthy replica to copy from',
      seen: 'the primary serves as donor',
      remedy: 'The copy competes with your applications for its disk and network. bandwidth= limits it.',
    }),
  ];
  if (!donor) return { checks };
  const pair = await surveyPair({ member, donor, primary }, readers);
  return { ...pair, checks: [...checks, ...pair.checks] };
}

export async function surveyPair(
  roles: { member: Replica; donor: Snapshot; primary: Snapshot },
  readers: Readers,
): Promise<{ checks: Check[]; copy?: Copy }> {
  let copy: Copy | undefined;
  const checks = await probed('Ready for a clone', roles.member.name, async () => {
    const [onMember, onDonor] = await Promise.all([readers.of(roles.member.name), readers.of(roles.donor.name)]);
    const member = { ...roles.member, traits: await readCloneTraits(onMember) };
    const donor = { ...roles.donor, traits: await readCloneTraits(onDonor) };
    const lastClone = await readCloneStatus(onMember);
    const uncloneable = await readUncloneableTables(onDonor);
    copy = {
      member,
      donor,
      primary: roles.primary,
      previousClone: typeof lastClone === 'string' ? '' : lastClone.began,
      lookedAt: lastClone === 'no-plugin' ? await readClock(onMember) : undefined,
    };
    return [
      ...checkPair(donor, member),
      must('No clone under way', member.name, typeof lastClone === 'string' || lastClone.state !== 'running', {
        problem: 'A clone is under way',
        expected: 'none',
        seen: 'one is running',
        remedy: 'Wait for it to end.',
      }),
      must('Only InnoDB tables', donor.name, uncloneable.length === 0, {
        problem: 'Some tables are not InnoDB, and a clone leaves them empty',
        expected: 'none that a clone would leave empty',
        seen: uncloneable.join(', '),
        remedy: 'Convert them to InnoDB.',
      }),
    ];
  });
  return { checks, copy };
}
