import { z } from 'zod';
import type { Address } from '../../adapters/address.js';
import { Secret } from '../../adapters/secret.js';
import { parseSize } from '../../adapters/units.js';
import { nearest } from '../../runbooks/nearest.js';
import { durationSchema, parsed } from '../../runbooks/parameters.js';

// The file is read with every value as text, so that a password such as 0123 or "no" stays as it was written.
// Each message here completes the sentence "expected ...".

function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? JSON.stringify(keys) : `a section with keys such as ${keys[0]}`,
  });
}

/** The keys that a section allows travel in its error message. */
export function describeUnknownKey(key: string, message: string): string {
  const keys = JSON.parse(message) as string[];
  return `unknown key. Did you mean ${nearest(key, keys)}? Expected one of: ${keys.join(', ')}`;
}

const text = (what: string): z.ZodString => z.string({ error: what }).min(1, { error: what });
const secret = (what: string): z.ZodType<Secret, string> => text(what).transform((value) => new Secret(value));
const password = z.string({ error: 'a password' }).transform((value) => new Secret(value));
const flag = z.stringbool({ error: 'true or false' });

function oneOf<const Values extends readonly [string, ...string[]]>(
  ...values: Values
): z.ZodType<Values[number], string> {
  const error = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(values);
  return z.string({ error }).toLowerCase().pipe(z.enum(values, { error }));
}

const parsePort = (value: string): number | undefined =>
  /^\d{1,5}$/.test(value) && Number(value) >= 1 && Number(value) <= 65535 ? Number(value) : undefined;

export function parseAddress(value: string, defaultPort: number): Address | undefined {
  const [, bracketed, plain, port] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(value) ?? [];
  const host = bracketed ?? plain;
  const number = port === undefined ? defaultPort : parsePort(port);
  return host && number ? { host, port: number } : undefined;
}

const address = (defaultPort: number): z.ZodType<Address, string> =>
  parsed(`an address such as db1.example.com:${defaultPort} or "[::1]:${defaultPort}"`, (value) =>
    parseAddress(value, defaultPort),
  );

const size = parsed('a size with its unit, such as 64G', parseSize);

function named<Value extends z.ZodType>(what: string, value: Value): z.ZodType<Record<string, z.output<Value>>> {
  const rule = 'a name of up to 40 letters, digits, dots, dashes and underscores that starts with a letter or digit';
  return z
    .record(z.string().regex(/^[a-z0-9][\w.-]{0,39}$/i), value, {
      error: (issue) => (issue.code === 'invalid_key' ? rule : `${what} by name`),
    })
    .refine((entries) => Object.keys(entries).length > 0, { error: `${what} by name` })
    .refine(
      (entries) => new Set(Object.keys(entries).map((name) => name.toLowerCase())).size === Object.keys(entries).length,
      {
        error: 'names that differ in more than letter case',
      },
    );
}

const SLACK_ID = 'a Slack user ID (U…) or user-group ID (S…), not a name';
const people = z.preprocess(
  (value) => (typeof value === 'string' ? value.split(/[\s,]+/).filter(Boolean) : value),
  z.array(z.string({ error: SLACK_ID }).regex(/^[UWS][A-Z0-9_]+$/, { error: SLACK_ID }), {
    error: 'a list of Slack IDs',
  }),
);
const roles = section({ viewer: people.optional(), operator: people.optional(), approver: people.optional() });
const approvalTimeout = durationSchema('1s', '7d');

const mysqlMember = z.preprocess(
  (value) => (typeof value === 'string' ? { address: value } : value),
  section({
    address: address(3306),
    replicationAddress: address(3306).optional(),
    promotable: flag.default(true),
    memory: size.optional(),
  }),
);

const mysqlCluster = section({
  engine: oneOf('mysql'),
  members: named('members', mysqlMember),
  user: text('a user name'),
  password,
  replication: section({ user: text('a user name'), password }).optional(),
  tls: oneOf('verify', 'required', 'off').default('verify'),
  ca: text('the name of a PEM file').optional(),
  memory: size.optional(),
  maxLag: durationSchema('1s', '1h').prefault('5s'),
  roles: roles.optional(),
  approvalTimeout: approvalTimeout.optional(),
});

const slack = section({
  mode: oneOf('socket', 'http').default('socket'),
  botToken: secret('a bot token (xoxb-…)'),
  appToken: secret('an app-level token (xapp-…)').optional(),
  signingSecret: secret("the app's signing secret").optional(),
  host: text('an address to listen on').default('127.0.0.1'),
  port: parsed('a port from 1 to 65535', parsePort).default(3000),
  channel: parsed('a channel ID (C…), not a name', (value) =>
    /^[CG][A-Z0-9_]+$/.test(value) ? value : undefined,
  ).optional(),
  apiUrl: z.url({ protocol: /^https?$/, error: 'an http or https URL' }).optional(),
}).superRefine((value, context) => {
  const key = value.mode === 'socket' ? 'appToken' : 'signingSecret';
  if (!value[key])
    context.addIssue({ code: 'custom', path: [key], message: `a value, since the mode is ${value.mode}` });
});

export const configSchema = section({
  dataDir: text('a folder').default('./data'),
  signingKey: text('a key')
    .transform((value) => new Secret(value))
    .refine((key) => key.reveal().length >= 32, { error: 'at least 32 characters' })
    .optional(),
  logLevel: oneOf('debug', 'info', 'warn', 'error').default('info'),
  slack: slack.optional(),
  temporal: section({
    address: address(7233).optional(),
    namespace: text('a namespace').default('default'),
    tls: flag.optional(),
    apiKey: secret('an API key').optional(),
  }).prefault({}),
  roles: roles.prefault({}),
  approvalTimeout: approvalTimeout.prefault('30min'),
  clusters: named('clusters', mysqlCluster),
});

export type ConfigFile = z.output<typeof configSchema>;
