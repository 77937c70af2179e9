import express, { type Request, type Response, Router } from 'express';
import { messageOf } from '../../../adapters/errors.js';
import { packagePath } from '../../paths.js';
import { homeToHtml, messageToHtml, modalToHtml } from './html.js';
import type { Views } from './views.js';
import { CHANNELS, directChannelOf, type Message, USERS, type User, userById, type Workspace } from './workspace.js';

export interface PageChoices {
  users: { id: string; name: string }[];
  channels: { id: string; name: string }[];
  incidents: string[];
}

export interface PageContent {
  articles: string[];
  form?: string;
}

interface Fields {
  channel?: string;
  text?: string;
  ts?: string;
  action?: string;
  label?: string;
  values?: string[];
}

const HOME = 'home';

/** What the page needs of the local Slack. */
interface Shown {
  workspace: Workspace;
  views: Views;
  incidents: Record<string, () => Promise<void>>;
  command(user: User, typed: string, channel?: string): Promise<unknown>;
  press(user: User, message: Message, actionId: string): Promise<unknown>;
}

/** The web page on which one types commands, fills in forms and presses buttons, as any of the workspace's users. */
export function pageRoutes(slack: Shown): Router {
  const { workspace, views } = slack;
  const choices: Omit<PageChoices, 'incidents'> = {
    users: Object.values(USERS).map(({ id, realName }) => ({ id, name: realName })),
    channels: [...Object.values(CHANNELS), { id: HOME, name: 'App Home' }],
  };
  return Router()
    .use(express.static(packagePath('infra', 'lab', 'slack', 'public')))
    .get('/page.js', (_, response) =>
      response.sendFile('browser.js', { root: packagePath('dist', 'infra', 'lab', 'slack') }),
    )
    .get('/page/choices', (_, response) => response.json({ ...choices, incidents: Object.keys(slack.incidents) }))
    .post(
      '/page/cause',
      asUser(async (_, { label = '' }) => new Map(Object.entries(slack.incidents)).get(label)?.()),
    )
    .get('/page/messages', ({ query }, response) => {
      const user = userById(String(query.user)) ?? USERS.guest;
      const send = (): void =>
        void response.write(`data: ${JSON.stringify(contentFor(slack, user, String(query.channel)))}\n\n`);
      response.type('text/event-stream').on('close', () => workspace.off('change', send).off('views', send));
      workspace.on('change', send).on('views', send);
      if (query.channel === HOME) views.openHome(user).catch(() => undefined);
      send();
    })
    .post(
      '/page/command',
      asUser(async (user, { text = '', channel }) => {
        if (channel === HOME) throw new Error('Commands are typed in a channel.');
        await slack.command(user, text, channel);
      }),
    )
    .post(
      '/page/press',
      asUser(async (user, { channel = '', ts = '', action = '' }) => {
        if (channel === HOME) return views.pressOnHome(user, action);
        const message = workspace.find(channel, ts);
        if (!message) throw new Error('That message is gone.');
        await slack.press(user, message, action);
      }),
    )
    .post(
      '/page/fill',
      asUser((user, { label = '', values = [] }) => views.fill(user, label, values)),
    )
    .post(
      '/page/form',
      asUser(async (user, { action }) =>
        action === 'submit' ? views.submit(user) : views.close(user, { back: action === 'back' }),
      ),
    );
}

function contentFor({ workspace, views }: Shown, user: User, channel: string): PageContent {
  const modal = views.modalOf(user);
  const form = modal && modalToHtml(modal, views.canGoBack(user));
  if (channel === HOME) return { articles: [homeToHtml(views.homeOf(user))], form };
  const shown = channel === CHANNELS.direct.id ? [channel, directChannelOf(user.id)] : [channel];
  const visible = workspace.messages.filter(
    (it) => shown.includes(it.channel) && (it.visibleTo ?? user.id) === user.id,
  );
  const articles = visible
    .filter(({ threadTs, broadcast }) => !threadTs || broadcast)
    .map((message) =>
      messageToHtml(
        message,
        visible.filter(({ threadTs }) => threadTs === message.ts),
      ),
    );
  return { articles, form };
}

function asUser(act: (user: User, fields: Fields) => Promise<unknown>) {
  return async (request: Request, response: Response): Promise<void> => {
    try {
      // A form on another site can post here, but not with this content type.
      const user = request.is('json') ? userById(request.body?.user) : undefined;
      if (!user) throw new Error('Pick a user.');
      await act(user, request.body);
      response.end();
    } catch (error) {
      response.status(400).type('text').send(messageOf(error));
    }
  };
}
