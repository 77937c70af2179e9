/** The pieces that the config's schema is made of. */
import { z } from 'zod';
import type { Address } from '../../adapters/address.js';
import { Secret } from '../../adapters/secret.js';
import { parseSize } from '../../adapters/units.js';
import { nearest } from '../../runbooks/nearest.js';
import { parsed } from '../../runbooks/parameters.js';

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
  return `unknown key. Did you mean ${nearest(key, keys)}? Expected one of: ${keys.join(', ')}`;
}

export const text = (what: string): z.ZodString => z.string({ error: what }).min(1, { error: what });
export const secret = (what: string): z.ZodType<Secret, string> => text(what).transform((value) => new Secret(value));
export const password = z.string({ error: 'a password' }).transform((value) => new Secret(value));
export const flag = z.stringbool({ error: 'true or false' });

export function oneOf<const Values extends readonly [string, ...string[]]>(
  ...values: Values
): z.ZodType<Values[number], string> {
  const error = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(values);
  return z.string({ error }).toLowerCase().pipe(z.enum(values, { error }));
}

export const pemFile = text('the name of a PEM file').optional();

export const transport = { tls: oneOf('verify', 'required', 'off').default('verify'), ca: pemFile };

export const parsePort = (value: string): number | undefined =>
  /^\d{1,5}$/.test(value) && Number(value) >= 1 && Number(value) <= 65535 ? Number(value) : undefined;

export function parseAddress(value: string, defaultPort: number): Address | undefined {
  const [, bracketed, plain, port] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(value) ?? [];
  const host = bracketed ?? plain;
  const number = port === undefined ? defaultPort : parsePort(port);
  return host && number ? { host, port: number } : undefined;
}

export const address = (defaultPort: number): z.ZodType<Address, string> =>
  parsed(`an address such as db1.example.com:${defaultPort} or "[::1]:${defaultPort}"`, (value) =>
    parseAddress(value, defaultPort),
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
