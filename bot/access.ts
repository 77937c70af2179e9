import type { WebClient } from '@slack/web-api';
import { LRUCache } from 'lru-cache';
import type { Person } from '../workflows/contract/request.js';
import { type ClusterPolicy, Denied, type Role } from '../workflows/policy/rules.js';
import { groupReader } from './groups.js';

export const ANY_ROLE: Role[] = ['viewer', 'operator', 'approver', 'breakGlass'];

const NAME_CACHE_MS = 3_600_000;

type Someone = Pick<Person, 'id'>;

/** Who people are, and what they may do. */
export class Access {
  private readonly membersOf: (group: string) => Promise<string[]>;
  private readonly names: LRUCache<string, string>;

  constructor(
    private readonly slack: WebClient,
    private readonly onGroup: (group: string, members: string[]) => void,
  ) {
    this.membersOf = groupReader(slack);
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

  /** Never cached, since people travel. */
  async zoneOf({ id }: Someone): Promise<string | undefined> {
    return (await this.slack.users.info({ user: id }).catch(() => undefined))?.user?.tz;
  }

  /** One of the roles, on every one of the clusters. */
  async require(
    person: Someone,
    clusters: ClusterPolicy[],
    roles: Role[],
    subject: Denied['subject'] = {},
  ): Promise<void> {
    for (const cluster of clusters) {
      const { granted, unread } = await this.look(person, cluster, roles);
      if (granted) continue;
      const needed = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(
        roles.filter((role) => role !== 'breakGlass'),
      );
      const remedy = unread
        ? `Slack would not list the members of the user group ${unread}; try again shortly.`
        : "Roles are set in dbabot's config.";
      throw new Denied(`That needs the ${needed} role on ${cluster.name}. ${remedy}`, {
        cluster: cluster.name,
        ...subject,
      });
    }
  }

  /** The clusters on which the person has one of the roles. */
  async holding(person: Someone, clusters: ClusterPolicy[], roles: Role[]): Promise<ClusterPolicy[]> {
    const looks = await Promise.all(clusters.map((cluster) => this.look(person, cluster, roles)));
    return clusters.filter((_, index) => looks[index]?.granted);
  }

  async visible(person: Someone, clusters: ClusterPolicy[]): Promise<ClusterPolicy[]> {
    const visible = await this.holding(person, clusters, ANY_ROLE);
    if (visible.length === 0) throw new Denied("You have no role on any cluster. Roles are set in dbabot's config.");
    return visible;
  }

  private async look(
    person: Someone,
    cluster: ClusterPolicy,
    roles: Role[],
  ): Promise<{ granted: boolean; unread?: string }> {
    const holders = roles.flatMap((role) => cluster.roles[role]);
    if (holders.includes(person.id)) return { granted: true };
    let unread: string | undefined;
    for (const group of new Set(holders.filter((id) => id.startsWith('S')))) {
      const members = await this.membersOf(group).catch(() => undefined);
      if (members) this.onGroup(group, members);
      if (members?.includes(person.id)) return { granted: true };
      if (!members) unread = group;
    }
    return { granted: false, unread };
  }
}
