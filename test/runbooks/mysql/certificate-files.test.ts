import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { Lab } from '../../../infra/lab/lab.js';
import { clusterFrom } from '../../support/config.js';
import { sharedCertificates } from '../../support/servers.js';

const lab = new Lab();
afterAll(() => lab.stop());
const { client, key: serverKey } = await sharedCertificates();

const load = (keys) =>
  clusterFrom(lab, { engine: 'mysql', members: { db1: 'db1' }, user: 'u', password: 'p', ...keys });

function saved(text) {
  writeFileSync(join(lab.folder, 'saved.pem'), text);
  return 'saved.pem';
}

test('a certificate and its key are read from two files or from one, with any line ends, and the key stays secret', () => {
  const windows = `\uFEFFBag Attributes\n${readFileSync(client.pem)}`.replaceAll('\n', '\r\n');
  for (const keys of [{ cert: client.cert, key: client.key }, { cert: client.pem }, { cert: saved(windows) }]) {
    const cluster = load(keys);
    expect(cluster.client.key.reveal().replaceAll('\r', '')).toBe(readFileSync(client.key, 'utf8'));
    expect(inspect(cluster, { depth: null })).not.toContain('PRIVATE KEY');
  }
});

test.each([
  [() => ({ key: client.key }), /cert: missing/],
  [() => ({ cert: client.cert }), /key: .*private key/],
  [() => ({ cert: client.cert, key: serverKey }), /the key of another/],
  [() => ({ cert: client.key }), /PEM certificates/],
  [() => ({ cert: client.pem, tls: 'off' }), /since tls is off/],
  [() => ({ cert: saved(readFileSync(client.pem, 'utf8').replaceAll('PRIVATE', 'ENCRYPTED PRIVATE')) }), /passphrase/],
])('a mistake is named: %$', (keys, message) => {
  expect(() => load(keys())).toThrow(message);
});
