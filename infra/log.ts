import type { Logger as SlackLogger } from '@slack/bolt';
import { LogLevel } from '@slack/bolt';
import { makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { type Logger, pino } from 'pino';

export const createLogger = (level: string): Logger => pino({ level, timestamp: pino.stdTimeFunctions.isoTime });

/** Temporal's routine chatter is logged at debug level. */
export function routeTemporalLogs(log: Logger): void {
  const at =
    (level: 'trace' | 'debug' | 'warn' | 'error') =>
    (message: string, { error, taskToken: _, ...meta }: Record<string, unknown> = {}): void =>
      log[level]({ ...meta, err: error }, message);
  const levels = { TRACE: at('trace'), DEBUG: at('debug'), INFO: at('debug'), WARN: at('warn'), ERROR: at('error') };
  Runtime.install({
    logger: {
      log: (level, message, meta) => levels[level](message, meta),
      trace: levels.TRACE,
      debug: levels.DEBUG,
      info: levels.INFO,
      warn: levels.WARN,
      error: levels.ERROR,
    },
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
    },
    // The command line shuts the parts down in its own order.
    shutdownSignals: [],
  });
}

/** Bolt's debug output holds whole requests and tokens, so it is never passed on. */
export function slackLogger(log: Logger): SlackLogger {
  const ignore = (): void => undefined;
  const at =
    (level: 'debug' | 'warn' | 'error') =>
    (...parts: unknown[]): void =>
      log[level](parts.map(String).join(' '));
  return {
    debug: ignore,
    info: at('debug'),
    warn: at('warn'),
    error: at('error'),
    setLevel: ignore,
    setName: ignore,
    getLevel: () => LogLevel.INFO,
  };
}
