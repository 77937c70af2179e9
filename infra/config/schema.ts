import { z } from 'zod';
import { Secret } from '../../adapters/secret.js';
import { LONGEST_ACCESS } from '../../runbooks/kit/access/grant.js';
import type { EngineName } from '../../runbooks/kit/cluster.js';
import { durationSchema, parsed } from '../../runbooks/kit/parameters.js';
import { OPEN_VARIABLE, parseOpenVariable } from '../../runbooks/mysql/lib/variables.js';
import { RULE_NAMES } from '../../runbooks/reports/checkup/index.js';
import { parseWeeklyTime } from '../../workflows/policy/weekly.js';
import { auditSection } from './audit.js';
import { command, hooksSection } from './hooks.js';
import { channel, labels, logins, perRunbook, policy } from './policy.js';
import { proxysqlSection } from './proxysql.js';
import { backupsSection, importsSection, ownBackupsSection, programFolders, scratchSection } from './storage.js';
import {
  address,
  flag,
  listOf,
  matching,
  named,
  oneOf,
  password,
  pemFiles,
  secret,
  section,
  size,
  text,
  transport,
  wholeNumber,
  withShorthand,
} from './values.js';
import { ownWatchSection, watchSection } from './watch.js';

const listeningHost = text('an address to listen on').default('127.0.0.1');
const port = wholeNumber('a port', 1, 65535);

/** A section, or only its address. */
const member = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  // Without its quotes, YAML reads [::1] as a list. As text, it is then refused with the advice for IPv6.
  withShorthand((value) => ({ address: typeof value === 'string' ? value : '' }), section(shape), { lists: true });

const mysqlMember = member({
  address: address(3306),
  replicationAddress: address(3306).optional(),
  proxyAddress: address(3306).optional(),
  adminPort: port.optional(),
  promotable: flag.default(true),
  memory: size.optional(),
});

const checkup = (engine: EngineName): z.ZodType<{ silence: string[] }> =>
  section({ silence: listOf('rules', oneOf(...(RULE_NAMES[engine] as [string]))).default([]) }).prefault({});

const account = section({ user: text('a user name'), password }).optional();
const accessSection = z
  .record(z.string(), durationSchema('1s', LONGEST_ACCESS), {
    error: 'roles, each with its longest time, such as reader: 8h',
  })
  .default({});
const fileOnMembers = text("the name of a PEM file on the members' hosts").optional();
const BACKUP_HOOKS = ['backup', 'restoreBackup', 'deleteBackup'] as const;

const anyCluster = {
  user: text('a user name'),
  password,
  ...transport,
  labels,
  ...policy,
  perRunbook,
  data: account,
  access: accessSection,
  backups: ownBackupsSection.optional(),
  programs: programFolders.optional(),
  maxLockWait: durationSchema('1s', '1h').prefault('5s'),
  watch: ownWatchSection.optional(),
};

const mysqlCluster = section({
  engine: z.literal('mysql'),
  topology: oneOf('galera').optional(),
  members: named('members', mysqlMember),
  ...anyCluster,
  replication: section({ user: text('a user name'), password, cert: fileOnMembers, key: fileOnMembers }).optional(),
  adminPort: port.optional(),
  imports: importsSection.optional(),
  memory: size.optional(),
  hooks: hooksSection('drain', 'restore', 'route', 'fence', 'stop', 'start', 'inspect', 'copyTable', ...BACKUP_HOOKS),
  checkup: checkup('mysql'),
  variables: listOf('variables', parsed(OPEN_VARIABLE, parseOpenVariable)).default([]),
  endpoint: address(3306).optional(),
  proxysql: proxysqlSection.optional(),
  mysqlsh: section({
    command: command.prefault('mysqlsh'),
    user: text('a user name').optional(),
    password: password.optional(),
  }).prefault({}),
  maxLag: durationSchema('1s', '1h').prefault('5s'),
});

const mongoMembers = named(
  'members',
  member({ address: address(27017), replicationAddress: address(27017).optional() }),
);

const mongoCluster = section({
  engine: z.literal('mongodb'),
  uri: text('a connection string').optional(),
  members: mongoMembers.optional(),
  shards: named('shards', mongoMembers).optional(),
  ...anyCluster,
  user: anyCluster.user.optional(),
  password: password.optional(),
  authMechanism: oneOf('scram', 'x509').default('scram'),
  hooks: hooksSection('drain', 'restore', 'stop', 'wipe', 'start', 'inspect', ...BACKUP_HOOKS),
  checkup: checkup('mongodb'),
  authSource: text('the name of a database').default('admin'),
  maxLag: durationSchema('1s', '1h').prefault('10s'),
  maxOperationTime: durationSchema('1s', '24h').prefault('1min'),
  minOplogWindow: durationSchema('1s', '30d').prefault('1h'),
}).superRefine(({ members, shards, authMechanism, user, password, cert }, context) => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  if (authMechanism === 'x509') {
    if (cert === undefined) refuse('cert', 'the certificate to log in with, since authMechanism is x509');
    if (password) refuse('password', 'none, since authMechanism is x509');
  } else {
    if (user === undefined) refuse('user', 'a user name');
    if (!password) refuse('password', 'a password');
  }
  if (!members && !shards) refuse('members', 'members by name, or else shards or a uri');
  if (members && shards) refuse('shards', 'either members or shards, not both');
  const names = Object.values(shards ?? {}).flatMap((shard) => Object.keys(shard).map((name) => name.toLowerCase()));
  if (new Set(names).size < names.length) refuse('shards', 'member names that no two shards share');
});

const cluster = z.preprocess(
  (value) => {
    const { engine } = (value ?? {}) as { engine?: unknown };
    return typeof engine === 'string' ? { ...(value as object), engine: engine.toLowerCase() } : value;
  },
  z.discriminatedUnion('engine', [mysqlCluster, mongoCluster], {
    error: (issue) => (issue.code === 'invalid_union' ? 'mysql or mongodb' : 'a section with keys such as engine'),
  }),
);

const proxyUrl = z
  .url({ protocol: /^https?$/, error: 'a URL such as http://proxy.example.com:3128' })
  .transform((value) => new Secret(value))
  .optional();

const slashCommand = matching('a slash command in lower case, such as /dba', /^\/[a-z0-9_-]{1,31}$/).default('/dba');

/** The keys of `slack` that every role reads. */
export const slackForAll = z.object({ proxy: proxyUrl, command: slashCommand }).prefault({});

const slack = section({
  mode: oneOf('socket', 'http').default('socket'),
  botToken: secret('a bot token (xoxb-…)'),
  appToken: secret('an app-level token (xapp-…)').optional(),
  signingSecret: secret("the app's signing secret").optional(),
  host: listeningHost,
  port: port.default(3000),
  channel: channel.optional(),
  apiUrl: z.url({ protocol: /^https?$/, error: 'an http or https URL' }).optional(),
  proxy: proxyUrl,
  command: slashCommand,
}).superRefine((value, context) => {
  const key = value.mode === 'socket' ? 'appToken' : 'signingSecret';
  if (value[key] === undefined)
    context.addIssue({ code: 'custom', path: [key], message: `a value, since the mode is ${value.mode}` });
});

const temporal = section({
  address: address(7233).optional(),
  namespace: text('a namespace').default('default'),
  tls: flag.optional(),
  ...pemFiles,
  apiKey: secret('an API key').optional(),
}).refine(({ tls, ca }) => tls !== false || !ca, { path: ['ca'], error: 'no authority, since tls is false' });

export const configSchema = section({
  dataDir: text('a folder').default('./data'),
  signingKey: text('a key')
    .transform((value) => new Secret(value))
    .refine((key) => key.reveal().length >= 32, { error: 'at least 32 characters' })
    .optional(),
  logLevel: oneOf('debug', 'info', 'warn', 'error').default('info'),
  slack: slack.optional(),
  temporal: temporal.prefault({}),
  audit: auditSection.optional(),
  monitoring: section({ host: listeningHost, port }).optional(),
  ...policy,
  perRunbook,
  runbooks: listOf('files or folders', text('a file or a folder'), /,\s*/).default([]),
  logins,
  readiness: section({
    schedule: parsed('days, a time and a zone, such as "Mon-Fri 08:00 Europe/Berlin"', parseWeeklyTime),
    channel,
  }).optional(),
  watch: watchSection.optional(),
  backups: backupsSection.optional(),
  imports: importsSection.optional(),
  scratch: scratchSection.optional(),
  programs: programFolders.optional(),
  clusters: named('clusters', cluster),
});

export type ConfigFile = z.output<typeof configSchema>;
