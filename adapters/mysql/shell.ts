import { formatAddress } from '../address.js';
import { memberOf, secretsOf } from '../cluster.js';
import { Program } from '../program.js';
import { Secret } from '../secret.js';
import type { MysqlCluster } from './cluster.js';

const SSL_MODES = { verify: 'VERIFY_IDENTITY', required: 'REQUIRED', off: 'DISABLED' };

/**
 * The password comes as an option file on standard input. `--passwords-from-stdin` does not work with `--no-wizard`,
 * and without that flag a question that nobody answers is asked for ever, with the set's lock held.
 */
export function startShell(cluster: MysqlCluster, via: string, operation: string[]): Promise<Program> {
  const { command, user, password } = cluster.shell;
  const quoted = password.reveal().replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r');
  return Program.start({
    command: [
      ...command,
      '--defaults-file=/dev/stdin',
      '--mysql',
      ...['--uri', `${encodeURIComponent(user)}@${formatAddress(memberOf(cluster, via).address)}`],
      `--ssl-mode=${SSL_MODES[cluster.tls]}`,
      ...(cluster.tls === 'verify' && cluster.caFile ? [`--ssl-ca=${cluster.caFile}`] : []),
      ...(cluster.client ? [`--ssl-cert=${cluster.client.certFile}`, `--ssl-key=${cluster.client.keyFile}`] : []),
      ...(cluster.tls === 'off' ? ['--get-server-public-key'] : []),
      '--no-wizard',
      '--credential-store-helper=<disabled>',
      '--',
      ...operation,
    ],
    env: { MYSQLSH_TERM_COLOR_MODE: 'nocolor' },
    input: new Secret(`[client]\npassword="${quoted}"\n`),
    secrets: secretsOf(cluster),
  });
}
