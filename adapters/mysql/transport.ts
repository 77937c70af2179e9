/** How a connection to a MySQL server is made, and how to tell that it was lost. */

import { connect, type Socket } from 'node:net';
import type { ConnectionOptions } from 'mysql2';
import type { Address } from '../address.js';
import type { ClusterBase } from '../cluster.js';
import { presenting } from '../cluster.js';

export type Transport = Pick<ClusterBase, 'tls' | 'ca' | 'client'>;

export interface DriverError {
  code?: string;
  errno?: number;
  sqlMessage?: string;
}

/** Shutdown in progress, connection killed, idle client dropped. */
export const DISCONNECT_ERRNOS = [1053, 1927, 4031];

export const isDisconnection = ({ errno, sqlMessage }: DriverError): boolean =>
  !errno || !sqlMessage || DISCONNECT_ERRNOS.includes(errno);

export const isTlsFailure = ({ code }: DriverError): boolean =>
  code === 'HANDSHAKE_SSL_ERROR' || code === 'HANDSHAKE_NO_SSL_SUPPORT';

export function openSocket(address: Address): Socket {
  const socket = connect({ ...address, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 });
  // For an IP address mysql2 names no server, and Node.js would then check the certificate against "localhost".
  return Object.assign(socket, { _host: address.host });
}

export function transportOptions({ tls, ca, client }: Transport): ConnectionOptions {
  if (tls === 'off') return { allowPublicKeyRetrieval: true };
  const trust =
    tls === 'verify' ? { ca, rejectUnauthorized: true, verifyIdentity: true } : { rejectUnauthorized: false };
  return { ssl: { ...trust, ...presenting(client) } };
}
