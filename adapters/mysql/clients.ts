/** How MySQL's own programs are told where to connect. The password is in an option file that has no name. */
import { rootCertificates } from 'node:tls';
import { memberOf } from '../cluster.js';
import { ConnectionLost } from '../errors.js';
import { FILE_PATHS } from '../program.js';
import { Secret } from '../secret.js';
import type { Tool } from '../tools.js';
import { findTool } from '../tools.js';
import type { MysqlCluster } from './cluster.js';
import { DISCONNECT_ERRNOS } from './transport.js';

/** A member, or a scratch server. */
export type Server = { cluster: MysqlCluster } & ({ member: string } | { socket: string });

const SSL_MODES = { verify: 'VERIFY_IDENTITY', required: 'REQUIRED', off: 'DISABLED' };

const ESCAPES: Record<string, string> = { '\\': '\\\\', '"': '\\"', '\n': '\\n', '\r': '\\r', '\t': '\\t' };
const quoted = (value: string): string => `"${value.replace(/[\\"\n\r\t]/g, (found) => ESCAPES[found] as string)}"`;

/** Unlike Node.js, these programs trust no authority unless they are given one. */
export const authoritiesOf = ({ ca }: MysqlCluster): string => ca ?? rootCertificates.join('\n');

function optionsFor(server: Server): string[] {
  if ('socket' in server) return ['user=root', `socket=${quoted(server.socket)}`, 'protocol=SOCKET'];
  const { data, tls, client } = server.cluster;
  const { host, port } = memberOf(server.cluster, server.member).address;
  return [
    `host=${quoted(host)}`,
    `port=${port}`,
    'protocol=TCP',
    `user=${quoted(data.user)}`,
    `password=${quoted(data.password.reveal())}`,
    `ssl-mode=${SSL_MODES[tls]}`,
    ...{ verify: [`ssl-ca=${FILE_PATHS[1]}`], required: [], off: ['get-server-public-key'] }[tls],
    ...(client ? [`ssl-cert=${quoted(client.certFile)}`, `ssl-key=${quoted(client.keyFile)}`] : []),
  ];
}

/** Where mysql and mysqldump put an error's number. mysqlbinlog gives none. */
const ERRNO_IN_LINE = /^(?:ERROR|\S+: Got error:|\S+: Error) (\d{4})\b|^\S+: Couldn't execute .*\((\d{4})\)$/;
/** The client library's own: no socket, no server, the server has gone, and lost in a query or in the handshake. */
const LOST_ERRNOS = [...DISCONNECT_ERRNOS, 2002, 2003, 2006, 2013, 2055];

export function errorFor(line: string): (new (message: string) => Error) | undefined {
  const [, leading, trailing = leading] = ERRNO_IN_LINE.exec(line) ?? [];
  if (trailing === undefined) return undefined;
  return LOST_ERRNOS.includes(Number(trailing)) ? ConnectionLost : Error;
}

export const optionFiles = (server: Server, more: string[] = []): Secret[] => [
  new Secret(['[client]', ...optionsFor(server), ...more, ''].join('\n')),
  new Secret(authoritiesOf(server.cluster)),
];

export async function client(program: string, server: Server, args: string[]): Promise<Tool> {
  const { cluster } = server;
  return {
    command: [await findTool(cluster, program), `--defaults-file=${FILE_PATHS[0]}`, ...args],
    files: optionFiles(server),
    // A login file in the worker's home would override even --defaults-file.
    env: { MYSQL_TEST_LOGIN_FILE: '/nonexistent', TZ: 'UTC' },
    secrets: [cluster.data.password],
    errorFor,
  };
}
