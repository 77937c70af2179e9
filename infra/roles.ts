/** Puts the bot and the worker together from the config. */

import type { Client } from '@temporalio/client';
import { type CompiledWorkerOptions, type NativeConnection, Worker, type WorkerOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { AuditStore } from '../adapters/audit/store.js';
import { Drain } from '../workflows/activities/drain.js';
import { LateRecords } from '../workflows/activities/late-records.js';
import { logRunId } from '../workflows/activities/run-logs.js';
import { SLACK_QUEUE, WORKER_QUEUE } from '../workflows/contract/temporal.js';
import type { Config } from './config/load.js';
import { loadSigner } from './data-dir.js';
import { slackLogger } from './log.js';
import type { Watched } from './monitoring/server.js';
import { WORKFLOW_BUNDLE } from './paths.js';
import { keepForLater } from './trail.js';

export type Role = 'bot' | 'worker';

export interface Part {
  /** Comes before any part is stopped. */
  drain?(): Promise<void>;
  stop(): Promise<unknown>;
  /** Comes after the config has changed in place. */
  reload?(): Promise<void>;
  /** Settles if the part ends by itself. */
  exited?: Promise<unknown>;
}

export interface Shared {
  config: Config;
  log: Logger;
  audit: AuditStore;
  temporal: Client;
  connection: NativeConnection;
  watched: Watched;
}

/** The SDK honours this option but does not publish it. See "Workers" in docs/reference/architecture.md. */
const OUTLAST_STALLS: Pick<CompiledWorkerOptions, 'isolateExecutionTimeout'> = { isolateExecutionTimeout: '5m' };

export async function startWorker(shared: Shared, parts: Part[]): Promise<void> {
  const { config, log, audit, temporal, watched } = shared;
  const { createActivities } = await import('../workflows/activities/index.js');
  const drain = new Drain(temporal, log);
  const lateRecords = new LateRecords((entry) => keepForLater(config, entry), audit, log);
  // Parts stop in reverse, so this one outlasts the last step.
  parts.push(lateRecords);
  const { metrics } = watched;
  const services = { config, audit, signer: loadSigner(config), temporal, log, drain, lateRecords, metrics };
  const worker = await poll(shared, {
    taskQueue: WORKER_QUEUE,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(services),
    // Queued runs each keep a cheap activity open, and must not crowd out the steps that they are waiting for.
    maxConcurrentActivityTaskExecutions: 1000,
    // The fewest that Temporal allows, for the same reason as with activities.
    maxConcurrentWorkflowTaskPolls: 2,
    // Memory then does not grow with the open runs. Most of those only wait, and a history replays in milliseconds.
    maxCachedWorkflows: 50,
    maxConcurrentWorkflowTaskExecutions: 10,
    // By default a dead worker's workflows would wait 10 s for it, and progress would lag by 4 s.
    stickyQueueScheduleToStartTimeout: '1s',
    maxHeartbeatThrottleInterval: '500ms',
    shutdownGraceTime: '5s',
    ...OUTLAST_STALLS,
  });
  parts.push({ ...worker, drain: () => drain.untilSafe() });
  const { keepRoutines } = await import('../workflows/activities/routines.js');
  parts.push(keepRoutines(services));
}

export async function startBot(shared: Shared, parts: Part[], stopping: AbortSignal): Promise<void> {
  const { config, log, audit, temporal, watched } = shared;
  const [{ createBot }, { routeToSlack }] = await Promise.all([import('../bot/app.js'), import('../bot/route.js')]);
  const slack = config.slack as NonNullable<Config['slack']>;
  const bot = createBot({
    slack: {
      ...slack,
      botToken: slack.botToken.reveal(),
      appToken: slack.appToken?.reveal(),
      signingSecret: slack.signingSecret?.reveal(),
    },
    route: await routeToSlack(slack.apiUrl, config.proxy),
    clusters: config.policies,
    registry: config.registry(),
    readiness: config.readiness,
    audit,
    signer: loadSigner(config),
    temporal,
    log,
    slackLog: slackLogger(log),
    onHandled: (result) => watched.metrics.requestHandled(result),
  });
  await bot.start(stopping);
  if (slack.mode === 'socket') watched.probes.slack = async () => bot.isConnected();
  // Parts stop in reverse, so a request that is under way still gets its card.
  parts.push(await poll(shared, { taskQueue: SLACK_QUEUE, activities: bot.activities }), {
    stop: bot.stop,
    reload: () =>
      bot.reload({
        clusters: config.policies,
        registry: config.registry(),
        readiness: config.readiness,
        channel: config.slack?.channel,
      }),
  });
}

async function poll({ config, connection }: Shared, options: WorkerOptions): Promise<Part> {
  const worker = await Worker.create({
    connection,
    namespace: config.temporal.namespace,
    interceptors: { activity: [logRunId] },
    // A process that hangs, or whose host is gone, leaves its polls open. Each swallows a task for a whole timeout.
    maxConcurrentActivityTaskPolls: 1,
    ...options,
  });
  const exited = worker.run();
  exited.catch(() => undefined);
  return {
    exited,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await exited;
    },
  };
}
