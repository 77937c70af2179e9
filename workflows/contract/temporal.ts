/** The names by which runs are found and steered in Temporal. Open runs depend on them. */

import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';
import type { Decision, DecisionResult } from './decision.js';
import type { RunRequest } from './request.js';
import type { RunView } from './run.js';
import type { Signed } from './signing.js';

export const WORKER_QUEUE = 'dbabot';
export const SLACK_QUEUE = 'dbabot-slack';
/** Identical requests share a workflow ID, so Temporal admits one of them at a time. */
export function runWorkflowId(request: RunRequest): string {
  return `run/${request.cluster}/${request.runbook}/${request.fingerprint}`;
}

export const lockWorkflowId = (cluster: string): string => `lock/${cluster}`;
export const cardWorkflowId = (run: string): string => `card/${run}`;

export const viewQuery = defineQuery<RunView>('view');
export const decideUpdate = defineUpdate<DecisionResult, [Signed<Decision>]>('decide');
/** Sent to a run whose card has nowhere to go, and which therefore nobody could approve. */
export const withdrawSignal = defineSignal<[reason: string]>('withdraw');
/** `urgent` when a gate has opened, which people should not have to wait to see. */
export const redrawSignal = defineSignal<[urgent?: boolean]>('redraw');
export const releaseSignal = defineSignal('release');
