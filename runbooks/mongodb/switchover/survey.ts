import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import type { Seat } from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { isServing, nameOfSeat, type Roster } from '../lib/health.js';
import { checkSet, type DataMember, factsOf, isPrimary, type ReplicaSet, readSet, setLabels } from '../lib/set.js';

export interface HandOver {
  from: string;
  to: string;
  /** The other members that could be elected. */
  rivals: string[];
  roster: Roster;
}

const ANOTHER = 'pick another member with to=.';

export async function survey(
  { to, without }: { to?: string; without: string[] },
  readers: MongoConnections,
): Promise<Survey<HandOver>> {
  const { cluster } = readers;
  const [label = '', another] = to
    ? [cluster.members.find(({ name }) => name === to)?.shard ?? cluster.name]
    : setLabels(cluster);
  if (another) {
    const finding = {
      expected: 'one',
      seen: 'a sharded cluster',
      remedy: "Name the member that is to be its shard's primary with to=.",
    };
    return {
      checks: [
        must('It is clear which set is meant', undefined, false, {
          problem: 'It is not clear which shard is meant',
          ...finding,
        }),
      ],
    };
  }
  const set = await readSet(readers, label, without);
  const [checks, facts, primary] = [checkSet(set, cluster.maxLagMs), factsOf(set), set.members.find(isPrimary)];
  if (anyFailed(checks)) return { checks, facts };
  if (primary && primary.name === to) return { checks, facts, unchanged: `${to} is the primary already.` };

  const secondaries = set.members
    .filter((member) => member !== primary)
    .map((member) => ({ member, checks: checkCandidate(member, set, cluster.maxLagMs) }));
  const unmet = (own: Check[]): number => own.filter(({ status }) => status === 'fail').length;
  const chosen = to
    ? secondaries.find(({ member }) => member.name === to)
    : secondaries.toSorted((a, b) => unmet(a.checks) - unmet(b.checks))[0];
  if (!primary || !chosen) {
    const finding = {
      expected: 'a primary and a secondary that hold data and take part',
      seen: 'not both',
      remedy: `See without=, or ${ANOTHER}`,
    };
    return {
      checks: [...checks, must('A candidate', to, false, { problem: 'There is no candidate', ...finding })],
      facts,
    };
  }
  const { name } = chosen.member;
  const rivals = namesOf(
    secondaries.map(({ member }) => member).filter((member) => member.name !== name && member.view.self.priority > 0),
  );
  return {
    checks: [...checks, ...chosen.checks],
    facts,
    chosen: { to: name },
    found: { from: primary.name, to: name, rivals, roster: set.roster },
  };
}

function checkCandidate({ name, host }: DataMember, { view, members, roster }: ReplicaSet, maxLagMs: number): Check[] {
  const seats = view?.seats.filter(isServing) ?? [];
  const { priority = 0, lagMs = 0 } = seats.find((seat) => seat.host === host) ?? {};
  const named = (some: Seat[]): string => list(some.map((seat) => nameOfSeat(seat, roster)));
  const higher = seats.filter((seat) => seat.priority > priority);
  const unreached = seats.filter((seat) => seat.priority > 0 && !members.some((member) => member.host === seat.host));
  return [
    must('May be elected', name, priority > 0, {
      problem: 'It may not be elected',
      expected: 'a priority above 0',
      seen: 'priority 0',
      remedy: `Give it one, or ${ANOTHER}`,
    }),
    must('It would stay the primary', name, priority === 0 || higher.length === 0, {
      problem: 'It would not stay the primary',
      expected: 'no member with a higher priority',
      seen: `${named(higher)} would take the role from it`,
      remedy: `Give ${name} the highest priority with rs.reconfig(), which moves the role by itself.`,
    }),
    must('Replication lag', name, lagMs <= maxLagMs, {
      problem: 'It lags too far',
      expected: `at most ${formatDuration(maxLagMs)}`,
      seen: `${formatDuration(lagMs)} behind`,
      remedy: `Wait for it to catch up, or ${ANOTHER}`,
    }),
    should('No other can be elected meanwhile', name, unreached.length === 0, {
      problem: 'Another member could be elected instead',
      expected: 'members that dbabot can freeze',
      seen: `${named(unreached)} may be elected in its place`,
      remedy: "List every member in dbabot's config.",
    }),
  ];
}
