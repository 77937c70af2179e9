/**
 * The servers that test files share. Vitest runs one file after another in the same process, so each process has its
 * own, and they go when it does.
 */
import { Lab } from '../../infra/lab/lab.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { makeCertificates } from './certificates.js';
import { TEST_COMMANDS } from './mongo.js';
import { rememberSettings } from './mysql.js';

function once(make) {
  let made;
  return () => (made ??= make());
}

const lab = once(() => new Lab());

export const sharedCertificates = once(() => makeCertificates(lab().subfolder('tls')));

export const sharedMysql = once(async () => {
  const { ca, cert, key } = await sharedCertificates();
  // Small chunks, so that a little data spreads over several of them.
  const pool = ['innodb-buffer-pool-chunk-size=8M', 'innodb-buffer-pool-instances=1'];
  const set = await MysqlSet.start(lab(), { options: [`ssl-cert=${cert}`, `ssl-key=${key}`, `ssl-ca=${ca}`, ...pool] });
  await Promise.all(set.members.map(rememberSettings));
  return set;
});

export const sharedMongo = once(() =>
  MongoSet.start(lab(), { args: [...TEST_COMMANDS, '--setParameter=shutdownTimeoutMillisForSignaledShutdown=100'] }),
);
