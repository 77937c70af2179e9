import { setTimeout as sleep } from 'node:timers/promises';
import { App, type BlockButtonAction, SocketModeReceiver } from '@slack/bolt';
import { WebAPIPlatformError, WebClient } from '@slack/web-api';
import type { CardActivities, Verdict } from '../workflows/contract.js';
import { Access } from './access.js';
import { createCardActivities } from './cards.js';
import { handleCommand } from './commands.js';
import { type Bot, converse } from './conversation.js';
import { decide } from './decide.js';
import { readButtonValue } from './render/buttons.js';
import { RunControl } from './run-control.js';
import { RunReader } from './run-reader.js';
import type { BotSettings } from './settings.js';

export interface RunningBot {
  start(): Promise<void>;
  stop(): Promise<unknown>;
  /** In Socket Mode, whether Slack can deliver to it. */
  isConnected(): boolean;
  cardActivities: CardActivities;
}

const STOP_LIMIT_MS = 5000;
const VERDICTS: Verdict[] = ['approve', 'reject', 'cancel', 'retry', 'abandon'];

export function createBot(settings: BotSettings): RunningBot {
  const { slack, audit, temporal, signer, slackLog: logger } = settings;
  // Left alone, the client would retry for half an hour, and post a message twice in doing so.
  const client = (timeout: number): WebClient =>
    new WebClient(slack.botToken, {
      slackApiUrl: slack.apiUrl,
      logger,
      timeout,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    });
  const bot: Bot = {
    ...settings,
    access: new Access(client(2000)),
    reader: new RunReader(audit, temporal),
    control: new RunControl(temporal, signer),
  };
  const clientOptions = { slackApiUrl: slack.apiUrl };
  const receiver =
    slack.mode === 'socket'
      ? new SocketModeReceiver({ appToken: slack.appToken ?? '', logger, installerOptions: { clientOptions } })
      : undefined;
  const app = new App({
    token: slack.botToken,
    ...(receiver ? { socketMode: true, receiver } : { signingSecret: slack.signingSecret }),
    clientOptions,
    logger,
    convoStore: false,
    deferInitialization: true,
  });
  const underWay = new Set<Promise<void>>();
  app.use(({ next }) => {
    const handling = next().finally(() => underWay.delete(handling));
    underWay.add(handling);
    return handling;
  });
  listen(app, bot);

  return {
    cardActivities: createCardActivities(bot, client(4000)),
    isConnected: () => receiver?.client.websocket?.isActive() ?? false,
    async stop() {
      await app.stop();
      // Slack will not send again what has been acknowledged.
      await Promise.race([Promise.allSettled(underWay), sleep(STOP_LIMIT_MS, undefined, { ref: false })]);
    },
    async start() {
      await app.init().catch(blame('slack.botToken'));
      if (slack.mode === 'socket') await app.start().catch(blame('slack.appToken'));
      else await app.start({ host: slack.host, port: slack.port });
    },
  };
}

const blame =
  (key: string) =>
  (error: unknown): never => {
    throw error instanceof WebAPIPlatformError ? new Error(`Slack refused ${key}: ${error.data.error}`) : error;
  };

function listen(app: App, bot: Bot): void {
  app.command('/dba', async ({ command, ack, respond }) => {
    await ack();
    // Only the first word is recorded of a command that is refused, since the rest could be anything.
    const attempt = `/dba ${/^\s*([\w-]{0,40})/.exec(command.text)?.[1]}`;
    const from = { user: command.user_id, handle: command.user_name, channel: command.channel_id, attempt, respond };
    await converse(bot, from, (conversation) => handleCommand(conversation, command.text));
  });

  for (const verdict of VERDICTS) {
    app.action<BlockButtonAction>(verdict, async ({ body, action, ack, respond }) => {
      await ack();
      const from = {
        user: body.user.id,
        handle: body.user.username,
        channel: body.channel?.id ?? '',
        attempt: verdict,
        respond,
      };
      await converse(bot, from, async (conversation) => {
        await decide(conversation, verdict, readButtonValue(action.value ?? ''));
        return [];
      });
    });
  }
}
