/** Two bots and two workers that share no folder: only Temporal, behind TLS and an API key, and a trail in MySQL. */
import { readdirSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'libsql';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { AuditStore } from '../../adapters/audit/store.js';
import { loadConfig } from '../../infra/config/load.js';
import { startProduct } from '../../infra/lab/product.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/servers/supervised.js';
import { startAuditServer } from '../support/audit-server.js';
import { makeCertificates } from '../support/certificates.js';
import { ScriptedHooks } from '../support/hooks.js';
import { expectNoLoss, expectPrimary, writableMembers } from '../support/mysql.js';
import { fc } from '../support/properties.js';
import { activitiesIn, answerWith, callActivity, endingsOf } from '../support/raw-workflow.js';
import { cli } from '../support/site.js';
import { FENCE, PROMOTION } from '../support/sql-proxy.js';
import { startTemporalGate } from '../support/temporal-gate.js';
import { SlackRun, useWorld } from '../support/world.js';

let trail;
const world = useWorld({
  proxied: true,
  async setUp({ lab, temporal, settings }) {
    const files = await makeCertificates(lab.subfolder('certificates'));
    trail = await startAuditServer(lab, [`ssl-ca=${files.ca}`, `ssl-cert=${files.cert}`, `ssl-key=${files.key}`]);
    Object.assign(settings, {
      signingKey: 'a key that every machine is given',
      temporal: await startTemporalGate(lab, temporal, files),
      audit: { url: trail.config.url, ca: files.ca },
    });
  },
});

async function configFor(machine, changes = {}) {
  const file = join(world.lab.subfolder(machine), 'dbabot.yaml');
  await writeFile(file, stringify({ ...world.config, ...changes }));
  return file;
}

/** The second bot and the second worker, each on a machine of its own. */
const second = {};
async function startSecond(role) {
  const port = await freePort();
  const product = await startProduct(world.lab, role, await configFor(`second-${role}`, { monitoring: { port } }));
  second[role] = Object.assign(product, { get: (path) => fetch(`http://127.0.0.1:${port}${path}`) });
}
beforeEach(async () => {
  await Promise.all(['bot', 'worker'].filter((role) => !second[role]?.isRunning).map(startSecond));
});

const cardsOf = (run) => world.cards.filter((card) => card.metadata.event_payload.id === run.id);
const linesOf = (product, run) =>
  product.output
    .split('\n')
    .filter((line) => line.startsWith('{') && line.endsWith('}'))
    .map((line) => JSON.parse(line))
    .filter((line) => line.run === run.id && line.level >= 30);
const bothOf = (role) => [world[role], second[role]];
const metricsOf = async (role) => (await second[role].get('/metrics')).text();

test('runs that are shared between them make one chain, and one card each', async () => {
  const writer = await world.writer();
  const runs = [];
  for (const to of ['db2', 'db3', 'db1']) {
    const command = () => world.slack.command(USERS.operator, `/dba switchover orders to=${to}`);
    const refusals = Array.from({ length: 6 }, () => world.ask('switchover orders', { user: USERS.guest }));
    const [run] = await Promise.all([world.request(`switchover orders to=${to}`), command(), command(), ...refusals]);
    await run.reaches('awaiting-approval');
    await Promise.all([run.press('approve'), run.press('approve', USERS.onCall)]);
    runs.push(await run.reaches('succeeded'));
  }
  await expectNoLoss(writer, world.db('db1'));
  expect(world.cards).toEqual(runs.map(({ card }) => card));
  for (const run of runs) {
    expect(await run.records('decision')).toHaveLength(1);
    expect(await run.records('outcome')).toHaveLength(5);
    expect(run.thread.match(/Checks passed/g)).toHaveLength(1);
  }
  for (const product of [...bothOf('bot'), ...bothOf('worker')])
    expect(runs.flatMap((run) => linesOf(product, run)).length, 'lines that name a run').toBeGreaterThan(0);

  const verified = await cli('audit', 'verify', '--json', '--config', await configFor('laptop'));
  expect(verified.json()).toMatchObject({ intact: true });
  expect(await world.audit.find({ kinds: ['denied'] })).toHaveLength(3 * 7);
  expect(
    readdirSync(world.lab.folder, { recursive: true }).filter((name) => /audit\.db|signing\.key/.test(name)),
  ).toEqual([]);
  for (const { output } of [...bothOf('bot'), ...bothOf('worker')])
    for (const secret of [trail.password, world.settings.temporal.apiKey]) expect(output).not.toContain(secret);
});

test('when a worker hangs in the write pause, the other gives writes back', async () => {
  const { run, writer } = await world.switchoverStoppedAt('db2', PROMOTION);
  const holder = bothOf('worker').find((worker) => linesOf(worker, run).some(({ kind }) => kind === 'announcement'));
  holder.signal('SIGSTOP');
  onTestFinished(() => holder.signal('SIGCONT'));
  await run.reaches('rolled-back');
  holder.signal('SIGCONT');
  await expectNoLoss(writer, world.db('db1'));
  await expectPrimary(world.set, 'db1');
});

test('a bot that hangs with the task of posting a card posts no second one when it wakes', async () => {
  await second.bot.stop();
  await world.worker.stop();
  await second.worker.stop();
  const earlier = world.cards.length;
  await world.slack.command(USERS.operator, '/dba switchover orders to=db2');
  await expect.poll(() => world.workflows("ExecutionStatus = 'Running'")).toHaveLength(1);
  const frozen = world.bot;
  frozen.signal('SIGSTOP');
  await world.startWorker();
  await expect.poll(() => world.workflows("WorkflowType = 'card' AND ExecutionStatus = 'Running'")).toHaveLength(1);
  const [{ workflowId }] = await world.workflows("WorkflowType = 'card' AND ExecutionStatus = 'Running'");
  const pending = async () => (await world.client.workflow.getHandle(workflowId).describe()).raw.pendingActivities;
  await expect.poll(async () => (await pending())[0]?.lastWorkerIdentity).toBeTruthy();

  await startSecond('bot');
  await expect.poll(() => world.cards.length).toBe(earlier + 1);
  frozen.signal('SIGCONT');
  await expect.poll(() => frozen.output).toMatch(/"activityType":"postCard".*"msg":"Activity (completed|failed)/);
  await new SlackRun(world, world.cards[earlier]).reaches('awaiting-approval');
  expect(world.cards).toHaveLength(earlier + 1);
});

test('Temporal is reached only with the key, and only if its certificate is trusted', async () => {
  const { temporal } = world.settings;
  for (const wrong of [{ apiKey: 'wrong' }, { ca: undefined }]) {
    const { exitCode, stderr } = await cli(
      'worker',
      '--config',
      await configFor('stranger', { temporal: { ...temporal, ...wrong } }),
    );
    expect({ exitCode, stderr }).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Cannot reach Temporal'),
    });
  }
});

describe('access to Temporal without the signing key', () => {
  const waiting = async () => (await world.request('switchover orders to=db2')).reaches('awaiting-approval');

  test('cannot reuse the approval or the steps of an earlier run, nor write its records', async () => {
    const earlier = await (await world.approved('switchover orders to=db2')).reaches('succeeded');
    await (await world.approved('switchover orders to=db1')).reaches('succeeded');
    const history = await world.handleOf(earlier);
    const [{ args: gate }] = await activitiesIn(history, 'passGate');
    const steps = await activitiesIn(history, 'runStep');

    const run = await waiting();
    const [approval] = gate[0].approvals;
    const [{ data: planned }] = await run.records('planned');
    const retargeted = { ...approval, payload: { ...approval.payload, run: run.id, planHash: planned.planHash } };
    for (const decision of [approval, retargeted])
      expect(await (await world.handleOf(run)).executeUpdate('decide', { args: [decision] })).toMatchObject({
        accepted: false,
      });
    for (const [name, args] of [['passGate', gate], ...steps.map((step) => ['runStep', step.args])])
      expect((await callActivity(world.client, name, ...args)).failure).toBe('This is not part of the approved plan.');

    const entry = { at: new Date().toISOString(), cluster: 'orders', runbook: 'switchover', summary: 'forged' };
    await callActivity(world.client, 'record', [
      { ...entry, run: run.id, key: `${run.id}/finished`, kind: 'finished', data: { state: 'succeeded' } },
      { ...entry, run: 'invented', key: 'invented/1', kind: 'membership', data: { member: 'db3', inSet: false } },
    ]);
    expect(await world.audit.find({ limit: 2 })).toMatchObject([{ kind: 'denied' }, { kind: 'denied' }]);
    expect(run.state).toBe('awaiting-approval');
    await expectPrimary(world.set, 'db1');
  });

  test("cannot run a step of a plan that awaits approval, even by playing that run's own workflow", async () => {
    const run = await waiting();
    const handle = await world.handleOf(run);
    const [{ args, result }] = await activitiesIn(handle, 'preparePlan');
    const { plan, planHash, seals } = result;
    const ticket = (ref, content) => ({ ref, gate: 'gate-1', content, planHash, seal: seals[ref] });
    const by = { id: USERS.approver.id, name: 'Demo Approver' };
    const decision = {
      run: run.id,
      cluster: 'orders',
      verdict: 'approve',
      gate: 'gate-1',
      planHash,
      by,
      expiresAt: '2999',
    };
    const approvals = [{ payload: decision, signature: seals['gate-1'] }];
    const clearance = {
      payload: { execution: handle.runId ?? (await handle.describe()).runId, planHash, gate: 'gate-1', approvals },
      signature: seals['gate-1'],
    };

    await Promise.all([...bothOf('worker'), ...bothOf('bot')].map((product) => product.stop()));
    await handle.signal('wake');
    await answerWith(world.client, 'dbabot', [
      ['passGate', { request: args[0], ticket: ticket('gate-1', plan.steps[0].gate), gate: 'gate-1', approvals }],
      ['runStep', { request: args[0], ticket: ticket('step-3', plan.steps[2]), clearance, phase: 'do', round: 0 }],
    ]);
    await world.startWorker();
    expect((await endingsOf(handle, 'passGate'))[0].failure).toContain('not signed by the bot');
    expect((await endingsOf(handle, 'runStep'))[0].failure).toBe('The gate before this step has not been passed.');
    expect(await run.records('intent')).toEqual([]);
    await expectPrimary(world.set, 'db1');
    await handle.terminate();
    await world.startBot();
    await run.reaches('abandoned');
  });
});

const OUTAGES = {
  'is killed': [() => trail.server.process.kill(), () => trail.server.process.isRunning || trail.server.launch()],
  hangs: [() => trail.server.process.signal('SIGSTOP'), () => trail.server.process.signal('SIGCONT')],
};

async function trailDownAt(outage, member, pattern, work) {
  const [takeDown, bringBack] = OUTAGES[outage];
  const stopped = await world.switchoverStoppedAt(member, pattern);
  await takeDown();
  try {
    await work({ ...stopped, bringBack });
  } finally {
    await bringBack();
  }
  const { run } = stopped;
  await expect.poll(() => run.records('finished')).toHaveLength(1);
  expect(cardsOf(run)).toHaveLength(1);
  return run;
}

describe.each([
  ['is killed', 'goes on'],
  ['hangs', 'is restarted'],
])('when the audit database %s', (outage, workerFate) => {
  test('before the fence, there is none, the undo runs, and it is all recorded later', async () => {
    const run = await trailDownAt(outage, 'db1', /START REPLICA IO_THREAD/, async ({ run, statement }) => {
      statement.send();
      await run.reaches('rolled-back');
      await expectPrimary(world.set, 'db1');
      const readiness = await second.worker.get('/readyz');
      expect([readiness.status, (await readiness.json()).dependencies]).toEqual([
        503,
        { audit: false, temporal: true },
      ]);
      expect((await second.worker.get('/healthz')).status).toBe(200);
    });
    expect(await run.statements()).toContain("db1: RESET REPLICA ALL FOR CHANNEL ''");
    expect((await run.statements()).join()).not.toMatch(FENCE);
  });

  test('inside the pause and every worker dies too, a new worker starts, settles it and brings traffic back', async () => {
    const run = await trailDownAt(outage, 'db2', PROMOTION, async ({ run, writer, statement }) => {
      await statement.swallow();
      await Promise.all(bothOf('worker').map((worker) => worker.kill()));
      await world.startWorker();
      await run.reaches('succeeded');
      await expectNoLoss(writer, world.db('db2'));
      expect(await writableMembers(world.set)).toEqual(['db2']);
    });
    expect(await run.records('outcome')).toHaveLength(5);
  });

  test(`an attempt that is repeated is recorded too, by a worker that ${workerFate}`, async () => {
    await second.worker.stop();
    const run = await trailDownAt(outage, 'db2', PROMOTION, async ({ run, statement, bringBack }) => {
      const repointing = world.proxies.db3.catch(/CHANGE REPLICATION SOURCE/);
      statement.send();
      (await repointing).cut();
      await run.reaches('succeeded');
      if (workerFate !== 'is restarted') return;
      world.worker.signal('SIGTERM');
      await world.worker.exited;
      expect(world.worker.output).toContain('A record waits for the next start');
      await bringBack();
      await world.startWorker();
    });
    const cutOff = async () => (await run.records('outcome')).filter(({ data }) => data.status === 'retrying');
    await expect.poll(cutOff).toHaveLength(1);
    const [outcome] = await cutOff();
    expect(outcome.data.statements.findLast(({ member }) => member === 'db3').sql).toContain(
      'CHANGE REPLICATION SOURCE',
    );
    const intent = (await run.records('intent')).find(({ key }) => key === outcome.key.replace(/outcome$/, 'intent'));
    expect(intent.seq).toBeLessThan(outcome.seq);
  });
});

test('an attempt that succeeds after another has replaced it is recorded, though the trail was down', async () => {
  const hooks = new ScriptedHooks(world.lab, 'route');
  await second.worker.stop();
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: hooks.config } } });
  const frozen = world.worker;
  onTestFinished(() => frozen.kill());
  hooks.script('route', `if mkdir froze; then kill -STOP ${frozen.pid}; fi`);
  const run = await trailDownAt('is killed', 'db2', PROMOTION, async ({ run, statement }) => {
    statement.send();
    await expect.poll(() => hooks.calls).toEqual(['route db2']);
    await world.startWorker();
    await run.reaches('succeeded');
    frozen.signal('SIGCONT');
    frozen.signal('SIGTERM');
    await frozen.exited;
  });
  await world.worker.stop();
  await world.startWorker();
  const routed = async () =>
    (await run.records('outcome')).filter(({ summary }) => summary.startsWith('done: The route hook'));
  await expect.poll(routed).toHaveLength(2);
  expect((await routed()).map(({ data }) => data.attempt)).toContain(1);
});

test('health and metrics tell of runs, steps, the pause and what is down', async () => {
  await Promise.all([world.worker.stop(), world.bot.stop(), second.worker.stop(), second.bot.stop()]);
  await Promise.all(['bot', 'worker'].map(startSecond));
  expect(await (await second.bot.get('/readyz')).json()).toEqual({
    ready: true,
    phase: 'ready',
    dependencies: { audit: true, temporal: true, slack: true },
  });
  const run = await (await world.request('switchover orders to=db2')).reaches('awaiting-approval');
  await expect.poll(() => metricsOf('bot')).toContain('dbabot_open_runs{state="awaiting-approval"} 1');
  await (await run.approve()).reaches('succeeded');
  await world.ask('switchover orders', { user: USERS.guest });

  const metrics = await metricsOf('worker');
  expect(metrics).toContain('dbabot_runs_finished_total{runbook="switchover",state="succeeded"} 1');
  expect(metrics).toMatch(/dbabot_step_duration_seconds_count\{.*action="mysql.cut-over".*status="done"\} 1/);
  expect(metrics).toMatch(/dbabot_write_pause_seconds_count 1[\s\S]*process_resident_memory_bytes \d/);
  expect(await metricsOf('bot')).toContain('dbabot_slack_requests_total{result="denied"} 1');
  expect(linesOf(second.worker, run).map(({ kind }) => kind)).toEqual((await run.records()).map(({ kind }) => kind));

  world.temporal.process.signal('SIGSTOP');
  expect(await metricsOf('worker')).toContain('dbabot_dependency_up{dependency="temporal"} 0');
  expect((await second.worker.get('/nothing')).status).toBe(404);
});

describe('the trail in MySQL', () => {
  let databases = 0;
  async function freshDatabase() {
    const name = `trail_${++databases}`;
    await trail.server.sql(`CREATE DATABASE ${name}; GRANT SELECT, INSERT, CREATE ON ${name}.* TO dbabot_audit`);
    const { audit } = world.settings;
    return { name, file: await configFor(name, { audit: { ...audit, url: audit.url.replace(/\w+$/, name) } }) };
  }

  test('takes any text from writers that start together, once for each key, and shows an edit', async () => {
    const { name, file } = await freshDatabase();
    const stores = await Promise.all([1, 2, 3, 4].map(() => AuditStore.open(loadConfig(file, []).audit)));
    onTestFinished(() => Promise.all(stores.map((store) => store.close())));
    const texts = [
      ...fc.sample(fc.string({ unit: 'binary' }), 40),
      'a\0b',
      '\uD800',
      "'; -- ? \\",
      '🙂',
      'a',
      'A',
      'a ',
    ];
    const keys = [...new Set(texts)];
    await Promise.all(
      stores.map(async (store, writer) => {
        for (const text of keys)
          for (const key of [`shared/${text}`, `${writer}/${text}`])
            await store.append({ key, at: '', kind: 'test', summary: text, data: text });
      }),
    );
    expect(await stores[0].verify()).toMatchObject({ intact: true, records: keys.length * 5 });
    await trail.server.sql(`UPDATE ${name}.audit_records SET summary = 'edited' WHERE seq = 7`);
    expect((await stores[0].verify()).problem).toBe('Record 7 was changed after it was written.');
  });

  test('continues a SQLite trail of the first format, and dbabot will not start beside one that it lacks', async () => {
    const { name, file } = await freshDatabase();
    const local = join(world.lab.subfolder(`${name}/data`), 'audit.db');
    new Database(local).exec(readFileSync('test/fixtures/audit-v1.sql', 'utf8'));
    expect((await cli('worker', '--config', file)).stderr).toContain('Copy them with "dbabot audit migrate"');

    const { records, head } = await (await AuditStore.open(local)).verify();
    const migrate = async () => (await cli('audit', 'migrate', '--json', '--config', file)).json();
    expect(await migrate()).toEqual({ copied: records, records, head });
    expect(await migrate()).toEqual({ copied: 0, records, head });
    const [{ id }] = JSON.parse((await cli('runs', '--json', '--config', file)).stdout);
    expect((await cli('show', id, '--config', file)).stdout).toMatch(/Succeeded[\s\S]*Write pause/);

    const elsewhere = await configFor(name);
    expect((await cli('audit', 'migrate', '--config', elsewhere)).stderr).toContain('holds another trail already');
  });
});
