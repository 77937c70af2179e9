/** The activities that put a run's card into Slack. They run in the bot, which alone has Slack's token. */
import { WebAPIPlatformError, WebAPIRateLimitedError, type WebClient } from '@slack/web-api';
import { ApplicationFailure, Context } from '@temporalio/activity';
import {
  type Attachment,
  type CardActivities,
  type CardTarget,
  entryOf,
  type Placement,
  type PostedCard,
  type RunRecords,
  type RunView,
} from '../workflows/contract.js';
import type { Bot } from './conversation.js';
import { code, sections, text } from './render/blocks.js';
import { type Card, renderCard } from './render/card.js';
import { toCsv } from './render/csv.js';
import { fallbackText } from './render/plain-text.js';
import { renderThread } from './render/thread.js';
import { readAttachment } from './run-reader.js';

export const NOWHERE_TO_POST =
  'dbabot cannot post a card here for others to approve. Use a channel that it is in (/invite @dbabot), or set slack.channel in its config.';

const CONFIRM_TIMEOUT_MS = 3000;
const CANNOT_POST = ['not_in_channel', 'channel_not_found', 'is_archived', 'restricted_action'];
const CARD_GONE = [...CANNOT_POST, 'message_not_found', 'cant_update_message', 'edit_window_closed'];

export const isDirectMessage = (channel: string): boolean => channel.startsWith('D');

const isSlackError = (error: unknown, codes?: string[]): boolean =>
  error instanceof WebAPIPlatformError && (!codes || codes.includes(error.data.error));

export function createCardActivities(bot: Bot, slack: WebClient): CardActivities {
  const cards = new Cards(bot, slack);
  return {
    postCard: (target) => asActivity(() => cards.post(target)),
    drawCard(target, card) {
      const replies = (Context.current().info.heartbeatDetails as string[] | undefined) ?? card.replies;
      return asActivity(() => cards.draw(target, { ...card, replies }), replies);
    },
  };
}

/** Temporal does the retrying, so that it survives the bot. Heartbeats tell the next attempt which replies are posted. */
async function asActivity<Result>(work: () => Promise<Result>, replies?: string[]): Promise<Result> {
  const context = Context.current();
  const heartbeat = setInterval(() => context.heartbeat(replies), 1000);
  try {
    return await work();
  } catch (error) {
    context.heartbeat(replies);
    if (!(error instanceof WebAPIRateLimitedError)) throw error;
    const nextRetryDelay = Math.max(1, error.retryAfter) * 1000;
    throw ApplicationFailure.create({ message: 'Slack asks to slow down', nextRetryDelay, category: 'BENIGN' });
  } finally {
    clearInterval(heartbeat);
  }
}

class Cards {
  constructor(
    private readonly bot: Bot,
    private readonly slack: WebClient,
  ) {}

  async post(target: CardTarget): Promise<Placement> {
    const { message, digest } = this.render(await this.bot.reader.view(target));
    const channels = new Set([target.request.channel, this.bot.slack.channel]);
    for (const channel of channels) {
      if (!channel || isDirectMessage(channel)) continue;
      try {
        const earlier = await this.findEarlierPost(target, channel);
        await this.confirmCurrent();
        const ts = earlier ?? (await this.slack.chat.postMessage({ channel, ...message, unfurl_links: false })).ts;
        return { card: { channel, ts: ts as string, digest: earlier ? '' : digest, replies: [] } };
      } catch (error) {
        if (!isSlackError(error, CANNOT_POST)) throw error;
      }
    }
    return { problem: NOWHERE_TO_POST };
  }

  async draw(target: CardTarget, posted: PostedCard): ReturnType<CardActivities['drawCard']> {
    const view = await this.bot.reader.view(target);
    const { channel, ts, replies } = posted;
    const { message, digest, overflow } = this.render(view);
    const { attempt } = Context.current().info;
    try {
      // A failed attempt may have drawn something else in between.
      if (digest !== posted.digest || attempt > 1) {
        await this.confirmCurrent(replies);
        await this.slack.chat.update({ channel, ts, ...message });
      }
      for (const { key, blocks } of renderThread(view, overflow).filter((reply) => !replies.includes(reply.key))) {
        await this.confirmCurrent(replies);
        await this.slack.chat.postMessage({
          channel,
          thread_ts: ts,
          text: fallbackText(blocks),
          blocks,
          unfurl_links: false,
        });
        replies.push(key);
      }
      for (const attachment of (view.plan?.attachments ?? []).filter((each) => !replies.includes(each.digest))) {
        await this.upload(view.request.id, attachment, posted);
        replies.push(attachment.digest);
      }
    } catch (error) {
      if (isSlackError(error, CARD_GONE)) return { state: view.state };
      throw error;
    }
    if (view.state === 'abandoned') await this.recordEnding(view);
    return { card: { channel, ts, digest, replies }, state: view.state };
  }

  /** A file that cannot be posted must not keep the card from being redrawn, so the thread says where else it is. */
  private async upload(run: string, { name, title, digest }: Attachment, { channel, ts }: PostedCard): Promise<void> {
    try {
      const file = Buffer.from(toCsv(await readAttachment(this.bot, run, digest)));
      await this.slack.filesUploadV2({ channel_id: channel, thread_ts: ts, filename: name, title, file });
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError) throw error;
      const cause = isSlackError(error, ['missing_scope'])
        ? 'the Slack app lacks the scope files:write'
        : String(error);
      const blocks = sections([
        `${code(name)} could not be attached: ${text(cause)}. ${code(`dbabot show ${run} --json`)} prints it.`,
      ]);
      await this.slack.chat.postMessage({ channel, thread_ts: ts, text: fallbackText(blocks), blocks });
    }
  }

  /** A bot that wakes from a hang would otherwise post a second card, or draw an old state over the final one. */
  private confirmCurrent(replies?: string[]): Promise<void> {
    const { temporal } = this.bot;
    const { taskToken } = Context.current().info;
    return temporal.withDeadline(Date.now() + CONFIRM_TIMEOUT_MS, () =>
      temporal.activity.heartbeat(taskToken, replies),
    );
  }

  private render(view: RunView): Card & { digest: string } {
    // The buttons name the plan that this card shows, whatever hash the run may claim for it.
    const card = renderCard(view, view.plan ? this.bot.signer.digest(view.plan) : '');
    return { ...card, digest: this.bot.signer.digest(card.message).slice(0, 16) };
  }

  /** Slack may have posted the card although the attempt saw no answer. */
  private async findEarlierPost({ request }: CardTarget, channel: string): Promise<string | undefined> {
    const { attempt, scheduledTimestampMs } = Context.current().info;
    if (attempt === 1) return undefined;
    const oldest = String(Math.floor(scheduledTimestampMs / 1000) - 60);
    try {
      const { messages = [] } = await this.slack.conversations.history({
        channel,
        oldest,
        include_all_metadata: true,
        limit: 200,
      });
      return messages.find(
        ({ metadata }) => (metadata?.event_payload as { id?: string } | undefined)?.id === request.id,
      )?.ts;
    } catch (error) {
      // Without the history scopes, a second card is better than none.
      if (isSlackError(error)) return undefined;
      throw error;
    }
  }

  /** A run that was terminated in Temporal could not record its own ending. For any other this changes nothing. */
  private async recordEnding({ plan, ...ending }: RunView): Promise<void> {
    const summary = `${ending.state}: ${ending.message}`;
    const data: RunRecords['finished'] = { ...ending, planHash: plan && this.bot.signer.digest(plan) };
    await this.bot.audit.append(
      entryOf(ending.request, { key: 'finished', kind: 'finished', summary, data }, ending.finishedAt),
    );
  }
}
