/** The real programs that the lab runs. */

import { dirname } from 'node:path';
import type { Program } from '../servers/install.js';
import { locate } from '../servers/install.js';

const MYSQL_VERSIONS = { '8.0': '8.0.33', '8.4': '8.4.2', '9': '9.6.0' };

export type MysqlSeries = keyof typeof MYSQL_VERSIONS;
export const MYSQL_SERIES: MysqlSeries[] = ['8.0', '8.4', '9'];

export const mysqld = (series: MysqlSeries): Program => ({
  name: `mysql-${MYSQL_VERSIONS[series]}`,
  variable: `DBABOT_MYSQLD_${series.replace('.', '_')}`,
  packages: [`mysql-server=${MYSQL_VERSIONS[series]}`],
  executable: 'mysqld',
});

/** `mysql` and `mysqlbinlog` are expected in the same folder. */
export const mysqldump = (series: MysqlSeries): Program => ({
  name: `mysql-client-${MYSQL_VERSIONS[series]}`,
  variable: `DBABOT_MYSQLDUMP_${series.replace('.', '_')}`,
  packages: [`mysql-client=${MYSQL_VERSIONS[series]}`],
  executable: 'mysqldump',
});

const MONGO_VERSIONS = { '6.0': '6.0.16', '7.0': '7.0.34', '8.0': '8.0.23' };

export type MongoSeries = keyof typeof MONGO_VERSIONS;
export const MONGO_SERIES: MongoSeries[] = ['6.0', '7.0', '8.0'];

/** `mongos` is expected in the same folder. */
export const mongod = (series: MongoSeries): Program => ({
  name: `mongodb-${MONGO_VERSIONS[series]}`,
  variable: `DBABOT_MONGOD_${series.replace('.', '_')}`,
  packages: [`mongodb=${MONGO_VERSIONS[series]}`],
  executable: 'mongod',
});

/** `mongorestore` is expected in the same folder. */
export const MONGODUMP: Program = {
  name: 'mongo-tools-100.13',
  variable: 'DBABOT_MONGODUMP',
  packages: ['mongo-tools=100.13'],
  executable: 'mongodump',
};

export const SEAWEEDFS: Program = {
  name: 'seaweedfs-4.18',
  variable: 'DBABOT_SEAWEEDFS',
  packages: ['seaweedfs=4.18'],
  executable: 'weed',
};

/** For a config's `programs`. */
export async function foldersOf(...programs: Program[]): Promise<string[]> {
  const folders: string[] = [];
  for (const program of programs) folders.push(dirname(await locate(program)));
  return folders;
}
