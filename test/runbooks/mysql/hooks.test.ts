import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { beforeEach, expect, test } from 'vitest';
import { Writer } from '../../../infra/lab/writer.js';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import { Haproxy } from '../../support/haproxy.js';
import { ScriptedHooks } from '../../support/hooks.js';
import { expectPrimary, writableMembers } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const TOKEN = 'token-for-the-proxy';
let hooks;
const world = useDirect({
  setUp({ lab, clusters }) {
    hooks = new ScriptedHooks(lab, 'drain', 'restore', 'route');
    const { drain, restore, route } = hooks.config;
    clusters.orders.hooks = {
      drain: { command: [drain, '$(touch pwned); two words'], env: { TOKEN } },
      restore,
      route,
    };
  },
});
beforeEach(() => hooks.reset());

const outputs = async (run) =>
  (await run.records('outcome')).flatMap(({ data }) => data.statements.flatMap(({ output }) => output ?? []));

test('hooks are in the plan, get their values in the environment, and leave their output in the trail', async () => {
  hooks.script('drain', 'echo "argument: $1"; env');
  hooks.script('route', 'echo "from $DBABOT_PREVIOUS_MEMBER to $DBABOT_HOST:$DBABOT_PORT <!channel>"');
  const run = await (await world.request('switchover orders to=db2')).reaches('awaiting-approval');
  expect(run.text).toMatch(/Drain db1 \(drain hook, hook.sh\)\n.*Fence db1.*\n.*Route writes to db2[\s\S]*Undrain db1/);
  await (await run.approve()).reaches('succeeded');
  expect(hooks.calls).toEqual(['drain db1', 'route db2', 'restore db1']);

  const [drained, routed] = await outputs(run);
  expect(drained).toContain('argument: $(touch pwned); two words');
  expect(drained).toMatch(new RegExp(`DBABOT_RUN=${run.id}`));
  expect(drained).toContain('TOKEN=********');
  expect(drained).not.toContain('VITEST');
  expect(routed).toBe(`from db1 to ${world.db('db2').address} <!channel>\n`);
  expect(JSON.stringify(await run.records())).not.toContain(TOKEN);
  expect(await world.ask(`show ${run.id}`)).toContain('from db1 to');
});

test('a hook that fails before the point of no return rolls the run back', async () => {
  hooks.script('drain', 'echo "the proxy is away" >&2; exit 3');
  const run = await (await world.approved('switchover orders to=db2')).reaches('rolled-back');
  expect(run.text).toContain('The drain hook for db1 exited with code 3: the proxy is away');
  expect(hooks.calls).toEqual(['drain db1', 'restore db1']);
  await expectPrimary(world.set, 'db1');
});

test('a hook that hangs is ended at its timeout, with whatever it started', async () => {
  hooks.script('drain', 'sleep 600 & echo $! > child; wait');
  const { orders } = world.clusters;
  const drain = { ...orders.hooks.drain, timeout: '2s' };
  await world.reconfigure({ clusters: { orders: { ...orders, hooks: { ...orders.hooks, drain } } } });
  const run = await (await world.approved('rebuild-replica orders member=db3')).reaches('rolled-back');
  expect(run.text).toContain('The drain hook for db3 was ended after 2 s');
  const child = readFileSync(join(hooks.folder, 'child'), 'utf8').trim();
  const isAlive = () => {
    try {
      return !/\) Z /.test(readFileSync(`/proc/${child}/stat`, 'utf8'));
    } catch {
      return false;
    }
  };
  await expect.poll(isAlive).toBe(false);
  await expectPrimary(world.set, 'db1');
});

test('a hook that fails after the point of no return needs attention, and Retry goes on from it', async () => {
  hooks.script('route', 'exit 1');
  const run = await (await world.approved('switchover orders to=db2')).reaches('needs-attention');
  expect(await writableMembers(world.set)).toEqual(['db2']);
  hooks.reset();
  await run.press('retry');
  await run.reaches('succeeded');
  expect(hooks.calls).toEqual(['route db2', 'restore db1']);
  await expectPrimary(world.set, 'db2');
});

test('a hook that cannot be run is refused in the plan, and an endpoint that leads elsewhere is warned of', async () => {
  const section = { ...world.set.config, hooks: { route: './route.sh --all' }, endpoint: world.db('db3').address };
  const { checks } = await builtIn.plan(
    { runbook: 'switchover', cluster: 'orders', params: {} },
    clusterFrom(world.lab, section),
  );
  expect(checks.filter(({ status }) => status !== 'pass')).toMatchObject([
    { status: 'fail', title: 'The route hook can be run', remedy: expect.stringContaining('as a list') },
    { status: 'warn', seen: expect.stringContaining('leads to another server') },
  ]);
});

test('writes through real HAProxy follow a switchover, and a member that is rebuilt gets no reads', SLOW, async () => {
  const haproxy = await Haproxy.start(world.lab, world.set);
  await world.reconfigure({ clusters: { orders: { ...world.set.config, ...haproxy.config } } });
  const connect = (port) =>
    mysql.createConnection({ host: '127.0.0.1', port, ...world.set.accounts.app, ssl: { rejectUnauthorized: false } });
  async function reached(port, times = 1) {
    const names = new Set();
    for (let n = 0; n < times; n++) {
      const connection = await connect(port);
      const [[{ own }]] = await connection.query('SELECT @@port AS own');
      names.add(world.set.members.find((member) => member.port === own).name);
      await connection.end();
    }
    return [...names].sort();
  }
  // This application knows one address, and reconnects only when it is cut off.
  const endpoint = { name: 'haproxy', connect: async () => (await connect(haproxy.writes)).on('error', () => {}) };
  const writer = await Writer.start([endpoint], world.set.accounts.app, 5);
  world.writers.push(writer);
  await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(0);

  const run = await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  expect(run.text).toContain('Endpoint: reaches db2');
  const seen = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen);
  expect(await writer.missingOn(world.db('db2'))).toEqual([]);
  await haproxy.restart();
  expect(await reached(haproxy.writes, 3)).toEqual(['db2']);

  const rebuild = await world.approved('rebuild-replica orders member=db3');
  await rebuild.shows(/▶️ Wipe db3/);
  expect(await reached(haproxy.reads, 4)).toEqual(['db1', 'db2']);
  await rebuild.reaches('succeeded');
  expect(await reached(haproxy.reads, 4)).toEqual(['db1', 'db2', 'db3']);
});
