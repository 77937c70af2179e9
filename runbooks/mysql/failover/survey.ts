import { formatAddress } from '../../../adapters/address.js';
import { messageOf } from '../../../adapters/errors.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readEvents } from '../../../adapters/mysql/events.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readReceived } from '../../../adapters/mysql/transactions.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { checkOneSource, defaultChannel } from '../lib/joining.js';
import { membersAmong } from '../lib/proxysql/views.js';
import { warnOfBackupLock } from '../lib/sessions.js';
import { checkMember, describeThreads, warnOfOutside } from '../lib/set/checks.js';
import { sourceOf } from '../lib/set/membership.js';
import { arrange, ROLE_PRIVILEGES, readMembers } from '../lib/set/read.js';
import type { ReplicaSet } from '../lib/set/set.js';
import { explainUnreadable, isSilence } from '../lib/set/unreadable.js';
import { checkLeftOut, eventName } from '../lib/switchover/live-checks.js';
import { topologyOf } from '../lib/topology/index.js';
import type { RoleChange, Survivor } from '../lib/topology/topology.js';
import { surveyTraffic } from '../lib/traffic.js';
import { checkSuccessor, checkSurvivor, chooseSuccessor, receivedBy } from './judge.js';

export interface SurveyArgs {
  to?: string;
  without: string[];
}

export interface Failover {
  dead: string;
  successor: Survivor;
  others: Survivor[];
  /** The replicas that `without=` names. */
  leftOut: string[];
  promotion: RoleChange;
}

const PROBLEMS = {
  'The primary is gone': 'The primary is alive',
  'A replica answers': 'No replica answers',
  'The replicas have one source': 'The replicas have different sources',
  'The primary is a member': "The replicas' source is not in the config",
  'Replicates from the primary': 'It does not replicate from the primary',
};
const ALIVE = 'Failover is only for a primary that is gone.';

export async function survey({ to, without }: SurveyArgs, readers: Readers): Promise<Survey<Failover>> {
  const { cluster } = readers;
  // Those that are left out are read too: they may be the primary, or still reach it.
  const all = await readMembers(readers, { privileges: ROLE_PRIVILEGES });
  const set = await arrange(readers, all);
  const { dead, checks } = findDeadPrimary(set, without, readers);
  if (!dead || anyFailed(checks)) return { checks, facts: {} };

  const taking = set.members.filter(({ name }) => !without.includes(name));
  const [topology, leftOut] = [topologyOf(set.members), membersAmong(without, cluster).filter((name) => name !== dead)];
  const [managed, hooks] = [
    await topology.survey(set, readers),
    await surveyTraffic(readers, ['fence', 'route', 'drain'], { without }),
  ];
  checks.push(
    ...set.unreadable
      .filter(({ name }) => name !== dead && !without.includes(name))
      .map((it) => explainUnreadable(it, true)),
    ...(await Promise.all(leftOut.map((name) => checkLeftOut(readers, name)))),
    ...warnOfOutside(set),
    ...taking.flatMap((member) => [checkOneSource(member), ...checkMember(member, taking)]),
    ...managed.checks,
    ...hooks.checks,
  );
  const facts = { 'dead primary': dead, ...managed.facts, ...hooks.facts };

  let found: Failover | undefined;
  const judged = await probed('What the replicas have received', dead, async () => {
    const answering = await Promise.all(
      set.members.map(async (member) => ({ ...member, received: await readReceived(await readers.of(member.name)) })),
    );
    const survivors = answering.filter(({ name }) => !without.includes(name));
    const successor = to ? survivors.find(({ name }) => name === to) : chooseSuccessor(survivors, cluster);
    if (!successor)
      return [
        must('A successor', to, false, {
          problem: 'There is no replica to promote',
          expected: 'a replica of the set that answers',
          seen: 'none',
          remedy: 'Pick one with to=.',
        }),
      ];
    const others = survivors.filter((survivor) => survivor !== successor);
    const forced = {
      dead,
      successor,
      others: namesOf(others),
      leavesSomeOut: leftOut.length > 0,
      channel: defaultChannel(cluster),
    };
    found = { dead, successor, others, leftOut, promotion: topology.forcePromote(forced) };
    Object.assign(facts, Object.fromEntries(survivors.map(({ name, uuid }) => [`${name}: server UUID`, uuid])), {
      'transactions that the replicas have': receivedBy(survivors).toString() || 'none',
    });
    const events = await readEvents(await readers.of(successor.name));
    return [
      ...survivors.flatMap((survivor) => checkSurvivor(survivor, survivors)),
      ...(await warnOfBackupLock(readers, successor.name)),
      ...checkSuccessor(successor, others, cluster),
      ...topology.checkForcePromote(
        successor,
        answering.filter((member) => member !== successor),
      ),
      should(
        'No scheduled events to enable',
        successor.name,
        events.every(({ enabled }) => enabled),
        {
          problem: 'Scheduled events stay disabled',
          expected: 'none',
          seen: list(
            events
              .filter(({ enabled }) => !enabled)
              .slice(0, 20)
              .map(eventName),
          ),
          remedy: `Only ${dead} knew which were enabled. Enable those on ${successor.name} afterwards.`,
        },
      ),
    ];
  });
  return { checks: [...checks, ...judged], facts, found, chosen: { to: found?.successor.name } };
}

function findDeadPrimary(set: ReplicaSet, without: string[], { cluster }: Readers): { dead?: string; checks: Check[] } {
  const { members, unreadable } = set;
  const fail = (
    title: keyof typeof PROBLEMS,
    member: string | undefined,
    seen: string,
    remedy: string,
  ): { checks: Check[] } => ({
    checks: [
      must(title, member, false, {
        problem: PROBLEMS[title],
        expected: 'one primary that nobody can reach',
        seen,
        remedy,
      }),
    ],
  });
  const writable = members.find((member) => member.writable);
  if (writable) {
    const { name, channels } = writable;
    const instead =
      channels.length === 0
        ? 'Use switchover.'
        : `If a switchover has promoted ${name}, finish that with Retry or with dbabot rescue --primary ${name}. If nothing has, run fence with member=${name}.`;
    return fail('The primary is gone', name, 'it answers, and is writable', `${ALIVE} ${instead}`);
  }

  const sourceName = ({ channels: [channel] }: Snapshot): string | undefined =>
    channel && (sourceOf(channel, members, cluster) ?? formatAddress(channel.source));
  const replicas = members.filter(({ name, channels }) => !without.includes(name) && channels.length > 0);
  const sources = [...new Set(replicas.map(sourceName))];
  const [dead] = sources;
  if (!dead) {
    const unread = unreadable.map((member) => explainUnreadable(member, false));
    return { checks: [...fail('A replica answers', undefined, 'no replica', 'Bring one back.').checks, ...unread] };
  }
  if (sources.length > 1) {
    const seen = `chained or split replication: ${replicas.map((it) => `${it.name} from ${sourceName(it)}`).join(', ')}`;
    return fail('The replicas have one source', undefined, seen, 'Leave out the others with without=.');
  }
  if (members.some(({ name }) => name === dead))
    return fail(
      'The primary is gone',
      dead,
      'it answers, though it is read-only',
      `${ALIVE} If it has restarted, run reopen.`,
    );
  const unread = unreadable.find(({ name }) => name === dead);
  if (!unread)
    return fail(
      'The primary is a member',
      undefined,
      `the replicas follow ${dead}`,
      "Give that address as the primary's replicationAddress.",
    );
  if (!isSilence(unread.error))
    return fail('The primary is gone', dead, `it answers: ${messageOf(unread.error)}`, ALIVE);

  const witnesses = members.filter((member) => sourceName(member) === dead);
  const checks = witnesses.map(({ name, channels: [channel] }) =>
    must('Has lost the primary', name, channel?.receiver !== 'running', {
      problem: 'It still reaches the primary',
      expected: `no connection to ${dead}`,
      seen: `it still reaches ${dead}`,
      remedy: `${ALIVE} Only the worker may be cut off. A replica gives a silent primary up after replica_net_timeout.`,
    }),
  );
  const testifies = should(
    'A replica has seen it go',
    undefined,
    witnesses.some(({ channels: [channel] }) => channel?.receiverError),
    {
      problem: 'No replica has seen the primary go',
      expected: 'an IO thread that cannot connect',
      seen: witnesses
        .map(({ name, channels: [channel] }) => `${name}: ${channel && describeThreads(channel)}`)
        .join('; '),
      remedy: `Only the worker says that ${dead} is gone. Make sure of it yourself.`,
    },
  );
  const detached = members.filter(({ name, channels }) => channels.length === 0 && !without.includes(name));
  const attached = detached.flatMap(
    ({ name }) =>
      fail('Replicates from the primary', name, 'no replication channel', `Leave it out with without=${name}.`).checks,
  );
  return {
    dead,
    checks: [{ title: 'The worker cannot reach it', member: dead, status: 'pass' }, ...checks, testifies, ...attached],
  };
}
