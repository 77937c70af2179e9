import { formatAddress } from '../../../adapters/address.js';
import { messageOf } from '../../../adapters/errors.js';
import type { MongoCluster, MongoMember } from '../../../adapters/mongodb/cluster.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readServer, type Seat, type Server, type SetView } from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import { must, should } from '../../kit/checks.js';
import type { Check, Facts, Recheck } from '../../kit/plan.js';
import type { Probe } from '../../kit/probe.js';
import { checkHealth, nameOfSeat, type Roster } from './health.js';

export type Reading = MongoMember &
  (Server | { kind: 'unreadable'; error: string; cause: unknown } | { kind: 'left-out' });
export type DataMember = Extract<Reading, { kind: 'member' }>;

/** One replica set of the config: the whole cluster, or one of its shards. */
export interface ReplicaSet {
  /** The shard's name, or else the cluster's. */
  label: string;
  readings: Reading[];
  members: DataMember[];
  /** The primary's view where it can be read. */
  view?: SetView;
  roster: Roster;
}

export const isPrimary = ({ view }: DataMember): boolean => view.self.state === 'PRIMARY';

export const setLabels = (cluster: MongoCluster): string[] => [
  ...new Set(cluster.members.map(({ shard }) => shard ?? cluster.name)),
];

export async function readSet(readers: MongoConnections, label: string, without: string[] = []): Promise<ReplicaSet> {
  const { cluster } = readers;
  const listed = cluster.members.filter(({ shard }) => (shard ?? cluster.name) === label);
  const readings = await Promise.all(
    listed.map(async (member): Promise<Reading> => {
      if (without.includes(member.name)) return { ...member, kind: 'left-out' };
      try {
        return { ...member, ...(await readServer(readers.of(member.name))) };
      } catch (error) {
        return { ...member, kind: 'unreadable', error: messageOf(error), cause: error };
      }
    }),
  );
  const members = readings.filter((reading) => reading.kind === 'member');
  const view = (members.find(isPrimary) ?? members[0])?.view;
  return { label, readings, members, view, roster: { label, names: matchSeats(readings, view?.seats ?? []), without } };
}

/** One that cannot say who it is goes by its address in dbabot's config, or failing that by being the only one left. */
function matchSeats(readings: Reading[], seats: Seat[]): Roster['names'] {
  const addressOf = (reading: Reading): string =>
    ('host' in reading ? reading.host : formatAddress(reading.replicationAddress ?? reading.address)).toLowerCase();
  const found = readings.map((reading) =>
    seats.find(({ host, horizons }) => [host, ...horizons].some((name) => name.toLowerCase() === addressOf(reading))),
  );
  const unread = readings.filter(({ kind }, index) => !found[index] && (kind === 'unreadable' || kind === 'left-out'));
  const spare = seats.filter((seat) => !found.includes(seat) && (!seat.arbiter || seat.state === 'DOWN'));
  const last = unread.length === 1 && spare.length === 1 ? spare[0] : undefined;
  return readings.map((reading, index) => {
    const seat = reading === unread[0] ? last : found[index];
    return [seat?.host.toLowerCase() ?? addressOf(reading), reading.name];
  });
}

export function checkSet({ label, readings, members, view, roster }: ReplicaSet, maxLagMs: number): Check[] {
  const checks = readings.flatMap((reading) => checkReading(reading, label, view));
  if (!view) {
    const seen = 'none that holds data answers';
    const remedy = "List the set's members in dbabot's config, and bring them up.";
    return [
      ...checks,
      must(`${label} has members`, undefined, false, {
        problem: `No member of ${label} answers`,
        expected: 'at least one',
        seen,
        remedy,
      }),
    ];
  }
  const known = roster.names.map(([host]) => host);
  const unlisted = view.seats.filter(({ host, arbiter }) => !arbiter && !known.includes(host.toLowerCase()));
  const twice = members.filter(({ host }, index) => members.findIndex((other) => other.host === host) !== index);
  return [
    ...checks,
    ...twice.map(({ name, host }) =>
      must('Listed once', name, false, {
        problem: "It is in dbabot's config twice",
        expected: 'a server of its own',
        seen: `${host}, which has another name too`,
        remedy: "Correct its address in dbabot's config.",
      }),
    ),
    should(`Every member of ${label} is in dbabot's config`, undefined, unlisted.length === 0, {
      problem: `A member of ${label} is missing from dbabot's config`,
      expected: 'each one that holds data',
      seen: `not ${unlisted.map(({ host }) => host).join(', ')}`,
      remedy: 'dbabot watches their health, but changes nothing on them.',
    }),
    ...checkHealth(view, roster, maxLagMs).filter(
      ({ member }) => !readings.some(({ name, kind }) => name === member && kind === 'unreadable'),
    ),
  ];
}

export function checkReading(reading: Reading, label: string, view?: SetView): Check[] {
  const { name } = reading;
  switch (reading.kind) {
    case 'left-out':
      return [
        should('Takes part', name, false, {
          problem: 'It is left out',
          expected: 'every member',
          seen: 'left out with without=',
          remedy: 'It is neither changed nor waited for.',
        }),
      ];
    case 'unreadable':
      return [
        must('Answers', name, false, {
          problem: 'It does not answer',
          expected: 'an answer',
          seen: reading.error,
          remedy: `Make sure that it is up and that dbabot has its role there, or leave it out with without=${name}.`,
        }),
      ];
    case 'unsupported':
      return [
        must('A replica set member', name, false, {
          problem: 'It is not a supported replica set member',
          expected: 'a mongod of version 4.4 or later, with WiredTiger, in a replica set',
          seen: reading.what,
          remedy: "List the members themselves in dbabot's config, and those of a sharded cluster under shards.",
        }),
      ];
    case 'arbiter':
      return [];
    case 'member':
      return [
        must(`A member of ${label}`, name, reading.view.id === view?.id, {
          problem: `It is not a member of ${label}`,
          expected: `the replica set ${view?.name} (${view?.id})`,
          seen: `${reading.view.name} (${reading.view.id})`,
          remedy: "Correct dbabot's config.",
        }),
      ];
  }
}

/** What sets a member apart from an ordinary secondary. */
export const describeSeat = ({ arbiter, hidden, delayMs, priority, votes }: Seat): string[] =>
  [
    hidden && 'hidden',
    delayMs > 0 && `delayed by ${formatDuration(delayMs)}`,
    !arbiter && priority !== 1 && `priority ${priority}`,
    votes === 0 && 'no vote',
  ].filter((trait) => trait !== false);

export function factsOf({ label, members, view, roster }: ReplicaSet): Facts {
  if (!view) return {};
  const seats = view.seats.map((seat) => [nameOfSeat(seat, roster), ...describeSeat(seat)].join(', '));
  return {
    [`Identity of ${label}`]: view.id,
    [`Primary of ${label}`]: view.primary ? nameOfSeat(view.primary, roster) : 'none',
    [`Members of ${label}`]: seats.join('; '),
    ...Object.fromEntries(members.map(({ name, host, version }) => [`Server ${name}`, `${host}, ${version}`])),
  };
}

/** What a probe of whole sets takes. */
export interface SetsArgs {
  sets: string[];
  without: string[];
}

/** For a gate that is about these sets alone. */
export const recheckOf = (probe: Probe<SetsArgs>, sets: ReplicaSet[], hookFacts: Facts): Recheck =>
  probe.expects(
    { sets: sets.map(({ label }) => label), without: sets[0]?.roster.without ?? [] },
    Object.assign({}, ...sets.map(factsOf), hookFacts),
  );
