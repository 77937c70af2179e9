import { randomUUID } from 'node:crypto';
import type { KnownBlock } from '@slack/types';
import { refuseMessage } from './limits.js';
import { CHANNELS, directChannelOf, type Message, USERS, userById, type Workspace } from './workspace.js';

export type Arguments = Record<string, string | undefined>;
export type Answer = Record<string, unknown> & { error?: string };

/** Each with the scope that it needs. */
export type Methods = Record<string, { scope?: string; call(args: Arguments): Answer }>;

export const TEAM_ID = 'T0000000001';

const json = <Value>(text?: string): Value | undefined =>
  text === undefined ? undefined : (JSON.parse(text) as Value);

function refuseChannel(id?: string): string | undefined {
  if (Object.values(USERS).some((user) => directChannelOf(user.id) === id)) return undefined;
  const channel = Object.values(CHANNELS).find((candidate) => candidate.id === id);
  if (!channel || channel === CHANNELS.direct) return 'channel_not_found';
  return channel.botIsMember ? undefined : 'not_in_channel';
}

/** The Web API methods that the local Slack knows, apart from those of views. */
export function webApi(workspace: Workspace, baseUrl: () => string): Methods {
  const content = (args: Arguments): Pick<Message, 'text' | 'blocks'> => ({
    text: args.text ?? '',
    blocks: json<KnownBlock[]>(args.blocks) ?? [],
  });
  return {
    'auth.test': { call: () => ({ team_id: TEAM_ID, user_id: 'U0000000BOT', bot_id: 'B0000000001', user: 'dbabot' }) },

    'chat.postMessage': {
      scope: 'chat:write',
      call(args) {
        const { channel: target = '', thread_ts: threadTs } = args;
        const channel = userById(target) ? directChannelOf(target) : target;
        const error = refuseChannel(channel) ?? refuseMessage(content(args));
        if (error) return { error };
        const broadcast = args.reply_broadcast === 'true' || undefined;
        return {
          channel,
          ts: workspace.post({ channel, threadTs, broadcast, metadata: json(args.metadata), ...content(args) }).ts,
        };
      },
    },

    'chat.getPermalink': {
      call: ({ channel = '', message_ts: ts = '' }) =>
        workspace.find(channel, ts) ? { permalink: `${baseUrl()}#${channel}` } : { error: 'message_not_found' },
    },

    'chat.update': {
      scope: 'chat:write',
      call(args) {
        const message = workspace.find(args.channel ?? '', args.ts ?? '');
        const error = refuseChannel(args.channel) ?? refuseMessage(content(args));
        if (error || !message) return { error: error ?? 'message_not_found' };
        workspace.edit(message, { ...content(args), metadata: json(args.metadata) ?? message.metadata });
        return { channel: message.channel, ts: message.ts };
      },
    },

    'conversations.history': {
      scope: 'channels:history',
      call({ channel, oldest = '0', include_all_metadata }) {
        const error = refuseChannel(channel);
        if (error) return { error };
        const visible = workspace.messages.filter(
          (message) =>
            message.channel === channel &&
            !message.threadTs &&
            !message.visibleTo &&
            Number(message.ts) > Number(oldest),
        );
        const messages = visible.map(({ ts, text, metadata }) => ({
          ts,
          text,
          ...(include_all_metadata === 'true' && { metadata }),
        }));
        return { messages: messages.reverse() };
      },
    },

    'files.getUploadURLExternal': {
      scope: 'files:write',
      call({ filename, length }) {
        if (!filename || !Number(length)) return { error: 'invalid_arguments' };
        const id = `F${randomUUID()}`;
        workspace.uploads.set(id, { id, name: filename, length: Number(length) });
        return { file_id: id, upload_url: `${baseUrl()}files/${id}` };
      },
    },

    'files.completeUploadExternal': {
      scope: 'files:write',
      call({ files, channel_id: channel = '', thread_ts: threadTs }) {
        const [{ id = '', title = '' } = {}] = json<{ id?: string; title?: string }[]>(files) ?? [];
        const file = workspace.uploads.get(id);
        const error = refuseChannel(channel) ?? (file?.content ? undefined : 'file_not_found');
        if (error) return { error };
        workspace.post({ channel, threadTs, text: title, blocks: [], file });
        return { files: [{ id, title }] };
      },
    },

    'users.info': {
      scope: 'users:read',
      call({ user: id = '' }) {
        const user = userById(id);
        return user
          ? { user: { id, name: user.name, real_name: user.realName, tz: user.tz } }
          : { error: 'user_not_found' };
      },
    },

    'usergroups.list': {
      scope: 'usergroups:read',
      call: ({ include_users }) => ({
        usergroups: [...workspace.groups].map(([id, users]) => ({ id, ...(include_users === 'true' && { users }) })),
      }),
    },
    'usergroups.users.list': {
      scope: 'usergroups:read',
      call({ usergroup = '' }) {
        const users = workspace.groups.get(usergroup);
        return users ? { users } : { error: 'no_such_subteam' };
      },
    },
  };
}
