/** One story, in order: from `dbabot init` to a first switchover with the files that it wrote, and `dbabot doctor`. */

import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { parseDocument } from 'yaml';
import { $ } from 'zx/core';
import { loadConfig } from '../../infra/config/load.js';
import { Lab } from '../../infra/lab/lab.js';
import { MONGO_ROOT, MongoSet } from '../../infra/lab/mongo-set.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { startProduct } from '../../infra/lab/product.js';
import { LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { CHANNELS } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/servers/supervised.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';
import { findMongosh } from '../support/mongosh.js';
import { delay, expectPrimary } from '../support/mysql.js';
import { cli } from '../support/site.js';
import { World } from '../support/world.js';

const lab = new Lab();
const folder = join(lab.folder, 'a new folder');
const configFile = join(folder, 'dbabot.yaml');
const secret = (name) => join(folder, 'secrets', name);
let set;
let mongo;
let slack;

beforeAll(async () => {
  [set, mongo, slack] = await Promise.all([MysqlSet.start(lab, { size: 2 }), MongoSet.start(lab), LocalSlack.start()]);
  lab.own(slack);
});
afterAll(() => lab.stop());

function edit(changes) {
  const before = readFileSync(configFile, 'utf8');
  const document = parseDocument(before);
  for (const [path, value] of Object.entries(changes)) document.setIn(path.split('.'), value);
  writeFileSync(configFile, document.toString());
  return () => writeFileSync(configFile, before);
}

/** The checks that failed, each as one line. */
async function failures(...args) {
  const result = await cli('doctor', ...args, '--json', '--config', configFile);
  const failed = result.json().checks.filter(({ status }) => status === 'fail');
  expect(result.exitCode).toBe(failed.length > 0 ? 1 : 0);
  expect(failed.filter(({ remedy }) => !remedy)).toEqual([]);
  return failed.map(({ area, member, title, seen, remedy }) =>
    [area, member, title, seen, remedy].filter(Boolean).join(' | '),
  );
}

test('init writes a config that lacks only what it cannot know, and overwrites nothing', async () => {
  expect((await cli('init', '--config', configFile)).stdout).toContain('dbabot doctor --config');
  expect(statSync(secret('mysql-grants.sql')).mode & 0o777).toBe(0o600);
  const password = readFileSync(secret('mysql-password'), 'utf8');
  expect(await cli('init', '--config', configFile)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Nothing was written'),
  });
  expect(readFileSync(secret('mysql-password'), 'utf8')).toBe(password);

  const events = {
    ...mongo.config,
    password: '${file:secrets/mongodb-password}',
    data: { user: 'dbabot_data', password: '${file:secrets/mongodb-data-password}' },
  };
  edit({
    'clusters.orders.members': set.config.members,
    'clusters.events': events,
    'slack.apiUrl': slack.config.apiUrl,
  });
  expect(await failures()).toEqual([
    expect.stringMatching(/^Slack.*slack.botToken: expected a bot token/),
    expect.stringMatching(/^Slack.*slack.appToken: expected an app-level token/),
    ...['db1', 'db2'].map((name) =>
      expect.stringMatching(`^Cluster orders . ${name} . TLS.*certificate.*tls, ca, cert and key`),
    ),
    ...['m1', 'm2', 'm3'].map((name) => expect.stringMatching(`^Cluster events . ${name} . Login`)),
  ]);
});

test.each([
  ['mysql', () => [set.member('db2').address, '--tls', 'required'], () => '', () => set],
  [
    'mongodb',
    () => [`mongodb://${mongo.member('m2').address}`, '--tls', 'off'],
    () => MONGO_ROOT.auth.password,
    () => mongo,
  ],
])('init --from reads the members of a live %s cluster from a replica', async (engine, args, password, setOf) => {
  const file = join(lab.subfolder(`from-${engine}`), 'dbabot.yaml');
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('DBABOT_FROM_PASSWORD', 'wrong');
  expect((await cli('init', '--config', file, '--from', ...args())).stderr).toContain('Nothing was written');
  vi.stubEnv('DBABOT_FROM_PASSWORD', password());
  expect(await cli('init', '--config', file, '--from', ...args())).toMatchObject({ exitCode: 0, stderr: '' });
  const [cluster] = loadConfig(file, ['databases']).clusters;
  expect(cluster).toMatchObject({ engine, user: 'dbabot', tls: args().at(-1) });
  expect(cluster.members.map(({ address }) => address.port).sort()).toEqual(
    setOf()
      .members.map(({ port }) => port)
      .sort(),
  );
});

test('with its grants applied as they are, doctor is content and a switchover works', async () => {
  writeFileSync(secret('slack-bot-token'), `${slack.credentials.botToken}\r\n`);
  writeFileSync(secret('slack-app-token'), slack.credentials.appToken);
  edit({ 'clusters.orders.tls': 'required' });
  const primary = set.member('db1');
  await primary.sql(`DROP USER dbabot, repl; ${readFileSync(secret('mysql-grants.sql'), 'utf8')}`);
  await set.awaitInStep(primary);
  const password = readFileSync(secret('mysql-repl-password'), 'utf8').trim();
  await set
    .member('db2')
    .sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_PASSWORD = ?; START REPLICA', [password]);

  for (const command of [
    { dropUser: 'dbabot' },
    { dropRole: 'dbabot' },
    { dropUser: 'dbabot_data' },
    { dropRole: 'dbabot_data' },
  ])
    await (await mongo.primary()).admin(command);
  // Its home has the setting that keeps it from reporting to its makers.
  const home = lab.subfolder('mongosh');
  mkdirSync(join(home, '.mongodb', 'mongosh'), { recursive: true });
  writeFileSync(join(home, '.mongodb', 'mongosh', 'config'), JSON.stringify({ enableTelemetry: false, updateURL: '' }));
  const [mongosh, { username, password: root }] = [await findMongosh(), MONGO_ROOT.auth];
  const run = $({ quiet: true, env: { ...process.env, HOME: home } });
  for (const script of ['mongodb-grants.js', 'mongodb-grants-data.js'])
    await run`${mongosh} --host ${(await mongo.primary()).address} -u ${username} -p ${root} ${secret(script)}`;
  await (await mongo.primary()).admin({ updateUser: 'dbabot_data', customData: {}, writeConcern: { w: 3 } });
  expect(await failures()).toEqual([]);

  const product = await startProduct(lab, 'start', configFile);
  onTestFinished(() => product.stop());
  const { stdout } = await cli('doctor', '--config', configFile);
  expect(stdout).toMatch(
    /✓ A worker is running\n✓ A bot is running\n✓ A worker accepts this signing key[\s\S]*✓ The audit trail opens[\s\S]*✓ Has its privileges: db1, db2[\s\S]*0 failed, 2 warnings/,
  );
  expect(stdout).not.toContain(password);
  const undo = edit({ signingKey: 'another key that has thirty-two characters' });
  expect(await failures('orders')).toEqual([expect.stringContaining('do not share one signing key')]);
  undo();

  await (await Object.assign(Object.create(World.prototype), { slack }).approved('switchover orders')).reaches(
    'succeeded',
  );
  await expectPrimary(set, 'db2');
});

test('the grants file runs where the replication account exists, and doctor says to wait for a delayed replica', async () => {
  const [primary, replica] = [set.member('db2'), set.member('db1')];
  await primary.sql('DROP USER dbabot');
  await set.awaitInStep(primary);
  await delay(replica, 3600);
  await primary.sql(readFileSync(secret('mysql-grants.sql'), 'utf8'));
  expect(await failures('orders')).toEqual([
    expect.stringMatching(/db1 . Login .*in order on db2.*change nothing on it/),
  ]);
  await delay(replica, 0);
  await set.awaitInStep(primary);
});

test('doctor names a missing privilege, and its remedy works as printed', async () => {
  const primary = set.member('db2');
  await primary.sql('REVOKE RELOAD, CLONE_ADMIN, SHUTDOWN ON *.* FROM dbabot');
  await set.awaitInStep(primary);
  const found = await failures('orders');
  expect(found).toHaveLength(4);
  for (const line of found.slice(0, 2)) await primary.sql(/GRANT .*/.exec(line)[0]);
  await set.awaitInStep(primary);
  expect(await failures('orders')).toEqual([]);
  expect((await cli('doctor', 'orders', '--config', configFile)).stdout).toMatch(
    /⚠️ db1: Privileges are missing\nFound: no SHUTDOWN/,
  );

  const admin = async (command) => (await mongo.primary()).admin({ ...command, writeConcern: { w: 3 } });
  await admin({
    revokePrivilegesFromRole: 'dbabot',
    privileges: [{ resource: { cluster: true }, actions: ['replSetGetStatus', 'killop'] }],
  });
  const [lacking] = await failures('events');
  expect(lacking).toContain('no killop, replSetGetStatus');
  await admin({ grantPrivilegesToRole: 'dbabot', privileges: JSON.parse(/\[\{.*\}\]/.exec(lacking)[0]) });
  expect(await failures('events')).toEqual([]);
});

test.each([
  ['a wrong bot token', { 'slack.botToken': 'xoxb-wrong' }, /bot token works . invalid_auth . Copy the Bot User/],
  ['a wrong app token', { 'slack.appToken': 'xapp-wrong' }, /app-level token works . invalid_auth.*connections:write/],
  ['a channel without the bot', { 'slack.channel': CHANNELS.random.id }, /not_in_channel . Type \/invite/],
  ['an unknown person', { 'roles.viewer': ['U0000000099'] }, /U0000000099 . Known to Slack . user_not_found/],
  ['too few approvers', { approvals: 2 }, /Every request can be approved/],
  [
    'a wrong replication password',
    { 'clusters.orders.replication.password': 'wrong' },
    /the password in the config is wrong/,
  ],
  ['a wrong password', { 'clusters.orders.password': 'wrong' }, /Login . .*Access denied/],
  ['a missing hook', { 'clusters.orders.hooks': { route: './nowhere' } }, /route hook can be run/],
])('doctor finds %s', async (_, changes, expected) => {
  onTestFinished(edit(changes));
  const found = await failures('orders');
  expect(found).toContainEqual(expect.stringMatching(expected));
  expect(found.filter((line) => !expected.test(line))).toEqual([]);
});

test('doctor finds a missing scope, and whatever does not answer', async () => {
  slack.scopes = slack.scopes.filter((scope) => scope !== 'files:write');
  const dead = `127.0.0.1:${await freePort()}`;
  const undo = edit({
    'clusters.orders.members.db3': dead,
    temporal: { address: dead },
    audit: { url: `mysql://a:hunter2@localhost:${dead.split(':')[1]}/trail` },
  });
  const found = await failures('orders');
  expect(found).toEqual(
    [
      /Slack . files:write.*reinstall/,
      /Temporal answers/,
      /audit trail opens.*audit-grants.sql/,
      /db3 . Reachable/,
    ].map((it) => expect.stringMatching(it)),
  );
  expect(found.join()).not.toContain('hunter2');
  undo();

  const { address } = lab.own(await TemporalServer.start(lab.subfolder('temporal')));
  edit({ temporal: { address, namespace: 'absent' } });
  expect(await failures('orders', '--role', 'worker')).toEqual([
    expect.stringContaining('namespace create --namespace absent'),
  ]);
});
