import {
  locate,
  MONGO_SERIES,
  MONGODUMP,
  MYSQL_SERIES,
  mongod,
  mysqld,
  mysqldump,
  SEAWEEDFS,
  TEMPORAL,
} from '../../infra/lab/programs.js';
import { findBrowser } from './browser.js';
import { findHaproxy } from './haproxy.js';
import { findSysbench } from './sysbench.js';

// Ahead of the tests, so that a download shows its progress and counts against no test's time.
export default async function install() {
  const servers = [...MYSQL_SERIES.map(mysqld), ...MONGO_SERIES.map(mongod), TEMPORAL, SEAWEEDFS];
  for (const program of [...servers, ...MYSQL_SERIES.map(mysqldump), MONGODUMP]) await locate(program);
  await findBrowser();
  await findHaproxy();
  await findSysbench();
}
