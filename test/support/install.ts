import {
  MONGO_SERIES,
  MONGODUMP,
  MYSQL_SERIES,
  mongod,
  mysqld,
  mysqldump,
  SEAWEEDFS,
} from '../../infra/lab/programs.js';
import { locate, TEMPORAL } from '../../infra/servers/install.js';
import { findBrowser } from './browser.js';
import { findMariadb } from './galera/index.js';
import { findHaproxy } from './haproxy.js';
import { findMongosh } from './mongosh.js';
import { findPtOsc } from './schema.js';
import { findSysbench } from './sysbench.js';

const EVERYWHERE = [TEMPORAL, mysqld('8.4'), mysqldump('8.4'), mongod('8.0'), MONGODUMP];

/** Ahead of the tests, so that a download shows its progress and counts against no test's time. */
export default async function install({ name }) {
  for (const program of EVERYWHERE) await locate(program);
  if (name === 'mysql' || name === 'wide') await Promise.all([findHaproxy(), findMariadb()]);
  if (['mysql', 'wide', 'drill', 'bench'].includes(name)) await findPtOsc();
  if (name === 'drill') await findMariadb();
  if (name === 'bench') await findSysbench();
  if (name !== 'wide') return;
  const others = [
    ...MYSQL_SERIES.flatMap((series) => [mysqld(series), mysqldump(series)]),
    ...MONGO_SERIES.map(mongod),
  ];
  for (const program of [...others, SEAWEEDFS]) await locate(program);
  await findBrowser();
  await findMongosh();
}
