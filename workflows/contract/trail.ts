/** What the audit trail holds of a run. */

import type { Lease } from '../../adapters/cluster.js';
import type { Attachment, Plan } from '../../runbooks/kit/plan.js';
import type { Person, RunRequest } from './request.js';
import type { RunView } from './run.js';

/** What the audit trail holds of a run, by the kind of record. Together they show it without Temporal. */
export interface RunRecords {
  requested: { request: RunRequest; execution: string };
  planned: { plan: Plan; planHash: string };
  attachment: Required<Attachment>;
  membership: { member: string; inSet: boolean };
  lease: Omit<Lease, 'run' | 'stranded'>;
  /** `from` marks a change that was noticed, and that no run made. */
  primary: { primaries: string[]; from?: string[] };
  review: { note?: string };
  /** In the trail of the run that is stopped. */
  preempted: { by: string };
  /** A worker that was replaced may have recorded another plan, so this names the run's own. */
  finished: Omit<RunView, 'plan'> & { planHash?: string };
}

export interface TrailEvent {
  /** Unique within the run. */
  key: string;
  kind: string;
  summary: string;
  data: unknown;
  actor?: Person;
}

export interface TrailEntry extends TrailEvent {
  at: string;
  run: string;
  cluster: string;
  runbook: string;
}

export const entryOf = (
  { id, cluster, runbook }: RunRequest,
  event: TrailEvent,
  at: string = new Date().toISOString(),
): TrailEntry => ({ ...event, key: `${id}/${event.key}`, at, run: id, cluster, runbook });
