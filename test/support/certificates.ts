import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { $ } from 'zx/core';
import { mysqld } from '../../infra/lab/programs.js';
import { locate } from '../../infra/servers/install.js';

/** An authority, and a server certificate from it that is valid for 127.0.0.1 and for no host name. */
export async function makeCertificates(folder) {
  const besideMysql = join(dirname(await locate(mysqld('8.4'))), 'openssl');
  const openssl = existsSync(besideMysql) ? besideMysql : 'openssl';
  const [ca, caKey, cert, key] = ['ca.pem', 'ca.key', 'server.pem', 'server.key'].map((name) => join(folder, name));
  const run = $({ quiet: true });
  const create = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2'];
  await run`${openssl} ${create} -subj /CN=lab-authority -keyout ${caKey} -out ${ca}`;
  const extensions = ['-addext', 'subjectAltName=IP:127.0.0.1', '-addext', 'basicConstraints=CA:FALSE'];
  await run`${openssl} ${create} -subj /CN=lab-server -CA ${ca} -CAkey ${caKey} ${extensions} -keyout ${key} -out ${cert}`;
  return { ca, cert, key };
}
