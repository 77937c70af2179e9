/**
 * What plans can say and a switchover does not: later gates, clean-ups, and a point of no return that Cancel may
 * interrupt. The workflow and Temporal are real; the activities are scripted.
 */
import { randomUUID } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Lab } from '../../infra/lab/lab.js';
import { TemporalServer } from '../../infra/lab/temporal-server.js';
import { WORKFLOW_BUNDLE } from '../../infra/paths.js';
import { heartbeating } from '../../infra/worker/services.js';

const lab = new Lab();
const scripts = new Map();
let client;
let worker;
let working;

const activities = {
  preparePlan: async ({ payload }) => ({ planHash: 'hash', seals: {}, ...scripts.get(payload.id).prepared }),
  vetDecision: async () => undefined,
  record: async () => {},
  describeMembers: async () => [],
  async passGate({ ticket }) {
    return ticket.content.args === 'changed'
      ? { status: 'changed', problems: [] }
      : { status: 'cleared', clearance: {} };
  },
  async runStep({ request, ticket: { content }, phase, round }) {
    scripts.get(request.payload.id).calls.push(phase === 'undo' ? `undo ${content.title}` : content.title);
    const behaviour = phase === 'undo' ? undefined : content.args?.[round];
    if (behaviour === 'hang') await heartbeating(() => Context.current().cancelled);
    return { status: behaviour ?? 'done', outcome: { summary: '' }, unrecorded: [] };
  },
};

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const { address } = lab.own(await TemporalServer.start(lab.subfolder('temporal')));
  client = new Client({ connection: await Connection.connect({ address }) });
  const connection = await NativeConnection.connect({ address });
  const workflowBundle = { codePath: WORKFLOW_BUNDLE };
  worker = await Worker.create({
    connection,
    taskQueue: 'dbabot',
    workflowBundle,
    activities,
    maxHeartbeatThrottleInterval: '500ms',
  });
  working = worker.run();
});

afterAll(async () => {
  worker.shutdown();
  await working;
  await lab.stop();
});

const step = (title, more = {}) => ({ title, undo: 'not-needed', ...more });
const undoable = (title, more = {}) => step(title, { undo: {}, ...more });
const gate = (onRefusal, args) => ({ gate: { onRefusal, args } });

async function start([first, ...rest], { approvalTimeoutMs = 60_000, always = [step('tidy')] } = {}) {
  const id = randomUUID();
  const plan = { checks: [], steps: [{ ...first, ...gate('undo') }, ...rest], always, retryGate: {} };
  const calls = [];
  scripts.set(id, { calls, prepared: { plan, approvalTimeoutMs } });
  const handle = await client.workflow.start('run', {
    workflowId: id,
    taskQueue: 'dbabot',
    args: [{ payload: { id, cluster: id } }],
  });
  return {
    calls,
    ending: async () => [await handle.result(), ...calls],
    async decide(verdict, at = '') {
      if (at) await expect.poll(async () => (await handle.query('view')).gate?.id).toBe(at);
      const expiresAt = new Date(Date.now() + 60_000).toISOString();
      const payload = { run: id, verdict, gate: at, planHash: 'hash', by: { id: 'U2', name: 'Approver' }, expiresAt };
      expect(await handle.executeUpdate('decide', { args: [{ payload }] })).toEqual({ accepted: true });
    },
  };
}

test.each([
  ['approve', gate('partial'), ['succeeded', 'a', 'b', 'tidy']],
  ['reject', gate('partial'), ['partial', 'a', 'tidy']],
  ['approve', gate('partial', 'changed'), ['partial', 'a', 'tidy']],
  ['reject', gate('undo'), ['rejected', 'a', 'undo a', 'tidy']],
  ['approve', gate('undo', 'changed'), ['stale', 'a', 'undo a', 'tidy']],
])('%s at the later gate %j', async (verdict, later, ending) => {
  const run = await start([undoable('a'), step('b', later)]);
  await run.decide('approve', 'gate-1');
  await run.decide(verdict, 'gate-2');
  expect(await run.ending()).toEqual(ending);
});

test('a later gate that nobody answers ends the run as partial', async () => {
  const run = await start([undoable('a'), step('b', gate('partial'))], { approvalTimeoutMs: 5000 });
  await run.decide('approve', 'gate-1');
  expect(await run.ending()).toEqual(['partial', 'a', 'tidy']);
});

test('a run that was never approved has nothing to clean up', async () => {
  const run = await start([undoable('a')]);
  await run.decide('reject', 'gate-1');
  expect(await run.ending()).toEqual(['rejected']);
});

test('undo runs in reverse, for the failed step too, and before the clean-ups', async () => {
  const run = await start([undoable('a'), step('b'), undoable('c', { args: ['failed'] }), step('d')]);
  await run.decide('approve', 'gate-1');
  expect(await run.ending()).toEqual(['rolled-back', 'a', 'b', 'c', 'undo c', 'undo a', 'tidy']);
});

test('cancelling a point of no return needs attention, and Abandon then cleans up without undoing', async () => {
  const run = await start([
    undoable('a'),
    step('wipe', { undo: 'point-of-no-return', cancelLeaves: 'It stays empty.', args: ['hang'] }),
  ]);
  await run.decide('approve', 'gate-1');
  await expect.poll(() => run.calls).toContain('wipe');
  await run.decide('cancel');
  await run.decide('abandon', 'gate-1/retry-1');
  expect(await run.ending()).toEqual(['abandoned', 'a', 'wipe', 'tidy']);
});

test('Retry after such a Cancel runs the step to its end, and the steps after it', async () => {
  const cancelLeaves = 'It stays empty.';
  const run = await start([
    step('wipe', { undo: 'point-of-no-return', cancelLeaves, args: ['hang'] }),
    step('rejoin', { cancelLeaves }),
  ]);
  await run.decide('approve', 'gate-1');
  await expect.poll(() => run.calls).toContain('wipe');
  await run.decide('cancel');
  await run.decide('retry', 'gate-1/retry-1');
  expect(await run.ending()).toEqual(['succeeded', 'wipe', 'wipe', 'rejoin', 'tidy']);
});

test('a failed clean-up needs attention until Retry gets it through', async () => {
  const run = await start([step('a')], { always: [step('tidy', { args: ['failed'] })] });
  await run.decide('approve', 'gate-1');
  await run.decide('retry', 'gate-1/retry-1');
  expect(await run.ending()).toEqual(['succeeded', 'a', 'tidy', 'tidy']);
});
