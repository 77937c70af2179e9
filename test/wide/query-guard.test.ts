/** A query, the end of a step and a press of a button, which all wait for a worker that is gone. */
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Lab } from '../../infra/lab/lab.js';
import { packagePath, WORKFLOW_INTERCEPTORS } from '../../infra/paths.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';

const namespace = 'default';
const logger = new DefaultLogger('ERROR');
let address;
let client;

beforeAll(async () => {
  Runtime.install({ logger });
  const lab = new Lab();
  ({ address } = lab.own(await TemporalServer.start(lab.subfolder('temporal'))));
  client = new Client({ connection: await Connection.connect({ address }) });
  return () => client.connection.close().then(() => lab.stop());
});

async function takeStep() {
  const { workflowService } = client;
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    workflowService.pollActivityTaskQueue({ namespace, taskQueue: { name: 'by-hand' } }),
  );
  return () => workflowService.respondActivityTaskCompleted({ namespace, taskToken });
}

/** Temporal does not show when a query or an update has arrived, so this goes on until they have come in that order. */
async function raceAndReplay(workflowInterceptorModules) {
  const workflowsPath = packagePath('test', 'fixtures', 'waiting-workflow.js');
  const workflowBundle = await bundleWorkflowCode({ workflowsPath, workflowInterceptorModules, logger });
  for (;;) {
    const ending = await race(workflowBundle);
    if (ending.failure || ending.retries > 0) return ending;
  }
}

async function race(workflowBundle) {
  const taskQueue = randomUUID();
  const connection = await NativeConnection.connect({ address });
  onTestFinished(() => connection.close());
  const newWorker = (more) => Worker.create({ connection, taskQueue, workflowBundle, ...more });
  const handle = await client.workflow.start('waiting', { workflowId: taskQueue, taskQueue });
  const endStep = await (await newWorker()).runUntil(takeStep);

  // The query waits for a worker. With one poll at a time, that worker takes it before the task that comes after it.
  await client.workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId: taskQueue } });
  const successor = await newWorker({ maxConcurrentWorkflowTaskPolls: 2 });
  const asked = handle.query('done');
  await handle.describe();
  await endStep();
  const pressed = handle.executeUpdate('press');
  await handle.describe();
  const seen = await successor.runUntil(async () => {
    const answers = await Promise.all([asked, pressed]);
    await (await takeStep())();
    await handle.result();
    return answers;
  });
  const history = await handle.fetchHistory();
  const failure = await Worker.runReplayHistory({ workflowBundle }, history).catch(({ message }) => message);
  const retries = history.events.filter((event) => event.workflowTaskFailedEventAttributes).length;
  return { seen, failure, retries };
}

test('without the guard, the SDK writes a history that it cannot replay', async () => {
  expect(await raceAndReplay([])).toMatchObject({ failure: expect.stringContaining('Update machine does not handle') });
});

test('with it, one task is retried, the press is answered, and the history replays', async () => {
  expect(await raceAndReplay(WORKFLOW_INTERCEPTORS)).toEqual({ seen: [1, 'pressed'], failure: undefined, retries: 1 });
});
