import { setTimeout as sleep } from 'node:timers/promises';
import { App, type BlockButtonAction, type RespondFn, SocketModeReceiver } from '@slack/bolt';
import { WebAPIPlatformError, WebClient } from '@slack/web-api';
import { RunControl } from '../workflows/client/run-control.js';
import { RunReader } from '../workflows/client/run-reader.js';
import type { SlackActivities } from '../workflows/contract/card.js';
import { VERDICTS } from '../workflows/contract/decision.js';
import { groupRecorder } from '../workflows/policy/changes.js';
import { Access } from './access.js';
import { postAlerts } from './alerts.js';
import { createCardActivities } from './cards/index.js';
import { handleCommand } from './commands/index.js';
import { type Bot, type Caller, converse } from './conversation.js';
import { decide } from './decide.js';
import { listenToForm, openForm } from './form.js';
import { listenToHome } from './home.js';
import { keepReadinessSchedule, postReadiness } from './readiness.js';
import { awaitSlack, keepReconnecting } from './reconnect.js';
import { REVIEW, readButtonValue } from './render/buttons.js';
import { ANY_FIX, FIX } from './render/next-steps.js';
import { fallbackText } from './render/plain-text.js';
import { review } from './review.js';
import type { BotSettings } from './settings.js';

export interface RunningBot {
  /** Waits for as long as Slack cannot be reached. */
  start(givenUp: AbortSignal): Promise<void>;
  stop(): Promise<unknown>;
  reload(changes: Pick<BotSettings, 'clusters' | 'registry' | 'readiness'> & { channel?: string }): Promise<void>;
  /** In Socket Mode, whether Slack can deliver to it. */
  isConnected(): boolean;
  activities: SlackActivities;
}

const STOP_LIMIT_MS = 5000;
const SCHEDULE_LIMIT_MS = 10_000;

export function createBot(settings: BotSettings): RunningBot {
  const { slack, route, audit, temporal, signer, log, slackLog: logger } = settings;
  // Left alone, the client would retry for half an hour, and post a message twice in doing so.
  const client = (timeout: number): WebClient =>
    new WebClient(slack.botToken, {
      ...route.clientOptions,
      logger,
      timeout,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    });
  const recordGroup = groupRecorder(audit);
  const bot: Bot = {
    ...settings,
    api: client(4000),
    uploads: client(120_000),
    access: new Access(client(2000), (group, members) => {
      recordGroup(group, members).catch((err: unknown) =>
        log.error({ err, group }, 'A user group could not be recorded'),
      );
    }),
    reader: new RunReader(audit, temporal),
    control: new RunControl(temporal, signer),
  };
  const { clientOptions, dispatcher } = route;
  const receiver =
    slack.mode === 'socket'
      ? new SocketModeReceiver({
          appToken: slack.appToken ?? '',
          logger,
          dispatcher,
          installerOptions: { clientOptions: { ...clientOptions } },
        })
      : undefined;
  const app = new App({
    token: slack.botToken,
    ...(receiver ? { socketMode: true, receiver } : { signingSecret: slack.signingSecret }),
    clientOptions,
    logger,
    convoStore: false,
    deferInitialization: true,
  });
  const stopped = new AbortController();
  const underWay = new Set<Promise<void>>();
  app.use(({ next }) => {
    const handling = next().finally(() => underWay.delete(handling));
    underWay.add(handling);
    return handling;
  });
  listen(app, bot);
  listenToForm(app, bot);
  listenToHome(app, bot);
  const keepSchedule = (): Promise<void> =>
    temporal
      .withDeadline(Date.now() + SCHEDULE_LIMIT_MS, () => keepReadinessSchedule(bot))
      .catch((err: unknown) => log.error({ err }, 'The readiness schedule could not be brought up to date'));

  return {
    activities: {
      ...createCardActivities(bot),
      postReadiness: (report) => postReadiness(bot, report),
      postAlerts: (news) => postAlerts(bot, news),
    },
    isConnected: () => receiver?.client.websocket?.isActive() ?? false,
    async stop() {
      stopped.abort();
      await app.stop();
      // Slack will not send again what has been acknowledged.
      await Promise.race([Promise.allSettled(underWay), sleep(STOP_LIMIT_MS, undefined, { ref: false })]);
    },
    async start(givenUp) {
      await awaitSlack(bot.api, log, givenUp).catch(blame('slack.botToken'));
      await app.init().catch(blame('slack.botToken'));
      if (receiver) {
        await app.start().catch(blame('slack.appToken'));
        keepReconnecting(receiver.client, log, stopped.signal);
      } else await app.start({ host: slack.host, port: slack.port });
      await keepSchedule();
    },
    reload({ channel, ...changes }) {
      Object.assign(bot, changes, { slack: { ...slack, channel } });
      return keepSchedule();
    },
  };
}

const blame =
  (key: string) =>
  (error: unknown): never => {
    throw error instanceof WebAPIPlatformError ? new Error(`Slack refused ${key}: ${error.data.error}`) : error;
  };

const privately =
  (respond: RespondFn): Caller['reply'] =>
  (blocks) =>
    respond({ response_type: 'ephemeral', replace_original: false, text: fallbackText(blocks), blocks });

function listen(app: App, bot: Bot): void {
  app.command(bot.slack.command, async ({ command, ack, respond }) => {
    await ack();
    const { user_id: user, user_name: handle, channel_id: channel, text } = command;
    if (text.trim() === '') await openForm(bot, command.trigger_id, channel);
    // Only the first word is recorded of a command that is refused, since the rest could be anything.
    const attempt = `${bot.slack.command} ${/^\s*([\w-]{0,40})/.exec(text)?.[1]}`;
    await converse(bot, { user, handle, channel, attempt, reply: privately(respond) }, (conversation) =>
      handleCommand(conversation, text),
    );
  });

  for (const attempt of [...VERDICTS, REVIEW, FIX] as const) {
    app.action<BlockButtonAction>(
      attempt === FIX ? ANY_FIX : attempt,
      async ({ body: { user, channel }, action, ack, respond }) => {
        await ack();
        const from = {
          user: user.id,
          handle: user.username,
          channel: channel?.id ?? '',
          attempt,
          reply: privately(respond),
        };
        const button = readButtonValue(action.value ?? '');
        await converse(bot, from, async (conversation) => {
          if (attempt === FIX) return handleCommand(conversation, action.value ?? '');
          if (attempt === REVIEW) return review(conversation, await bot.reader.find(button.run));
          await decide(conversation, attempt, button);
          return [];
        });
      },
    );
  }
}
