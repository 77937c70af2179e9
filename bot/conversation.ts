import { randomUUID } from 'node:crypto';
import type { RespondFn } from '@slack/bolt';
import type { KnownBlock } from '@slack/types';
import { rootCause } from '@temporalio/common';
import { UsageError } from '../runbooks/registry.js';
import type { Person } from '../workflows/contract.js';
import { type Access, Denied } from './access.js';
import { context, paginate, sections, text } from './render/blocks.js';
import { renderUsageError } from './render/help.js';
import { fallbackText } from './render/plain-text.js';
import type { RunControl } from './run-control.js';
import type { RunReader } from './run-reader.js';
import type { BotSettings, ClusterPolicy } from './settings.js';

export interface Bot extends BotSettings {
  access: Access;
  reader: RunReader;
  control: RunControl;
}

/** One command or button press. */
export interface Conversation {
  bot: Bot;
  person: Person;
  channel: string;
}

/** Slack accepts five replies to one request. */
const MAX_REPLIES = 5;

export function policyOf(bot: Bot, cluster: string): ClusterPolicy {
  const policy = bot.clusters.find(({ name }) => name === cluster);
  if (!policy) throw new Denied(`${cluster} is no longer in dbabot's config.`, { cluster });
  return policy;
}

/** Handles a request that has been acknowledged. Whatever happens, the person gets a private answer. */
export async function converse(
  bot: Bot,
  from: { user: string; handle?: string; channel: string; attempt: string; respond: RespondFn },
  handle: (conversation: Conversation) => Promise<KnownBlock[]>,
): Promise<void> {
  const conversation = { bot, channel: from.channel, person: await bot.access.identify(from.user, from.handle) };
  const blocks = await handle(conversation).then(
    (answer) => {
      bot.onHandled('done');
      return answer;
    },
    (error: unknown) => explain(conversation, from.attempt, error),
  );
  const pages = paginate(blocks);
  if (pages.length > MAX_REPLIES) {
    pages.splice(MAX_REPLIES - 1, Infinity, [
      context('There is more than Slack will take. The dbabot command line prints all of it.'),
    ]);
  }
  for (const page of pages) {
    await from.respond({ response_type: 'ephemeral', replace_original: false, text: fallbackText(page), blocks: page });
  }
}

async function explain({ bot, person, channel }: Conversation, attempt: string, error: unknown): Promise<KnownBlock[]> {
  bot.onHandled(error instanceof UsageError ? 'usage' : error instanceof Denied ? 'denied' : 'failed');
  if (error instanceof UsageError) return renderUsageError(error);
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
    return sections([`⛔ ${text(error.message)}`]);
  }
  bot.log.error({ err: error, attempt }, 'A request failed');
  return sections([
    `⚠️ dbabot got no clear answer: ${text((error instanceof Error && rootCause(error)) || String(error))}`,
    'Temporal or the worker may be down, and the request may still take effect. Look at `/dba runs`; sending it again is safe.',
  ]);
}
