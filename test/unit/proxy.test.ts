import { afterEach, expect, test, vi } from 'vitest';
import { proxyFor } from '../../adapters/proxy.js';
import { Secret } from '../../adapters/secret.js';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['https://slack.example.com/api/', '', undefined, undefined],
  ['https://slack.example.com/api/', 'proxy:3128', undefined, 'http://proxy:3128'],
  ['https://slack.example.com/api/', 'http://proxy:3128', 'http://own:8080', 'http://own:8080'],
  ['https://127.0.0.1:9000', 'http://proxy:3128', undefined, undefined],
  ['http://bucket.example.com', 'http://proxy:3128', undefined, undefined],
])('%s, with HTTPS_PROXY=%s and slack.proxy %s, goes through %s', (url, ofEnvironment, configured, expected) => {
  vi.stubEnv('https_proxy', '').stubEnv('HTTPS_PROXY', ofEnvironment);
  expect(proxyFor(url, configured && new Secret(configured))).toBe(expected);
});
