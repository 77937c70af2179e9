import { messageOf } from '../../adapters/errors.js';
import { ERRNO, hasErrno, type Readers } from '../../adapters/mysql/connection.js';
import type { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { MissingPrivileges, readSnapshot, type Snapshot, UnsupportedServer } from '../../adapters/mysql/snapshot.js';
import { readLogged } from '../../adapters/mysql/transactions.js';
import { OLDEST_SUPPORTED } from '../../adapters/mysql/version.js';
import type { Check } from '../../workflows/contract.js';
import { must } from '../checks.js';

export interface Replica extends Snapshot {
  /** Transactions that the primary does not have. Unknown while there is no single primary. */
  errant?: GtidSet;
}

export interface Topology {
  /** The members that answered, apart from those left out. */
  members: Snapshot[];
  /** The writable member, if there is exactly one. */
  primary?: Snapshot;
  replicas: Replica[];
  unreadable: { name: string; error: unknown }[];
}

export async function readTopology(
  readers: Readers,
  options: { without?: string[]; privileges?: string[] } = {},
): Promise<Topology> {
  const names = readers.cluster.members.map(({ name }) => name).filter((name) => !options.without?.includes(name));
  const readings = await Promise.all(
    names.map((name) =>
      readers
        .of(name)
        .then((reader) => readSnapshot(reader, options.privileges))
        .catch((error: unknown) => ({ name, error })),
    ),
  );
  const members = readings.filter((reading): reading is Snapshot => !('error' in reading));
  const unreadable = readings.filter((reading) => 'error' in reading);
  const [primary, ...rivals] = members.filter((member) => member.writable);
  const readOnly = members.filter((member) => !member.writable);
  if (!primary || rivals.length > 0) return { members, replicas: readOnly, unreadable };

  try {
    // Read after the replicas, so that whatever they got from the primary is in it.
    const logged = await readLogged(await readers.of(primary.name));
    const replicas = readOnly.map((replica) => ({ ...replica, errant: replica.executed.minus(logged) }));
    return { members, primary, replicas, unreadable };
  } catch (error) {
    return { members: readOnly, replicas: readOnly, unreadable: [...unreadable, { name: primary.name, error }] };
  }
}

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
  if (/certificate|secure (connection|transport)|\bSSL\b|\bTLS\b/i.test(seen)) {
    const remedy = "Set the cluster's tls and ca in dbabot's config to match the server.";
    return must('TLS', name, false, { expected: 'a connection as secure as the config asks', seen, remedy });
  }
  const remedy = hasPrimary ? `Bring ${name} back, or leave it out with without=${name}.` : `Bring ${name} back.`;
  return must('Reachable', name, false, { expected: 'an answer', seen, remedy });
}
