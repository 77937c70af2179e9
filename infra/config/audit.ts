import type { Address } from '../../adapters/address.js';
import { Secret } from '../../adapters/secret.js';
import { parsed } from '../../runbooks/kit/parameters.js';
import { parseAddress, password, section, transport } from './values.js';

export interface AuditUrl {
  address: Address;
  user: string;
  password: Secret;
  database: string;
}

export function parseAuditUrl(text: string): AuditUrl | undefined {
  // The last @ ends the password, so one that is not percent-encoded still works unless it holds a %.
  const [, user, secret = '', place = '', database] =
    /^mysql:\/\/([^:@/]+)(?::(.*))?@([^@/]+)\/([\w$-]{1,64})$/is.exec(text.trim()) ?? [];
  const address = parseAddress(place, 3306);
  if (!user || !address || !database) return undefined;
  try {
    return { address, database, user: decodeURIComponent(user), password: new Secret(decodeURIComponent(secret)) };
  } catch {
    return undefined;
  }
}

export const auditSection = section({
  url: parsed(
    'mysql://user:password@host:3306/database, with nothing after the database, and %25 for a % in the password',
    parseAuditUrl,
  ),
  password: password.optional(),
  ...transport,
});
