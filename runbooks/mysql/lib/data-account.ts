/** The account that reads and writes rows. dbabot's own account can do neither. */
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { Privileges } from '../../../adapters/mysql/privileges.js';
import { must, probed } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

/** Without the first four, a dump would leave things out and say nothing. */
export const TO_DUMP = ['SELECT', 'SHOW VIEW', 'TRIGGER', 'EVENT', 'RELOAD', 'REPLICATION CLIENT'];
export const TO_READ_LOGS = ['REPLICATION SLAVE', 'REPLICATION CLIENT'];
export const TO_LOAD = ['SELECT', 'CREATE', 'DROP', 'INSERT', 'UPDATE', 'REFERENCES'];
export const TO_IMPORT = ['SELECT', 'CREATE', 'DROP', 'INSERT', 'UPDATE'];
export const TO_DEFINE = ['TRIGGER', 'EVENT', 'SHOW VIEW', 'CREATE VIEW', 'CREATE ROUTINE', 'SUPER', 'SYSTEM_USER'];
export const TO_REPLACE = [...TO_DEFINE, ...TO_READ_LOGS, 'ALTER', 'DELETE', 'LOCK TABLES'];

export const TO_ALTER = ['SELECT', 'ALTER', 'CREATE', 'INSERT', 'DROP', 'REFERENCES', 'TRIGGER', 'PROCESS'];
export const TO_ALTER_REPLICAS = ['CONNECTION_ADMIN', 'SESSION_VARIABLES_ADMIN'];
export const TO_COPY_TABLE = ['UPDATE', 'DELETE', 'SUPER'];
export const TO_GRANT = ['SELECT', 'ROLE_ADMIN', 'CONNECTION_ADMIN'];

export const withDataReaders = <Result>(
  cluster: MysqlCluster,
  work: (readers: Readers) => Promise<Result>,
): Promise<Result> => Readers.use({ ...cluster, ...cluster.data }, work);

/** Such as 8.4. From version 9 on, the programs of one major version go together. */
export const toolSeries = (version: string): string => (/^8\.\d+|^\d+/.exec(version) ?? [''])[0];

export function checkDataAccount(cluster: MysqlCluster, member: string, needed: string[]): Promise<Check[]> {
  const title = 'The data account has its privileges';
  return probed(title, member, () =>
    withDataReaders(cluster, async (readers) => {
      const held = await Privileges.read(await readers.of(member));
      const missing = [...new Set(needed)].filter((privilege) => !held.has(privilege));
      return [
        must(title, member, missing.length === 0, {
          problem: 'The data account lacks privileges',
          expected: 'those of mysql-grants-data.sql',
          seen: `${cluster.data.user} lacks ${missing.join(', ')}`,
          remedy: "Run that file on the primary, and name its account under data in dbabot's config.",
        }),
      ];
    }),
  );
}
