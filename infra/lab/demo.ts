import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { packagePath } from '../paths.js';
import { locate, TEMPORAL } from '../servers/install.js';
import { incidentsOf } from './incidents.js';
import { Lab } from './lab.js';
import { MongoSet } from './mongo-set.js';
import { bloat, MongoWriter } from './mongo-workload.js';
import { MysqlSet } from './mysql-set.js';
import { startProduct } from './product.js';
import { foldersOf, MONGODUMP, mongod, mysqld, mysqldump } from './programs.js';
import { playMongo, playMysql } from './script.js';
import { LocalSlack } from './slack/local-slack.js';
import { CHANNELS, ROLES, USERS } from './slack/workspace.js';
import { Writer } from './writer.js';

const WRITE_INTERVAL_MS = 10;

export async function demo({ scripted }: { scripted: boolean }): Promise<void> {
  for (const program of [mysqld('8.4'), mongod('8.0'), TEMPORAL]) await locate(program);
  const lab = new Lab();
  const interrupted = new Promise<void>((resolve) => {
    process.once('SIGINT', resolve).once('SIGTERM', resolve);
  });
  try {
    const stopped = interrupted.then(() => {
      if (scripted) throw new Error('The demo was interrupted.');
    });
    await Promise.race([play(lab, scripted), stopped]);
  } finally {
    console.log('Stopping the lab…');
    await lab.stop();
  }
}

/** What it takes to try backups, recovery and imports. */
async function dataSettings(lab: Lab): Promise<object> {
  const imports = lab.subfolder('imports');
  await writeFile(join(imports, 'orders.csv'), 'writer,n\nimported,1\nimported,2\n');
  return {
    backups: { folder: lab.subfolder('backups') },
    imports: { folder: imports },
    programs: await foldersOf(mysqld('8.4'), mysqldump('8.4'), mongod('8.0'), MONGODUMP),
  };
}

async function play(lab: Lab, scripted: boolean): Promise<void> {
  console.log('Starting three MySQL servers and three MongoDB servers…');
  const [set, mongo] = await Promise.all([MysqlSet.start(lab), MongoSet.start(lab)]);
  await bloat(mongo.client, mongo.members);
  const mongoWriter = lab.own(new MongoWriter(mongo.client, 5 * WRITE_INTERVAL_MS));
  const writer = lab.own(await Writer.start(set.members, set.accounts.app, WRITE_INTERVAL_MS));

  console.log('Starting the local Slack, Temporal and dbabot…');
  const slack = lab.own(await LocalSlack.start());
  const configFile = join(lab.folder, 'dbabot.yaml');
  const labels = { env: 'demo' };
  const config = {
    ...(scripted
      ? { programs: await foldersOf(mysqld('8.4')) }
      : {
          ...(await dataSettings(lab)),
          watch: { channel: CHANNELS.dba.id, every: '5s', mention: [USERS.operator.id] },
        }),
    runbooks: [packagePath('infra', 'examples')],
    slack: { ...slack.config, channel: CHANNELS.dba.id },
    roles: { ...ROLES, breakGlass: [USERS.operator.id] },
    clusters: {
      orders: { ...set.config, memory: '4G', labels, access: { reader: '8h' } },
      events: { ...mongo.config, labels },
    },
  };
  await writeFile(configFile, stringify(config));
  const product = await startProduct(lab, 'start', configFile);
  if (scripted) {
    await playMysql(slack, set, writer);
    return playMongo(slack, mongo, mongoWriter);
  }

  slack.incidents = incidentsOf(set);
  await set.member('db1').sql('CREATE USER alice; CREATE ROLE reader; GRANT SELECT ON shop.* TO reader');
  // The lab keeps no history, so that space is freed at once. verify-data needs some.
  for (const member of mongo.members) await member.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: 30 });
  console.log(`
The demo is running. Open ${slack.url}

  1. Type /dba switchover orders to=db2
  2. Become Demo Approver, and press Approve.
  3. Try /dba resize-buffer-pool orders size=256M and /dba rebuild-replica orders member=db3.
  4. Type /dba compact events, which asks for approval twice.
  5. Type /dba backup orders, /dba import-table orders table=shop.orders file=orders.csv and
     /dba find-transactions orders min-rows=2, which shows how to undo that import.
  6. Type /dba top-writers orders and /dba purge-orders orders writer=imported. Both are YAML files.
  7. Type /dba alter-table orders table=shop.orders change="ADD INDEX by_n (n)", and
     /dba grant-access orders account=alice role=reader for=1min.
  8. Under "Cause…", pick an incident. Wait for its alert, and clear it with the buttons.
  9. Type /dba alone for the form. Look at /dba readiness, /dba audit and the App Home.

An application is writing to both primaries all the while.
MySQL (user root, no password): ${set.members.map(({ name, address }) => `${name} ${address}`).join(', ')}
For the command line: --config ${configFile}
Ctrl-C stops everything and removes its files.`);
  await product.exited;
  throw new Error(`dbabot stopped. Its log ends:\n${product.output.slice(-2000)}`);
}
