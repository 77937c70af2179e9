import { z } from 'zod';
import { memberOf } from '../../../adapters/cluster.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { instanceIn, type ShellInstance } from '../../../adapters/mysql/shell-metadata.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { ensureFenced } from '../../../adapters/mysql/write-mode.js';
import type { Check, Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, must, should } from '../../checks.js';
import { hooks, runHook } from '../../hooks.js';
import { requiredMember } from '../../parameters.js';
import { type Findings, type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { removeChannels } from '../actions/relay-log.js';
import { refuseOnlyWriter } from '../actions/roles.js';
import { faultsOf, isNeededAcknowledger } from '../copy/judge.js';
import { mysqlAction, mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import { checkOneSource } from '../joining.js';
import { isAt } from '../membership.js';
import { shellRemove } from '../shell/membership.js';
import { surveyAround } from '../subject.js';
import type { Replica } from '../topology.js';
import { ROLE_PRIVILEGES } from '../topology.js';

const params = z.object({ member: requiredMember('The member to take out. It may be dead.') });

interface Cast {
  /** Absent when it is dead. */
  member?: Replica;
  primary: Snapshot;
  instance?: ShellInstance;
}

async function survey(args: { member: string }, readers: Readers): Promise<Findings & { cast?: Cast }> {
  const name = args.member;
  const around = await surveyAround(name, readers, { never: 'removed', privileges: ROLE_PRIVILEGES, mayBeDown: true });
  const { checks, facts, member, set } = around;
  if (!set) return around;

  const { primary, replicas, shell, members } = set;
  const unseen = shell?.instances.filter(({ uuid }) => !members.some((other) => other.uuid === uuid)) ?? [];
  const instance = member
    ? instanceIn(shell, member.uuid)
    : unseen.find(({ address }) => isAt(memberOf(readers.cluster, name), address));
  const strays = unseen.filter(({ address }) => !readers.cluster.members.some((other) => isAt(other, address)));
  checks.push(
    should('Answers', name, member !== undefined, {
      expected: 'an answer',
      seen: 'none',
      remedy: 'Nothing is changed on it. If it comes back it replicates as before, so remove it again then.',
    }),
    ...(member
      ? [
          checkOneSource(member),
          checkRelayLog(member, primary),
          must(
            'Commits can do without it',
            name,
            member.channels[0]?.receiver !== 'running' || !isNeededAcknowledger(member, primary, replicas),
            {
              expected: 'enough other semi-sync acknowledgers',
              seen: `${primary.name} would wait for acknowledgements that never come`,
              remedy: 'Add a replica first, or turn semi-sync down on the primary.',
            },
          ),
        ]
      : [
          must('Is known by its address', name, instance !== undefined || strays.length === 0, {
            expected: "the same address in dbabot's config as in MySQL Shell's metadata",
            seen: `the metadata has ${strays.map(({ address }) => address).join(', ')}`,
            remedy: 'Give that address as its replicationAddress.',
          }),
        ]),
  );
  return { checks, facts, cast: { member, primary, instance } };
}

function checkRelayLog({ name, errant, executed, writable }: Replica, primary: Snapshot): Check {
  const onlyThere = writable ? undefined : errant?.minus(executed);
  return must('Its relay log can be discarded', name, onlyThere?.isEmpty ?? true, {
    expected: `nothing in it that ${primary.name} lacks`,
    seen: `it has received ${onlyThere}, and not applied them`,
    remedy: `To keep them on ${name}, run START REPLICA SQL_THREAD there first.`,
  });
}

const surveyProbe = mysqlProbe('remove-replica', survey);

const detach = mysqlAction('detach', async ({ member, alive }: { member: string; alive: boolean }, context) => {
  if (alive) {
    const [locked] = await context.lock(member);
    await refuseOnlyWriter(locked, context);
    await ensureFenced(locked);
    await removeChannels(locked, context);
  }
  await context.recordMembership(member, false);
  const text = alive ? 'out of the set, read-only, with its data' : 'out of the set, and not reached';
  return { summary: `${member} is ${text}.`, figures: [{ label: member, text }] };
});

export const removeReplica: Runbook<typeof params, MysqlCluster> = {
  name: 'remove-replica',
  engine: 'mysql',
  summary: 'Take a replica out of the set, and leave it read-only with its data.',
  example: 'member=db3',
  params,
  plan,
  actions: [detach, shellRemove, runHook],
  probes: [surveyProbe, sameServers],
};

async function plan(given: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const name = given.member;
  const title = `Remove ${name} from ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);
  const { member, primary, instance } = cast;
  const out =
    cluster.departed.includes(name) && !instance && (!member || (member.fenced && member.channels.length === 0));
  if (out) return { ...refusal(title, checks), effects: [`${name} is out of the set already.`] };

  const confirm = member
    ? `${name} stops replicating, and stays read-only with its data.`
    : `${name} no longer counts as a member.`;
  const gate: Gate = { title, confirm, probe: surveyProbe.name, args: given, facts, onRefusal: 'undo' };
  // Without force, Shell waits for the member to catch up, which a broken one never does.
  const force = !member || faultsOf(member, primary).length > 0;
  return {
    title,
    effects: [
      confirm,
      ...(instance ? ['This is an InnoDB ReplicaSet, so MySQL Shell removes it, and Router stops using it.'] : []),
      "It may stay in dbabot's config. Other runs pass it by.",
    ],
    risk: `The set has one replica fewer, and whatever still reads from ${name} gets ageing data.`,
    reversal: `add-replica brings ${name} back, without a clone for as long as ${primary.name} keeps its binary logs.`,
    checks,
    steps: behind(gate, [
      hooks.drain(cluster, name),
      instance && {
        ...shellRemove.call(`Have MySQL Shell remove ${name}`, [name], {
          primary: primary.name,
          uuid: instance.uuid,
          force,
        }),
        undo: 'point-of-no-return',
      },
      {
        ...detach.call(
          member ? `Make ${name} read-only and end its replication` : `Record that ${name} has left`,
          [name],
          {
            member: name,
            alive: member !== undefined,
          },
        ),
        undo: instance ? 'not-needed' : 'point-of-no-return',
      },
    ]),
    always: [],
    retryGate: retryGate(member ? [member, primary] : [primary]),
  };
}
