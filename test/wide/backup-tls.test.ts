import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { dump as mongoDump } from '../../adapters/mongodb/dump.js';
import { readLog } from '../../adapters/mysql/binlog.js';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { makeCertificates } from '../support/certificates.js';
import { clusterFrom } from '../support/config.js';
import { backUp, expectEverywhere, mistakeIn, mysqlPrograms, withFolders } from '../support/data.js';
import { useWorld } from '../support/world.js';

const ODD_PASSWORD = ' a"b\\c#d;e\'f $ü ';
const sets = {};
let stranger;

const world = useWorld({
  mysql: false,
  async setUp(world) {
    const { lab, clusters } = world;
    await withFolders(world);
    const { ca, cert, key, pem } = await makeCertificates(lab.subfolder('ours'));
    stranger = (await makeCertificates(lab.subfolder('theirs'))).ca;

    const options = [`ssl-cert=${cert}`, `ssl-key=${key}`, `ssl-ca=${ca}`];
    sets.orders = await MysqlSet.start(lab, { size: 1, options });
    await sets.orders.members[0].sql('ALTER USER dbabot_data IDENTIFIED BY ? REQUIRE SSL', [ODD_PASSWORD]);
    const data = { user: 'dbabot_data', password: ODD_PASSWORD };
    clusters.orders = { ...sets.orders.config, tls: 'verify', ca, data, programs: await mysqlPrograms() };
    for (const series of ['6.0', '7.0']) {
      sets[series] = await MongoSet.start(lab, { series, members: { m1: {} }, tls: { ca, pem } });
      clusters[`v${series}`] = { ...sets[series].config, programs: await foldersOf(MONGODUMP, mongod(series)) };
    }
  },
});

const distrustful = (name) => clusterFrom(world.lab, { ...world.clusters[name], ca: stranger });

test('a lone MySQL server with a verified certificate and an odd password is backed up and recovered', async () => {
  const [[primary], mistake] = [sets.orders.members, mistakeIn('books')];
  await primary.sql(mistake.before);
  await backUp(world);
  const { skip } = await mistake.make(primary);
  const run = await world.approved(`recover-database orders db=books skip=${skip}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  await expectEverywhere(sets.orders, 'books_restored', mistake.recovered);
  const { checks } = (await world.cli('doctor', 'orders', '--role', 'worker', '--json')).json();
  const passed = checks.filter(({ status }) => status === 'pass').map(({ title }) => title);
  expect(passed.filter((title) => /data account| can be run/.test(title))).toEqual([
    'The data account has its privileges',
    'The data account has its privileges',
    ...['mysql', 'mysqlbinlog', 'mysqld'].map((name) => `${name} can be run`),
    'The data account has its privileges',
    'The data account has its privileges, for alter-table',
    'mysqld can be run, for alter-table',
  ]);

  const log = readLog(
    { cluster: distrustful('orders'), member: 'db1' },
    { from: { after: GtidSet.parse('') } },
    AbortSignal.timeout(60_000),
  );
  await expect(log.next()).rejects.toThrow(/certificate verify failed/);
});

test.each(['6.0', '7.0'])('MongoDB %s with a verified certificate is backed up and restored', async (series) => {
  const events = (db) => sets[series].client.db(db).collection('events');
  await events('app').insertOne({ _id: 'before' });
  await backUp(world, `backup v${series}`);
  await events('app').insertOne({ _id: 'after' });
  await (await world.approved(`restore v${series}`)).reaches('succeeded');
  expect(await events('app_restored').find().toArray()).toEqual([{ _id: 'before' }]);
});

test('mongodump does not trust a certificate from another authority', async () => {
  const dump = mongoDump({ cluster: distrustful('v7.0'), member: 'm1' }, 'all', AbortSignal.timeout(60_000));
  await expect(buffer(dump)).rejects.toThrow(/mongodump exited/);
});
