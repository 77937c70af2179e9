/** What the pieces of the run workflow share. */
import { rootCause } from '@temporalio/workflow';
import type { FinalState } from '../../runbooks/kit/plan.js';
import type { PreparedPlan, Ticket } from '../contract/activities.js';
import type { Part } from '../contract/plan-parts.js';
import type { RunRequest } from '../contract/request.js';
import type { RunView } from '../contract/run.js';
import type { Signed } from '../contract/signing.js';
import type { ClusterLock } from './cluster-lock.js';
import type { Decisions } from './decisions.js';
import type { Journal } from './journal.js';
import type { RunStatus } from './run-status.js';

export interface Ending extends Partial<Pick<RunView, 'message' | 'problems' | 'members'>> {
  state: FinalState;
}

export interface RunParts {
  request: Signed<RunRequest>;
  status: RunStatus;
  journal: Journal;
  decisions: Decisions;
  lock: ClusterLock;
  /** Why the run was withdrawn, if its card has nowhere to go. */
  withdrawn: () => string | undefined;
}

export const causeOf = (error: unknown): string => (error instanceof Error && rootCause(error)) || String(error);

export const cancelled = ({ decisions }: RunParts): Ending => ({
  state: 'cancelled',
  message: `${decisions.cancelledBy?.name} cancelled it${decisions.cancelledFor ? `, by approving ${decisions.cancelledFor}` : ''}.`,
});

export const ticketFor = <Content>({ planHash, seals }: PreparedPlan, part: Part<Content>): Ticket<Content> => ({
  ...part,
  planHash,
  seal: seals[part.ref] ?? '',
});

export const describeBug = (error: unknown): string => `dbabot met an error of its own: ${causeOf(error)}.`;
