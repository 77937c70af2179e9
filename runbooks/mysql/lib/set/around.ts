/** The set as it stands around one member, whose own state is a diagnosis and not a check. */

import type { HookName } from '../../../../adapters/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { readLogged, readReceived } from '../../../../adapters/mysql/transactions.js';
import type { Findings } from '../../../kit/checks.js';
import { anyFailed, must, probed } from '../../../kit/checks.js';
import { surveyHooks } from '../../../kit/hooks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { topologyOf } from '../topology/index.js';
import { type Replicating, recordedRole } from '../topology/topology.js';
import { surveyTraffic } from '../traffic.js';
import { checkPrimary } from './checks.js';
import { formerPrimaries, sourceOf } from './membership.js';
import { arrange, readMembers } from './read.js';
import type { Replica, ReplicaSet } from './set.js';
import { explainUnreadable, isSilence } from './unreadable.js';

export interface Around extends Findings {
  /** Absent when a check has failed. */
  set?: ReplicaSet & { primary: Snapshot; topology: Replicating };
  /** Absent when it does not answer. */
  member?: Replica;
}

interface Options {
  /** Completes "The primary is never ...". */
  never: string;
  privileges: string[];
  /** Another member that has to answer. */
  needed?: string;
  mayBeDown?: boolean;
  /** For a run that moves traffic: the proxies that it leaves out. */
  without?: string[];
}

const HOOKS: HookName[] = ['drain', 'restore'];

export async function surveyAround(name: string, readers: Readers, options: Options): Promise<Around> {
  const [{ cluster }, { without }] = [readers, options];
  const all = await readMembers(readers, { privileges: options.privileges });
  const own = all.members.find((member) => member.name === name);
  const unread = all.unreadable.find((member) => member.name === name);
  if (unread && !(options.mayBeDown && isSilence(unread.error)))
    return { checks: [explainUnreadable(unread, false)], facts: {} };

  const rest = await arrange(readers, all, name);
  const { primary } = rest;
  const notPrimary = checkNotPrimary(name, own, rest, { ...options, all: all.members, readers });
  if (notPrimary.status === 'fail') return { checks: [notPrimary], facts: {} };

  const topology = topologyOf(rest.members);
  const [managed, hooks] = [
    await topology.survey(rest, readers),
    await (without ? surveyTraffic(readers, HOOKS, { without }) : surveyHooks(cluster, HOOKS)),
  ];
  const checks = [
    notPrimary,
    // A dead bystander does not matter, unless it may be the primary or was asked for.
    ...rest.unreadable.map((other): Check => {
      const check = explainUnreadable(other, false);
      return primary && other.name !== options.needed ? { ...check, status: 'warn' } : check;
    }),
    ...checkPrimary(rest),
    ...managed.checks,
    ...hooks.checks,
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  let member: Replica | undefined;
  const compared = await probed('Its transactions can be compared', name, async () => {
    if (!own) return [];
    // A former primary can have commits that still wait for an acknowledgement, and its replica a relay log of them.
    const reader = await readers.of(name);
    const logged = (await readReceived(reader)).plus(own.writable ? await readLogged(reader) : own.executed);
    member = { ...own, errant: logged.minus(await readLogged(await readers.of(primary.name))) };
    return [];
  });
  if (anyFailed(compared)) return { checks: [...checks, ...compared], facts: {} };
  const facts = {
    primary: `${primary.name} (${primary.uuid})`,
    [`${name}: server UUID`]: own?.uuid ?? 'unknown, since it does not answer',
    ...managed.facts,
    ...hooks.facts,
  };
  return { checks, facts, member, set: { ...rest, primary, topology } };
}

function checkNotPrimary(
  name: string,
  own: Snapshot | undefined,
  rest: ReplicaSet,
  { never, all, readers }: Options & { all: Snapshot[]; readers: Readers },
): Check {
  const former = formerPrimaries(all, readers.cluster).map((member) => member.name);
  const followers = rest.members.filter(({ channels }) =>
    channels.some((channel) => sourceOf(channel, all, readers.cluster) === name),
  );
  const topology = topologyOf(rest.members);
  const replaced = rest.primary && former.includes(rest.primary.name);
  const seen = [
    followers.length > 0 && `it is the source of ${list(followers.map((follower) => follower.name))}`,
    own?.writable && !rest.primary && 'it is writable, and no other member is the primary',
    own?.writable && replaced && `it has replaced ${rest.primary?.name} as the primary`,
    own && recordedRole(topology, own.uuid) === 'primary' && `${topology.record?.name} names it the primary`,
  ].find((reason) => typeof reason === 'string');
  return must('Is not a primary', name, seen === undefined || former.includes(name), {
    problem: 'It is a primary',
    expected: 'a member that no other depends on',
    seen: seen ?? '',
    remedy:
      rest.primary && !replaced && followers.length > 0
        ? adviseOnStray(name, own, followers, rest.primary)
        : `The primary is never ${never}. ${!own ? 'Fail over first.' : own.writable ? 'Switch over first.' : 'If it has restarted read-only, run reopen.'}`,
  });
}

/** Another member is writable, and yet some still follow this one. Which is the primary is for a person to say. */
function adviseOnStray(name: string, own: Snapshot | undefined, followers: Snapshot[], primary: Snapshot): string {
  const rejoin = `rejoin-replica for ${list(followers.map((follower) => follower.name))}`;
  if (!own?.writable) return `${primary.name} is the primary, so run ${rejoin} first.`;
  return `${primary.name} is writable too. If ${name} is the primary, run fence with member=${primary.name}. If it is not, run fence with member=${name}, and then ${rejoin}.`;
}
