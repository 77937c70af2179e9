import { messageOf } from '../../../../../adapters/errors.js';
import type { MysqlCluster } from '../../../../../adapters/mysql/cluster.js';
import { Readers } from '../../../../../adapters/mysql/connection.js';
import { Privileges } from '../../../../../adapters/mysql/privileges.js';
import { readSessions, type Session } from '../../../../../adapters/mysql/sessions.js';
import { instanceIn, primaryIn, type ShellMetadata } from '../../../../../adapters/mysql/shell-metadata.js';
import type { Snapshot } from '../../../../../adapters/mysql/snapshot.js';
import { isInstalled } from '../../../../../adapters/program.js';
import { formatDuration } from '../../../../../adapters/units.js';
import type { Findings } from '../../../../kit/checks.js';
import { must, probed } from '../../../../kit/checks.js';
import type { Check } from '../../../../kit/plan.js';
import { list } from '../../../../kit/words.js';
import { describeSessions } from '../../sessions.js';
import type { ReplicaSet } from '../../set/set.js';
import type { Survivor } from '../topology.js';

export function checkMetadata(shell: ShellMetadata, { primary }: ReplicaSet): Check[] {
  if (shell.problem) {
    return [
      must("MySQL Shell's metadata is usable", undefined, false, {
        problem: "MySQL Shell's metadata is unusable",
        expected: 'that of an InnoDB ReplicaSet',
        seen: shell.problem,
        remedy: 'For an InnoDB ReplicaSet, grant dbabot SELECT on that schema. For anything else, use MySQL Shell.',
      }),
    ];
  }
  const recorded = primaryIn(shell);
  return [
    must("MySQL Shell's metadata names the primary", primary?.name, !primary || recorded?.uuid === primary.uuid, {
      problem: "MySQL Shell's metadata names another primary",
      expected: 'the member that is writable',
      seen: `it names ${recorded?.address}, so Router sends writes there`,
      remedy:
        'A switch was left half done, or was made by plain SQL. Repair it as docs/running/innodb-replicaset.md says.',
    }),
  ];
}

export async function checkShellInstalled({ shell, name }: MysqlCluster): Promise<Check> {
  const [program = ''] = shell.command;
  return must('MySQL Shell is installed', undefined, await isInstalled(program), {
    problem: 'MySQL Shell is not installed',
    expected: "mysqlsh on the worker's host, since an InnoDB ReplicaSet is changed only through it",
    seen: `no ${program}`,
    remedy: `Install it, or name it in clusters.${name}.mysqlsh. After a change by plain SQL, Router would keep sending writes to the old primary.`,
  });
}

/** What every one of its operations uses. */
const SHELL_PRIVILEGES = [
  ...['REPLICATION SLAVE', 'REPLICATION CLIENT', 'RELOAD', 'CREATE USER'],
  ...['SYSTEM_VARIABLES_ADMIN', 'REPLICATION_SLAVE_ADMIN', 'INSERT ON mysql_innodb_cluster_metadata.*'],
];

/** Without one of them, Shell says only that a member is unreachable. */
export async function checkShellAccount(cluster: MysqlCluster, member: string): Promise<Check[]> {
  const { user, password } = cluster.shell;
  const seen = await Readers.use({ ...cluster, user, password }, async (readers) => {
    const held = await Privileges.read(await readers.of(member));
    const missing = SHELL_PRIVILEGES.filter((privilege) => !held.has(privilege));
    return missing.length > 0 ? `${user} lacks ${missing.join(', ')}` : '';
  }).catch(messageOf);
  return [
    must("MySQL Shell's account has its privileges", member, seen === '', {
      problem: "MySQL Shell's account lacks privileges",
      expected: 'those of mysql-grants-shell.sql',
      seen,
      remedy: "Run that file on the primary, and name its account under mysqlsh in dbabot's config.",
    }),
  ];
}

export async function surveyShell(shell: ShellMetadata, set: ReplicaSet, readers: Readers): Promise<Findings> {
  const idle = set.members.map(({ name }) =>
    probed('No other MySQL Shell at work', name, async () => {
      const sessions = await readSessions(await readers.of(name), readers.cluster.shell.user);
      return [
        must('No other MySQL Shell at work', name, !sessions.some((session) => session.shell), {
          problem: 'Another MySQL Shell is at work',
          expected: `none logged in as ${readers.cluster.shell.user}`,
          seen: describeSessions(sessions.filter((session) => session.shell)),
          remedy: 'Let it finish. dbabot tells its own Shell by that account, so people should use another.',
        }),
      ];
    }),
  );
  const tried = set.primary ?? set.members[0];
  const described = shell.instances.map(({ address, role }) => `${address} ${role}`).join(', ');
  return {
    checks: [
      ...checkMetadata(shell, set),
      await checkShellInstalled(readers.cluster),
      ...(tried ? await checkShellAccount(readers.cluster, tried.name) : []),
      ...(await Promise.all(idle)).flat(),
    ],
    facts: { "MySQL Shell's metadata": described },
  };
}

/** Shell's global lock waits for every statement that has a table open, reads too, and all writes wait behind it. */
export const longQueries = (sessions: Session[]): Session[] =>
  sessions.filter(({ busy, usesTables, seconds, shell }) => busy && usesTables && !shell && seconds >= 2);

/** What Shell would refuse, or would find out only with writes stopped. */
export async function checkShellCanSwitch(
  shell: ShellMetadata,
  { members, replicas }: ReplicaSet,
  without: string[],
  readers: Readers,
): Promise<Check[]> {
  if (shell.problem) return [];
  const absent = shell.instances.filter(
    ({ uuid, role }) => role !== 'invalidated' && !members.some((it) => it.uuid === uuid),
  );
  return [
    must("Every instance in MySQL Shell's metadata takes part", undefined, absent.length === 0, {
      problem: "An instance in MySQL Shell's metadata does not take part",
      expected: 'all, since Shell switches only a whole set',
      seen: `not ${list(absent.map(({ address }) => address))}`,
      remedy:
        without.length > 0
          ? 'without= cannot work here. Use remove-replica first.'
          : "Bring it back and into dbabot's config, or use remove-replica.",
    }),
    ...replicas.flatMap(({ name, uuid, channels: [channel] }) => [
      must("In MySQL Shell's metadata", name, instanceIn(shell, uuid)?.role === 'secondary', {
        problem: "It is not in MySQL Shell's metadata",
        expected: 'a secondary that Shell will repoint',
        seen: 'a replica that Shell does not manage',
        remedy: `Use rejoin-replica, or leave it out with without=${name}.`,
      }),
      must(
        'Shell will not wait for it',
        name,
        !channel?.delaySeconds && (channel?.lagSeconds ?? 0) * 1000 <= readers.cluster.maxLagMs,
        {
          problem: 'MySQL Shell would wait for it',
          expected: `no delay, and at most ${formatDuration(readers.cluster.maxLagMs)} behind`,
          seen: channel?.delaySeconds ? 'a delayed replica' : `${channel?.lagSeconds} s behind`,
          remedy: 'Shell waits for every replica. Let it catch up, or use remove-replica.',
        },
      ),
    ]),
    ...(await Promise.all(members.map((member) => checkLockable(member, readers)))).flat(),
  ];
}

function checkLockable({ name, account, privileges }: Snapshot, readers: Readers): Promise<Check[]> {
  return probed("Nothing would stall Shell's global lock", name, async () => {
    const long = longQueries(await readSessions(await readers.of(name), readers.cluster.shell.user));
    return [
      must("Nothing would stall Shell's global lock", name, long.length === 0, {
        problem: "A long query would stall Shell's global lock",
        expected: 'no long query',
        seen: describeSessions(long),
        remedy: 'Let it finish, or end it. All writes would wait for it.',
      }),
      must("Shell's wait can be ended", name, privileges.has('CONNECTION_ADMIN'), {
        problem: "dbabot could not end Shell's wait",
        expected: 'CONNECTION_ADMIN',
        seen: `${account} lacks it`,
        remedy: 'Grant it, so that dbabot can hold Shell to max-pause.',
      }),
    ];
  });
}

/** Shell goes to every instance that answers, whatever `without=` says. */
export function checkShellCanForce(shell: ShellMetadata, successor: Survivor, others: Survivor[]): Check[] {
  const reached = others.filter(({ uuid }) => instanceIn(shell, uuid)?.role === 'secondary');
  const ahead = reached.find(({ received }) => !successor.received.contains(received))?.name;
  const giveUp = (name?: string): string => `shut ${name} down, and leave it out with without=${name}`;
  return [
    must('A successor', successor.name, instanceIn(shell, successor.uuid) !== undefined, {
      problem: 'MySQL Shell cannot promote it',
      expected: 'a replica of the set that answers',
      seen: "one that is not in MySQL Shell's metadata",
      remedy: 'Pick one with to=.',
    }),
    must('The most advanced replica', successor.name, ahead === undefined, {
      problem: 'Another replica is further ahead',
      expected: 'all that any replica has, since MySQL Shell promotes no other',
      seen: `${ahead} has more`,
      remedy: `Pick ${ahead} with to=, and switch over afterwards. To give up what it has, ${giveUp(ahead)}.`,
    }),
    ...reached.map(({ name, executed, received, channels: [channel] }) =>
      must(
        'Shell will not wait for it',
        name,
        executed.contains(received) || (!channel?.delaySeconds && !channel?.applierError),
        {
          problem: 'MySQL Shell would wait for it',
          expected: 'that it applies all that it has received, which Shell waits a minute for',
          seen: channel?.applierError ?? 'a delayed replica with transactions still to apply',
          remedy: `Let it apply them, or ${giveUp(name)}.`,
        },
      ),
    ),
  ];
}
