/** Runs the bot, the worker or both until told to stop, and then stops them in a safe order. */

import { on } from 'node:events';
import { NativeConnection } from '@temporalio/worker';
import type { Logger } from 'pino';
import { messageOf } from '../adapters/errors.js';
import { RunReader } from '../workflows/client/run-reader.js';
import { readLastLooks } from '../workflows/watch/schedules.js';
import { type Config, loadConfig, type Need } from './config/load.js';
import { createLogger, routeTemporalLogs } from './log.js';
import { Metrics } from './monitoring/metrics.js';
import { startMonitoring, type Watched } from './monitoring/server.js';
import { reloadConfig } from './reload.js';
import type { Shared } from './roles.js';
import { type Part, type Role, startBot, startWorker } from './roles.js';
import { answers, findTemporal, startLocalTemporal, temporalClient } from './temporal.js';
import { keepPoliciesRecorded, openAudit, recordWaiting } from './trail.js';

const SECRETS_OF: Record<Role, Need> = { bot: 'slack', worker: 'databases' };

export async function serve(file: string, roles: Role[], options: { localTemporal: boolean }): Promise<void> {
  const load = (): Config => loadConfig(file, ['signing', 'temporal', ...roles.map((role) => SECRETS_OF[role])]);
  // Listened for at once, since it would end a process that is still starting.
  const reloads = on(process, 'SIGHUP');
  const config = load();
  // A bad runbook is reported now, and not when someone asks for it.
  config.registry();
  const log = createLogger(config.logLevel);
  routeTemporalLogs(log);
  await runRoles(config, log, roles, { ...options, untilStopped: untilSignalled, reloading: { reloads, load } });
}

export async function runRoles(
  config: Config,
  log: Logger,
  roles: Role[],
  options: { localTemporal: boolean; untilStopped(): Promise<unknown>; reloading?: Reloading },
): Promise<void> {
  const parts: Part[] = [];
  try {
    const audit = await openAudit(config, (err) => log.error({ err }, 'No run starts until the audit trail answers'));
    parts.push({ stop: () => audit.close() });
    recordWaiting(config, audit).catch((err: unknown) => log.error({ err }, 'Records are still waiting in dataDir'));
    parts.push(await keepPoliciesRecorded(config, audit, log));
    const watched: Watched = {
      metrics: new Metrics(audit),
      phase: 'starting',
      probes: { audit: () => audit.head().then(() => true) },
    };
    if (config.monitoring) parts.push(await startMonitoring(config.monitoring, watched));

    if (options.localTemporal && !config.temporal.address) parts.push(await startLocalTemporal(config));
    const target = findTemporal(config);
    if (!target) throw new Error('No Temporal server is known. Set temporal.address, or run "dbabot start".');
    const connection = await NativeConnection.connect(target).catch((error: unknown) => {
      throw new Error(`Cannot reach Temporal at ${target.address}: ${messageOf(error)}`);
    });
    parts.push({ stop: () => connection.close() });
    const temporal = temporalClient(config, target);
    watched.probes.temporal = () => answers(temporal);
    watched.openRuns = () => new RunReader(audit, temporal).open();
    watched.lastLooks = () => readLastLooks(temporal, config.policies);

    // From here on a step may be running, so a signal must not simply end the process.
    const stopping = new AbortController();
    const signalled = options.untilStopped().then(() => stopping.abort());
    const shared = { config, log, audit, temporal, connection, watched };
    if (roles.includes('worker')) await startWorker(shared, parts);
    try {
      if (roles.includes('bot')) await startBot(shared, parts, stopping.signal);
      watched.phase = 'ready';
      log.info({ roles, temporal: target.address }, 'dbabot is ready');
      if (options.reloading) void keepReloading(options.reloading, shared, parts, stopping.signal);
    } catch (error) {
      if (!stopping.signal.aborted) throw error;
    }
    await Promise.race([signalled, ...parts.flatMap(({ exited }) => exited?.then(stoppedByItself) ?? [])]);
    watched.phase = 'stopping';
    log.info('Stopping. A second signal ends the process at once');
  } finally {
    await Promise.all(parts.map((part) => part.drain?.()));
    for (const part of parts.reverse()) await part.stop().catch((err: unknown) => log.warn({ err }, 'Unclean stop'));
  }
}

interface Reloading {
  /** One item for each time that it is asked for. */
  reloads: AsyncIterable<unknown>;
  load(): Config;
}

async function keepReloading(
  { reloads, load }: Reloading,
  shared: Shared,
  parts: Part[],
  stopping: AbortSignal,
): Promise<void> {
  const { config, audit, temporal, log } = shared;
  for await (const _ of reloads) {
    if (stopping.aborted) continue;
    try {
      const fixed = await reloadConfig(config, load(), audit, new RunReader(audit, temporal));
      await Promise.all(parts.map((part) => part.reload?.()));
      log.level = config.logLevel;
      if (fixed.length > 0) log.warn(`The changes to ${fixed.join(', ')} need a restart`);
      log.info('The config is reloaded');
    } catch (error) {
      log.error(`The config was not reloaded, and the old one stays. ${messageOf(error)}`);
    }
  }
}

function stoppedByItself(): never {
  throw new Error('A part of dbabot stopped unexpectedly. The log says why.');
}

/** A second signal of the same kind is left to end the process. */
const untilSignalled = (): Promise<unknown> =>
  new Promise((resolve) => {
    process.once('SIGINT', resolve);
    process.once('SIGTERM', resolve);
  });
