import { locate, MONGO_SERIES, MYSQL_SERIES, mongod, mysqld, TEMPORAL } from '../../infra/lab/programs.js';
import { findBrowser } from './browser.js';
import { findHaproxy } from './haproxy.js';
import { findSysbench } from './sysbench.js';

// Ahead of the tests, so that a download shows its progress and counts against no test's time.
export default async function install() {
  for (const program of [...MYSQL_SERIES.map(mysqld), ...MONGO_SERIES.map(mongod), TEMPORAL]) await locate(program);
  await findBrowser();
  await findHaproxy();
  await findSysbench();
}
