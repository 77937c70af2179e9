import type { Logger as SlackLogger } from '@slack/bolt';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { AuditStore } from '../adapters/audit/store.js';
import type { Registry } from '../runbooks/registry.js';
import type { Signer } from '../workflows/contract/signing.js';
import type { ClusterPolicy } from '../workflows/policy/rules.js';
import type { WeeklyTime } from '../workflows/policy/weekly.js';
import type { Route } from './route.js';

export interface BotSettings {
  slack: {
    mode: 'socket' | 'http';
    botToken: string;
    appToken?: string;
    signingSecret?: string;
    host: string;
    port: number;
    command: string;
    channel?: string;
  };
  route: Route;
  clusters: ClusterPolicy[];
  registry: Registry;
  readiness?: { schedule: WeeklyTime; channel: string };
  audit: AuditStore;
  signer: Signer;
  temporal: Client;
  log: Logger;
  slackLog: SlackLogger;
  onHandled(result: 'done' | 'usage' | 'denied' | 'failed'): void;
}
