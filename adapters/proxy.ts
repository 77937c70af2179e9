/** The way out of a company's network, for Slack and for buckets. */
import type { Dispatcher } from 'undici';
import type { Secret } from './secret.js';

export const isLoopback = (url: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

/** The proxy that is configured, or else the environment's. That one is meant for other hosts, and for HTTPS. */
export function proxyFor(url: string, configured?: Secret): string | undefined {
  const ofEnvironment = process.env.https_proxy || process.env.HTTPS_PROXY;
  if (configured || !ofEnvironment || isLoopback(url) || !url.startsWith('https:')) return configured?.reveal();
  return ofEnvironment.includes('://') ? ofEnvironment : `http://${ofEnvironment}`;
}

/** Nothing where there is no proxy. It leaves out the hosts in NO_PROXY. */
export async function dispatcherFor(url: string, configured?: Secret): Promise<Dispatcher | undefined> {
  const proxy = proxyFor(url, configured);
  return proxy ? new (await import('undici')).EnvHttpProxyAgent({ httpProxy: proxy, httpsProxy: proxy }) : undefined;
}
