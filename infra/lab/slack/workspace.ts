import { EventEmitter } from 'node:events';
import type { KnownBlock } from '@slack/types';

export interface Message {
  channel: string;
  ts: string;
  text: string;
  blocks: KnownBlock[];
  threadTs?: string;
  /** A reply that is shown in the channel too. */
  broadcast?: boolean;
  metadata?: { event_type: string; event_payload: Record<string, unknown> };
  /** Set on a private reply: the one user who sees it. */
  visibleTo?: string;
  file?: Upload;
}

export interface Upload {
  id: string;
  name: string;
  length: number;
  content?: Buffer;
}

export const USERS = {
  operator: { id: 'U0000000001', name: 'operator', realName: 'Demo Operator', tz: 'Europe/Berlin' },
  approver: { id: 'U0000000002', name: 'approver', realName: 'Demo Approver', tz: 'America/New_York' },
  onCall: { id: 'U0000000003', name: 'on-call', realName: 'Demo On-call', tz: 'Asia/Tokyo' },
  guest: { id: 'U0000000004', name: 'guest', realName: 'Demo Guest', tz: 'Europe/London' },
};

export type User = (typeof USERS)['operator'];

export const ON_CALL_GROUP = 'S0000000001';

export const CHANNELS = {
  dba: { id: 'C0000000001', name: '#dba', botIsMember: true },
  changes: { id: 'C0000000003', name: '#changes', botIsMember: true },
  random: { id: 'C0000000002', name: '#random', botIsMember: false },
  direct: { id: 'D0000000001', name: 'direct message', botIsMember: false },
};

/** Between the user and the bot. */
export const directChannelOf = (user: string): string => `D${user}`;

/** The first operator may approve too, though never their own request. The on-call user has a role only by group. */
export const ROLES = {
  operator: [USERS.operator.id, USERS.approver.id],
  approver: [USERS.operator.id, USERS.approver.id, ON_CALL_GROUP],
};

export const userById = (id: string): User | undefined => Object.values(USERS).find((user) => user.id === id);

export function displayName(id: string): string {
  if (id === ON_CALL_GROUP) return '@on-call';
  const user = userById(id);
  return user ? `@${user.realName}` : (Object.values(CHANNELS).find((channel) => channel.id === id)?.name ?? id);
}

/** The messages and groups of the local Slack. Emits `change` with each message that is posted or edited, and `views`. */
export class Workspace extends EventEmitter<{ change: [Message]; views: [] }> {
  readonly messages: Message[] = [];
  readonly uploads = new Map<string, Upload>();
  readonly groups = new Map([[ON_CALL_GROUP, [USERS.onCall.id]]]);
  private sequence = 0;

  post(message: Omit<Message, 'ts'>): Message {
    const posted = { ...message, ts: `${Math.floor(Date.now() / 1000)}.${String(++this.sequence).padStart(6, '0')}` };
    this.messages.push(posted);
    this.emit('change', posted);
    return posted;
  }

  find(channel: string, ts: string): Message | undefined {
    return this.messages.find((message) => message.channel === channel && message.ts === ts);
  }

  edit(message: Message, changes: Partial<Message>): void {
    this.emit('change', Object.assign(message, changes));
  }
}
