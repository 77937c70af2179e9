import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { $ } from 'zx/core';
import { mysqld } from '../../infra/lab/programs.js';
import { locate } from '../../infra/servers/install.js';

/**
 * An authority, and from it a server's certificate that is valid for 127.0.0.1 and for no host name, and a client's.
 * `pem` holds a certificate and its key.
 */
export async function makeCertificates(folder) {
  const besideMysql = join(dirname(await locate(mysqld('8.4'))), 'openssl');
  const openssl = existsSync(besideMysql) ? besideMysql : 'openssl';
  const [ca, caKey] = ['ca.pem', 'ca.key'].map((name) => join(folder, name));
  const run = $({ quiet: true });
  const create = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '2'];
  await run`${openssl} ${create} -subj /CN=lab-authority -keyout ${caKey} -out ${ca}`;
  async function issue(name, subject, ...extensions) {
    const [cert, key, pem] = ['pem', 'key', 'both.pem'].map((ending) => join(folder, `${name}.${ending}`));
    const added = [...extensions, 'basicConstraints=CA:FALSE'].flatMap((extension) => ['-addext', extension]);
    await run`${openssl} ${create} -subj ${subject} -CA ${ca} -CAkey ${caKey} ${added} -keyout ${key} -out ${cert}`;
    await writeFile(pem, `${await readFile(cert)}${await readFile(key)}`);
    return { cert, key, pem };
  }
  const [server, client] = await Promise.all([
    issue('server', '/O=servers/CN=lab-server', 'subjectAltName=IP:127.0.0.1'),
    issue('client', '/O=clients/CN=dbabot'),
  ]);
  return { ca, ...server, client };
}
