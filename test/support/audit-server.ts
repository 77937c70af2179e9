import { readFile } from 'node:fs/promises';
import { MysqlServer } from '../../infra/lab/mysql-server.js';
import { packagePath } from '../../infra/paths.js';

const PASSWORD = 'an@audit/password#1';

/** A server for the trail with exactly the grants that the docs ask for, and the `audit` section that names it. */
export async function startAuditServer(lab, options = []) {
  const server = await MysqlServer.start(lab, 'audit', '8.4', options);
  const grants = await readFile(packagePath('infra', 'audit-grants.sql'), 'utf8');
  await server.sql(grants.replace('<audit password>', PASSWORD));
  const url = `mysql://dbabot_audit:${encodeURIComponent(PASSWORD)}@${server.address}/dbabot_audit`;
  return { server, password: PASSWORD, config: { url, tls: 'required' } };
}
