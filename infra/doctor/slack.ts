import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { LogLevel, WebAPIPlatformError, WebClient } from '@slack/web-api';
import pMap from 'p-map';
import { WebSocket } from 'undici';
import { parse } from 'yaml';
import { messageOf } from '../../adapters/errors.js';
import { groupReader } from '../../bot/groups.js';
import type { Route } from '../../bot/route.js';
import { routeToSlack } from '../../bot/route.js';
import { must, should } from '../../runbooks/kit/checks.js';
import type { Check } from '../../runbooks/kit/plan.js';
import type { Config } from '../config/load.js';
import { packagePath } from '../paths.js';

const OPTIONAL_SCOPES = ['channels:history', 'groups:history'];
const REINSTALL = 'Add it under OAuth & Permissions, as in slack-manifest.yaml, and reinstall the app.';

export const manifestScopes = (): string[] =>
  parse(readFileSync(packagePath('infra', 'slack-manifest.yaml'), 'utf8')).oauth_config.scopes.bot;

const causeOf = (error: unknown): string =>
  error instanceof WebAPIPlatformError ? error.data.error : messageOf(error);

export async function checkSlack(config: Config): Promise<Check[]> {
  const slack = config.slack as NonNullable<Config['slack']>;
  const route = await routeToSlack(slack.apiUrl, config.proxy);
  const client = (token?: string): WebClient =>
    new WebClient(token, {
      ...route.clientOptions,
      timeout: 10_000,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
    });
  const api = client(slack.botToken.reveal());
  const tryToken = async (title: string, call: () => Promise<unknown>, remedy: string): Promise<Check> => {
    const error = await call().then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
    const unreachable =
      'Let this host reach Slack over HTTPS, or name your proxy in slack.proxy. Check slack.apiUrl if it is set.';
    return must(title, undefined, !error, {
      problem: title.replace(/ works$/, ' does not work'),
      expected: 'Slack to accept it',
      seen: causeOf(error),
      remedy: error instanceof WebAPIPlatformError ? remedy : unreachable,
    });
  };

  let granted: string[] | undefined;
  const checks = [
    await tryToken(
      'The bot token works',
      async () => {
        granted = (await api.auth.test()).response_metadata?.scopes ?? [];
      },
      "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page into slack.botToken.",
    ),
  ];
  if (slack.mode === 'socket')
    checks.push(
      await tryToken(
        'The app-level token works',
        async () => openSocket((await client(slack.appToken?.reveal()).apps.connections.open()).url ?? '', route),
        'Turn Socket Mode on, create a token with the scope connections:write under Basic Information, and put it into slack.appToken.',
      ),
    );
  if (!granted) return checks;
  const scopes = manifestScopes().map((scope) =>
    (OPTIONAL_SCOPES.includes(scope) ? should : must)(
      'The app has its scopes',
      scope,
      granted?.includes(scope) ?? false,
      {
        problem: 'The app lacks a scope',
        expected: `the scope ${scope}`,
        seen: 'it is not granted',
        remedy: REINSTALL,
      },
    ),
  );
  return [...checks, ...scopes, ...(await checkNames(api, config))];
}

/** A firewall can let the Web API through, and not this. It is closed at once, since Slack shares commands out among all that are open. */
async function openSocket(url: string, { dispatcher }: Route): Promise<void> {
  const socket = new WebSocket(url, { dispatcher });
  const ends = ['open', 'error'].map((name) => once(socket, name, { signal: AbortSignal.timeout(10_000) }));
  const [event] = await Promise.race(ends).catch(() => []);
  socket.close();
  if (event?.type !== 'open') throw new Error(`the WebSocket to ${new URL(url).host} did not open`);
}

/** The people, groups and channels that the config names. */
async function checkNames(api: WebClient, { policies, logins, slack, readiness }: Config): Promise<Check[]> {
  const holders = [...policies.flatMap(({ roles }) => Object.values(roles).flat()), ...Object.values(logins)];
  const channels = [slack?.channel ?? [], readiness?.channel ?? [], ...policies.map((it) => it.channels)].flat();
  const person = async (user: string): Promise<void> => {
    if ((await api.users.info({ user })).user?.deleted) throw new Error('the account is deactivated');
  };
  const membersOf = groupReader(api);
  const looks = [
    ...[...new Set(holders)].map((id) => ({
      id,
      title: 'Known to Slack',
      look: () => (id.startsWith('S') ? membersOf(id) : person(id)),
      remedy: `Correct the ID in the config. A profile's menu has "Copy member ID", and a user group's "Copy group ID".`,
    })),
    ...[...new Set(channels)].map((id) => ({
      id,
      title: 'dbabot is in the channel',
      look: () => api.conversations.history({ channel: id, limit: 1 }),
      remedy: 'Type /invite @dbabot there, or correct the ID in the config.',
    })),
  ];
  const check = ({ id, title, look, remedy }: (typeof looks)[number]): Promise<Check> =>
    look().then(
      (): Check => ({ title, member: id, status: 'pass' }),
      (error: unknown) => {
        const seen = causeOf(error);
        const unknown = /missing_scope|rate.?limit/i.test(seen);
        return (unknown ? should : must)(title, id, false, {
          problem: unknown ? 'Slack could not be asked about it' : 'Slack does not know it, or dbabot cannot use it',
          expected: 'Slack to know it',
          seen,
          remedy: unknown ? 'It could not be checked. Grant the scopes, or try again in a minute.' : remedy,
        });
      },
    );
  return pMap(looks, check, { concurrency: 4 });
}
