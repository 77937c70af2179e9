import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Logger } from 'pino';
import type { AuditStore } from '../../adapters/audit/store.js';
import { messageOf } from '../../adapters/errors.js';
import { count } from '../../adapters/units.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Outcome, Progress } from '../../runbooks/kit/plan.js';
import type { Registry } from '../../runbooks/registry.js';
import type { RunRequest } from '../contract/request.js';
import type { RunState } from '../contract/run.js';
import type { Signer } from '../contract/signing.js';
import type { RunRecords, TrailEntry } from '../contract/trail.js';
import { Authority } from '../policy/authority.js';
import { type ClusterPolicy, policiesOf, type Quorum, quorumOf } from '../policy/rules.js';
import { withRecords } from './cluster-records.js';
import type { Drain } from './drain.js';
import type { LateRecords } from './late-records.js';
import type { OnCluster } from './readiness.js';

export interface StepLabels {
  runbook: string;
  action: string;
  phase: string;
  status: string;
}

export interface WorkerServices {
  config: { clusters: Cluster[]; policies: ClusterPolicy[]; registry(): Registry };
  audit: AuditStore;
  signer: Signer;
  temporal: Client;
  log: Logger;
  metrics: {
    stepEnded(labels: StepLabels, ms: number, outcome: Outcome): void;
    runFinished(runbook: string, state: RunState): void;
  };
  drain: Drain;
  lateRecords: LateRecords;
}

export const currentExecution = (): string => Context.current().info.workflowExecution?.runId ?? '';

export const currentAuthority = (services: WorkerServices): Authority =>
  new Authority(services.signer, currentExecution(), (request) => quorumFor(services, request));

/** Asking again would not change what the config says. */
function byConfig<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw ApplicationFailure.nonRetryable(`On the worker: ${messageOf(error)}`, 'Unauthorised');
  }
}

export const policiesFor = ({ config }: WorkerServices, request: RunRequest): ClusterPolicy[] =>
  byConfig(() => policiesOf(request, config.policies));

export const quorumFor = ({ config }: WorkerServices, request: RunRequest): Quorum =>
  byConfig(() => quorumOf(request, policiesOf(request, config.policies)));

export function clusterNamed({ config }: WorkerServices, name: string): Cluster {
  const cluster = config.clusters.find((candidate) => candidate.name === name);
  if (cluster) return cluster;
  throw ApplicationFailure.nonRetryable(
    `The worker's config has no cluster named ${name}. One that was renamed needs that name again, for the bot too, until its runs have ended.`,
  );
}

/** For plans, probes and reports. A step needs no more than its arguments, and must not wait for the trail. */
export const clusterToRead = (services: WorkerServices, name: string): Promise<Cluster> =>
  withRecords(clusterNamed(services, name), services.audit);

export async function requestedRecord(
  { audit }: WorkerServices,
  run: string,
): Promise<RunRecords['requested'] | undefined> {
  const [first] = await audit.find({ run, kinds: ['requested'] });
  return first?.data as RunRecords['requested'] | undefined;
}

export async function mustRecord(services: WorkerServices, entry: TrailEntry): Promise<void> {
  await services.audit.append(entry).catch((error: unknown) => {
    throw ApplicationFailure.nonRetryable(`The audit trail cannot be written, so no run starts: ${messageOf(error)}`);
  });
  logEntry(services, entry);
}

export function logEntry({ log }: WorkerServices, { run, cluster, runbook, kind, summary, data }: TrailEntry): void {
  const { step, phase, attempt } = (data ?? {}) as Record<string, unknown>;
  const level = ['needs-attention', 'denied', 'break-glass'].includes(kind) ? 'warn' : 'info';
  log[level]({ run, cluster, runbook, kind, step, phase, attempt }, summary);
}

/** A hosted Temporal charges for each, so they slow down as the work goes on. Cancel and progress travel with them. */
export const heartbeatPause = (elapsedMs: number, timeoutMs = 5000): number =>
  Math.min(2000, 0.4 * timeoutMs, Math.max(500, elapsedMs / 20));

/** Shows Temporal that this worker is alive for as long as the work takes. */
export async function heartbeating<Result>(work: () => Promise<Result>, details?: () => unknown): Promise<Result> {
  const [context, began] = [Context.current(), performance.now()];
  const beat = (): void => {
    context.heartbeat(details?.());
    timer = setTimeout(beat, heartbeatPause(performance.now() - began, context.info.heartbeatTimeoutMs));
  };
  let timer = setTimeout(beat, heartbeatPause(0));
  try {
    return await work();
  } finally {
    clearTimeout(timer);
  }
}

/** For work on many clusters, whose heartbeats say how far it is. */
export function counting<Result>(work: (onCluster: OnCluster) => Promise<Result>): Promise<Result> {
  let [progress, done]: [Progress | undefined, number] = [undefined, 0];
  const onCluster = (total: number): void => {
    progress = {
      text: `${(++done).toLocaleString('en-US')} of ${count(total, 'cluster')} so far`,
      fraction: done / total,
    };
  };
  return heartbeating(
    () => work(onCluster),
    () => progress,
  );
}
