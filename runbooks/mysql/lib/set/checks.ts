import { formatAddress } from '../../../../adapters/address.js';
import type { Channel } from '../../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { must, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import type { Replica, ReplicaSet } from './set.js';
import { explainUnreadable } from './unreadable.js';

export const REQUIRED_SETTINGS = {
  gtid_mode: 'ON',
  enforce_gtid_consistency: 'ON',
  log_bin: 'ON',
  log_replica_updates: 'ON',
  binlog_format: 'ROW',
  performance_schema: 'ON',
  persisted_globals_load: 'ON',
};

export function checkSet(set: ReplicaSet): Check[] {
  const { members, primary, replicas, unreadable } = set;
  return [
    ...unreadable.map((member) => explainUnreadable(member, primary !== undefined)),
    ...members.flatMap((member) => checkMember(member, members)),
    ...checkPrimary(set),
    ...warnOfOutside(set),
    ...(primary ? replicas.flatMap((replica) => (replica.emptied ? [] : checkReplica(replica, primary, members))) : []),
  ];
}

export const warnOfOutside = ({ outside }: ReplicaSet): Check[] =>
  outside.map(({ name, reason }) =>
    should('In the set', name, false, {
      problem: 'It is not in the set',
      expected: 'every member of the config',
      seen: reason,
      remedy: "Runs pass it by. Bring it in with add-replica or rejoin-replica, or take it out of dbabot's config.",
    }),
  );

export const HAS_DATA = 'It has its data';
export const EMPTIED = 'a clone that did not finish has left it empty';

const refuseEmptied = (name: string): Check =>
  must(HAS_DATA, name, false, {
    problem: 'It is empty, and needs a rebuild',
    expected: 'its data',
    seen: EMPTIED,
    remedy: `Keep readers off it, and run rebuild-replica with member=${name}. A rejoin or a repair would fail.`,
  });

export function checkMember(member: Snapshot, members: Snapshot[]): Check[] {
  const { name, variables, channels } = member;
  const wrong = Object.entries(REQUIRED_SETTINGS).filter(([variable, value]) => variables[variable] !== value);
  const twins = members.filter(
    (other) => other.name !== name && (other.uuid === member.uuid || other.variables.server_id === variables.server_id),
  );
  const filters = [...member.binlogFilters, ...channels.flatMap((channel) => channel.filters)];
  return [
    { title: 'Login and privileges', member: name, status: 'pass' },
    ...(member.emptied ? [refuseEmptied(name)] : []),
    must('GTID and binary log settings', name, wrong.length === 0, {
      problem: 'Its GTID or binary log settings are unsuitable',
      expected: wrong.map(([variable, value]) => `${variable}=${value}`).join(', '),
      seen: wrong.map(([variable]) => `${variable}=${variables[variable]}`).join(', '),
      remedy: 'Change these settings; dbabot handles only row-based replication with GTIDs.',
    }),
    must('Unique identity', name, twins.length === 0, {
      problem: 'Its server_id or server_uuid is not unique',
      expected: 'a server_id and a server_uuid of its own',
      seen: `the same as ${list(twins.map((twin) => twin.name))}`,
      remedy: "Give each server its own, and check that no two of the config's addresses reach one server.",
    }),
    must('No replication filters', name, filters.length === 0, {
      problem: 'It has replication filters',
      expected: 'none',
      seen: `replication filters: ${filters.join(', ')}`,
      remedy: 'A filtered member may lack data. Remove the filters and rebuild it.',
    }),
  ];
}

export function checkPrimary({ members, primary, unreadable, former }: ReplicaSet): Check[] {
  const writable = members.filter((member) => member.writable).map(({ name }) => name);
  // With a member unread, the lack of a primary says nothing that its own failed check does not.
  if (writable.length === 0 && unreadable.length > 0) return [];
  if (!primary) {
    return [
      must('One writable primary', undefined, false, {
        problem: writable.length === 0 ? 'No member is writable' : 'Split brain: several members are writable',
        expected: 'exactly one writable member',
        seen: writable.length === 0 ? 'none' : `${list(writable)} are writable`,
        remedy: adviseOnWriters(writable, former),
      }),
    ];
  }
  return [
    must('Primary is the top of the set', primary.name, primary.channels.length === 0, {
      problem: 'The primary is itself a replica',
      expected: 'no replication channel',
      seen: `chained or circular replication from ${list(primary.channels.map(({ source }) => formatAddress(source)))}`,
      remedy: `If the channel is a leftover, run STOP REPLICA and RESET REPLICA ALL on ${primary.name}.`,
    }),
  ];
}

function adviseOnWriters(writable: string[], [former]: string[]): string {
  if (writable.length === 0) return 'If the primary has restarted read-only, run reopen.';
  if (!former) return 'Find out which member is the real primary, and run fence with member= for each other one.';
  return `${former} was replaced and has come back, and whatever is written there is lost. Run fence with member=${former} now, and then rejoin-replica with member=${former}.`;
}

function checkReplica(replica: Replica, primary: Snapshot, members: Snapshot[]): Check[] {
  const { name, channels, errant } = replica;
  const [channel] = channels;
  const noErrant = must('No errant transactions', name, errant?.isEmpty ?? false, {
    problem: 'It has errant GTIDs',
    expected: `only transactions that ${primary.name} has`,
    seen: `errant ${errant}`,
    remedy: `Run repair-replica with member=${name}. It shows what they did, and covers them if that was harmless.`,
  });
  if (!channel || channels.length > 1) {
    const oneChannel = must('Replicates from the primary', name, false, {
      problem: 'It does not replicate from the primary alone',
      expected: `one channel, from ${primary.name}`,
      seen: channel ? `multi-source replication with ${channels.length} channels` : 'no replication channel',
      remedy: `Make ${name} a plain replica of ${primary.name}, or leave it out with without=${name}.`,
    });
    return [oneChannel, noErrant];
  }

  const source = members.find(({ uuid }) => uuid === channel.sourceUuid)?.name;
  const neverConnected = channel.sourceUuid === '';
  return [
    must('Replicates from the primary', name, source === primary.name || neverConnected, {
      problem: 'It does not replicate from the primary',
      expected: `a direct replica of ${primary.name}`,
      seen: `chained replication, from ${source ?? formatAddress(channel.source)}`,
      remedy: `Run rejoin-replica with member=${name}, or leave it out with without=${name}.`,
    }),
    must('GTID auto-positioning', name, channel.autoPosition, {
      problem: 'GTID auto-positioning is off',
      expected: 'SOURCE_AUTO_POSITION=1',
      seen: 'replication by file and position',
      remedy: `Run CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION=1 on ${name}.`,
    }),
    must('Replication is running', name, isRunning(channel), {
      problem: 'Replication has stopped',
      expected: 'the IO thread and the SQL thread running',
      seen: describeThreads(channel),
      remedy: `Run repair-replica with member=${name}, or leave it out with without=${name}.`,
    }),
    noErrant,
    ...(primary.semiSync.source && replica.semiSync.replica && isRunning(channel) ? [checkAcknowledges(replica)] : []),
  ];
}

const checkAcknowledges = ({ name, acknowledges }: Snapshot): Check =>
  should('Gives semi-sync acknowledgements', name, acknowledges, {
    problem: 'It gives no semi-sync acknowledgements',
    expected: 'acknowledgements, as its variable says',
    seen: 'an IO thread that started before semi-sync was enabled',
    remedy: `Run STOP REPLICA IO_THREAD and START REPLICA IO_THREAD on ${name}.`,
  });

export const isRunning = ({ receiver, applier }: Channel): boolean => receiver === 'running' && applier === 'running';

export function describeThreads({ receiver, applier, receiverError, applierError }: Channel): string {
  const errors = [receiverError, applierError].filter(Boolean).join('; ');
  return `IO thread ${receiver}, SQL thread ${applier}${errors && `: ${errors}`}`;
}
