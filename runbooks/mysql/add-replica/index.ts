import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { instanceIn } from '../../../adapters/mysql/shell-metadata.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, must } from '../../checks.js';
import { runHook } from '../../hooks.js';
import { requiredMember } from '../../parameters.js';
import { type Findings, type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { configureActions, configureSteps, describeFix, type Fix, surveySettings } from '../configure.js';
import { faultsOf } from '../copy/judge.js';
import { copyParams, settingsOf } from '../copy/params.js';
import { cloneCleanUp, copyActions, pluginStep, takeOutStep, wipeSteps } from '../copy/steps.js';
import { type Copy, surveyCopy } from '../copy/survey.js';
import { mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import { channelFor, type Joiner, joinActions, joinSteps } from '../joining.js';
import { checkReplicationAccount } from '../replication-account.js';
import { checkMember } from '../set-checks.js';
import { SHELL_ATTACHES } from '../shell/membership.js';
import { surveyAround } from '../subject.js';
import { ROLE_PRIVILEGES } from '../topology.js';
import { whyClone } from './method.js';

const params = z.object({ member: requiredMember('The server to add.'), ...copyParams.shape });

interface Cast extends Joiner {
  fixes: Fix[];
  clone?: { reason: string; copy: Copy };
}

async function survey(args: { member: string; donor?: string }, readers: Readers): Promise<Findings & { cast?: Cast }> {
  const around = await surveyAround(args.member, readers, {
    never: 'added',
    privileges: ROLE_PRIVILEGES,
    needed: args.donor,
  });
  const { checks, facts, member, set } = around;
  if (!member || !set) return around;

  const { primary, replicas, shell } = set;
  const known = member.channels.length > 0 || instanceIn(shell, member.uuid) !== undefined;
  const sound =
    faultsOf(member, primary).length === 0 && (!shell || instanceIn(shell, member.uuid)?.role === 'secondary');
  if (sound) return { checks, facts };
  const isNew = must('New to the set', member.name, !known, {
    expected: 'a server that replicates from nobody',
    seen: member.channels.length > 0 ? 'it has a replication channel' : "it is in MySQL Shell's metadata",
    remedy: 'Use rejoin-replica or rebuild-replica.',
  });
  if (known) return { checks: [...checks, isNew], facts };

  const settings = await surveySettings([member], set.members, { forShell: shell !== undefined, readers });
  const reason = whyClone(member, primary);
  const copying = reason ? await surveyCopy({ member, primary, replicas, donor: args.donor }, readers) : undefined;
  const copy = copying?.copy;
  return {
    checks: [
      ...checks,
      isNew,
      ...checkMember(primary, set.members),
      ...settings.checks,
      ...(copying?.checks ?? []),
      ...(shell ? [] : await checkReplicationAccount(readers, primary)),
    ],
    facts: {
      ...facts,
      ...settings.facts,
      method: copy ? `a clone of ${copy.donor.name} (${copy.donor.uuid})` : 'the binary logs',
      [`${member.name}: databases`]: member.databases.join(', ') || 'none',
      [`${member.name}: transactions of its own`]: member.errant?.toString() || 'none',
    },
    cast: {
      member,
      primary,
      channel: await channelFor(member, replicas, readers),
      throughShell: shell !== undefined,
      fixes: settings.fixes,
      clone: reason && copy ? { reason, copy } : undefined,
    },
  };
}

const surveyProbe = mysqlProbe('add-replica', survey);

export const addReplica: Runbook<typeof params, MysqlCluster> = {
  name: 'add-replica',
  engine: 'mysql',
  summary: 'Bring a server into the set, by clone or from the binary logs.',
  example: 'member=db3',
  params,
  plan,
  actions: [...configureActions, ...copyActions, ...joinActions, runHook],
  probes: [surveyProbe, sameServers],
};

async function plan(given: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const name = given.member;
  const title = `Add ${name} to ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks)) return refusal(title, checks);
  if (!cast) return { ...refusal(title, checks), effects: [`${name} is a replica in the set already.`] };

  const { member, primary, fixes, clone } = cast;
  const erased =
    member.databases.length > 0
      ? `All data on ${name} is erased, including ${member.databases.join(', ')}.`
      : `${name} has no databases, and is overwritten.`;
  const gate: Gate = {
    title,
    confirm: clone ? erased : `${name} becomes read-only, and follows ${primary.name}.`,
    probe: surveyProbe.name,
    args: { member: name, donor: clone?.copy.donor.name },
    facts,
    onRefusal: 'undo',
  };
  return {
    title,
    effects: [
      ...fixes.map(describeFix),
      clone
        ? `${name}: cloned from ${clone.copy.donor.name}, because ${clone.reason}. ${erased}`
        : `${name}: catches up incrementally, because it has only transactions of ${primary.name}, whose binary logs hold the rest.`,
      `${name}: read-only replica of ${primary.name}.`,
      ...(cast.throughShell ? [SHELL_ATTACHES] : []),
    ],
    risk: clone
      ? `${clone.copy.donor.name} is slower while it is copied. dbabot cannot see free disk space.`
      : `GTIDs cannot show changes that were made on ${name} with the binary log off.`,
    reversal: `${clone ? 'The wipe cannot be undone. ' : ''}remove-replica takes ${name} out again.`,
    checks,
    steps: behind(gate, [
      ...configureSteps(fixes, gate),
      ...(clone
        ? [pluginStep(clone.copy.donor), pluginStep(clone.copy.member), ...wipeSteps(clone.copy, settingsOf(given))]
        : [{ ...takeOutStep(member), checkpoint: true }]),
      ...joinSteps(cast, cluster),
    ]),
    always: clone ? [cloneCleanUp(clone.copy)] : [],
    retryGate: retryGate([member, primary]),
  };
}
