/** Reads the files that `ca`, `cert` and `key` name in a section. */

import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { ClientCertificate } from '../../adapters/cluster.js';
import { messageOf } from '../../adapters/errors.js';
import { Secret } from '../../adapters/secret.js';
import { type ConfigSource, type KeyPath, readText } from './source.js';

type Section = Partial<Record<'ca' | 'cert' | 'key', string>> & { tls?: string | boolean };

export interface Certificates {
  /** PEM text. */
  ca?: string;
  client?: ClientCertificate;
}

const pemBlocks = (text: string, label: string): string[] =>
  text.match(new RegExp(`-----BEGIN ${label}-----[^]+?-----END ${label}-----`, 'g')) ?? [];

export function readCertificates(
  { ca, cert, key, tls }: Section,
  path: KeyPath,
  source: Pick<ConfigSource, 'resolve' | 'error'>,
): Certificates {
  function at<Result>(name: string, work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw source.error([{ path: [...path, name], message: messageOf(error) }]);
    }
  }
  const authorities = ca === undefined ? undefined : at('ca', () => certificatesIn(source.resolve(ca)));
  if (cert === undefined && key === undefined) return { ca: authorities };
  const [certFile, chain] = at('cert', () => {
    if (cert === undefined) throw new Error('missing; expected the certificate that belongs to key');
    if (tls === 'off' || tls === false) throw new Error('expected no certificate, since tls is off');
    return [source.resolve(cert), certificatesIn(source.resolve(cert))] as const;
  });
  const keyFile = key === undefined ? certFile : source.resolve(key);
  const secret = at('key', () => keyFor(chain, keyFile));
  return { ca: authorities, client: { cert: chain, key: secret, certFile, keyFile } };
}

/** Without a key that the same file may hold. */
function certificatesIn(file: string): string {
  const blocks = pemBlocks(readText(file), '(?:TRUSTED )?CERTIFICATE');
  if (blocks.length === 0) throw new Error('expected a file of PEM certificates');
  return `${blocks.join('\n')}\n`;
}

function keyFor(chain: string, file: string): Secret {
  const [pem] = pemBlocks(readText(file), '[A-Z ]*PRIVATE KEY');
  if (!pem) throw new Error("expected a PEM file with the certificate's private key");
  if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(pem)) throw new Error('expected a key without a passphrase');
  if (!new X509Certificate(chain).checkPrivateKey(createPrivateKey(pem)))
    throw new Error('expected the key of the first certificate in cert, but this is the key of another');
  return new Secret(`${pem}\n`);
}

/** As MongoDB names the user that a certificate logs in as. */
export const subjectOf = ({ cert }: ClientCertificate): string =>
  new X509Certificate(cert).subject.split('\n').reverse().join(',');
