import { formatAddress } from '../../../adapters/address.js';
import { memberOf } from '../../../adapters/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readEvents, type ScheduledEvent } from '../../../adapters/mysql/events.js';
import { readChannelOptions } from '../../../adapters/mysql/replication.js';
import { instanceIn } from '../../../adapters/mysql/shell-metadata.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { canonical } from '../../../adapters/signer.js';
import type { Facts } from '../../../workflows/contract.js';
import { must, probed } from '../../checks.js';
import { surveyHooks } from '../../hooks.js';
import type { Findings } from '../../runbook.js';
import type { NewChannel } from '../actions/replication.js';
import { mysqlProbe } from '../define.js';
import { checkEndpoint } from '../endpoint.js';
import { checkReplicationAccount } from '../replication-account.js';
import { warnOfBackupLock } from '../sessions.js';
import { checkSet } from '../set-checks.js';
import { checkShellCanSwitch, surveyShell } from '../shell/checks.js';
import { ROLE_PRIVILEGES, readTopology } from '../topology.js';
import { checkCandidate, rankCandidates } from './candidate.js';
import { checkEvents, checkFenceable, checkLeftOut, eventName } from './live-checks.js';

export interface SurveyArgs {
  to?: string;
  without: string[];
}

export interface Cast {
  primary: Snapshot;
  candidate: Snapshot;
  others: Snapshot[];
  /** The candidate's channel, after which the old primary's is modelled. */
  channel: NewChannel;
  events: ScheduledEvent[];
  /** The candidate's address in the metadata, for an InnoDB ReplicaSet. */
  shellAddress?: string;
}

export interface Survey extends Findings {
  primary?: Snapshot;
  cast?: Cast;
}

const PRIVILEGES = [...ROLE_PRIVILEGES, 'XA_RECOVER_ADMIN'];

/** Everything that a switchover reads before it acts: once for the plan, and again when the lock is held. */
export async function survey({ to, without }: SurveyArgs, readers: Readers): Promise<Survey> {
  const { cluster } = readers;
  const [topology, leftOut] = await Promise.all([
    readTopology(readers, { without, privileges: PRIVILEGES }),
    Promise.all(without.map((name) => checkLeftOut(readers, name))),
  ]);
  const { members, primary, replicas } = topology;
  const [shell, hooks] = [
    await surveyShell(topology, readers),
    await surveyHooks(cluster, ['drain', 'restore', 'route']),
  ];
  const checks = [...checkSet(topology), ...leftOut, ...shell.checks, ...hooks.checks];
  const facts: Facts = Object.assign(
    {},
    ...members.map((member) => factsOf(member, readers)),
    shell.facts,
    hooks.facts,
  );
  if (!primary || to === primary.name) return { checks, facts, primary };

  const candidate = to ? replicas.find(({ name }) => name === to) : rankCandidates(primary, replicas, cluster)[0];
  if (!candidate) {
    const noCandidate = must('A candidate', to, false, {
      expected: 'a readable replica to promote',
      seen: to && without.includes(to) ? `${to} is left out with without=` : 'none',
      remedy: 'Pick a healthy replica with to=.',
    });
    return { checks: [...checks, noCandidate], facts, primary };
  }

  let cast: Cast | undefined;
  const readCast = probed('Events and channel settings', candidate.name, async () => {
    const [onPrimary, onCandidate] = await Promise.all([readers.of(primary.name), readers.of(candidate.name)]);
    const events = (await readEvents(onPrimary)).filter(({ enabled }) => enabled);
    const name = candidate.channels[0]?.name;
    if (name !== undefined) {
      const others = replicas.filter((replica) => replica !== candidate);
      cast = {
        primary,
        candidate,
        others,
        events,
        shellAddress: instanceIn(topology.shell, candidate.uuid)?.address,
        channel: { name, options: await readChannelOptions(onCandidate, name) },
      };
    }
    facts[`${primary.name}: enabled events`] = events.map(eventName).join(', ') || 'none';
    return checkEvents(candidate, events, await readEvents(onCandidate));
  });
  const live = await Promise.all([
    readCast,
    checkFenceable(readers, primary, replicas.length),
    topology.shell ? checkShellCanSwitch(topology, without, readers) : checkReplicationAccount(readers, candidate),
    warnOfBackupLock(readers, candidate.name),
    checkEndpoint(cluster, primary),
  ]);
  return {
    checks: [...checks, ...checkCandidate(candidate, primary, replicas, cluster), ...live.flat()],
    facts,
    primary,
    cast,
  };
}

export const surveyProbe = mysqlProbe('switchover', survey);

function factsOf(member: Snapshot, { cluster }: Readers): Facts {
  const { name, channels, variables } = member;
  return {
    [`${name}: role`]: member.writable ? 'primary' : 'replica',
    [`${name}: server UUID`]: member.uuid,
    [`${name}: version`]: member.version,
    [`${name}: replication address`]: formatAddress(memberOf(cluster, name).replicationAddress),
    [`${name}: channel`]: canonical(channels.map(({ name, delaySeconds, tls }) => ({ name, delaySeconds, tls }))),
    [`${name}: semi-sync settings`]: canonical(member.semiSync),
    [`${name}: event_scheduler`]: variables.event_scheduler ?? '',
  };
}
