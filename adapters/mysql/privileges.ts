import type { Account } from '../cluster.js';
import type { MysqlCluster } from './cluster.js';
import { type Changer, Connection, ERRNO, hasErrno, type Reader } from './connection.js';

/** Dynamic privileges that the older SUPER also grants. */
const COVERED_BY_SUPER = [
  'SYSTEM_VARIABLES_ADMIN',
  'CONNECTION_ADMIN',
  'BINLOG_ADMIN',
  'ROLE_ADMIN',
  'SESSION_VARIABLES_ADMIN',
  'REPLICATION_SLAVE_ADMIN',
  'SET_ANY_DEFINER',
  'SET_USER_ID',
];

export class Privileges {
  private constructor(private readonly grants: { scope: string; privileges: string[] }[]) {}

  static parse(lines: string[]): Privileges {
    return new Privileges(
      lines.flatMap((line) => {
        const [, list, scope] = /^GRANT (.+?) ON (\S+) TO /.exec(line) ?? [];
        if (!list || !scope) return [];
        const privileges = [...list.split(/,\s*/), ...(line.endsWith(' WITH GRANT OPTION') ? ['GRANT OPTION'] : [])];
        return [{ scope: scope.replace(/[`\\]/g, ''), privileges }];
      }),
    );
  }

  /** Includes what the account has through its active roles. */
  static async read(reader: Reader): Promise<Privileges> {
    const rows = await reader.query<Record<string, string>>('SHOW GRANTS');
    return Privileges.parse(rows.flatMap((row) => Object.values(row)));
  }

  /** Takes a global privilege, or one such as `SELECT ON performance_schema.*`. */
  has(needed: string): boolean {
    const [privilege = '', scope = '*.*'] = needed.split(' ON ');
    const sufficient = [privilege, 'ALL PRIVILEGES', ...(COVERED_BY_SUPER.includes(privilege) ? ['SUPER'] : [])];
    const scopes = [scope, scope.replace(/\..*/, '.*'), '*.*'];
    return this.grants.some(
      (grant) => scopes.includes(grant.scope) && grant.privileges.some((held) => sufficient.includes(held)),
    );
  }
}

export type LoginTrial = 'works' | 'wrong-password' | 'no-account' | 'no-privilege' | 'unknown';

/** Tries the replication account from here. An account that is limited to the members' hosts cannot be tried. */
export async function tryReplicationLogin(
  cluster: MysqlCluster,
  reader: Reader,
  account: Account,
): Promise<LoginTrial> {
  const hosts = await reader
    .query<{ host: string; tls: string }>('SELECT Host AS host, ssl_type AS tls FROM mysql.user WHERE User = ?', [
      account.user,
    ])
    .catch(() => undefined);
  if (hosts?.length === 0) return 'no-account';
  // With any other host, the worker and a member could be matched to different accounts.
  const sameForAll = hosts?.every(({ host }) => host === '%') ?? false;

  let connection: Connection | undefined;
  try {
    connection = await Connection.open(cluster, reader.member, { account });
    if ((await Privileges.read(connection)).has('REPLICATION SLAVE')) return 'works';
    return sameForAll ? 'no-privilege' : 'unknown';
  } catch (error) {
    // An account that requires TLS, or a certificate, turns others away with the same error as a wrong password.
    const satisfied = hosts?.every(({ tls }) => tls === '' || (tls === 'ANY' && cluster.tls !== 'off'));
    return sameForAll && satisfied && hasErrno(error, ERRNO.accessDenied) ? 'wrong-password' : 'unknown';
  } finally {
    connection?.close();
  }
}

/** For any host, since members' own addresses need not be those by which they reach each other. */
export async function createReplicationAccount(primary: Changer, { user, password }: Account): Promise<void> {
  await primary.change("CREATE USER IF NOT EXISTS ?@'%' IDENTIFIED BY ?", [user, password]);
  await primary.change("GRANT REPLICATION SLAVE ON *.* TO ?@'%'", [user]);
}
