import type { Check, FinalState, Outcome, Plan, Progress } from '../../runbooks/kit/plan.js';
import type { Report } from '../../runbooks/reports/types.js';
import type { Decision } from './decision.js';
import type { Person, RunRequest } from './request.js';

export const OPEN_STATES = [
  'planning',
  'awaiting-approval',
  'scheduled',
  'queued',
  'running',
  'paused',
  'waiting',
  'needs-attention',
] as const;

export const FINAL_STATES = [
  'succeeded',
  'unchanged',
  'partial',
  'refused',
  'rejected',
  'expired',
  'stale',
  'cancelled',
  'rolled-back',
  'abandoned',
] as const satisfies FinalState[];

export type RunState = (typeof OPEN_STATES)[number] | FinalState;

export function isFinal(state: RunState): state is FinalState {
  return (FINAL_STATES as readonly string[]).includes(state);
}

export interface StepView {
  status: 'pending' | 'running' | 'done' | 'failed' | 'interrupted' | 'undoing' | 'undone';
  outcome?: Outcome;
  /** It failed, and is known to have changed nothing. */
  reverted?: boolean;
}

export interface OpenGate {
  id: string;
  kind: 'approval' | 'attention' | 'pause';
  /** The index of the step that an approval stands before. */
  step?: number;
  openedAt?: string;
  expiresAt?: string;
  /** How many people have to approve. Absent means one. */
  needed?: number;
}

export interface RunView {
  request: RunRequest;
  state: RunState;
  plan?: Plan;
  steps: StepView[];
  cleanUps: StepView[];
  gate?: OpenGate;
  decisions: Pick<Decision, 'gate' | 'verdict' | 'by' | 'at'>[];
  cancellable: boolean;
  /** Whether there is a point ahead at which the run can wait. */
  pausable?: boolean;
  /** Who has asked it to wait there. */
  pausedBy?: Person;
  /** While it is waiting: when that ends, and the word on the button that ends it sooner. */
  lease?: { until: string; endedBy: string };
  /** Why the run is in its state. */
  message?: string;
  /** The checks that stopped the run. */
  problems: Check[];
  /** Each member's state when the run last needed attention. */
  members?: Report['members'];
  /** The run that holds the cluster lock while this one is queued. */
  lockHolder?: string;
  /** It needs attention, and no longer holds the cluster lock. */
  unlocked?: boolean;
  /** Not part of the workflow's state: readers add it from the running step's heartbeat. */
  progress?: Progress;
  /** When the step that is under way began. */
  busySince?: string;
  finishedAt?: string;
  /** Added by readers too: the record of the ending, which was the head of the audit trail's chain just then. */
  head?: { seq: number; hash: string };
  /** Added by readers, for a break-glass run that went ahead. */
  review?: 'due' | { by: Person; at: string; note?: string };
}

export interface RunMemo {
  request: RunRequest;
  state: RunState;
}
