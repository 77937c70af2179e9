import type { Logger as SlackLogger } from '@slack/bolt';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { AuditStore } from '../adapters/audit/store.js';
import type { ClusterInfo } from '../runbooks/registry.js';
import type { Signer } from '../workflows/contract.js';

export type Role = 'viewer' | 'operator' | 'approver';

export interface ClusterPolicy extends ClusterInfo {
  /** Slack user and user-group IDs. */
  roles: Record<Role, string[]>;
  approvalTimeoutMs: number;
}

export interface BotSettings {
  slack: {
    mode: 'socket' | 'http';
    botToken: string;
    appToken?: string;
    signingSecret?: string;
    host: string;
    port: number;
    channel?: string;
    apiUrl?: string;
  };
  clusters: ClusterPolicy[];
  audit: AuditStore;
  signer: Signer;
  temporal: Client;
  log: Logger;
  slackLog: SlackLogger;
  onHandled(result: 'done' | 'usage' | 'denied' | 'failed'): void;
}
