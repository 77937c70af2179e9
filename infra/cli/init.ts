import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { parseDocument, type YAMLMap } from 'yaml';
import { toolSeries } from '../../runbooks/mysql/lib/data-account.js';
import { nameMembers } from '../config/uri.js';
import { mongoDataGrants, mongoGrants, mysqlDataGrants, mysqlGrants, mysqlShellGrants } from '../grants.js';
import { packagePath } from '../paths.js';
import type { Discovered, DiscoveryFlags } from './discover.js';
import type { Options } from './read-commands.js';

export interface InitFlags extends Options, Omit<DiscoveryFlags, 'from'> {
  mysql: string;
  from?: string;
}

interface File {
  text: string;
  secret?: boolean;
}

const shipped = (name: string): File => ({ text: readFileSync(packagePath('infra', name), 'utf8') });
const secret = (text: string): File => ({ text, secret: true });
/** Within the 32 characters that a replication password may have, and strong by MySQL's validate_password. */
const newPassword = (): string => `${randomBytes(18).toString('base64url')}-aZ9`;

function starterFiles(configName: string, mysqlSeries: string): Record<string, File> {
  const passwords = {
    dbabot: newPassword(),
    repl: newPassword(),
    mongo: newPassword(),
    data: newPassword(),
    mongoData: newPassword(),
    shell: newPassword(),
  };
  return {
    [configName]: shipped('dbabot.example.yaml'),
    'dbabot.schema.json': shipped('dbabot.schema.json'),
    'slack-manifest.yaml': shipped('slack-manifest.yaml'),
    'secrets/.gitignore': { text: '*\n' },
    'secrets/slack-bot-token': secret(''),
    'secrets/slack-app-token': secret(''),
    'secrets/mysql-password': secret(`${passwords.dbabot}\n`),
    'secrets/mysql-repl-password': secret(`${passwords.repl}\n`),
    'secrets/mongodb-password': secret(`${passwords.mongo}\n`),
    'secrets/mysql-grants.sql': secret(mysqlGrants(mysqlSeries, passwords)),
    'secrets/mysql-grants-mariadb.sql': secret(mysqlGrants('MariaDB', passwords)),
    'secrets/mongodb-grants.js': secret(mongoGrants(passwords.mongo)),
    'secrets/mysql-data-password': secret(`${passwords.data}\n`),
    'secrets/mongodb-data-password': secret(`${passwords.mongoData}\n`),
    'secrets/mysql-grants-data.sql': secret(mysqlDataGrants(passwords.data)),
    'secrets/mysql-shell-password': secret(`${passwords.shell}\n`),
    'secrets/mysql-grants-shell.sql': secret(mysqlShellGrants(passwords.shell)),
    'secrets/mongodb-grants-data.js': secret(mongoDataGrants(passwords.mongoData)),
  };
}

/** The example, with the cluster that was found in place of its own. */
function configOf({ name, engine, addresses }: Discovered, { tls, ca, cert, key }: InitFlags): File {
  const document = parseDocument(shipped('dbabot.example.yaml').text);
  const example = document.getIn(['clusters', 'orders']);
  const login = { engine, members: {}, user: 'dbabot', password: `\${file:secrets/${engine}-password}` };
  const cluster = (engine === 'mysql' ? example : document.createNode(login)) as YAMLMap;
  // A guess at the hosts' memory would let a resize take too much of it.
  cluster.delete('memory');
  cluster.set('members', nameMembers(addresses));
  cluster.set('tls', tls);
  for (const [option, file] of Object.entries({ ca, cert, key })) if (file) cluster.set(option, resolve(file));
  document.set('clusters', document.createNode({ [name.replace(/[^\w.-]/g, '-').slice(0, 40)]: cluster }));
  return { text: document.toString({ lineWidth: 0 }) };
}

export async function init(flags: InitFlags): Promise<void> {
  const { config, from, json } = flags;
  const found = from === undefined ? undefined : await (await import('./discover.js')).discover({ ...flags, from });
  const mysql = found?.engine === 'mysql' ? toolSeries(found.version) : flags.mysql;
  const at = (name: string): string => join(dirname(config), name);
  const files = Object.entries({
    ...starterFiles(basename(config), mysql),
    ...(found && { [basename(config)]: configOf(found, flags) }),
  });
  const taken = files.map(([name]) => at(name)).filter((path) => existsSync(path));
  if (taken.length > 0)
    throw new Error(
      `Nothing was written, so as not to replace ${taken.join(', ')}. Name another folder with --config FOLDER/dbabot.yaml.`,
    );

  mkdirSync(dirname(config), { recursive: true });
  mkdirSync(at('secrets'), { recursive: true, mode: 0o700 });
  for (const [name, file] of files)
    writeFileSync(at(name), file.text, { flag: 'wx', mode: file.secret ? 0o600 : 0o644 });
  const flag = config === 'dbabot.yaml' ? '' : ` --config ${config}`;
  for (const note of found?.notes ?? []) console.error(note);
  const members = found
    ? `The members are ${found.addresses.join(', ')}. Put the Slack IDs of your people`
    : 'Put your members, and the Slack IDs of your people,';
  const next = `Wrote ${config} and the files beside it. Next:

1. Create a Slack app from ${at('slack-manifest.yaml')} at https://api.slack.com/apps, and install it.
   Put its bot token into ${at('secrets/slack-bot-token')}, and an app-level token with the
   scope connections:write into ${at('secrets/slack-app-token')}. Then /invite @dbabot to your channel.
2. Create dbabot's accounts, on the primary. Read the files first. Their passwords are new and random.
   MySQL ${mysql}:  mysql -u root -p < ${at('secrets/mysql-grants.sql')}
   MongoDB:    mongosh -u root ${at('secrets/mongodb-grants.js')}
   The two files with -data in their names are only for backups, recovery, imports and your own runbooks.
   The one with -shell is only for an InnoDB ReplicaSet.
3. ${members} into ${config}.
4. dbabot doctor${flag}
5. dbabot start${flag}`;
  console.log(json ? JSON.stringify({ files: files.map(([name]) => at(name)) }, null, 2) : next);
}
