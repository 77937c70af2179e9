import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { instanceIn } from '../../../adapters/mysql/shell-metadata.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, must, should } from '../../checks.js';
import { runHook } from '../../hooks.js';
import { requiredMember } from '../../parameters.js';
import { type Findings, type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { whyClone } from '../add-replica/method.js';
import { takeOut } from '../copy/actions.js';
import { faultsOf } from '../copy/judge.js';
import { mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import { channelFor, checkOneSource, type Joiner, joinActions, joinSteps } from '../joining.js';
import { checkReplicationAccount } from '../replication-account.js';
import { checkMember } from '../set-checks.js';
import { SHELL_ATTACHES } from '../shell/membership.js';
import { surveyAround } from '../subject.js';
import { ROLE_PRIVILEGES } from '../topology.js';

const params = z.object({ member: requiredMember('The member to point at the primary.') });

type Cast = Joiner & { faults: string[] };

async function survey(args: { member: string }, readers: Readers): Promise<Findings & { cast?: Cast }> {
  const around = await surveyAround(args.member, readers, { never: 'rejoined', privileges: ROLE_PRIVILEGES });
  const { checks, facts, member, set } = around;
  if (!member || !set) return around;

  const { name, channels, uuid } = member;
  const { primary, replicas, shell } = set;
  // One that has a channel has been a replica, however few transactions there have been.
  const isFresh = channels.length > 0 && member.executed.isEmpty && member.errant?.isEmpty && primary.purged.isEmpty;
  const obstacle = isFresh ? undefined : whyClone(member, primary);
  const applierError = channels[0]?.applierError;
  const unmanaged = shell && instanceIn(shell, uuid)?.role !== 'secondary';
  const faults = [...faultsOf(member, primary), ...(unmanaged ? ["it is no secondary in MySQL Shell's metadata"] : [])];
  return {
    checks: [
      ...checks,
      checkOneSource(member),
      ...[member, primary].flatMap((each) => checkMember(each, [member, ...set.members])),
      must('Its data allows a rejoin', name, obstacle === undefined, {
        expected: `a member that ${primary.name}'s binary logs can bring up to date`,
        seen: obstacle ?? '',
        remedy: `It needs rebuild-replica with member=${name}, which erases it.${member.writable ? ` It is writable, so run fence with member=${name} first.` : ''}`,
      }),
      should('Its applier has not failed', name, applierError === undefined, {
        expected: 'no error',
        seen: applierError ?? '',
        remedy: 'Unless the cause has been repaired it will fail again, and the member then needs a rebuild.',
      }),
      ...(shell ? [] : await checkReplicationAccount(readers, primary)),
    ],
    facts,
    cast: {
      member,
      primary,
      faults,
      channel: await channelFor(member, replicas, readers),
      throughShell: shell !== undefined,
    },
  };
}

const surveyProbe = mysqlProbe('rejoin-replica', survey);

export const rejoinReplica: Runbook<typeof params, MysqlCluster> = {
  name: 'rejoin-replica',
  engine: 'mysql',
  summary: 'Make a stopped, misdirected or returned member a read-only replica again, keeping its data.',
  example: 'member=db1',
  params,
  plan,
  actions: [takeOut, ...joinActions, runHook],
  probes: [surveyProbe, sameServers],
};

async function plan(given: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const name = given.member;
  const title = `Rejoin ${name} to ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);
  const { member, primary, faults } = cast;
  if (faults.length === 0) return { ...refusal(title, checks), effects: [`${name} follows ${primary.name} already.`] };

  const confirm = `${name} becomes read-only, and follows ${primary.name}.`;
  const gate: Gate = { title, confirm, probe: surveyProbe.name, args: given, facts, onRefusal: 'undo' };
  return {
    title,
    effects: [`Why ${name} is out: ${faults.join('; ')}.`, confirm, ...(cast.throughShell ? [SHELL_ATTACHES] : [])],
    risk: member.writable
      ? `Whatever still writes to ${name} will fail. If it takes a write before the fence, it needs a rebuild.`
      : `${name} fetches again what it has received but not applied.`,
    reversal: `${name} stays read-only, whatever happens. remove-replica takes it out again.`,
    checks,
    steps: behind(gate, [
      {
        ...takeOut.call(`Make ${name} read-only and stop its replication`, [name], given),
        undo: 'not-needed',
        checkpoint: true,
      },
      ...joinSteps(cast, cluster),
    ]),
    always: [],
    retryGate: retryGate([member, primary]),
  };
}
