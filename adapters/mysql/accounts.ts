/** Accounts and their roles. Nothing here reads a password or its hash. */

import type { Reader } from './connection.js';

interface Named {
  name: string;
  at: string;
}

export const readHostsOf = async (reader: Reader, user: string): Promise<string[]> =>
  (await reader.query<{ host: string }>('SELECT Host AS host FROM mysql.user WHERE User = ?', [user])).map(
    ({ host }) => host,
  );

export async function hasRole(reader: Reader, account: Named, role: Named): Promise<boolean> {
  const sql = 'SELECT 1 FROM mysql.role_edges WHERE TO_USER = ? AND TO_HOST = ? AND FROM_USER = ? AND FROM_HOST = ?';
  return (await reader.query(sql, [account.name, account.at, role.name, role.at])).length > 0;
}

/** Every account has such a role, and none can lose it. */
export async function isMandatory(reader: Reader, { name, at }: Named): Promise<boolean> {
  const [row] = await reader.query<{ roles: string }>('SELECT @@mandatory_roles AS roles');
  const roles = (row?.roles ?? '').split(',').map((role) => role.trim().replace(/[`'"]/g, ''));
  return roles.includes(`${name}@${at}`) || (at === '%' && roles.includes(name));
}

/** Such as `SELECT ON shop.*`. */
export async function readGrantsOf(reader: Reader, { name, at }: Named): Promise<string[]> {
  const rows = await reader.query<Record<string, string>>('SHOW GRANTS FOR ?@?', [name, at]);
  return rows
    .flatMap((row) => Object.values(row))
    .map((line) => line.replace(/^GRANT | (TO|FROM) `.*`(?!.*`)|`/g, ''))
    .filter((line) => !line.startsWith('USAGE ON'));
}

/** The server does not say which of a user's accounts a session has matched, nor which roles it has active. */
export async function readSessionsOf(reader: Reader, user: string): Promise<number[]> {
  const sql = `SELECT processlist_id AS id FROM performance_schema.threads
    WHERE CAST(processlist_user AS BINARY) = CAST(? AS BINARY) AND connection_type IS NOT NULL`;
  return (await reader.query<{ id: number }>(sql, [user])).map(({ id }) => Number(id));
}
