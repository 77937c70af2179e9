import { setTimeout as sleep } from 'node:timers/promises';
import type { SocketModeReceiver } from '@slack/bolt';
import type { WebClient } from '@slack/web-api';
import { isSlackError, SLACKS_TROUBLE } from './channels.js';
import type { BotSettings } from './settings.js';

const PAUSE_MS = 10_000;

/** Bolt would try in silence for half an hour. An answer that refuses the token is thrown. */
export async function awaitSlack(api: WebClient, log: BotSettings['log'], givenUp: AbortSignal): Promise<void> {
  for (let pauseMs = 1000; ; pauseMs = Math.min(2 * pauseMs, PAUSE_MS)) {
    try {
      await api.auth.test();
      return;
    } catch (err) {
      if (isSlackError(err) && !isSlackError(err, SLACKS_TROUBLE)) throw err;
      log.error(
        { err },
        'Slack cannot be reached, so no command arrives. Trying again. Behind a proxy, set slack.proxy',
      );
    }
    await sleep(pauseMs, undefined, { signal: givenUp });
  }
}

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
