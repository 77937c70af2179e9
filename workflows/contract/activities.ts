/** What the worker's activities take and give. */

import type { Check, Gate, Outcome, Plan, Procedure, Step } from '../../runbooks/kit/plan.js';
import type { ClusterSummary, Report } from '../../runbooks/reports/types.js';
import type { Decision } from './decision.js';
import type { Answer, Inquiry } from './inquiry.js';
import type { RunRequest } from './request.js';
import type { Signed } from './signing.js';
import type { TrailEntry } from './trail.js';
import type { Look, News, Sighting } from './watch.js';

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
  /** With `byPolicy`, nothing but a freeze or a maintenance window is in the way. */
  | { status: 'changed'; problems: Check[]; byPolicy?: true };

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
   * `in-doubt`: only a person can tell that, and the step must not be repeated unasked.
   */
  status: 'done' | 'failed' | 'reverted' | 'unsettled' | 'in-doubt' | 'interrupted';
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
  /** Cancels the run that the gate names. */
  overtakeHolder(input: GateInput): Promise<void>;
  /** Runs the clean-ups of the runs that this one has stopped, where that is safe. Says what came of them. */
  cleanUpPreempted(request: Signed<RunRequest>): Promise<string>;
  awaitLockRelease(cluster: string): Promise<void>;
  describeMembers(request: Signed<RunRequest>): Promise<Report['members']>;
  answer(inquiry: Signed<Inquiry>): Promise<Answer>;
  signedReadiness(inquiry: Signed<Inquiry>): Promise<Signed<ClusterSummary[]>>;
  lookForTrouble(clusters: Signed<string[]>, earlier: Sighting[]): Promise<{ look: Look; news?: Signed<News[]> }>;
  /** Returns the ID of the run. */
  startRoutine(routine: Signed<Procedure>): Promise<string>;
}

/** In a step whose work would be lost with its attempt, a worker that stalls is given this long to come back. */
export const PATIENT_HEARTBEAT_MS = 30_000;
