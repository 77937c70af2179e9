import type { MongoReader } from './connection.js';
import type { Collection } from './storage.js';

interface Resource {
  anyResource?: boolean;
  cluster?: boolean;
  db?: string;
  collection?: string;
  system_buckets?: string;
}

export const PAST_MONGOS = 'issueDirectShardOperations';

/** From 8.0 on, a shard answers only mongos without it. */
export const toReachShard = ({ shard, version }: { shard?: string; version: string }): string[] =>
  shard && Number.parseInt(version, 10) >= 8 ? [PAST_MONGOS] : [];

/** What the logged-in account may do. */
export class Privileges {
  constructor(private readonly granted: { resource: Resource; actions: string[] }[]) {}

  static async read(reader: MongoReader): Promise<Privileges> {
    const { authInfo } = await reader.read<{ authInfo: { authenticatedUserPrivileges: Privileges['granted'] } }>(
      'admin',
      { connectionStatus: 1, showPrivileges: true },
    );
    return new Privileges(authInfo.authenticatedUserPrivileges);
  }

  onCluster(action: string): boolean {
    return this.allows(action, ({ cluster }) => cluster === true);
  }

  onCollection(action: string, { db, collection, timeSeries }: Collection): boolean {
    // An empty name stands for every name.
    const covers = (pattern: string | undefined, name: string): boolean => pattern === '' || pattern === name;
    const named = (resource: Resource): string | undefined =>
      resource.collection ?? (timeSeries ? resource.system_buckets : undefined);
    return this.allows(action, (resource) => covers(resource.db ?? '', db) && covers(named(resource), collection));
  }

  private allows(action: string, on: (resource: Resource) => boolean): boolean {
    return this.granted.some(
      ({ resource, actions }) =>
        (actions.includes(action) || actions.includes('anyAction')) && (resource.anyResource || on(resource)),
    );
  }
}
