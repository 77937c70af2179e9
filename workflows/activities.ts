/** The worker's activities as the workflows see them. */
import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type {
  Answer,
  Check,
  ClusterSummary,
  Decision,
  Gate,
  Inquiry,
  Outcome,
  Plan,
  Procedure,
  Report,
  RunRequest,
  Signed,
  Step,
  TrailEntry,
} from './contract.js';
import { PATIENT_HEARTBEAT_MS } from './contract.js';

export interface PreparedPlan {
  plan: Plan;
  planHash: string;
  /** By ticket reference, the worker's signature that a part belongs to this plan of this run. */
  seals: Record<string, string>;
  approvalTimeoutMs: number;
  /** How many people have to approve each gate. Absent means one. */
  approvals?: number;
}

/** One part of a plan, with the proof that it belongs there, so that activities need not be sent the whole plan. */
export interface Ticket<Content> {
  ref: string;
  /** The gate that this part stands behind. */
  gate: string;
  content: Content;
  planHash: string;
  seal: string;
}

/** The worker's statement that a gate was approved in time and that its checks and facts still held. */
export interface Clearance {
  execution: string;
  planHash: string;
  gate: string;
  approvals: Signed<Decision>[];
}

export interface GateInput {
  request: Signed<RunRequest>;
  ticket: Ticket<Gate>;
  gate: string;
  approvals: Signed<Decision>[];
}

export interface ResumeInput {
  request: Signed<RunRequest>;
  /** The plan's Retry gate, whose checks hold at any point of the run. */
  ticket: Ticket<Gate>;
  clearance: Signed<Clearance>;
}

export type GateResult =
  | { status: 'cleared'; clearance: Signed<Clearance> }
  | { status: 'expired' }
  | { status: 'changed'; problems: Check[] };

export interface StepInput {
  request: Signed<RunRequest>;
  ticket: Ticket<Step>;
  clearance: Signed<Clearance>;
  phase: 'do' | 'undo' | 'clean-up';
  /** How often this step and phase was scheduled before. */
  round: number;
  /** People have been told that the step is unsettled, so it may now wait without limit. */
  patient: boolean;
}

export interface StepResult {
  /**
   * `reverted`: it failed and left nothing behind. `unsettled`: the servers cannot yet tell whether it took effect.
   */
  status: 'done' | 'failed' | 'reverted' | 'unsettled' | 'interrupted';
  outcome: Outcome;
  /** What the audit trail could not take; the workflow keeps trying. */
  unrecorded: TrailEntry[];
}

export interface WorkerActivities {
  preparePlan(request: Signed<RunRequest>): Promise<PreparedPlan>;
  /** Returns why the decision is invalid, or nothing. */
  vetDecision(request: Signed<RunRequest>, decision: Signed<Decision>): Promise<string | undefined>;
  passGate(input: GateInput): Promise<GateResult>;
  /** Whether a paused run may go on with the clearance that it has. */
  checkResume(input: ResumeInput): Promise<GateResult>;
  runStep(input: StepInput): Promise<StepResult>;
  record(entries: TrailEntry[]): Promise<void>;
  lockHolder(cluster: string): Promise<string | undefined>;
  /** Ends the run that holds the lock, if the gate allows that and would be passed now. */
  preemptHolder(input: GateInput): Promise<GateResult>;
  /** Runs the clean-ups of the runs that this one has stopped, where that is safe. Says what came of them. */
  cleanUpPreempted(request: Signed<RunRequest>): Promise<string>;
  awaitLockRelease(cluster: string): Promise<void>;
  describeMembers(request: Signed<RunRequest>): Promise<Report['members']>;
  answer(inquiry: Signed<Inquiry>): Promise<Answer>;
  signedReadiness(inquiry: Signed<Inquiry>): Promise<Signed<ClusterSummary[]>>;
  /** Returns the ID of the run. */
  startRoutine(routine: Signed<Procedure>): Promise<string>;
}

/** A dead worker is noticed after this long. */
const HEARTBEAT_TIMEOUT = '5s';
const UNBOUNDED = '365 days';
const promptly = { initialInterval: '200ms', maximumInterval: '5s' } as const;
/**
 * For the steps that traffic waits for. A worker that hangs costs two timeouts, the second for the retry that its open
 * poll swallows, and Temporal's timers add about a second to each.
 */
const urgently = { heartbeatTimeout: '3s', priority: { priorityKey: 1 } } as const;

export const {
  preparePlan,
  passGate,
  checkResume,
  preemptHolder,
  cleanUpPreempted,
  describeMembers,
  answer,
  signedReadiness,
  startRoutine,
} = proxyActivities<WorkerActivities>({
  startToCloseTimeout: '10m',
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  retry: { ...promptly, maximumAttempts: 5 },
});

export const { vetDecision } = proxyLocalActivities<WorkerActivities>({ startToCloseTimeout: '10s' });

// Not a local activity: one of those can run in a workflow task that is then lost, and record a decision that never stood.
export const { record: tryToRecord } = proxyActivities<WorkerActivities>({
  startToCloseTimeout: '5s',
  retry: { maximumAttempts: 1 },
});

export const { record, lockHolder } = proxyActivities<WorkerActivities>({
  startToCloseTimeout: '15s',
  retry: promptly,
});

export const { awaitLockRelease } = proxyActivities<WorkerActivities>({
  startToCloseTimeout: UNBOUNDED,
  heartbeatTimeout: HEARTBEAT_TIMEOUT,
  cancellationType: ActivityCancellationType.TRY_CANCEL,
  retry: promptly,
});

export function runStep(summary: string, input: StepInput): Promise<StepResult> {
  const { restoresService } = input.ticket.content;
  const lengthy = input.phase === 'do' && input.ticket.content.lengthy;
  return proxyActivities<WorkerActivities>({
    summary: summary.slice(0, 100),
    startToCloseTimeout: UNBOUNDED,
    heartbeatTimeout: lengthy === 'restarts' ? PATIENT_HEARTBEAT_MS : HEARTBEAT_TIMEOUT,
    ...(restoresService && urgently),
    // Undo may start only once the step has stopped.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: promptly,
  }).runStep(input);
}
