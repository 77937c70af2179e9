import { memberOf } from '../../adapters/cluster.js';
import { ConnectionLost, messageOf, TlsFailure } from '../../adapters/errors.js';
import { ERRNO, hasErrno, type Readers } from '../../adapters/mysql/connection.js';
import type { GtidSet } from '../../adapters/mysql/gtid-set.js';
import type { ShellMetadata } from '../../adapters/mysql/shell-metadata.js';
import { MissingPrivileges, readSnapshot, type Snapshot, UnsupportedServer } from '../../adapters/mysql/snapshot.js';
import { readLogged } from '../../adapters/mysql/transactions.js';
import { OLDEST_SUPPORTED } from '../../adapters/mysql/version.js';
import type { Check } from '../../workflows/contract.js';
import { must } from '../checks.js';
import { currentMetadata, formerPrimaries, whyGone, whyOutside } from './membership.js';

export interface Replica extends Snapshot {
  /** Transactions that the primary does not have. Unknown while there is no single primary. */
  errant?: GtidSet;
}

export interface Readings {
  members: Snapshot[];
  unreadable: { name: string; error: unknown }[];
}

/** `members` and `unreadable` are those in the set, apart from any that are left out. */
export interface Topology extends Readings {
  /** The writable member, if there is exactly one. */
  primary?: Snapshot;
  replicas: Replica[];
  /** In the config, but not yet or no longer in the set. */
  outside: { name: string; reason: string }[];
  /** Writable beside the primary that replaced them. */
  former: string[];
  /** Set for an InnoDB ReplicaSet. */
  shell?: ShellMetadata;
}

/** What it takes to change a member's role and its replication. */
export const ROLE_PRIVILEGES = ['SYSTEM_VARIABLES_ADMIN', 'REPLICATION_SLAVE_ADMIN', 'RELOAD'];

export interface Reach {
  without?: string[];
  privileges?: string[];
}

export async function readMembers(readers: Readers, { without, privileges }: Reach = {}): Promise<Readings> {
  const names = readers.cluster.members.map(({ name }) => name).filter((name) => !without?.includes(name));
  const readings = await Promise.all(
    names.map((name) =>
      readers
        .of(name)
        .then((reader) => readSnapshot(reader, privileges))
        .catch((error: unknown) => ({ name, error })),
    ),
  );
  return {
    members: readings.filter((reading): reading is Snapshot => !('error' in reading)),
    unreadable: readings.filter((reading) => 'error' in reading),
  };
}

export const readTopology = async (readers: Readers, reach: Reach = {}): Promise<Topology> =>
  arrange(readers, await readMembers(readers, reach));

/** `aside` names a member under repair. It is not part of the result, but what it follows still counts. */
export async function arrange(readers: Readers, all: Readings, aside?: string): Promise<Topology> {
  const { cluster } = readers;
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
  ].filter((member): member is Topology['outside'][number] => member.reason !== undefined && member.name !== aside);
  const inSet = ({ name }: { name: string }): boolean => name !== aside && !outside.some((out) => out.name === name);
  const [members, unreadable] = [all.members.filter(inSet), all.unreadable.filter(inSet)];
  const former = formerPrimaries(members, cluster).map(({ name }) => name);
  const known = { members, unreadable, outside, former, shell: currentMetadata(members) };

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

const isAboutTls = (error: unknown): boolean =>
  error instanceof TlsFailure || hasErrno(error, ERRNO.secureTransportRequired);

/** Whether the error means that no server answered at all. */
export const isSilence = (error: unknown): boolean => error instanceof ConnectionLost && !isAboutTls(error);

export function explainUnreadable({ name, error }: Topology['unreadable'][number], hasPrimary: boolean): Check {
  const seen = messageOf(error);
  if (error instanceof UnsupportedServer) {
    return must('Supported server', name, false, {
      expected: `self-managed MySQL ${OLDEST_SUPPORTED} or later with asynchronous or semi-sync replication`,
      seen,
      remedy: `dbabot does not handle ${seen}. Use the tools made for it.`,
    });
  }
  if (error instanceof MissingPrivileges) {
    const grants = error.missing.map((privilege) => (privilege.includes(' ON ') ? privilege : `${privilege} ON *.*`));
    return must('Privileges', name, false, {
      expected: 'every privilege that this needs',
      seen,
      remedy: `On the primary, grant ${grants.join('; ')} to ${error.account}.`,
    });
  }
  if (hasErrno(error, ERRNO.accessDenied)) {
    const remedy = "Correct the cluster's user or password in dbabot's config, or create the account.";
    return must('Login', name, false, { expected: 'the configured user and password to work', seen, remedy });
  }
  if (isAboutTls(error)) {
    const remedy = "Set the cluster's tls and ca in dbabot's config to match the server.";
    return must('TLS', name, false, { expected: 'a connection as secure as the config asks', seen, remedy });
  }
  const remedy = hasPrimary ? `Bring ${name} back, or leave it out with without=${name}.` : `Bring ${name} back.`;
  return must('Reachable', name, false, { expected: 'an answer', seen, remedy });
}
