/** A switchover through Slack, with the bot, the worker and Temporal as processes that hang, stop and die. */

import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { ScriptedHooks } from '../support/hooks.js';
import { expectNoLoss, expectPrimary, expectSwitched, replicaStatus } from '../support/mysql.js';
import { SLOW } from '../support/slow.js';
import { FENCE, PROMOTION } from '../support/sql-proxy.js';
import { useWorld } from '../support/world.js';

let hooks;
const world = useWorld({
  proxied: true,
  setUp({ lab }) {
    hooks = new ScriptedHooks(lab, 'drain', 'route', 'restore');
  },
});
const { proxies } = world;

test('while ordinary and SUPER accounts write, every acknowledged row reaches the new primary', async () => {
  const writers = [await world.writer(), await world.writer({ user: 'root' })];
  const run = await (await world.request('switchover orders to=db2 reason="kernel patch"')).reaches(
    'awaiting-approval',
  );
  expect(run.text).toMatch(/db2: replica → primary\n.*db1: primary → read-only replica of db2\n.*db3: follows db2/);
  expect(run.text).toMatch(/Risk: .*at most 5 s/);
  expect(run.text).toMatch(/Undo: .*gives writes back to db1/);
  await expectPrimary(world.set, 'db1');

  await run.press('approve');
  await run.reaches('succeeded');
  for (const writer of writers) await expectNoLoss(writer, world.db('db2'));
  await expectPrimary(world.set, 'db2');

  expect(run.text).toMatch(/Requested by @Demo Operator[\s\S]*Approved by @Demo Approver/);
  expect(run.text).toMatch(/Write pause: \d/);
  const ownTransactions = await world
    .db('db1')
    .value("REGEXP_SUBSTR(@@gtid_executed, CONCAT(@@server_uuid, '[0-9:-]+'))");
  expect(run.text).toContain(`contained in that of db2: ${ownTransactions}\n`);
  expect(await world.ask('audit')).toMatch(
    new RegExp(`${run.id} · Demo Operator asked for switchover orders to=db2: kernel patch`),
  );
  await expect.poll(() => run.thread).toMatch(/Checks passed[\s\S]*@Demo Operator @Demo Approver Succeeded/);

  const records = await run.records();
  expect(records.map(({ kind }) => kind).join(' ')).toMatch(
    /^requested planned decision (intent outcome ){2}intent announcement outcome primary (intent outcome ){2}finished$/,
  );
  expect(records[2].actor).toEqual({ id: USERS.approver.id, name: 'Demo Approver' });
  expect(await run.statements()).toContain('db1: SET PERSIST super_read_only = ON, read_only = ON');
});

test('when a statement that holds a password fails, the password is in no history, log, card or audit record', async () => {
  // The misspelling makes the server quote the rest of the statement in its error.
  const { run, writer, statement } = await world.switchoverStoppedAt('db1', /SOURCE_PASSWORD/);
  statement.send((sql) => sql.replace('SOURCE_PASSWORD', 'SOURCE_PASSWORT'));
  await expectSwitched(world, run, writer, 'rolled-back', 'db1');
  expect(run.text).toContain('error 1064');
  expect((await run.statements()).join()).toContain("SOURCE_PASSWORD = '********'");

  const read = async (folder, pattern) => {
    const names = (await readdir(join(world.lab.folder, folder))).filter((name) => pattern.test(name));
    return (await Promise.all(names.map((name) => readFile(join(world.lab.folder, folder, name), 'latin1')))).join();
  };
  const places = {
    histories: await read('temporal', /^temporal\.db/),
    logs: await read('logs', /\.log$/),
    trail: await read('data', /^audit\.db/),
    slack: JSON.stringify(world.slack.workspace.messages),
  };
  const { repl, dbabot } = world.set.accounts;
  for (const [place, content] of Object.entries(places)) {
    expect(content.includes('error 1064'), `${place} holds the failure`).toBe(true);
    for (const secret of [repl.password, dbabot.password, ...Object.values(world.slack.credentials)]) {
      expect(content.includes(secret.slice(-12)), `${place} holds a secret`).toBe(false);
    }
  }
});

test('the candidate and Temporal are frozen in the pause: writes return all the same', async () => {
  const { run, writer, statement } = await world.switchoverStoppedAt('db1', /SELECT @@global.gtid_executed/, {
    params: 'max-pause=3s',
    after: FENCE,
  });
  world.db('db2').process.signal('SIGSTOP');
  world.temporal.process.signal('SIGSTOP');
  expect(await world.db('db1').value('@@super_read_only')).toBe(1);
  statement.send();
  await expect.poll(() => world.db('db1').value('@@read_only')).toBe(0);
  world.temporal.process.signal('SIGCONT');
  world.db('db2').process.signal('SIGCONT');
  await expectSwitched(world, run, writer, 'rolled-back', 'db1');
});

test.each([
  ['it can do nothing', false],
  ['and reaches no server, it still says why it gave up', true],
])('a worker is frozen until its successor has finished: when it wakes %s', async (_, down) => {
  const { run, writer, statement } = await world.switchoverStoppedAt('db1', /XA RECOVER/, { after: FENCE });
  const frozen = world.worker;
  frozen.signal('SIGSTOP');
  statement.send();
  await world.startWorker();
  await run.reaches('rolled-back');

  if (down) proxies.db1.reset({ down });
  frozen.signal('SIGCONT');
  const firstOutcome = async () =>
    (await run.records('outcome')).find(({ data }) => data.status === 'retrying' && data.attempt === 1)?.summary;
  await expect.poll(firstOutcome).toBeDefined();
  expect(await firstOutcome()).toBe('retrying: Another attempt has taken over this step.');
  await frozen.stop();
  await expectSwitched(world, run, writer, 'rolled-back', 'db1');
  expect(await replicaStatus(world.db('db2'))).toMatchObject({ Source_Port: world.db('db1').port });
});

describe('SIGTERM', () => {
  beforeEach(async () => {
    hooks.reset();
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: hooks.config } } });
  });

  async function terminate(worker) {
    worker.signal('SIGTERM');
    await expect.poll(() => worker.output).toContain('Not stopping until this cut-over is settled');
  }

  test('inside the write pause: the only worker finishes the run, hooks included, and then ends', async () => {
    const { run, writer, statement } = await world.switchoverStoppedAt('db1', /XA RECOVER/, { after: FENCE });
    await terminate(world.worker);
    statement.send();
    expect(await world.worker.exited).toEqual([0, null]);
    expect(await run.records('finished')).toMatchObject([{ summary: 'succeeded' }]);
    expect(hooks.calls).toEqual(['drain db1', 'route db2', 'restore db1']);
    await run.reaches('succeeded');
    await expectNoLoss(writer, world.db('db2'));
  });

  test('while the cut-over cannot be settled: the worker stays until it is', SLOW, async () => {
    const { run, writer } = await world.switchoverStoppedAt('db2', PROMOTION);
    await terminate(world.worker);
    proxies.db2.reset({ down: true });
    await run.reaches('needs-attention');
    expect(world.worker.isRunning).toBe(true);
    proxies.db2.reset();
    expect(await world.worker.exited).toEqual([0, null]);
    await run.reaches('rolled-back');
    await expectNoLoss(writer, world.db('db1'));
  });
});

test('the bot runs without database credentials, and the worker without Slack tokens', async () => {
  const unset = '${DBABOT_TEST_UNSET}';
  await Promise.all([world.bot.stop(), world.worker.stop()]);
  world.overrides = {
    clusters: { orders: { ...world.clusters.orders, password: unset, replication: { user: unset, password: unset } } },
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
