/** An InnoDB ReplicaSet. Router goes by MySQL Shell's metadata, so only Shell may change it. */

import { memberOf } from '../../../../../adapters/cluster.js';
import { isAt, type MysqlCluster } from '../../../../../adapters/mysql/cluster.js';
import { instanceIn, type ShellMetadata } from '../../../../../adapters/mysql/shell-metadata.js';
import type { Snapshot } from '../../../../../adapters/mysql/snapshot.js';
import { formatDuration } from '../../../../../adapters/units.js';
import { must } from '../../../../kit/checks.js';
import { harmless, RESTORES_SERVICE } from '../../../../kit/steps.js';
import { list, namesOf } from '../../../../kit/words.js';
import { makeSemiSync } from '../../actions/semi-sync.js';
import { withReplication } from '../replication.js';
import type { Leaver, Promotion, Replicating, RoleChange } from '../topology.js';
import {
  checkMetadata,
  checkShellAccount,
  checkShellCanForce,
  checkShellCanSwitch,
  checkShellInstalled,
  surveyShell,
} from './checks.js';
import { shellPromote } from './force.js';
import { shellCreate, shellJoin, shellMend, shellRemove } from './membership.js';
import { shellSwitch } from './switch.js';

const SO = 'This is an InnoDB ReplicaSet, so MySQL Shell';

export const innodbReplicaSet = (metadata: ShellMetadata): Replicating =>
  withReplication({
    name: 'InnoDB ReplicaSet',
    settings: {
      binlog_transaction_dependency_tracking: 'WRITESET',
      replica_parallel_type: 'LOGICAL_CLOCK',
      replica_preserve_commit_order: 'ON',
    },
    // Shell refuses the default even where it is unique.
    unusableServerIds: ['0', '1'],
    record: { name: "MySQL Shell's metadata", usable: !metadata.problem, members: metadata.instances },

    checkRoles: (set) => checkMetadata(metadata, set),
    survey: (set, readers) => surveyShell(metadata, set, readers),

    checkAccount: ({ name }, { cluster }) => checkShellAccount(cluster, name),
    checkCreate: async ({ name }, { cluster }) => ({
      checks: [await checkShellInstalled(cluster), ...(await checkShellAccount(cluster, name))],
      createsAccount: false,
    }),
    create: (primary) => ({
      notes: ['MySQL Shell creates the set and attaches the replicas. From then on, only Shell may change it.'],
      step: harmless(shellCreate.call('Have MySQL Shell create the set', [primary], { primary })),
    }),

    checkPromote: (set, _, without, readers) => checkShellCanSwitch(metadata, set, without, readers),
    promote: (promotion) => switchThroughShell(promotion, addressIn(metadata, promotion.candidate)),

    checkForcePromote: (successor, others) => checkShellCanForce(metadata, successor, others),
    // Nothing comes first: Shell takes a stopped receiver for a fault, and stops them itself.
    forcePromote({ dead, successor, others, leavesSomeOut }) {
      const [to, all] = [successor.name, [successor.name, ...others]];
      const args = { dead, to, others, finishedLater: true, address: addressIn(metadata, successor), leavesSomeOut };
      const mending = `Make sure that every replica follows ${to}, in the metadata too`;
      return {
        notes: [`${SO} promotes it, and Router follows.`],
        promote: {
          ...shellPromote.call(`Have MySQL Shell promote ${to}`, all, args),
          undo: 'point-of-no-return',
          promotes: [to],
        },
        follow: { ...shellMend.call(mending, all, { members: others, to, finishes: true }), ...RESTORES_SERVICE },
      };
    },

    checkAttach: async () => [],
    attach: ({ member, primary, semiSync }) => ({
      notes: [`${SO} sets up the channel, with its own account and options. Cancel waits for Shell to end.`],
      delaySeconds: 0,
      step: harmless(
        shellJoin.call(`Have MySQL Shell attach ${member} to ${primary}`, [member], { member, primary, semiSync }),
        { stands: true },
      ),
    }),

    detach: (leaver, cluster) => removeThroughShell(leaver, metadata, cluster),
  });

const addressIn = (metadata: ShellMetadata, { uuid }: Snapshot): string => instanceIn(metadata, uuid)?.address ?? '';

function switchThroughShell({ primary, candidate, others, pause, semiSync }: Promotion, address: string): RoleChange {
  const [from, to] = [primary.name, candidate.name];
  const followers = [from, ...namesOf(others)];
  const all = [to, ...followers];
  const switching = shellSwitch.call(
    `Have MySQL Shell promote ${to}, pausing writes for at most ${formatDuration(pause.maxPauseMs)}`,
    all,
    { from, to, address, ...pause, finishedLater: true },
  );
  const mending = shellMend.call(`Repoint ${list(followers)} to ${to} where Shell has not, in the metadata too`, all, {
    members: followers,
    to,
    finishes: true,
    semiSync: semiSync.after,
  });
  return {
    notes: [
      `${SO} makes the switch, and Router follows its metadata.`,
      'Still guaranteed: one writable primary, no lost write, and a half-finished switch is finished by dbabot.',
      "Weaker through Shell: max-pause is kept by killing any query that holds Shell's global lock up, and at the last Shell itself. Once Shell has recorded the switch, a crash can only go forward." +
        (primary.semiSync.source ? ' The first writes on the new primary are asynchronous.' : ''),
    ],
    promote: {
      ...switching,
      ifStuck: 'Otherwise repair the set with MySQL Shell.',
      undo: 'point-of-no-return',
      restoresService: true,
      promotes: [to],
    },
    follow: [{ ...mending, ...RESTORES_SERVICE }, semiSync.during && makeSemiSync(to)],
  };
}

function removeThroughShell(
  { name, member, sound, primary, staying }: Leaver,
  metadata: ShellMetadata,
  cluster: MysqlCluster,
): ReturnType<Replicating['detach']> {
  const unseen = metadata.instances.filter(({ uuid }) => !staying.some((other) => other.uuid === uuid));
  const instance = member
    ? instanceIn(metadata, member.uuid)
    : unseen.find(({ address }) => isAt(memberOf(cluster, name), address));
  const strays = unseen.filter(({ address }) => !cluster.members.some((other) => isAt(other, address)));
  const known = must('Is known by its address', name, instance !== undefined || strays.length === 0, {
    problem: "MySQL Shell's metadata has it under another address",
    expected: "the same address in dbabot's config as in MySQL Shell's metadata",
    seen: `the metadata has ${strays.map(({ address }) => address).join(', ')}`,
    remedy: 'Give that address as its replicationAddress.',
  });
  return {
    checks: member ? [] : [known],
    notes: instance ? [`${SO} removes it, and Router stops using it.`] : [],
    step: instance && {
      // Without force, Shell waits for the member to catch up, which a broken one never does.
      ...shellRemove.call(`Have MySQL Shell remove ${name}`, [name], { primary, uuid: instance.uuid, force: !sound }),
      undo: 'point-of-no-return',
    },
  };
}
