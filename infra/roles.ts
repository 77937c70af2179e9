/** Puts the bot and the worker together from the config, and runs them until told to stop. */
import { NativeConnection, Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { AuditStore } from '../adapters/audit/store.js';
import { messageOf } from '../adapters/errors.js';
import { SLACK_QUEUE, WORKER_QUEUE } from '../workflows/contract.js';
import { type Config, loadConfig, type Need } from './config/load.js';
import { loadSigner, openAudit } from './data-dir.js';
import { createLogger, routeTemporalLogs, slackLogger } from './log.js';
import { WORKFLOW_BUNDLE } from './paths.js';
import { findTemporal, startLocalTemporal, type TemporalTarget, temporalClient } from './temporal.js';

export type Role = 'bot' | 'worker';

interface Part {
  stop(): Promise<unknown>;
  /** Settles if the part ends by itself. */
  exited?: Promise<unknown>;
}

interface Shared {
  config: Config;
  log: Logger;
  audit: AuditStore;
  target: TemporalTarget;
  connection: NativeConnection;
}

const SECRETS_OF: Record<Role, Need> = { bot: 'slack', worker: 'databases' };

export async function serve(file: string, roles: Role[], options: { localTemporal: boolean }): Promise<void> {
  const config = loadConfig(file, ['signing', 'temporal', ...roles.map((role) => SECRETS_OF[role])]);
  const log = createLogger(config.logLevel);
  routeTemporalLogs(log);
  const parts: Part[] = [];
  try {
    const audit = await openAudit(config);
    parts.push({ stop: () => audit.close() });
    if (options.localTemporal && !config.temporal.address) parts.push(await startLocalTemporal(config));
    const target = findTemporal(config);
    if (!target) throw new Error('No Temporal server is known. Set temporal.address, or run "dbabot start".');
    const connection = await NativeConnection.connect(target).catch((error: unknown) => {
      throw new Error(`Cannot reach Temporal at ${target.address}: ${messageOf(error)}`);
    });
    parts.push({ stop: () => connection.close() });

    const shared = { config, log, audit, target, connection };
    if (roles.includes('worker')) await startWorker(shared, parts);
    if (roles.includes('bot')) await startBot(shared, parts);
    const signalled = untilSignalled();
    log.info({ roles, temporal: target.address }, 'dbabot is ready');
    await Promise.race([signalled, ...parts.flatMap(({ exited }) => exited?.then(stoppedByItself) ?? [])]);
    log.info('Stopping');
  } finally {
    for (const part of parts.reverse()) await part.stop().catch((err: unknown) => log.warn({ err }, 'Unclean stop'));
  }
}

function stoppedByItself(): never {
  throw new Error('A part of dbabot stopped unexpectedly. The log says why.');
}

/** A second signal is left to end the process at once. */
const untilSignalled = (): Promise<unknown> =>
  new Promise((resolve) => {
    process.once('SIGINT', resolve);
    process.once('SIGTERM', resolve);
  });

async function startWorker({ config, log, audit, target, connection }: Shared, parts: Part[]): Promise<void> {
  const { createActivities } = await import('./worker/activities.js');
  const temporal = temporalClient(config, target);
  const worker = await Worker.create({
    connection,
    namespace: config.temporal.namespace,
    taskQueue: WORKER_QUEUE,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities({ config, audit, signer: loadSigner(config), temporal, log }),
    // Queued runs each keep a cheap activity open, and must not crowd out the steps that they are waiting for.
    maxConcurrentActivityTaskExecutions: 1000,
    // By default a dead worker's workflows would wait 10 s for it, and progress would lag by 4 s.
    stickyQueueScheduleToStartTimeout: '1s',
    maxHeartbeatThrottleInterval: '500ms',
    shutdownGraceTime: '10s',
  });
  parts.push(running(worker));
}

async function startBot({ config, log, audit, target, connection }: Shared, parts: Part[]): Promise<void> {
  const { createBot } = await import('../bot/app.js');
  const slack = config.slack as NonNullable<Config['slack']>;
  const bot = createBot({
    slack: {
      ...slack,
      botToken: slack.botToken.reveal(),
      appToken: slack.appToken?.reveal(),
      signingSecret: slack.signingSecret?.reveal(),
    },
    clusters: config.policies,
    audit,
    signer: loadSigner(config),
    temporal: temporalClient(config, target),
    log,
    slackLog: slackLogger(log),
  });
  await bot.start();
  parts.push(bot);
  const { namespace } = config.temporal;
  parts.push(
    running(await Worker.create({ connection, namespace, taskQueue: SLACK_QUEUE, activities: bot.cardActivities })),
  );
}

function running(worker: Worker): Part {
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
