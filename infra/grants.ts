/** The one source of dbabot's database privileges: `init` writes them out, the lab applies them, `doctor` checks them. */
import { readFileSync } from 'node:fs';
import { PAST_MONGOS } from '../adapters/mongodb/privileges.js';
import { isMariadb } from '../adapters/mysql/version.js';
import { packagePath } from './paths.js';

export interface MysqlGrant {
  privilege: string;
  scope: string;
  /** The first sentence of the comment above it. */
  purpose: string;
  optional: boolean;
}

export interface MongoPrivilege {
  resource: { cluster?: boolean; db?: string; collection?: string; system_buckets?: string };
  actions: string[];
}

const shipped = (name: string): string => readFileSync(packagePath('infra', name), 'utf8');

function templateFor(version: string): string {
  if (isMariadb(version)) return shipped('mysql-grants-mariadb.sql');
  const template = shipped('mysql-grants.sql');
  return version.startsWith('8.0') ? template.replace('GRANT SET_ANY_DEFINER', 'GRANT SET_USER_ID') : template;
}

/** The passwords are generated ones, which need no escaping. */
export const mysqlGrants = (version: string, passwords: { dbabot: string; repl: string }): string =>
  templateFor(version).replace('<dbabot password>', passwords.dbabot).replace('<repl password>', passwords.repl);

export const mysqlDataGrants = (password: string): string =>
  shipped('mysql-grants-data.sql').replace('<data password>', password);

export const mysqlShellGrants = (password: string): string =>
  shipped('mysql-grants-shell.sql').replace('<shell password>', password);

export const listMysqlGrants = (version: string): MysqlGrant[] =>
  templateFor(version)
    .split(/\r?\n\r?\n/)
    .flatMap((paragraph) => {
      const [, purpose = ''] = /^-- (.+?)(?:\.\s|$)/m.exec(paragraph) ?? [];
      return [...paragraph.matchAll(/^GRANT (.+) ON (\S+) TO 'dbabot'/gm)].flatMap(([, list = '', scope = '']) =>
        list
          .split(/, (?![^(]*\))/)
          .map((privilege) => ({ privilege, scope, purpose, optional: /^(Only|Optional)/.test(purpose) })),
      );
    });

export const mongoRole = (): { privileges: MongoPrivilege[] } => JSON.parse(shipped('mongodb-role.json'));

/** Only `queries`, and `kill` of an idle transaction, need these. */
export const OPTIONAL_MONGO_ACTIONS = ['getLog', 'killAnySession'];

export const mongoCommands = (password: string): object[] => [
  mongoRole(),
  { createUser: 'dbabot', pwd: password, roles: ['dbabot'] },
];

/** The roles are MongoDB's own. They do not drop a restore or an index, count its uses, or end a user's sessions. */
export const mongoDataCommands = (password: string): object[] => [
  {
    createRole: 'dbabot_data',
    roles: ['backup', 'restore'],
    privileges: [
      { resource: { db: '', collection: '' }, actions: ['dropDatabase', 'dropIndex', 'indexStats'] },
      { resource: { cluster: true }, actions: ['killAnySession'] },
    ],
  },
  { createUser: 'dbabot_data', pwd: password, roles: ['dbabot_data'] },
];

const script = (role: string, commands: object[]): string[] => [
  '// Run this with mongosh on the primary, or on the primary of each shard.',
  "const admin = db.getSiblingDB('admin');",
  ...commands.map((command) => `admin.runCommand(${JSON.stringify(command, null, 2)});`),
  '// On a shard of version 8.0 or later, this too:',
  `// admin.grantPrivilegesToRole('${role}', [{ resource: { cluster: true }, actions: ['${PAST_MONGOS}'] }]);`,
  '',
];

export const mongoDataGrants = (password: string): string =>
  [
    '// Only for backups, verify-data, indexes and grant-access: the account that reads and writes documents.',
    ...script('dbabot_data', mongoDataCommands(password)),
  ].join('\n');

export const mongoGrants = (password: string): string =>
  ["// dbabot's role and user.", ...script('dbabot', mongoCommands(password))].join('\n');
