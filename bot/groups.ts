import type { WebClient } from '@slack/web-api';
import { LRUCache } from 'lru-cache';

/** Someone who is removed from a group keeps its role this long. */
const CACHE_MS = 30_000;

/** Slack allows about 20 look-ups a minute, so one brings all groups. A group that it leaves out is asked for alone. */
export function groupReader(slack: WebClient): (group: string) => Promise<string[]> {
  const cache = new LRUCache<string, Map<string, string[] | undefined>>({
    max: 1000,
    ttl: CACHE_MS,
    async fetchMethod(usergroup) {
      if (usergroup) return new Map([[usergroup, (await slack.usergroups.users.list({ usergroup })).users]]);
      const { usergroups = [] } = await slack.usergroups.list({ include_users: true });
      return new Map(usergroups.map(({ id = '', users }) => [id, users]));
    },
  });
  return async (group) =>
    (await cache.fetch('').catch(() => undefined))?.get(group) ?? (await cache.fetch(group))?.get(group) ?? [];
}
