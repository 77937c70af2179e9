/** Where the bot posts what everyone concerned should see. */
import type { KnownBlock } from '@slack/types';
import { WebAPIPlatformError } from '@slack/web-api';
import { clustersOf, type RunRequest } from '../workflows/contract/request.js';
import type { Bot } from './conversation.js';
import { fallbackText } from './render/plain-text.js';

export const NOWHERE_TO_POST =
  'dbabot cannot post a card here for others to approve. Use a channel that it is in (/invite @dbabot), or set slack.channel in its config.';

/** Slack's own trouble, which says nothing of the request or the token. */
export const SLACKS_TROUBLE = [
  ...['internal_error', 'fatal_error', 'service_unavailable', 'request_timeout', 'ratelimited', 'rate_limited'],
  ...['org_login_required', 'team_added_to_org'],
];

/** Someone will renew the token. Any other refusal would be given again and again. */
const PASSING = [
  ...SLACKS_TROUBLE,
  ...['invalid_auth', 'not_authed', 'token_expired', 'token_revoked', 'account_inactive', 'accesslimited'],
];

/** Slack's code, if trying again would not help. */
export const lastingRefusal = (error: unknown): string | undefined =>
  error instanceof WebAPIPlatformError && !PASSING.includes(error.data.error) ? error.data.error : undefined;

export const isDirectMessage = (channel: string): boolean => channel.startsWith('D');

export const isSlackError = (error: unknown, codes?: string[]): boolean =>
  error instanceof WebAPIPlatformError && (!codes || codes.includes(error.data.error));

/** In the order in which to try them. The configured channel stands in only where the clusters' policies allow it. */
export function channelsFor(bot: Bot, request: Pick<RunRequest, 'cluster' | 'fleet' | 'channel'>): string[] {
  const policies = bot.clusters.filter(({ name }) => clustersOf(request).includes(name));
  const { channel: configured = '' } = bot.slack;
  const allowed = policies.every(({ channels }) => channels.length === 0 || channels.includes(configured));
  return [...new Set([request.channel, allowed ? configured : ''])].filter((it) => it && !isDirectMessage(it));
}

/** Posts in the first of the channels that will have it. Returns whether one did. */
export async function announce(
  { api, log }: Bot,
  channels: (string | undefined)[],
  blocks: KnownBlock[],
): Promise<boolean> {
  for (const channel of new Set(channels)) {
    if (!channel || isDirectMessage(channel)) continue;
    try {
      await api.chat.postMessage({ channel, text: fallbackText(blocks), blocks, unfurl_links: false });
      return true;
    } catch (err) {
      log.warn({ err, channel }, 'An announcement could not be posted');
    }
  }
  return false;
}
