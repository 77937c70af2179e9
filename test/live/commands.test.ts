import { describe, expect, test } from 'vitest';
import { startProduct } from '../../infra/lab/product.js';
import { deliverOverHttp } from '../../infra/lab/slack/delivery.js';
import { ON_CALL_GROUP } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/lab/supervised.js';
import { TemporalServer } from '../../infra/lab/temporal-server.js';
import { expectPrimary } from '../support/mysql.js';
import { CHANNELS, USERS, useWorld } from '../support/world.js';

const world = useWorld();

test('help lists the commands, and a runbook its parameters, to anyone', async () => {
  const user = USERS.guest;
  expect(await world.ask('', { user })).toMatch(/switchover[\s\S]*clusters[\s\S]*audit/);
  expect(await world.ask('help switchover', { user })).toMatch(
    /to=.*\nmax-pause=.*Default: 5s[\s\S]*without=[\s\S]*reason=/,
  );
});

test('clusters, status and plan describe the live cluster and change nothing', async () => {
  await world.db('db3').sql('STOP REPLICA SQL_THREAD');
  expect(await world.ask('clusters')).toContain('orders (mysql): db1, db2, db3');
  expect(await world.ask('status orders')).toMatch(
    /🟢 db1 \(primary\): writable[\s\S]*🔴 db3 \(replica\).*applier stopped/,
  );
  expect(await world.ask('plan switchover orders')).toMatch(
    /It would be refused\n❌ Failed check on db3: Replication is running/,
  );
  await world.db('db3').sql('START REPLICA');
  expect(await world.ask('plan switchover orders to=db3')).toMatch(
    /Plan: Make db3 the primary[\s\S]*point of no return/,
  );
  expect(world.cards).toEqual([]);
  await expectPrimary(world.set, 'db1');
});

test.each([
  ['swichover orders', 'Did you mean switchover?'],
  ['switchover ordres', 'Did you mean orders?'],
  ['switchover', 'Name a cluster'],
  ['switchover orders to=db22', 'Did you mean db2?'],
  ['switchover orders to=127.0.0.1:3306', 'no member of orders named'],
  ['switchover orders too=db2', 'Did you mean to?'],
  ['switchover orders db2', 'Did you mean to=db2?'],
  ['switchover orders to=db2 to=db3', 'to= is given twice'],
  ['switchover orders max-pause=5', 'max-pause=5: expected a duration'],
  ['switchover orders max-pause=8 GB', 'max-pause=8 GB: expected a duration'],
  ['switchover orders reason=“half a quote', 'is never closed'],
  ['status orders now', '"now" does not belong'],
  ['show nothing', 'There is no run "nothing"'],
  ['constructor', 'There is no runbook or command'],
])('/dba %s gets a private reply with the cause and the usage', async (command, cause) => {
  const earlier = world.cards.length;
  const reply = await world.ask(command);
  expect(reply).toContain(cause);
  expect(reply).toContain('Usage: /dba');
  expect(world.cards).toHaveLength(earlier);
});

test.each([
  'SwitchOver Orders TO=DB3',
  'switchover orders --to db3',
  'switchover orders —to=db3',
  'switchover orders to=“db3” max_pause = 2 s',
])('/dba %s is understood', async (command) => {
  const run = await (await world.request(command)).reaches('awaiting-approval');
  expect(run.text).toContain('Make db3 the primary of orders');
});

test('a reason stays text', async () => {
  const run = await world.request('switchover orders reason=“<!channel> & *all* of you”');
  const sent = JSON.stringify(run.card);
  expect(sent).toContain('&lt;!channel&gt; &amp; `*all*` of you');
  expect(sent).not.toContain('<!channel>');
  await expect.poll(() => world.ask('audit orders')).toContain('<!channel> & *all* of you');
});

test('people without the role are refused, and that is recorded with their name', async () => {
  for (const command of ['switchover orders', 'status orders', 'plan switchover orders', 'clusters', 'runs', 'audit']) {
    expect(await world.ask(command, { user: USERS.guest })).toMatch(/⛔.*role/);
  }
  expect(await world.ask('switchover orders', { user: USERS.onCall })).toContain('needs the operator role');
  expect(await world.ask('status orders', { user: USERS.onCall })).toContain('db1 (primary)');
  const denials = await world.audit.find({ kinds: ['denied'] });
  expect(denials.filter(({ actor }) => actor.id === USERS.guest.id && actor.name === 'Demo Guest')).toHaveLength(6);
});

test("a cluster's own roles replace the general ones, and a group that Slack will not list grants nothing", async () => {
  await world.reconfigure({ clusters: { orders: { ...world.set.config, roles: { operator: [ON_CALL_GROUP] } } } });
  world.slack.fault = (method) => (method === 'usergroups.users.list' ? 'rate-limit' : undefined);
  expect(await world.ask('switchover orders', { user: USERS.onCall })).toContain('Slack would not list the members');
  world.slack.fault = () => undefined;
  expect(await world.ask('switchover orders')).toContain('needs the operator role');
  await (await world.request('switchover orders', { user: USERS.onCall })).reaches('awaiting-approval');
});

describe('where the bot cannot post', () => {
  const places = [CHANNELS.direct.id, CHANNELS.random.id];

  test('the reply says how to fix it, and no run stays open', async () => {
    for (const channel of places) {
      expect(await world.ask('switchover orders', { channel })).toMatch(/\/invite @dbabot.*slack\.channel/);
    }
    await expect.poll(() => world.workflows("WorkflowType = 'run' AND ExecutionStatus = 'Running'")).toEqual([]);
  });

  test('the card goes to the configured channel', async () => {
    await world.reconfigure({ slack: { channel: CHANNELS.dba.id } });
    for (const [index, channel] of places.entries()) {
      expect(await world.ask(`switchover orders to=db${index + 2}`, { channel })).toContain('is in #dba');
      expect(world.cards.at(-1)).toMatchObject({
        channel: CHANNELS.dba.id,
        text: expect.stringContaining(`db${index + 2}`),
      });
    }
  });
});

test('over signed HTTP a switchover works, and a wrong or old signature is turned away', async () => {
  const port = await freePort();
  await world.reconfigure({ slack: { mode: 'http', port, appToken: undefined } });
  const url = `http://127.0.0.1:${port}/slack/events`;
  world.slack.requestUrl = url;
  await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  await expectPrimary(world.set, 'db2');

  const envelope = { type: 'slash_commands', payload: { command: '/dba', text: 'help', user_id: USERS.operator.id } };
  await expect(deliverOverHttp(url, 'another secret', envelope)).rejects.toThrow('401');
  await expect(
    deliverOverHttp(url, world.slack.credentials.signingSecret, envelope, Date.now() - 600_000),
  ).rejects.toThrow('401');
});

test('show works from the audit trail after Temporal has forgotten the run, in Slack and on the command line', async () => {
  const run = await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  const blank = world.lab.own(await TemporalServer.start(world.lab.subfolder('blank-temporal')));
  await world.reconfigure({ temporal: { address: blank.address } });

  const receipt =
    /Make db2 the primary[\s\S]*Write pause[\s\S]*Approved by @?Demo Approver[\s\S]*db1: SET PERSIST super_read_only = ON/;
  expect(await world.ask(`show ${run.id}`)).toMatch(receipt);
  expect((await world.cli('show', run.id)).stdout).toMatch(receipt);
  expect((await world.cli('show', run.id, '--json')).json()).toMatchObject({
    id: run.id,
    state: 'succeeded',
    plan: { title: 'Make db2 the primary of orders' },
  });
});

test('the command line prints plans, status, runs and the trail, as text and as JSON', async () => {
  const run = await (await world.request('switchover orders to=db3')).reaches('awaiting-approval');
  const json = async (...args) => (await world.cli(...args, '--json')).json();
  expect((await world.cli('plan', 'switchover', 'orders', '--to', 'db2')).stdout).toContain(
    'Plan: Make db2 the primary',
  );
  expect((await json('plan', 'switchover', 'orders', 'to=db3')).steps).toHaveLength(5);
  expect((await json('status', 'orders')).members.map(({ role }) => role)).toEqual(['primary', 'replica', 'replica']);
  expect((await json('runs'))[0]).toMatchObject({ id: run.id, state: 'awaiting-approval', cluster: 'orders' });
  expect(await json('show', run.id)).toMatchObject({ state: 'awaiting-approval' });
  expect((await json('audit', '--run', run.id)).map(({ kind }) => kind)).toEqual(['requested', 'planned']);
  expect(await json('audit', 'verify')).toMatchObject({ intact: true });

  const mistake = await world.cli('plan', 'switchover', 'orders', 'to=db9');
  expect(mistake).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/Did you mean db1\?\nUsage: dbabot plan switchover/),
  });
  await world.db('db3').sql('STOP REPLICA');
  expect((await world.cli('plan', 'switchover', 'orders')).exitCode).toBe(1);
});

test('dbabot start keeps an open run in its own Temporal server through kill -9, and stops cleanly on SIGTERM', async () => {
  await Promise.all([world.bot.stop(), world.worker.stop()]);
  world.overrides = { temporal: undefined };
  await world.writeConfig();
  const first = await startProduct(world.lab, 'start', world.configFile);
  const run = await (await world.request('switchover orders to=db2')).reaches('awaiting-approval');
  expect((await world.cli('start')).stderr).toContain('Another "dbabot start" is using');
  await first.kill();

  const second = await startProduct(world.lab, 'start', world.configFile);
  await (await run.approve()).reaches('succeeded');
  second.signal('SIGTERM');
  expect(await second.exited).toEqual([0, null]);
  expect((await world.cli('runs')).stdout).toMatch(new RegExp(`${run.id} succeeded[\\s\\S]*Temporal did not answer`));
});

test('the bot runs without database credentials, and the worker without Slack tokens', async () => {
  const unset = '${DBABOT_TEST_UNSET}';
  await Promise.all([world.bot.stop(), world.worker.stop()]);
  world.overrides = {
    clusters: { orders: { ...world.set.config, password: unset, replication: { user: unset, password: unset } } },
  };
  await world.writeConfig();
  await world.startBot();
  world.overrides = { slack: { botToken: unset, appToken: unset } };
  await world.writeConfig();
  await world.startWorker();
  await (await world.approved('switchover orders to=db2')).reaches('succeeded');

  expect(await world.cli('bot')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('slack.botToken: expected the environment variable'),
  });
  world.overrides = { slack: { botToken: 'xoxb-wrong' } };
  await world.writeConfig();
  expect(await world.cli('bot')).toMatchObject({ exitCode: 1, stderr: 'Slack refused slack.botToken: invalid_auth\n' });
});
