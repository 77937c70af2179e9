import type { WebClient } from '@slack/web-api';
import { LRUCache } from 'lru-cache';
import type { Person } from '../workflows/contract.js';
import type { ClusterPolicy, Role } from './settings.js';

export const ANY_ROLE: Role[] = ['viewer', 'operator', 'approver'];

/** Someone may not do what they asked. The message is for them, and goes into the audit trail. */
export class Denied extends Error {
  constructor(
    message: string,
    readonly subject: { cluster?: string; run?: string; runbook?: string } = {},
  ) {
    super(message);
  }
}

/** Slack allows about 20 group look-ups a minute. Someone who is removed from a group keeps its role this long. */
const GROUP_CACHE_MS = 30_000;
const NAME_CACHE_MS = 3_600_000;

/** Who people are, and what they may do. */
export class Access {
  private readonly groups: LRUCache<string, string[]>;
  private readonly names: LRUCache<string, string>;

  constructor(slack: WebClient) {
    this.groups = new LRUCache({
      max: 1000,
      ttl: GROUP_CACHE_MS,
      fetchMethod: async (usergroup) => (await slack.usergroups.users.list({ usergroup })).users ?? [],
    });
    this.names = new LRUCache({
      max: 10_000,
      ttl: NAME_CACHE_MS,
      fetchMethod: async (id) => {
        const { user } = await slack.users.info({ user: id });
        return user?.real_name || user?.profile?.real_name || user?.name;
      },
    });
  }

  /** The handle that came with the request serves when Slack will not give the full name. */
  async identify(id: string, handle?: string): Promise<Person> {
    return { id, name: (await this.names.fetch(id).catch(() => undefined)) ?? handle ?? id };
  }

  async require(person: Person, cluster: ClusterPolicy, roles: Role[], subject: Denied['subject'] = {}): Promise<void> {
    const { granted, unread } = await this.look(person, cluster, roles);
    if (granted) return;
    const needed = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(roles);
    const remedy = unread
      ? `Slack would not list the members of the user group ${unread}; try again shortly.`
      : "Roles are set in dbabot's config.";
    throw new Denied(`That needs the ${needed} role on ${cluster.name}. ${remedy}`, {
      cluster: cluster.name,
      ...subject,
    });
  }

  async visible(person: Person, clusters: ClusterPolicy[]): Promise<ClusterPolicy[]> {
    const looks = await Promise.all(clusters.map((cluster) => this.look(person, cluster, ANY_ROLE)));
    const visible = clusters.filter((_, index) => looks[index]?.granted);
    if (visible.length === 0) throw new Denied("You have no role on any cluster. Roles are set in dbabot's config.");
    return visible;
  }

  private async look(
    person: Person,
    cluster: ClusterPolicy,
    roles: Role[],
  ): Promise<{ granted: boolean; unread?: string }> {
    const holders = roles.flatMap((role) => cluster.roles[role]);
    if (holders.includes(person.id)) return { granted: true };
    let unread: string | undefined;
    for (const group of new Set(holders.filter((id) => id.startsWith('S')))) {
      const members = await this.groups.fetch(group).catch(() => undefined);
      if (members?.includes(person.id)) return { granted: true };
      if (!members) unread = group;
    }
    return { granted: false, unread };
  }
}
