/** The part of a switchover that moves channels, semi-sync and events. */

import { formatAddress } from '../../../../adapters/address.js';
import { memberOf } from '../../../../adapters/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readEvents, type ScheduledEvent } from '../../../../adapters/mysql/events.js';
import { readChannelOptions } from '../../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { canonical } from '../../../../adapters/signer.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { probed } from '../../../kit/checks.js';
import type { Facts, Step } from '../../../kit/plan.js';
import { harmless, RESTORES_SERVICE, type Steps } from '../../../kit/steps.js';
import { type Lines, linesIn, namesOf } from '../../../kit/words.js';
import { catchUp } from '../actions/catch-up.js';
import { enableEvents } from '../actions/events.js';
import type { NewChannel } from '../actions/replication.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { verifyRoles } from '../actions/verify.js';
import { closeEnoughMs } from '../cut-over/stage.js';
import { warnOfBackupLock } from '../sessions.js';
import type { ReplicaSet } from '../set/set.js';
import type { Channels, HandOver, Succession, Topology } from '../topology/topology.js';
import { checkCandidate } from './candidate.js';
import { checkEvents, checkFenceable, eventName } from './live-checks.js';
import { planHandover } from './semi-sync.js';

interface Switchover extends Succession {
  /** The candidate's channel, after which the old primary's is modelled. */
  channel: NewChannel;
  events: ScheduledEvent[];
}

export async function surveyHandover(
  topology: Channels,
  roles: Succession,
  set: ReplicaSet,
  readers: Readers,
): ReturnType<Topology['surveyHandover']> {
  const { primary, candidate, without } = roles;
  const facts: Facts = Object.assign({}, ...set.members.map((member) => factsOf(member, readers)));
  let found: Switchover | undefined;
  const readDuties = probed('Events and channel settings', candidate.name, async () => {
    const [onPrimary, onCandidate] = await Promise.all([readers.of(primary.name), readers.of(candidate.name)]);
    const events = (await readEvents(onPrimary)).filter(({ enabled }) => enabled);
    const name = candidate.channels[0]?.name;
    if (name !== undefined)
      found = { ...roles, events, channel: { name, options: await readChannelOptions(onCandidate, name) } };
    facts[`${primary.name}: enabled events`] = events.map(eventName).join(', ') || 'none';
    return checkEvents(candidate, events, await readEvents(onCandidate));
  });
  const live = await Promise.all([
    readDuties,
    checkFenceable(readers, primary, set.replicas.length),
    topology.checkPromote(set, candidate, without, readers),
    warnOfBackupLock(readers, candidate.name),
  ]);
  const checks = [...checkCandidate(candidate, primary, set.replicas, readers.cluster), ...live.flat()];
  return { checks, facts, handOver: found && handOver(topology, found) };
}

function factsOf(member: Snapshot, { cluster }: Readers): Facts {
  const { name, channels, variables } = member;
  return {
    [`${name}: replication address`]: formatAddress(memberOf(cluster, name).replicationAddress),
    [`${name}: channel`]: canonical(channels.map(({ name, delaySeconds, tls }) => ({ name, delaySeconds, tls }))),
    [`${name}: semi-sync settings`]: canonical(member.semiSync),
    [`${name}: event_scheduler`]: variables.event_scheduler ?? '',
  };
}

const handOver =
  (topology: Channels, switchover: Switchover): HandOver =>
  (pause) => {
    const { primary, candidate, others, channel } = switchover;
    const semiSync = planHandover(primary, candidate, others);
    const { notes, prepare, promote, follow } = topology.promote({
      primary,
      candidate,
      others,
      channel,
      pause,
      semiSync,
    });
    return {
      effects: describeRoles(switchover),
      notes,
      demotedTo: 'read-only',
      before: [handOverSemiSync(switchover), prepare, letCatchUp(switchover, pause.maxPauseMs)],
      promote,
      after: [follow, moveEvents(switchover), verifyRoles(candidate.name, namesOf([primary, ...others]))],
    };
  };

function describeRoles({ primary, candidate, others, events }: Switchover): Lines {
  const duties = [primary.semiSync.source && 'semi-sync', events.length > 0 && count(events.length, 'scheduled event')];
  const takesOver = linesIn(duties).join(' and ');
  return [
    `${candidate.name}: replica → primary${takesOver && `, takes over ${takesOver}`}`,
    `${primary.name}: primary → read-only replica of ${candidate.name}`,
    others.map(({ name, channels: [channel] }) => {
      const delay = channel?.delaySeconds ? `, still delayed by ${formatDuration(channel.delaySeconds * 1000)}` : '';
      return `${name}: follows ${candidate.name}${delay}`;
    }),
  ];
}

function handOverSemiSync({ primary, candidate, others }: Switchover): Steps {
  const [{ before }, both] = [planHandover(primary, candidate, others), namesOf([primary, candidate])];
  return (
    before && {
      ...configureSemiSync.call(
        `Give ${candidate.name} the semi-sync settings of ${primary.name}`,
        both,
        before.wanted,
      ),
      undo: configureSemiSync.call('Restore the semi-sync settings', both, before.earlier),
    }
  );
}

function letCatchUp({ primary, candidate: { name: member } }: Switchover, maxPauseMs: number): Step {
  const args = { member, primary: primary.name, closeMs: closeEnoughMs(maxPauseMs) };
  return harmless(catchUp.call(`Let ${member} catch up while writes flow`, [], args));
}

const moveEvents = ({ primary, candidate: { name: member, variables }, events }: Switchover): Steps =>
  events.length > 0 && {
    ...enableEvents.call(`Enable ${count(events.length, 'scheduled event')} on ${member}`, [member], {
      member,
      events: events.map(({ schema, name }) => [schema, name]),
      startScheduler: primary.variables.event_scheduler === 'ON' && variables.event_scheduler === 'OFF',
    }),
    ...RESTORES_SERVICE,
  };
