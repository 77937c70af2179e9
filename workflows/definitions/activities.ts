/** The worker's activities as the workflows see them. */

import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { StepInput, StepResult, WorkerActivities } from '../contract/activities.js';
import { PATIENT_HEARTBEAT_MS } from '../contract/activities.js';

/** A dead worker is noticed after this long. */
const HEARTBEAT_TIMEOUT = '5s';
const UNBOUNDED = '365 days';
const promptly = { initialInterval: '200ms', maximumInterval: '5s' } as const;
/**
 * For the steps that traffic waits for. A worker that hangs costs two timeouts, the second for the retry that its open
 * poll swallows, and Temporal's timers add about a second to each.
 */
const urgently = { heartbeatTimeout: '3s', priority: { priorityKey: 1 } } as const;

const reading = { heartbeatTimeout: HEARTBEAT_TIMEOUT, retry: { ...promptly, maximumAttempts: 5 } } as const;

export const {
  passGate,
  checkResume,
  preemptHolder,
  overtakeHolder,
  cleanUpPreempted,
  describeMembers,
  startRoutine,
  lookForTrouble,
} = proxyActivities<WorkerActivities>({ ...reading, startToCloseTimeout: '10m' });

/** These may have thousands of clusters to look at. */
export const { preparePlan, answer, signedReadiness } = proxyActivities<WorkerActivities>({
  ...reading,
  startToCloseTimeout: '1h',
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
