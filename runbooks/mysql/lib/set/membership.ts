import { formatAddress } from '../../../../adapters/address.js';
import type { MysqlCluster, MysqlMember } from '../../../../adapters/mysql/cluster.js';
import { isAt } from '../../../../adapters/mysql/cluster.js';
import type { Channel } from '../../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { topologyOf } from '../topology/index.js';
import { recordedRole } from '../topology/topology.js';

/** The member that a channel points at, by its address, or else by the server that it last reached. */
export const sourceOf = (channel: Channel, members: Snapshot[], cluster: MysqlCluster): string | undefined =>
  (
    cluster.members.find((member) => isAt(member, formatAddress(channel.source))) ??
    members.find(({ uuid }) => uuid === channel.sourceUuid)
  )?.name;

export const followersOf = (member: Snapshot, members: Snapshot[], cluster: MysqlCluster): Snapshot[] =>
  members.filter(
    (other) =>
      other !== member && other.channels.some((channel) => sourceOf(channel, members, cluster) === member.name),
  );

/**
 * Why a server that answers is not in the set, if it is not. One that is writable and has data is never outside: it
 * may be a former primary that applications still reach.
 */
export function whyOutside(member: Snapshot, members: Snapshot[], cluster: MysqlCluster): string | undefined {
  if (member.channels.length > 0 || followersOf(member, members, cluster).length > 0) return undefined;
  const role = recordedRole(topologyOf(members), member.uuid);
  if (role === 'primary' || role === 'secondary') return undefined;
  if (!member.writable) return 'it is read-only, and replicates from nobody';
  if (member.databases.length > 0 || member.persistedMode === 'writable') return undefined;
  // A primary that has neither data nor replicas yet looks like any new server.
  const rivals = members.some((other) => other !== member && other.writable && other.databases.length > 0);
  return cluster.joined.includes(member.name) && !rivals ? undefined : 'it is a blank server';
}

/** Why a server that does not answer is known not to be in the set, if it is. */
export function whyGone(member: MysqlMember, members: Snapshot[], cluster: MysqlCluster): string | undefined {
  if (members.some(({ channels }) => channels.some((channel) => sourceOf(channel, members, cluster) === member.name)))
    return undefined;
  const { record } = topologyOf(members);
  if (!record?.usable)
    return cluster.departed.includes(member.name) ? 'it was removed or failed over, and does not answer' : undefined;
  const others = cluster.members.filter((other) => other !== member);
  const couldBeIt = record.members.some(
    ({ uuid, address, role }) =>
      role !== 'invalidated' && !members.some((it) => it.uuid === uuid) && !others.some((it) => isAt(it, address)),
  );
  return couldBeIt ? undefined : `it does not answer, and ${record.name} does not count it`;
}

/** Of several writable members, those that the set has moved on from. */
export function formerPrimaries(members: Snapshot[], cluster: MysqlCluster): Snapshot[] {
  const writable = members.filter((member) => member.writable);
  const topology = topologyOf(members);
  const [current, ...rivals] = writable.filter(({ name, uuid }) =>
    topology.record ? recordedRole(topology, uuid) === 'primary' : !cluster.departed.includes(name),
  );
  if (!current || rivals.length > 0 || current.channels.length > 0) return [];
  // The record may be out of date, if someone has brought a member back and promoted it by hand.
  const following = (member: Snapshot): number => followersOf(member, members, cluster).length;
  return writable.filter((member) => member !== current && following(member) <= following(current));
}
