/** The pieces that the config's schema is made of. */

import { z } from 'zod';
import type { Address } from '../../adapters/address.js';
import { Secret } from '../../adapters/secret.js';
import { parseSize } from '../../adapters/units.js';
import { didYouMean } from '../../runbooks/kit/nearest.js';
import { parsed } from '../../runbooks/kit/parameters.js';
import type { ConfigSource, Problem } from './source.js';

// The file is read with every value as text, so that a password such as 0123 or "no" stays as it was written.
// Each message here completes the sentence "expected ...".

export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? JSON.stringify(keys) : `a section with keys such as ${keys[0]}`,
  });
}

/** The keys that a section allows travel in its error message. */
export function describeUnknownKey(key: string, message: string): string {
  const keys = JSON.parse(message) as string[];
  return `unknown key.${didYouMean(key, keys)} Expected one of: ${keys.join(', ')}`;
}

/** For the JSON Schema: what a value may be, unless it comes from the environment or a file. */
const allowing = (allowed: object): { anyOf: object[] } => ({
  anyOf: [allowed, { type: 'string', pattern: '\\$\\{' }],
});

export const text = (what: string): z.ZodString => z.string({ error: what }).min(1, { error: what }).describe(what);
export const matching = (what: string, pattern: RegExp): z.ZodType<string, string> =>
  parsed(what, (value) => (pattern.test(value) ? value : undefined)).meta(allowing({ pattern: pattern.source }));
export const secret = (what: string): z.ZodType<Secret, string> => text(what).transform((value) => new Secret(value));
export const password = z.string({ error: 'a password' }).transform((value) => new Secret(value));
export const flag = z
  .stringbool({ error: 'true or false' })
  .meta(allowing({ enum: [true, false, 'yes', 'no', 'on', 'off'] }));

export function oneOf<const Values extends readonly [string, ...string[]]>(
  ...values: Values
): z.ZodType<Values[number], string> {
  const error = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(values);
  return z
    .string({ error })
    .describe(error)
    .toLowerCase()
    .pipe(z.enum(values, { error }))
    .meta(allowing({ enum: values }));
}

/** The preprocessed schemas that also take plain text, which their JSON Schema has to say. */
export const shorthands = z.registry<{ lists?: boolean }>();

export function withShorthand<Schema extends z.ZodType>(
  expand: (value: string | unknown[]) => unknown,
  schema: Schema,
  { lists = false } = {},
): z.ZodType<z.output<Schema>> {
  const isShort = (value: unknown): value is string | unknown[] =>
    typeof value === 'string' || (lists && Array.isArray(value));
  const either = z.preprocess((value) => (isShort(value) ? expand(value) : value), schema);
  shorthands.add(either, { lists });
  return either;
}

/** A list, or its items in one text, as they would come from an environment variable. */
export const listOf = <Item extends z.ZodType>(
  what: string,
  item: Item,
  separator = /[\s,]+/,
): z.ZodType<z.output<Item>[]> =>
  withShorthand(
    (value) =>
      String(value)
        .split(separator)
        .filter((part) => part.trim()),
    z.array(item, { error: `a list of ${what}` }),
  );

export const wholeNumber = (what: string, minimum: number, maximum: number): z.ZodType<number, string> =>
  parsed(`${what} from ${minimum} to ${maximum}`, (value) =>
    /^\d{1,9}$/.test(value) && Number(value) >= minimum && Number(value) <= maximum ? Number(value) : undefined,
  ).meta(allowing({ type: ['integer', 'string'], minimum, maximum, pattern: '^\\d+$' }));

const pemFile = text('the name of a PEM file').optional();

export const pemFiles = { ca: pemFile, cert: pemFile, key: pemFile };

export const transport = { tls: oneOf('verify', 'required', 'off').default('verify'), ...pemFiles };

const parsePort = (value: string): number | undefined =>
  /^\d{1,5}$/.test(value) && Number(value) >= 1 && Number(value) <= 65535 ? Number(value) : undefined;

export function parseAddress(value: string, defaultPort: number): Address | undefined {
  const [, bracketed, plain, port] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(value) ?? [];
  const host = bracketed ?? plain;
  const number = port === undefined ? defaultPort : parsePort(port);
  return host && number ? { host, port: number } : undefined;
}

export const address = (defaultPort: number): z.ZodType<Address, string> =>
  parsed(
    `an address such as db1.example.com:${defaultPort} or, for IPv6, "[::1]:${defaultPort}" with its brackets and quotes`,
    (value) => parseAddress(value, defaultPort),
  );

export const size = parsed('a size with its unit, such as 64G', parseSize);

export function named<Value extends z.ZodType>(what: string, value: Value): z.ZodType<Record<string, z.output<Value>>> {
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

export function describeIssue(issue: z.core.$ZodIssue, source: ConfigSource): Problem[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ path: [...issue.path, key], message: describeUnknownKey(key, issue.message) }));
  }
  return [{ path: issue.path, message: `${source.has(issue.path) ? '' : 'missing; '}expected ${issue.message}` }];
}
