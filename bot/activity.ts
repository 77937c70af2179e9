/** What the bot's activities have in common. */

import { WebAPIRateLimitedError, type WebClient } from '@slack/web-api';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { isSlackError } from './channels.js';

/** Temporal does the retrying, so that it survives the bot. Heartbeats tell the next attempt which replies are posted. */
export async function asActivity<Result>(work: () => Promise<Result>, replies?: string[]): Promise<Result> {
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

/** Slack may have posted the message, whose metadata has this ID, although an attempt saw no answer. */
export async function findEarlierPost(slack: WebClient, channel: string, id: string): Promise<string | undefined> {
  const { attempt, scheduledTimestampMs } = Context.current().info;
  if (attempt === 1) return undefined;
  const oldest = String(Math.floor(scheduledTimestampMs / 1000) - 60);
  try {
    const { messages = [] } = await slack.conversations.history({
      channel,
      oldest,
      include_all_metadata: true,
      limit: 200,
    });
    return messages.find(({ metadata }) => (metadata?.event_payload as { id?: string } | undefined)?.id === id)?.ts;
  } catch (error) {
    // Without the history scopes, a second message is better than none.
    if (isSlackError(error)) return undefined;
    throw error;
  }
}
