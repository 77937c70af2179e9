import { WebAPIRateLimitedError, type WebClient } from '@slack/web-api';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Attachment } from '../runbooks/kit/plan.js';
import { readAttachment, recordTermination } from '../workflows/client/run-reader.js';
import type { CardTarget, Drawn, Placement, PostedCard, SlackActivities } from '../workflows/contract/card.js';
import { clustersOf } from '../workflows/contract/request.js';
import { isFinal, type RunView } from '../workflows/contract/run.js';
import { policyFor } from '../workflows/policy/rules.js';
import { CANNOT_POST, channelsFor, isSlackError, NOWHERE_TO_POST } from './channels.js';
import type { Bot } from './conversation.js';
import { code, sections, text } from './render/blocks.js';
import { type Card, renderCard } from './render/card.js';
import { toCsv } from './render/csv.js';
import { fallbackText } from './render/plain-text.js';
import { reminderTime, renderThread } from './render/thread.js';

const CONFIRM_TIMEOUT_MS = 3000;
const CARD_GONE = [...CANNOT_POST, 'message_not_found', 'cant_update_message', 'edit_window_closed'];

export function createCardActivities(bot: Bot): Pick<SlackActivities, 'postCard' | 'drawCard'> {
  const cards = new Cards(bot, bot.api);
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
    for (const channel of channelsFor(this.bot, target.request)) {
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

  async draw(target: CardTarget, posted: PostedCard): Promise<Drawn> {
    let view = await this.bot.reader.view(target);
    // The card is drawn even if the trail is down. The attempt then fails, and the next one records the ending.
    const recording = recordTermination(this.bot, view);
    if (await recording.catch(() => false)) view = await this.bot.reader.view(target);
    const now = Date.now();
    const { channel, ts, replies } = posted;
    const { message, digest, overflow } = this.render(view);
    const { attempt } = Context.current().info;
    try {
      // A failed attempt may have drawn something else in between.
      if (digest !== posted.digest || attempt > 1) {
        await this.confirmCurrent(replies);
        await this.slack.chat.update({ channel, ts, ...message });
      }
      const thread = renderThread(view, overflow, { approvers: this.approversOf(view), now });
      for (const { key, broadcast, ...reply } of thread.filter((each) => !replies.includes(each.key))) {
        await this.confirmCurrent(replies);
        const place = broadcast ? ({ thread_ts: ts, reply_broadcast: true } as const) : { thread_ts: ts };
        await this.slack.chat.postMessage({ channel, ...place, ...reply, unfurl_links: false });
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
    await recording;
    const reminder = reminderTime(view);
    return {
      card: { channel, ts, digest, replies },
      state: view.state,
      wakeAt: reminder && reminder > now ? new Date(reminder).toISOString() : undefined,
      unrecorded: isFinal(view.state) && !view.head,
    };
  }

  /** For a fleet, those who are named on all of its clusters, or failing that on any. */
  private approversOf({ request }: RunView): string[] {
    const lists = this.bot.clusters
      .filter(({ name }) => clustersOf(request).includes(name))
      .map((cluster) => policyFor(cluster, request.runbook).roles.approver);
    const any = [...new Set(lists.flat())];
    const all = any.filter((id) => lists.every((list) => list.includes(id)));
    return all.length > 0 ? all : any;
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
}
