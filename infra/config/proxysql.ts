import { isIP } from 'node:net';
import type { z } from 'zod';
import type { Address } from '../../adapters/address.js';
import type { Proxysql } from '../../adapters/proxysql/proxysql.js';
import { readCertificates } from './certificates.js';
import type { ConfigSource, KeyPath } from './source.js';
import { address, listOf, password, section, text, transport, wholeNumber } from './values.js';

const hostgroup = wholeNumber('a hostgroup', 0, 999_999_999);

export const proxysqlSection = section({
  admins: listOf('addresses', address(6032)).refine((all) => all.length > 0, { error: 'at least one address' }),
  user: text('a user name'),
  password,
  ...transport,
  writers: hostgroup,
  readers: hostgroup,
}).refine(({ writers, readers }) => writers !== readers, {
  path: ['readers'],
  error: 'another hostgroup than writers',
});

type Section = z.output<typeof proxysqlSection>;

/** After their hosts where that tells them from each other and from the members, or else proxy1, proxy2 and so on. */
export function nameProxies(admins: Address[], members: string[]): string[] {
  const labels = admins.map(({ host }) => host.split('.')[0] ?? '');
  const all = [...labels, ...members].map((name) => name.toLowerCase());
  const areNames = admins.every(({ host }) => !isIP(host)) && new Set(all).size === all.length;
  return areNames ? labels : admins.map((_, index) => `proxy${index + 1}`);
}

export function toProxysql(keys: Section, members: string[], path: KeyPath, source: ConfigSource): Proxysql {
  const { admins, user, password, tls, writers, readers } = keys;
  const names = nameProxies(admins, members);
  return {
    ...{ user, password, tls, writers, readers },
    ...readCertificates(keys, path, source),
    admins: admins.map((address, index) => ({ name: names[index] as string, address })),
  };
}
