import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Button, KnownBlock } from '@slack/types';
import express, { type Request, type Response } from 'express';
import { escapeEntities } from '../../../bot/render/blocks.js';
import { manifestScopes } from '../../doctor/slack.js';
import { LOOPBACK } from '../../servers/supervised.js';
import { deliverOverHttp, type Envelope, SocketMode } from './delivery.js';
import { fileRoutes } from './files.js';
import { RateLimits, refuseMessage } from './limits.js';
import { pageRoutes } from './page.js';
import { senderOf, Views } from './views.js';
import { type Answer, type Arguments, TEAM_ID, webApi } from './web-api.js';
import { CHANNELS, type Message, USERS, type User, Workspace } from './workspace.js';

export type Fault = 'rate-limit' | 'lose-answer' | { error: string };

/** Where an app's answers to one command or press arrive. */
export interface Exchange {
  replies: Message[];
}

interface ResponseUrl extends Exchange {
  user: User;
  channel: string;
  expiresAt: number;
  /** The message whose button was pressed. */
  original?: Message;
}

const RESPONSE_URL_USES = 5;
const RESPONSE_URL_LIFE_MS = 30 * 60_000;
const secret = (prefix: string): string => `${prefix}${randomBytes(16).toString('hex')}`;

/** As the manifest's `should_escape` has Slack do. */
const withMentions = (text: string): string =>
  text.replace(/@([\w-]+)/g, (typed, handle: string) => {
    const user = Object.values(USERS).find(({ name }) => name === handle);
    return user ? `<@${user.id}|${handle}>` : typed;
  });

export const buttonsOf = (blocks: KnownBlock[]): Button[] =>
  blocks.flatMap((block): Button[] => {
    if (block.type === 'actions') return block.elements.filter((element) => element.type === 'button');
    return block.type === 'section' && block.accessory?.type === 'button' ? [block.accessory] : [];
  });

/** A stand-in for Slack that speaks its wire protocol and enforces its limits. It grants the manifest's scopes only. */
export class LocalSlack {
  readonly workspace = new Workspace();
  readonly credentials = { botToken: secret('xoxb-'), appToken: secret('xapp-'), signingSecret: secret('') };
  /** What Slack refused as malformed, which is always the app's fault. */
  readonly malformed: string[] = [];
  readonly views = new Views(
    this.workspace,
    (envelope) => this.deliver(envelope),
    (problem) => this.malformed.push(problem),
  );
  /** Set to deliver by signed HTTP instead of Socket Mode. */
  requestUrl?: string;
  slashCommand = '/dba';
  /** What the page offers to cause. */
  incidents: Record<string, () => Promise<void>> = {};
  /** The file's bytes are taken once this resolves. */
  beforeUpload: () => Promise<unknown> = async () => undefined;
  fault: (method: string, args: Arguments) => Fault | undefined = () => undefined;
  rateLimits?: RateLimits = new RateLimits();
  readonly socketMode: SocketMode;

  private readonly server: Server;
  private readonly socketPath = `/link/${randomUUID()}`;
  private readonly methods = { ...webApi(this.workspace, () => this.url), ...this.views.methods };
  private readonly responseUrls = new Map<string, ResponseUrl>();
  scopes: string[] = manifestScopes();

  private constructor() {
    const app = express();
    app.use(express.json({ limit: '1mb' }), express.urlencoded({ limit: '1mb' }));
    app.post('/api/:method', (request, response) => this.serveApi(request.params.method, request, response));
    app.post('/respond/:id', (request, response) => this.serveResponseUrl(request.params.id, request, response));
    app.post('/files/:id', (_request, _response, next) => this.beforeUpload().then(() => next()));
    app.use(fileRoutes(this.workspace), pageRoutes(this));
    this.server = createServer(app);
    this.socketMode = new SocketMode(this.server, this.socketPath);
  }

  static async start(): Promise<LocalSlack> {
    const slack = new LocalSlack();
    await once(slack.server.listen(0, LOOPBACK), 'listening');
    return slack;
  }

  get url(): string {
    return `http://${LOOPBACK}:${(this.server.address() as AddressInfo).port}/`;
  }

  /** The `slack` section of a dbabot config. */
  get config(): Record<string, string> {
    return { ...this.credentials, apiUrl: `${this.url}api/` };
  }

  async command(user: User, typed: string, channel: string = CHANNELS.dba.id): Promise<Exchange> {
    const [, command = '', text = ''] = /^\s*(\S*)\s*(.*)$/s.exec(typed) ?? [];
    if (command !== this.slashCommand)
      throw new Error(`Only ${this.slashCommand} is a command here. Try ${this.slashCommand} help.`);
    const { exchange, url } = this.openResponseUrl(user, channel);
    const who = { user_id: user.id, user_name: user.name, channel_id: channel, team_id: TEAM_ID };
    const payload = {
      command,
      text: withMentions(escapeEntities(text)),
      ...who,
      response_url: url,
      trigger_id: this.views.newTrigger(user),
    };
    await this.deliver({ type: 'slash_commands', payload });
    return exchange;
  }

  /** Presses a button of the message as given, which may be an old copy, as on a phone that has not caught up. */
  async press(user: User, message: Message, actionId: string): Promise<Exchange> {
    const button = buttonsOf(message.blocks).find(({ action_id }) => action_id === actionId);
    if (!button) throw new Error(`The message has no ${actionId} button: ${message.text}`);
    const { channel, ts, text, blocks, metadata } = message;
    const { exchange, url } = this.openResponseUrl(user, channel, this.workspace.find(channel, ts));
    const payload = {
      type: 'block_actions',
      ...senderOf(user),
      channel: { id: channel },
      container: { type: 'message', channel_id: channel, message_ts: ts },
      message: { type: 'message', ts, text, blocks, metadata },
      actions: [{ ...button, block_id: 'buttons', action_ts: String(Date.now() / 1000) }],
      response_url: url,
      trigger_id: this.views.newTrigger(user),
    };
    await this.deliver({ type: 'interactive', payload });
    return exchange;
  }

  async stop(): Promise<void> {
    this.socketMode.close();
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private deliver(envelope: Envelope): Promise<unknown> {
    const { requestUrl, credentials } = this;
    return requestUrl
      ? deliverOverHttp(requestUrl, credentials.signingSecret, envelope)
      : this.socketMode.deliver(envelope);
  }

  private openResponseUrl(user: User, channel: string, original?: Message): { exchange: Exchange; url: string } {
    const id = randomUUID();
    const exchange = { replies: [], user, channel, original, expiresAt: performance.now() + RESPONSE_URL_LIFE_MS };
    this.responseUrls.set(id, exchange);
    return { exchange, url: `${this.url}respond/${id}` };
  }

  private serveApi(method: string, request: Request, response: Response): void {
    const args: Arguments = request.body ?? {};
    const fault = this.fault(method, args);
    const retryAfter = fault === 'rate-limit' ? 1 : this.rateLimits?.admit(method, args.channel);
    if (retryAfter) {
      response.status(429).set('Retry-After', String(retryAfter)).json({ ok: false, error: 'ratelimited' });
      return;
    }
    if (typeof fault === 'object') return void response.json({ ok: false, ...fault });
    const { error, ...answer } = this.call(
      method,
      args,
      request.get('authorization')?.replace('Bearer ', '') ?? args.token,
    );
    if (
      error &&
      /^(invalid_blocks|invalid_arguments|view_too_large|msg_too_long|no_text|missing_scope|unknown_method)/.test(error)
    )
      this.malformed.push(`${method}: ${error}`);
    response.set('x-oauth-scopes', this.scopes.join(','));
    if (fault === 'lose-answer') response.sendStatus(500);
    else response.json({ ok: !error, error: error?.split(':')[0], ...answer });
  }

  private call(name: string, args: Arguments, token?: string): Answer {
    if (name === 'apps.connections.open') {
      return token === this.credentials.appToken
        ? { url: new URL(this.socketPath, this.url.replace('http', 'ws')).href }
        : { error: 'invalid_auth' };
    }
    if (token !== this.credentials.botToken) return { error: 'invalid_auth' };
    const method = Object.hasOwn(this.methods, name) ? this.methods[name] : undefined;
    if (!method) return { error: 'unknown_method' };
    return method.scope && !this.scopes.includes(method.scope) ? { error: 'missing_scope' } : method.call(args);
  }

  private serveResponseUrl(id: string, request: Request, response: Response): void {
    const target = this.responseUrls.get(id);
    const { text = '', blocks = [], response_type, replace_original } = request.body ?? {};
    const spent = !target || target.replies.length >= RESPONSE_URL_USES || performance.now() > target.expiresAt;
    const error = spent ? 'used_url' : refuseMessage({ text, blocks });
    if (error || !target) {
      this.malformed.push(`response_url: ${error}`);
      response.status(spent ? 404 : 400).send(error);
      return;
    }
    // As in Slack, an answer to a button replaces the message that held it, unless it says otherwise.
    if (target.original && replace_original !== false) {
      this.workspace.edit(target.original, { text, blocks });
      target.replies.push(target.original);
    } else {
      const visibleTo = response_type === 'in_channel' ? undefined : target.user.id;
      target.replies.push(this.workspace.post({ channel: target.channel, text, blocks, visibleTo }));
    }
    response.send('ok');
  }
}
