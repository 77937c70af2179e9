import { formatAddress } from '../../../../adapters/address.js';
import { memberOf } from '../../../../adapters/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readEvents, type ScheduledEvent } from '../../../../adapters/mysql/events.js';
import { readChannelOptions } from '../../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { canonical } from '../../../../adapters/signer.js';
import type { Findings } from '../../../kit/checks.js';
import { must, probed } from '../../../kit/checks.js';
import type { Survey } from '../../../kit/define.js';
import { surveyHooks } from '../../../kit/hooks.js';
import type { Facts } from '../../../kit/plan.js';
import type { NewChannel } from '../actions/replication.js';
import { checkEndpoint } from '../endpoint.js';
import { mysqlProbe } from '../engine.js';
import { warnOfBackupLock } from '../sessions.js';
import { checkSet } from '../set/checks.js';
import { ROLE_PRIVILEGES, readSet } from '../set/read.js';
import { topologyOf } from '../topology/index.js';
import type { Topology } from '../topology/topology.js';
import { checkCandidate, rankCandidates } from './candidate.js';
import { checkEvents, checkFenceable, checkLeftOut, eventName } from './live-checks.js';

export interface SwitchoverArgs {
  to?: string;
  without: string[];
}

export interface Switchover {
  primary: Snapshot;
  candidate: Snapshot;
  others: Snapshot[];
  /** The candidate's channel, after which the old primary's is modelled. */
  channel: NewChannel;
  events: ScheduledEvent[];
  topology: Topology;
}

const PRIVILEGES = [...ROLE_PRIVILEGES, 'XA_RECOVER_ADMIN'];

/** Everything that a switchover reads before it acts: once for the plan, and again when the lock is held. */
export async function surveySwitchover(
  { to, without }: SwitchoverArgs,
  readers: Readers,
): Promise<Survey<Switchover> & Findings> {
  const { cluster } = readers;
  const [set, leftOut] = await Promise.all([
    readSet(readers, { without, privileges: PRIVILEGES }),
    Promise.all(without.map((name) => checkLeftOut(readers, name))),
  ]);
  const { members, primary, replicas } = set;
  const topology = topologyOf(members);
  const [managed, hooks] = [
    await topology.survey(set, readers),
    await surveyHooks(cluster, ['drain', 'restore', 'route']),
  ];
  const checks = [...checkSet(set), ...leftOut, ...managed.checks, ...hooks.checks];
  const facts: Facts = Object.assign(
    {},
    ...members.map((member) => factsOf(member, readers)),
    managed.facts,
    hooks.facts,
  );
  if (!primary) return { checks, facts };
  if (to === primary.name) return { checks, facts, unchanged: `${to} is the primary already.` };

  const candidate = to ? replicas.find(({ name }) => name === to) : rankCandidates(primary, replicas, cluster)[0];
  if (!candidate) {
    const noCandidate = must('A candidate', to, false, {
      expected: 'a readable replica to promote',
      seen: to && without.includes(to) ? `${to} is left out with without=` : 'none',
      remedy: 'Pick a healthy replica with to=.',
    });
    return { checks: [...checks, noCandidate], facts };
  }

  let found: Switchover | undefined;
  const readDuties = probed('Events and channel settings', candidate.name, async () => {
    const [onPrimary, onCandidate] = await Promise.all([readers.of(primary.name), readers.of(candidate.name)]);
    const events = (await readEvents(onPrimary)).filter(({ enabled }) => enabled);
    const name = candidate.channels[0]?.name;
    if (name !== undefined) {
      const others = replicas.filter((replica) => replica !== candidate);
      found = {
        primary,
        candidate,
        others,
        events,
        topology,
        channel: { name, options: await readChannelOptions(onCandidate, name) },
      };
    }
    facts[`${primary.name}: enabled events`] = events.map(eventName).join(', ') || 'none';
    return checkEvents(candidate, events, await readEvents(onCandidate));
  });
  const live = await Promise.all([
    readDuties,
    checkFenceable(readers, primary, replicas.length),
    topology.checkPromote(set, candidate, without, readers),
    warnOfBackupLock(readers, candidate.name),
    checkEndpoint(cluster, primary),
  ]);
  return {
    checks: [...checks, ...checkCandidate(candidate, primary, replicas, cluster), ...live.flat()],
    facts,
    found,
    chosen: { to: candidate.name },
  };
}

export const switchoverProbe = mysqlProbe('switchover', surveySwitchover);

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
