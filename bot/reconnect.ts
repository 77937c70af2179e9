import { setTimeout as sleep } from 'node:timers/promises';
import type { SocketModeReceiver } from '@slack/bolt';
import type { BotSettings } from './settings.js';

const PAUSE_MS = 10_000;

/**
 * The client reconnects by calling its own `start`, and leaves a refusal as an unhandled rejection. That would end the
 * process, and under `dbabot start` the worker and Temporal with it.
 */
export function keepReconnecting(
  client: SocketModeReceiver['client'],
  log: BotSettings['log'],
  stopped: AbortSignal,
): void {
  const connect = client.start.bind(client);
  client.start = async () => {
    while (!stopped.aborted) {
      try {
        return await connect();
      } catch (err) {
        if (!stopped.aborted) log.error({ err }, 'Slack refuses to reconnect, so no command or press arrives');
        await sleep(PAUSE_MS, undefined, { signal: stopped }).catch(() => undefined);
      }
    }
    return { ok: false };
  };
}
