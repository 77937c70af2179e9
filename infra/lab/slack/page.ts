import express, { type Request, type Response, Router } from 'express';
import { messageOf } from '../../../adapters/errors.js';
import { packagePath } from '../../paths.js';
import { messageToHtml } from './html.js';
import type { LocalSlack } from './local-slack.js';
import { CHANNELS, USERS, type User, userById } from './workspace.js';

export interface PageChoices {
  users: { id: string; name: string }[];
  channels: { id: string; name: string }[];
}

/** The web page on which one types commands and presses buttons, as any of the workspace's users. */
export function pageRoutes(slack: LocalSlack): Router {
  const { workspace } = slack;
  const choices: PageChoices = {
    users: Object.values(USERS).map(({ id, realName }) => ({ id, name: realName })),
    channels: Object.values(CHANNELS),
  };
  return Router()
    .use(express.static(packagePath('infra', 'lab', 'slack', 'public')))
    .get('/page.js', (_, response) =>
      response.sendFile('browser.js', { root: packagePath('dist', 'infra', 'lab', 'slack') }),
    )
    .get('/page/choices', (_, response) => response.json(choices))
    .get('/page/messages', ({ query: { user, channel } }, response) => {
      const send = (): void => {
        const visible = workspace.messages.filter(
          (message) => message.channel === channel && (message.visibleTo ?? user) === user,
        );
        const html = visible
          .filter((message) => !message.threadTs)
          .map((message) =>
            messageToHtml(
              message,
              visible.filter(({ threadTs }) => threadTs === message.ts),
            ),
          );
        response.write(`data: ${JSON.stringify(html)}\n\n`);
      };
      response.type('text/event-stream').on('close', () => workspace.off('change', send));
      workspace.on('change', send);
      send();
    })
    .post(
      '/page/command',
      asUser((user, { text = '', channel }) => slack.command(user, text, channel)),
    )
    .post(
      '/page/press',
      asUser(async (user, { channel = '', ts = '', action = '' }) => {
        const message = workspace.find(channel, ts);
        if (!message) throw new Error('That message is gone.');
        await slack.press(user, message, action);
      }),
    );
}

function asUser(act: (user: User, fields: Record<string, string>) => Promise<unknown>) {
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
