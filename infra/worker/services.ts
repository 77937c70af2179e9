import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Cluster } from '../../runbooks/runbook.js';
import type { RunRecords, Signer, TrailEntry } from '../../workflows/contract.js';
import type { Config } from '../config/load.js';
import { withMembership } from '../membership.js';
import type { Metrics } from '../monitoring/metrics.js';
import { Authority } from './authority.js';
import type { Drain } from './drain.js';

export interface WorkerServices {
  config: Pick<Config, 'clusters' | 'policies'>;
  audit: AuditStore;
  signer: Signer;
  temporal: Client;
  log: Logger;
  metrics: Metrics;
  drain: Drain;
}

export const currentExecution = (): string => Context.current().info.workflowExecution?.runId ?? '';

export const currentAuthority = ({ signer }: WorkerServices): Authority => new Authority(signer, currentExecution());

export function clusterNamed({ config }: WorkerServices, name: string): Cluster {
  const cluster = config.clusters.find((candidate) => candidate.name === name);
  if (!cluster) throw ApplicationFailure.nonRetryable(`The worker's config has no cluster named ${name}.`);
  return cluster;
}

/** For plans, probes and reports. A step needs no more than its arguments, and must not wait for the trail. */
export const clusterToRead = (services: WorkerServices, name: string): Promise<Cluster> =>
  withMembership(clusterNamed(services, name), services.audit);

export async function requestedRecord(
  { audit }: WorkerServices,
  run: string,
): Promise<RunRecords['requested'] | undefined> {
  const [first] = await audit.find({ run, kinds: ['requested'] });
  return first?.data as RunRecords['requested'] | undefined;
}

export function logEntry({ log }: WorkerServices, { run, cluster, runbook, kind, summary, data }: TrailEntry): void {
  const { step, phase, attempt } = (data ?? {}) as Record<string, unknown>;
  const level = kind === 'needs-attention' || kind === 'denied' ? 'warn' : 'info';
  log[level]({ run, cluster, runbook, kind, step, phase, attempt }, summary);
}

/** Shows Temporal that this worker is alive for as long as the work takes. */
export async function heartbeating<Result>(work: () => Promise<Result>, details?: () => unknown): Promise<Result> {
  const context = Context.current();
  const timer = setInterval(() => context.heartbeat(details?.()), 500);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
