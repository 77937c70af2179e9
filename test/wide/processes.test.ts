/** The bot, the worker and the command line as processes: what they print, and how they start, stop and die. */

import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startProduct } from '../../infra/lab/product.js';
import { packagePath } from '../../infra/paths.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';
import { ScriptedHooks } from '../support/hooks.js';
import { expectPrimary } from '../support/mysql.js';
import { useWorld } from '../support/world.js';

const world = useWorld();

const awaitingApproval = async () => (await world.request('switchover orders to=db2')).reaches('awaiting-approval');

test('clusters, status and plan describe the live cluster and change nothing', async () => {
  await world.db('db3').sql('STOP REPLICA SQL_THREAD');
  expect(await world.ask('clusters')).toContain('orders (mysql): db1, db2, db3');
  expect(await world.ask('status orders')).toMatch(
    /🟢 db1 \(primary\): writable[\s\S]*🔴 db3 \(replica\).*SQL thread stopped/,
  );
  expect(await world.ask('plan switchover orders')).toMatch(/It would be refused\n❌ db3: Replication has stopped/);
  await world.db('db3').sql('START REPLICA');
  expect(await world.ask('plan switchover orders to=db3')).toMatch(
    /Plan: Make db3 the primary[\s\S]*point of no return/,
  );
  expect(world.cards).toEqual([]);
  await expectPrimary(world.set, 'db1');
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
    stderr: expect.stringMatching(/Choose from db1, db2 and db3\.\nUsage: dbabot plan switchover/),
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
  expect((await world.cli('runs')).stdout).toMatch(new RegExp(`${run.id} Succeeded[\\s\\S]*Temporal did not answer`));
});

test('an approval survives kill -9 of the bot, the worker and Temporal', async () => {
  const run = await awaitingApproval();
  await Promise.all([world.bot.kill(), world.worker.kill(), world.temporal.process.kill()]);
  await world.temporal.launch();
  await Promise.all([world.startBot(), world.startWorker()]);
  await (await run.approve()).reaches('succeeded');
});

test('a worker that stands still inside workflow code lives on, and finishes the run', async () => {
  const trigger = join(world.lab.folder, 'stall');
  await world.worker.stop();
  world.worker = await startProduct(world.lab, 'worker', world.configFile, {
    ...process.env,
    NODE_OPTIONS: `--require ${JSON.stringify(packagePath('test', 'support', 'stall-workflow-code.cjs'))}`,
    STALL_TRIGGER: trigger,
  });
  const run = await awaitingApproval();
  writeFileSync(trigger, '');
  await run.approve();
  await expect.poll(() => run.state === 'succeeded' || !world.worker.isRunning).toBe(true);
  expect(existsSync(trigger), 'the stall is still to come').toBe(false);
  expect(world.worker.isRunning, world.worker.output.slice(-2000)).toBe(true);
  await world.worker.stop();
});

test('when Slack refuses to reconnect, dbabot start goes on, finishes its run, and connects once it may', async () => {
  await Promise.all([world.bot.stop(), world.worker.stop()]);
  const hooks = new ScriptedHooks(world.lab, 'drain', 'restore');
  hooks.script('drain', 'until [ -e go.sh ]; do sleep 0.05; done');
  world.overrides = { temporal: undefined, clusters: { orders: { ...world.clusters.orders, hooks: hooks.config } } };
  await world.writeConfig();
  const product = await startProduct(world.lab, 'start', world.configFile);
  onTestFinished(() => product.stop());
  const run = await world.approved('switchover orders to=db2');
  await expect.poll(() => hooks.calls).toEqual(['drain db1']);

  const { credentials } = world.slack;
  const { appToken } = credentials;
  credentials.appToken = 'revoked';
  world.slack.socketMode.dropConnections();
  await expect.poll(() => !product.isRunning || product.output.includes('Slack refuses to reconnect')).toBe(true);
  credentials.appToken = appToken;
  expect(product.isRunning, product.output.slice(-1000)).toBe(true);
  hooks.script('go', '');
  await run.reaches('succeeded');
  await expect.poll(() => world.ask('clusters').catch(String)).toContain('orders (mysql)');
});
