/** Users and their roles. Nothing here reads a password or its hash. */

import type { MongoReader } from './connection.js';

interface Named {
  name: string;
  at: string;
}

/** Each database in which there is a user of this name. */
export async function readDatabasesOf(reader: MongoReader, user: string): Promise<string[]> {
  const users = await reader.readAll<{ db: string }>('admin', {
    find: 'system.users',
    filter: { user },
    projection: { db: 1 },
  });
  return users.map(({ db }) => db);
}

export async function hasRole(reader: MongoReader, account: Named, { name, at }: Named): Promise<boolean> {
  type Answer = { users: { roles: { role: string; db: string }[] }[] };
  const { users } = await reader.read<Answer>('admin', { usersInfo: { user: account.name, db: account.at } });
  return users.some(({ roles }) => roles.some(({ role, db }) => role === name && db === at));
}

/** Nothing for a role that does not exist. */
export async function readPrivilegesOf(reader: MongoReader, { name, at }: Named): Promise<Privilege[] | undefined> {
  type Answer = {
    roles: { inheritedPrivileges: { resource: { db?: string; collection?: string }; actions: string[] }[] }[];
  };
  const { roles } = await reader.read<Answer>('admin', { rolesInfo: { role: name, db: at }, showPrivileges: true });
  return roles[0]?.inheritedPrivileges.map(({ resource: { db, collection }, actions }) => ({
    on: db === undefined ? 'the cluster' : `${db || '*'}.${collection || '*'}`,
    actions,
  }));
}

export interface Privilege {
  on: string;
  actions: string[];
}
