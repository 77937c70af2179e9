import { randomUUID } from 'node:crypto';
import type { KnownBlock } from '@slack/types';
import type { WebClient } from '@slack/web-api';
import { rootCause } from '@temporalio/common';
import { UsageError } from '../runbooks/resolve.js';
import type { RunControl } from '../workflows/client/run-control.js';
import type { RunReader } from '../workflows/client/run-reader.js';
import type { Person } from '../workflows/contract/request.js';
import { Denied } from '../workflows/policy/rules.js';
import type { Access } from './access.js';
import { sendFile } from './files.js';
import { channelLink, code, context, paginate, sections, text } from './render/blocks.js';
import { renderUsageError } from './render/help.js';
import { toPlainText } from './render/plain-text.js';
import type { BotSettings } from './settings.js';

export interface Bot extends BotSettings {
  api: WebClient;
  /** With time for a large file. */
  uploads: WebClient;
  access: Access;
  reader: RunReader;
  control: RunControl;
}

/** One command or button press. */
export interface Conversation {
  bot: Bot;
  person: Person;
  channel: string;
  /** A word ahead of the answer, for at most two. */
  meanwhile(line: string): Promise<unknown>;
}

/** Slack accepts five replies to one request. */
const MAX_REPLIES = 5;

export interface Caller {
  user: string;
  handle?: string;
  channel: string;
  /** What was tried, in words that are safe to record. */
  attempt: string;
  reply(blocks: KnownBlock[]): Promise<unknown>;
}

/** Handles a request that has been acknowledged. Whatever happens, the person gets a private answer. */
export async function converse(
  bot: Bot,
  from: Caller,
  handle: (conversation: Conversation) => Promise<KnownBlock[]>,
): Promise<void> {
  let repliesLeft = MAX_REPLIES;
  const conversation: Conversation = {
    bot,
    channel: from.channel,
    person: await bot.access.identify(from.user, from.handle),
    meanwhile(line) {
      repliesLeft -= 1;
      return from.reply([context(text(line))]);
    },
  };
  const blocks = await handle(conversation).then(
    (answer) => {
      bot.onHandled('done');
      return answer;
    },
    (error: unknown) => explain(conversation, from.attempt, error),
  );
  const pages = paginate(blocks);
  if (pages.length > repliesLeft)
    pages.splice(repliesLeft - 1, Infinity, [context(await sendWhole(conversation, blocks))]);
  for (const page of pages) await from.reply(page);
}

async function sendWhole({ bot, person }: Conversation, blocks: KnownBlock[]): Promise<string> {
  const file = Buffer.from(`${toPlainText(blocks)}\n`);
  try {
    await sendFile(bot, person.id, { filename: 'dbabot-answer.txt', title: 'all the lines of the answer', file });
    return 'There is more than Slack will take here, so dbabot has sent you all of it as a file, in a direct message.';
  } catch (err) {
    bot.log.warn({ err }, 'A long answer could not be sent as a file');
    return 'There is more than Slack will take, and it did not take a file. The dbabot command line prints all of it.';
  }
}

async function explain({ bot, person, channel }: Conversation, attempt: string, error: unknown): Promise<KnownBlock[]> {
  bot.onHandled(error instanceof UsageError ? 'usage' : error instanceof Denied ? 'denied' : 'failed');
  if (error instanceof UsageError) return renderUsageError(error, bot.slack.command);
  if (error instanceof Denied) {
    bot.log.info({ ...error.subject, person: person.id, attempt }, `Refused: ${error.message}`);
    const entry = { key: `denied/${randomUUID()}`, at: new Date().toISOString(), kind: 'denied', actor: person };
    await bot.audit
      .append({
        ...entry,
        ...error.subject,
        summary: `${person.name} was refused ${attempt}: ${error.message}`,
        data: { attempt, channel },
      })
      .catch((err: unknown) => bot.log.error({ err, person, attempt }, 'A denial could not be recorded'));
    return sections([[`⛔ ${text(error.message)}`, ...error.channels.map(channelLink)].join(' ')]);
  }
  bot.log.error({ err: error, attempt }, 'A request failed');
  return sections([
    `⚠️ dbabot got no clear answer: ${text((error instanceof Error && rootCause(error)) || String(error))}`,
    `Temporal or the worker may be down, and the request may still take effect. Look at ${code(`${bot.slack.command} runs`)}; sending it again is safe.`,
  ]);
}
