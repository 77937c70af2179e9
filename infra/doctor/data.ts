/** What backups, recovery, imports, schema changes and temporary access need, for a cluster whose config has them. */

import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { readVariables } from '../../adapters/mysql/settings.js';
import { openStore } from '../../adapters/storage/open.js';
import type { Place } from '../../adapters/storage/store.js';
import { describePlace } from '../../adapters/storage/store.js';
import { bytesOf } from '../../adapters/streams.js';
import { checkTools, surveyCatalogue } from '../../runbooks/kit/backups/survey.js';
import { tried } from '../../runbooks/kit/checks.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Check } from '../../runbooks/kit/plan.js';
import * as mongodb from '../../runbooks/mongodb/lib/data-account.js';
import { checkCopyTool } from '../../runbooks/mysql/alter-table/copy/fill.js';
import * as mysql from '../../runbooks/mysql/lib/data-account.js';

/** Whoever only takes backups may have left out what it takes to load one. */
const optional = (checks: Check[]): Check[] =>
  checks.map((check) => (check.status === 'fail' ? { ...check, status: 'warn' } : check));

async function checkWriting(place: Place): Promise<Check[]> {
  const [store, folder] = [await openStore(place), `_doctor-${randomUUID()}`];
  const [key, expected] = [`${folder}/probe`, `that in ${describePlace(place)}`];
  const remedy = "Allow it to the worker's user, or in the bucket's policy.";
  const written = await tried(
    'A file can be written and read again',
    { problem: 'A file cannot be written and read again', expected, remedy },
    async () => {
      await store.write(key, bytesOf(key), 0);
      if ((await text(store.read(key))) !== key) throw new Error('it came back changed');
    },
  );
  const removed = await tried(
    'A file can be deleted',
    { problem: 'A file cannot be deleted', expected, remedy: `${remedy} Retention needs it.` },
    () => store.remove(key).then(() => store.sweep(folder)),
  );
  return written.status === 'pass' ? [written, ...optional([removed])] : [written];
}

/** `member` is one that answers. */
export const checkData = async (cluster: Cluster, member: string): Promise<Check[]> => [
  ...(await checkStoredData(cluster, member)),
  ...(await checkChanges(cluster, member)),
];

const namedFor = (runbooks: string, checks: Check[]): Check[] =>
  checks.map((check) => ({
    ...check,
    title: `${check.title}, for ${runbooks}`,
    problem: check.problem && `${check.problem}, for ${runbooks}`,
  }));

/** Whoever has named a data account may want to change schemas with it. */
async function checkChanges(cluster: Cluster, member: string): Promise<Check[]> {
  const [lends, hasAccount] = [Object.keys(cluster.access).length > 0, cluster.data.user !== cluster.user];
  if (cluster.engine === 'mongodb') {
    const check = async (runbooks: string, needed: string[]): Promise<Check[]> =>
      namedFor(runbooks, await mongodb.checkDataAccount(cluster, member, needed));
    return [
      ...(lends ? await check('grant-access', mongodb.TO_GRANT) : []),
      ...(hasAccount ? optional(await check('create-index and drop-index', mongodb.TO_INDEX)) : []),
    ];
  }
  if (cluster.topology === 'galera') return [];
  const granting = lends ? namedFor('grant-access', await mysql.checkDataAccount(cluster, member, mysql.TO_GRANT)) : [];
  if (!hasAccount) return granting;
  const altering = [
    ...(await mysql.checkDataAccount(cluster, member, [
      ...mysql.TO_ALTER,
      ...mysql.TO_ALTER_REPLICAS,
      ...mysql.TO_COPY_TABLE,
    ])),
    ...(await checkTools(cluster, ['mysqld'], await readSeries(cluster, member))),
    ...(cluster.hooks.copyTable ? [] : [await checkCopyTool(cluster)]),
  ];
  return [...granting, ...optional(namedFor('alter-table', altering))];
}

const readSeries = (cluster: MysqlCluster, member: string): Promise<string> =>
  Readers.use(cluster, async (readers) =>
    mysql.toolSeries((await readVariables(await readers.of(member), ['version'])).version ?? ''),
  );

async function checkStoredData(cluster: Cluster, member: string): Promise<Check[]> {
  const dumps = cluster.backups !== undefined && !cluster.hooks.backup;
  const checks = cluster.backups ? (await surveyCatalogue(cluster)).checks : [];
  if (cluster.backups) checks.push(...(await checkWriting(cluster.backups.place)));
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
      await tried(
        'The place for imports can be read',
        { problem: 'The place for imports cannot be read', ...finding },
        async () => (await openStore(imports)).list('dbabot'),
      ),
      ...(await mysql.checkDataAccount(cluster, member, mysql.TO_IMPORT)),
    );
  }
  if (!dumps) return checks;
  const series = await readSeries(cluster, member);
  return [
    ...checks,
    ...(await mysql.checkDataAccount(cluster, member, mysql.TO_DUMP)),
    ...optional(await checkTools(cluster, ['mysql', 'mysqlbinlog', 'mysqld'], series)),
    ...optional(await mysql.checkDataAccount(cluster, member, [...mysql.TO_LOAD, ...mysql.TO_REPLACE])),
  ];
}
