/** Why a member could not be read, and what to do about it. */

import { ConnectionLost, messageOf, TlsFailure } from '../../../../adapters/errors.js';
import { ERRNO, hasErrno } from '../../../../adapters/mysql/connection.js';
import { NotGalera } from '../../../../adapters/mysql/galera-node.js';
import { MissingPrivileges, UnsupportedServer } from '../../../../adapters/mysql/snapshot.js';
import { OLDEST_SUPPORTED } from '../../../../adapters/mysql/version.js';
import { must } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import type { ReplicaSet } from './set.js';

const isAboutTls = (error: unknown): boolean =>
  error instanceof TlsFailure || hasErrno(error, ERRNO.secureTransportRequired);

/** Whether the error means that no server answered at all. */
export const isSilence = (error: unknown): boolean => error instanceof ConnectionLost && !isAboutTls(error);

export function explainUnreadable({ name, error }: ReplicaSet['unreadable'][number], hasPrimary: boolean): Check {
  const seen = messageOf(error);
  if (error instanceof NotGalera) {
    const remedy = "Start it with Galera, or take topology: galera out of dbabot's config.";
    return must('Supported server', name, false, {
      problem: 'It is a Galera node, and the config does not say so',
      expected: 'a node of a Galera cluster',
      seen,
      remedy,
    });
  }
  if (error instanceof UnsupportedServer) {
    return must('Supported server', name, false, {
      problem: 'It is not a supported server',
      expected: `self-managed MySQL ${OLDEST_SUPPORTED} or later with asynchronous or semi-sync replication`,
      seen,
      remedy:
        seen === 'Galera'
          ? "Give the cluster topology: galera and a proxysql section in dbabot's config."
          : `dbabot does not handle ${seen}. Use the tools made for it.`,
    });
  }
  if (error instanceof MissingPrivileges) {
    const grants = error.missing.map((privilege) => (privilege.includes(' ON ') ? privilege : `${privilege} ON *.*`));
    return must('Privileges', name, false, {
      problem: 'Privileges are missing',
      expected: 'every privilege that this needs',
      seen,
      remedy: `On the primary, grant ${grants.join('; ')} to ${error.account}.`,
    });
  }
  if (hasErrno(error, ERRNO.tooManyConnections)) {
    const remedy = `It is up. Close some of its connections, or give it an admin_address and dbabot's config its adminPort.`;
    return must('Below max_connections', name, false, {
      problem: 'It is at max_connections',
      expected: 'a connection to spare',
      seen,
      remedy,
    });
  }
  if (hasErrno(error, ERRNO.accessDenied) || hasErrno(error, ERRNO.loginPluginNotLoaded)) {
    const remedy =
      "Correct the cluster's user or password in dbabot's config, or create the account on the primary. One with REQUIRE X509 needs cert and key. A delayed replica gets a new account only after its delay.";
    return must('Login', name, false, {
      problem: 'The login is refused',
      expected: 'the configured user and password to work',
      seen,
      remedy,
    });
  }
  if (isAboutTls(error)) {
    const remedy = "Set the cluster's tls, ca, cert and key in dbabot's config to match the server.";
    return must('TLS', name, false, {
      problem: 'TLS cannot be agreed',
      expected: 'a connection as secure as the config asks',
      seen,
      remedy,
    });
  }
  const remedy = hasPrimary ? `Bring ${name} back, or leave it out with without=${name}.` : `Bring ${name} back.`;
  return must('Reachable', name, false, { problem: 'It does not answer', expected: 'an answer', seen, remedy });
}
