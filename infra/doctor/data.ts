/** What backups, recovery and imports need, for a cluster whose config has them. */
import { Readers } from '../../adapters/mysql/connection.js';
import { readVariables } from '../../adapters/mysql/settings.js';
import { openStore } from '../../adapters/storage/open.js';
import { checkTools, surveyCatalogue } from '../../runbooks/kit/backups/survey.js';
import { tried } from '../../runbooks/kit/checks.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Check } from '../../runbooks/kit/plan.js';
import * as mongodb from '../../runbooks/mongodb/lib/data-account.js';
import * as mysql from '../../runbooks/mysql/lib/data-account.js';

/** Whoever only takes backups may have left out what it takes to load one. */
const optional = (checks: Check[]): Check[] =>
  checks.map((check) => (check.status === 'fail' ? { ...check, status: 'warn' } : check));

/** `member` is one that answers. */
export async function checkData(cluster: Cluster, member: string): Promise<Check[]> {
  const dumps = cluster.backups !== undefined && !cluster.hooks.backup;
  const checks = cluster.backups ? (await surveyCatalogue(cluster)).checks : [];
  if (cluster.engine === 'mongodb') {
    if (!dumps) return checks;
    return [
      ...checks,
      ...(await checkTools(cluster, ['mongodump'])),
      ...(await mongodb.checkDataAccount(cluster, member, mongodb.TO_DUMP)),
      ...optional(await checkTools(cluster, ['mongorestore', 'mongod'])),
      ...optional(await mongodb.checkDataAccount(cluster, member, mongodb.TO_LOAD)),
    ];
  }

  const { imports } = cluster;
  if (imports) {
    const finding = {
      expected: 'a folder or a bucket that the worker can read',
      remedy: "See imports in dbabot's config.",
    };
    checks.push(
      await tried('The place for imports can be read', finding, async () => (await openStore(imports)).list('dbabot')),
      ...(await mysql.checkDataAccount(cluster, member, mysql.TO_IMPORT)),
    );
  }
  if (!dumps) return checks;
  const { version = '' } = await Readers.use(cluster, async (readers) =>
    readVariables(await readers.of(member), ['version']),
  );
  const series = mysql.toolSeries(version);
  return [
    ...checks,
    ...(await mysql.checkDataAccount(cluster, member, mysql.TO_DUMP)),
    ...optional(await checkTools(cluster, ['mysql', 'mysqlbinlog', 'mysqld'], series)),
    ...optional(await mysql.checkDataAccount(cluster, member, [...mysql.TO_LOAD, ...mysql.TO_REPLACE])),
  ];
}
