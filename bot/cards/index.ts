import { WebAPIRateLimitedError, type WebClient } from '@slack/web-api';
import { Context } from '@temporalio/activity';
import type { Attachment } from '../../runbooks/kit/plan.js';
import { readAttachment, recordTermination } from '../../workflows/client/run-reader.js';
import type { CardTarget, Drawn, Placement, PostedCard, SlackActivities } from '../../workflows/contract/card.js';
import { clustersOf } from '../../workflows/contract/request.js';
import { isFinal, type RunView } from '../../workflows/contract/run.js';
import { onCallFor, policyFor } from '../../workflows/policy/rules.js';
import { asActivity, findEarlierPost } from '../activity.js';
import { announce, channelsFor, isSlackError, lastingRefusal, NOWHERE_TO_POST } from '../channels.js';
import type { Bot } from '../conversation.js';
import { code, context, sections, text } from '../render/blocks.js';
import { type Card, renderCard } from '../render/card.js';
import { toCsv } from '../render/csv.js';
import { fallbackText } from '../render/plain-text.js';
import type { Content } from '../render/plainer.js';
import { asBareText, asPlainBlocks } from '../render/plainer.js';
import type { Reply } from '../render/thread.js';
import { reminderTime, renderThread } from '../render/thread.js';
import { nextLook, ProgressBudget, stageOf } from './pace.js';

const CONFIRM_TIMEOUT_MS = 3000;
const ABOUT_CONTENT = /^(invalid_(blocks|metadata|arguments|attachments)|msg_|metadata_|too_many_)/;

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

class Cards {
  private readonly budget = new ProgressBudget();

  constructor(
    private readonly bot: Bot,
    private readonly slack: WebClient,
  ) {}

  async post(target: CardTarget): Promise<Placement> {
    const view = await this.bot.reader.view(target);
    const { message, digest } = this.render(view);
    for (const channel of channelsFor(this.bot, target.request)) {
      try {
        const earlier = await findEarlierPost(this.slack, channel, target.request.id);
        await this.confirmCurrent();
        const post = (content: Content): Promise<{ ts?: string }> =>
          this.slack.chat.postMessage({ channel, ...content, unfurl_links: false });
        const ts = earlier ?? (await this.send(view, message, post)).ts;
        return { card: { channel, ts: ts as string, digest: earlier ? '' : digest, replies: [] } };
      } catch (error) {
        if (!lastingRefusal(error)) throw error;
        this.bot.log.warn({ err: error, run: target.request.id, channel }, 'Slack does not take a card there');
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
    const [stage, run] = [stageOf(view), view.request.id];
    const isProgress = stage === posted.stage && ['running', 'planning'].includes(view.state) && attempt === 1;
    const waits = isProgress && digest !== posted.digest && !this.budget.admits(run);
    if (!waits) this.budget.forget(run);
    try {
      // A failed attempt may have drawn something else in between.
      if (!waits && (digest !== posted.digest || attempt > 1)) {
        await this.confirmCurrent(replies);
        await this.send(view, message, (content) => this.slack.chat.update({ channel, ts, ...content }));
      }
      const thread = renderThread(view, overflow, { ...this.audienceOf(view), now });
      for (const reply of thread.filter((each) => !replies.includes(each.key))) {
        await this.confirmCurrent(replies);
        await this.reply(view, reply, posted);
        replies.push(reply.key);
      }
      for (const attachment of (view.plan?.attachments ?? []).filter((each) => !replies.includes(each.digest))) {
        await this.upload(view, attachment, posted);
        replies.push(attachment.digest);
      }
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError) this.budget.exhaust();
      // The card is gone or can no longer be changed, so it is posted again.
      if (lastingRefusal(error)) return { state: view.state };
      throw error;
    }
    await recording;
    const wakeAt = reminderTime(view) ?? nextLook(view, now);
    return {
      card: { channel, ts, digest: waits ? posted.digest : digest, stage, replies },
      state: view.state,
      wakeAt: wakeAt && wakeAt > now ? new Date(wakeAt).toISOString() : undefined,
      unrecorded: isFinal(view.state) && !view.head,
    };
  }

  /** Content that Slack will never take is sent in ever plainer forms. */
  private async send<Result>(
    view: RunView,
    content: Content,
    call: (content: Content) => Promise<Result>,
  ): Promise<Result> {
    const attempt = async (form: Content, simpler: ((code: string) => Content)[]): Promise<Result> =>
      call(form).catch((err: unknown) => {
        const [refusal = '', [next, ...rest]] = [lastingRefusal(err), simpler];
        if (!next || !ABOUT_CONTENT.test(refusal)) throw err;
        this.bot.log.error({ err, run: view.request.id }, 'Slack refused a message, so it is sent in a plainer form');
        return attempt(next(refusal), rest);
      });
    return attempt(content, [
      (refusal) => asPlainBlocks(content, refusal),
      (refusal) => asBareText(content, refusal, view),
    ]);
  }

  /** Where the thread is closed, people still have to hear of it. */
  private async reply(
    view: RunView,
    { text: summary, blocks, broadcast }: Reply,
    { channel, ts }: PostedCard,
  ): Promise<void> {
    const place = broadcast ? ({ thread_ts: ts, reply_broadcast: true } as const) : { thread_ts: ts };
    try {
      await this.send(view, { text: summary, blocks }, (content) =>
        this.slack.chat.postMessage({ channel, ...place, ...content, unfurl_links: false }),
      );
    } catch (err) {
      if (!lastingRefusal(err)) throw err;
      const about = context(`About run ${code(view.request.id)}, whose thread takes no reply`);
      if (!(await announce(this.bot, [channel, ...channelsFor(this.bot, view.request)], [...blocks, about])))
        this.bot.log.error({ err, run: view.request.id }, 'Slack takes no reply about this run anywhere');
    }
  }

  /** For a fleet, those who are named on all of its clusters, or failing that on any. */
  private audienceOf({ request }: RunView): { approvers: string[]; onCall: string[] } {
    const policies = this.bot.clusters
      .filter(({ name }) => clustersOf(request).includes(name))
      .map((cluster) => policyFor(cluster, request.runbook));
    const lists = policies.map(({ roles }) => roles.approver);
    const any = [...new Set(lists.flat())];
    const all = any.filter((id) => lists.every((list) => list.includes(id)));
    return { approvers: all.length > 0 ? all : any, onCall: policies.flatMap(onCallFor) };
  }

  /** A file that cannot be posted must not keep the card from being redrawn, so the thread says where else it is. */
  private async upload(view: RunView, { name, title, digest }: Attachment, card: PostedCard): Promise<void> {
    const [run, { channel, ts }] = [view.request.id, card];
    try {
      const file = Buffer.from(toCsv(await readAttachment(this.bot, run, digest)));
      await this.bot.uploads.filesUploadV2({ channel_id: channel, thread_ts: ts, filename: name, title, file });
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError) throw error;
      const cause = isSlackError(error, ['missing_scope'])
        ? 'the Slack app lacks the scope files:write'
        : String(error);
      const blocks = sections([
        `${code(name)} could not be attached: ${text(cause)}. ${code(`dbabot show ${run} --json`)} prints it.`,
      ]);
      await this.reply(view, { key: digest, text: fallbackText(blocks), blocks }, card);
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
}
