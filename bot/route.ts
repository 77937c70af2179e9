import type { WebClientOptions } from '@slack/web-api';
import type { Dispatcher } from 'undici';
import { dispatcherFor } from '../adapters/proxy.js';
import type { Secret } from '../adapters/secret.js';

/** Where Slack is, and how to get there. */
export interface Route {
  clientOptions: Pick<WebClientOptions, 'slackApiUrl' | 'fetch'>;
  dispatcher?: Dispatcher;
}

export async function routeToSlack(slackApiUrl?: string, proxy?: Secret): Promise<Route> {
  const dispatcher = await dispatcherFor(slackApiUrl ?? 'https://slack.com/api/', proxy);
  if (!dispatcher) return { clientOptions: { slackApiUrl } };
  const through: WebClientOptions['fetch'] = (url, init) =>
    fetch(url, { ...init, dispatcher } as unknown as RequestInit);
  return { clientOptions: { slackApiUrl, fetch: through }, dispatcher };
}
