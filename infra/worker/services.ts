import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Cluster } from '../../runbooks/runbook.js';
import type { TrailEntry } from '../../workflows/activities.js';
import type { RunRequest, Signer } from '../../workflows/contract.js';
import type { Config } from '../config/load.js';
import { withMembership } from '../membership.js';
import { Authority } from './authority.js';

export interface WorkerServices {
  config: Pick<Config, 'clusters' | 'policies'>;
  audit: AuditStore;
  signer: Signer;
  temporal: Client;
  log: Logger;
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

export function entryOf(
  request: RunRequest,
  event: Omit<TrailEntry, 'at' | 'run' | 'cluster' | 'runbook'>,
): TrailEntry {
  const { id, cluster, runbook } = request;
  return { ...event, key: `${id}/${event.key}`, at: new Date().toISOString(), run: id, cluster, runbook };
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
