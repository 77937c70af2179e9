import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { sourceOf } from '../lib/set/membership.js';

export interface Verdict {
  primary: Snapshot;
  why: string;
  /** The primary before the switchover began, if its channel to its successor still shows that. */
  former?: Snapshot;
  /** The other of the two that were changing roles. */
  partner?: Snapshot;
  /** Members that do not yet replicate from `primary` as they should. */
  strays: Snapshot[];
}

type Choice = Pick<Verdict, 'primary' | 'why'>;

const listOf = (members: Snapshot[]): string => list(namesOf(members));

const undecided = (seen: string, remedy: string): Check =>
  must('One member is clearly the primary', undefined, false, {
    problem: 'It is not clear which member is the primary',
    expected: 'exactly one',
    seen,
    remedy,
  });

export function judge(members: Snapshot[], cluster: MysqlCluster, named?: string): Verdict | Check {
  const sourceFor = ({ channels: [channel] }: Snapshot): Snapshot | undefined =>
    channel && members.find(({ name }) => name === sourceOf(channel, members, cluster));
  const inPair = (member: Snapshot): boolean => {
    const source = sourceFor(member);
    return source !== undefined && sourceFor(source) === member;
  };
  const heads = members.filter((member) => member.channels.length === 0 || inPair(member));
  const choice = members.some(({ writable }) => writable)
    ? chooseAmongWritable(members, heads, named)
    : chooseAmongFenced(members, heads, named);
  if (!('primary' in choice)) return choice;

  const { primary } = choice;
  const others = members.filter((member) => member !== primary);
  // Before it fences, a switchover points the primary's receiver at the candidate, and leaves the applier off.
  const isLinkedBack = (member: Snapshot): boolean =>
    member.channels[0]?.applier === 'stopped' && member.channels[0].receiver !== 'stopped';
  const hasLed = (member: Snapshot): boolean =>
    member.executed.toString().includes(member.uuid) || others.some((other) => sourceFor(other) === member);
  const partner = inPair(primary)
    ? sourceFor(primary)
    : others.find((member) => sourceFor(member) === primary && isLinkedBack(member) && hasLed(member));
  return {
    ...choice,
    partner,
    former: partner && [primary, partner].find(isLinkedBack),
    strays: others.filter(
      (member) => member.writable || sourceFor(member) !== primary || (member === partner && isLinkedBack(member)),
    ),
  };
}

function chooseAmongWritable(members: Snapshot[], heads: Snapshot[], named?: string): Choice | Check {
  const writable = members.filter((member) => member.writable);
  const primary = named ? writable.find(({ name }) => name === named) : writable.length === 1 && writable[0];
  if (!primary) {
    const seen = `${listOf(writable)} ${writable.length > 1 ? 'are' : 'is'} writable`;
    return undecided(
      seen,
      writable.length > 1 ? 'Name the one to keep with --primary.' : `To make ${named} the primary, use switchover.`,
    );
  }
  if (named) return { primary, why: 'it was named with --primary' };
  if (heads.includes(primary)) return { primary, why: 'it is the one writable member' };
  return undecided(
    `${primary.name} is writable, but it is a replica`,
    `Make it read-only by hand, or keep it with --primary ${primary.name}.`,
  );
}

function chooseAmongFenced(members: Snapshot[], heads: Snapshot[], named?: string): Choice | Check {
  const lacks = (member: Snapshot, among: Snapshot[]): string[] =>
    among
      .filter((other) => !member.executed.contains(other.executed))
      .map((other) => `${member.name} lacks ${other.executed.minus(member.executed)} of ${other.name}`);
  const only = (candidates: Snapshot[], why: string): Choice | undefined =>
    candidates.length === 1 ? { primary: candidates[0] as Snapshot, why } : undefined;

  const choice = named
    ? only(
        heads.filter(({ name }) => name === named),
        'it was named with --primary',
      )
    : (only(heads, 'it is the one member that replicates from nobody') ??
      only(
        heads.filter(({ persistedMode }) => persistedMode === 'writable'),
        'it was promoted, and would be writable after a restart',
      ) ??
      only(
        heads.filter((head) => lacks(head, heads).length === 0),
        'it alone has every transaction',
      ) ??
      only(
        heads.filter(({ channels }) => channels[0]?.applier === 'stopped'),
        'it was the primary, and its successor was never promoted',
      ));
  if (!choice) {
    return heads.length > 0
      ? undecided(`it could be ${listOf(heads)}`, 'Name one of these with --primary.')
      : undecided('every member is a replica', 'Look at their channels by hand.');
  }
  // A person who names the member accepts a replica's errant transactions, but never the loss of a primary's.
  const missing = lacks(choice.primary, named ? heads : members);
  if (missing.length === 0) return choice;
  return must('The primary has every transaction', choice.primary.name, false, {
    problem: 'The primary lacks transactions',
    expected: 'no transaction that only another member has',
    seen: missing.join('; '),
    remedy: `Let replication catch up. If they are errant ones on a replica, add --primary ${choice.primary.name}.`,
  });
}
