/** A MongoDB cluster that is given as a connection string. */
import { ConnectionString } from 'mongodb-connection-string-url';
import type { ConfigSource, KeyPath } from './source.js';

type Section = Record<string, unknown>;

const MECHANISMS: Record<string, string> = { 'SCRAM-SHA-1': 'scram', 'SCRAM-SHA-256': 'scram', 'MONGODB-X509': 'x509' };
const WITH_LOGIN = /^(mongodb:\/\/)(.*)@/s;

/** The bot needs the members' names from a `uri`, but not its password. */
export const isOnlyLoginUnresolved = (path: KeyPath, written: string): boolean =>
  path.length === 3 && path[2] === 'uri' && !written.replace(WITH_LOGIN, '').includes('${');

/** Names by the first label of each host, or by all of the address where that would not tell them apart. */
export function nameMembers(addresses: string[]): Record<string, string> {
  const labels = addresses.map((address) => /^[a-z][\w-]*/i.exec(address)?.[0].toLowerCase().slice(0, 40));
  const distinct = !labels.includes(undefined) && new Set(labels).size === labels.length;
  const whole = (address: string): string =>
    address
      .replace(/[^\w.-]+/g, '-')
      .slice(-40)
      .replace(/^[\W_]+/, '');
  return Object.fromEntries(addresses.map((address, index) => [distinct ? labels[index] : whole(address), address]));
}

/** Each `uri` becomes the keys that it stands for. A key that is given beside it wins. */
export function expandUris(values: unknown, source: ConfigSource): unknown {
  for (const [name, cluster] of Object.entries((values as { clusters?: Record<string, Section> })?.clusters ?? {})) {
    if (typeof cluster?.uri !== 'string') continue;
    const keys = keysOf(cluster.uri);
    if (typeof keys === 'string')
      throw source.error([{ path: ['clusters', name, 'uri'], message: `expected ${keys}` }]);
    for (const [key, value] of Object.entries(keys)) if (value) cluster[key] ??= value;
  }
  return values;
}

/** Or else what was expected. The library's own messages quote the password. */
function keysOf(uri: string): Section | string {
  if (uri.startsWith('mongodb+srv:'))
    return 'mongodb:// with every member, since DNS could change them under a run. "dbabot init --from" lists them';
  try {
    const url = new ConnectionString(uri.replace(WITH_LOGIN, '$1'));
    const option = (name: string): string | undefined => url.searchParams.get(name) ?? undefined;
    const [user, ...password] = (WITH_LOGIN.exec(uri)?.[2] ?? '').split(':');
    const mechanism = MECHANISMS[option('authMechanism') ?? 'SCRAM-SHA-256'];
    if (!mechanism) return `an authMechanism among ${Object.keys(MECHANISMS).join(', ')}`;
    const trusting = ['tlsInsecure', 'tlsAllowInvalidCertificates'].some((name) => option(name) === 'true');
    return {
      engine: 'mongodb',
      members: nameMembers(url.hosts),
      user: decodeURIComponent(user ?? ''),
      password: decodeURIComponent(password.join(':')),
      authMechanism: mechanism,
      authSource: option('authSource') ?? decodeURIComponent(url.pathname.slice(1)),
      tls: (option('tls') ?? option('ssl')) === 'false' ? 'off' : trusting && 'required',
      ca: option('tlsCAFile'),
      cert: option('tlsCertificateKeyFile'),
    };
  } catch {
    return 'a connection string such as mongodb://m1.example.com,m2.example.com/, with any % in its password written as %25';
  }
}
