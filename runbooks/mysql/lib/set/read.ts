import { memberOf } from '../../../../adapters/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readSnapshot, type Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { readLogged } from '../../../../adapters/mysql/transactions.js';
import { topologyIn } from '../topology/index.js';
import { formerPrimaries, whyGone, whyOutside } from './membership.js';
import type { Readings, ReplicaSet } from './set.js';
import { isSilence } from './unreadable.js';

/** What it takes to change a member's role and its replication. */
export const ROLE_PRIVILEGES = ['SYSTEM_VARIABLES_ADMIN', 'REPLICATION_SLAVE_ADMIN', 'RELOAD'];

export interface Reach {
  without?: string[];
  privileges?: string[];
}

export async function readMembers(readers: Readers, { without, privileges }: Reach = {}): Promise<Readings> {
  const names = readers.cluster.members.map(({ name }) => name).filter((name) => !without?.includes(name));
  const { peers } = topologyIn(readers.cluster);
  const readings = await Promise.all(
    names.map((name) =>
      readers
        .of(name)
        .then((reader) => (peers?.read ?? readSnapshot)(reader, privileges))
        .catch((error: unknown) => ({ name, error })),
    ),
  );
  const members = readings.filter((reading): reading is Snapshot => !('error' in reading));
  const writer = await peers?.findWriter(readers);
  return {
    members: peers ? members.map((member) => ({ ...member, writable: member.name === writer })) : members,
    unreadable: readings.filter((reading) => 'error' in reading),
  };
}

export const readSet = async (readers: Readers, reach: Reach = {}): Promise<ReplicaSet> =>
  arrange(readers, await readMembers(readers, reach));

/** `aside` names a member under repair. It is not part of the result, but what it follows still counts. */
export async function arrange(readers: Readers, all: Readings, aside?: string): Promise<ReplicaSet> {
  const { cluster } = readers;
  if (topologyIn(cluster).peers) {
    const [primary, replicas] = [all.members.find((it) => it.writable), all.members.filter((it) => !it.writable)];
    return { ...all, primary, replicas, outside: [], former: [] };
  }
  const answering = all.members.map((member) => ({
    name: member.name,
    reason: whyOutside(member, all.members, cluster),
  }));
  // Servers that are all on their own have no set to be outside of.
  const hasSet = all.unreadable.length > 0 || answering.some(({ reason }) => reason === undefined);
  const outside = [
    ...(hasSet ? answering : []),
    ...all.unreadable.map(({ name, error }) => ({
      name,
      // One that answers in any way may be writable, so it counts until it can be read.
      reason: isSilence(error) ? whyGone(memberOf(cluster, name), all.members, cluster) : undefined,
    })),
  ].filter((member): member is ReplicaSet['outside'][number] => member.reason !== undefined && member.name !== aside);
  const inSet = ({ name }: { name: string }): boolean => name !== aside && !outside.some((out) => out.name === name);
  const [members, unreadable] = [all.members.filter(inSet), all.unreadable.filter(inSet)];
  const former = formerPrimaries(members, cluster).map(({ name }) => name);
  const known = { members, unreadable, outside, former };

  const [primary, ...rivals] = members.filter((member) => member.writable);
  const readOnly = members.filter((member) => !member.writable);
  if (!primary || rivals.length > 0) return { ...known, replicas: readOnly };
  try {
    // Read after the replicas, so that whatever they got from the primary is in it.
    const logged = await readLogged(await readers.of(primary.name));
    const replicas = readOnly.map((replica) => ({ ...replica, errant: replica.executed.minus(logged) }));
    return { ...known, primary, replicas };
  } catch (error) {
    return {
      ...known,
      members: readOnly,
      replicas: readOnly,
      unreadable: [...unreadable, { name: primary.name, error }],
    };
  }
}
