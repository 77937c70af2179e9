/** Sets as production has them, unlike the lab's usual ones. */

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { beforeEach, onTestFinished } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MongoWriter } from '../../infra/lab/mongo-workload.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { LOOPBACK } from '../../infra/servers/supervised.js';
import { withFolders } from './data.js';
import { useDirect } from './direct.js';
import { ScriptedHooks } from './hooks.js';
import { TEST_COMMANDS } from './mongo.js';
import { withSchemaTools } from './schema.js';
import { sharedCertificates } from './servers.js';

export const LAG_MS = 700;
/** COM_BINLOG_DUMP_GTID comes after about this many messages. A login that took as long would only slow the tests. */
const HANDSHAKE_MESSAGES = 20;

/** What the member sends arrives late, as in another region. */
async function slowLinkTo(lab, member) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(member.port, LOOPBACK);
    let [messages, queue] = [0, Promise.resolve()];
    const later = (act) => {
      const due = new Promise((resolve) => setTimeout(resolve, ++messages > HANDSHAKE_MESSAGES ? LAG_MS : 0));
      queue = queue.then(() => due).then(act);
    };
    near.pipe(far);
    far.on('data', (data) => later(() => near.write(data))).on('close', () => later(() => near.destroy()));
    near.on('close', () => far.destroy());
    for (const socket of [near, far]) sockets.add(socket.setNoDelay().on('error', () => {}));
  }).listen(0, LOOPBACK);
  await once(server, 'listening');
  lab.own({
    async stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  });
  return { host: 'localhost', port: server.address().port };
}

async function startUntidySet(site) {
  const { ca, cert, key, client } = await sharedCertificates();
  const options = ['read-only=ON', 'default-time-zone=+05:45', 'require-secure-transport=ON'];
  const set = await MysqlSet.start(site.lab, {
    options: [...options, `ssl-cert=${cert}`, `ssl-key=${key}`, `ssl-ca=${ca}`],
  });
  const [primary] = set.members;
  await primary.sql('ALTER USER dbabot, dbabot_data, repl REQUIRE X509');
  await set.awaitInStep(primary);
  set.channelOptions = `, SOURCE_SSL_CERT = '${cert}', SOURCE_SSL_KEY = '${key}'`;
  const members = {};
  for (const member of set.members) {
    const link = await slowLinkTo(site.lab, member);
    set.links.set(member, link);
    members[member.name] = { address: member.address, replicationAddress: `${link.host}:${link.port}` };
  }
  site.set = set;
  site.clusters.orders = {
    ...set.config,
    members,
    tls: 'verify',
    ca,
    cert: client.cert,
    key: client.key,
    memory: '8G',
  };
}

/** It holds a snapshot and its table's metadata lock, until the test ends or the member restarts. */
async function startReport(member, login) {
  const connection = await member.connect(login);
  onTestFinished(() => connection.destroy());
  connection.query('SELECT SLEEP(600) FROM shop.report').catch(() => {});
}

/**
 * Every option file has `read_only=ON` and a zone that is not UTC. Members know each other by other names and ports than
 * the worker does, and every account of dbabot's needs a certificate and has only the grants that `init` writes. In each test
 * `world.application` writes all the time, the replicas are steadily behind, and each member runs a long report.
 */
export function useUntidy() {
  const world = useDirect({
    mysql: false,
    setUp: (site) => Promise.all([startUntidySet(site), withSchemaTools(site)]),
  });
  beforeEach(async () => {
    const { set } = world;
    await set.members[0].sql('CREATE TABLE shop.report (n INT PRIMARY KEY); INSERT INTO shop.report VALUES (1)');
    world.application = await world.writer();
    await set.awaitInStep(set.members[0]);
    for (const member of set.members) await startReport(member, set.accounts.app);
  });
  return world;
}

/** Every client needs a certificate, and the config spells the members' addresses otherwise than the set does. */
export function useUntidyMongo() {
  const world = useDirect({
    mysql: false,
    async setUp(site) {
      const [{ ca, pem, client }] = await Promise.all([sharedCertificates(), withFolders(site)]);
      const tls = { ca, pem, clientPem: client.pem };
      site.mongo = await MongoSet.start(site.lab, { tls, args: TEST_COMMANDS });
      site.hooks = new ScriptedHooks(site.lab, 'stop', 'wipe', 'start');
      site.clusters.events = {
        ...site.mongo.config,
        members: Object.fromEntries(site.mongo.members.map(({ name, port }) => [name, `localhost:${port}`])),
        tls: 'required',
        hooks: site.hooks.config,
        programs: await foldersOf(MONGODUMP, mongod('8.0')),
      };
    },
  });
  beforeEach(() => {
    world.hooks.reset();
    world.application = new MongoWriter(world.mongo.client);
    return () => world.application.stop();
  });
  return world;
}
