import type { Step } from '../../runbooks/kit/plan.js';
import type { GateResult, StepInput, StepResult } from '../contract/activities.js';
import type { Part } from '../contract/plan-parts.js';
import { isCutOver } from '../contract/plan-parts.js';
import type { RunView, StepView } from '../contract/run.js';
import type { Ending } from './run-parts.js';

export interface Task {
  part: Part<Step>;
  phase: StepInput['phase'];
  view: StepView;
  round: number;
}

/** How far a run has come, and what follows from that: what Cancel may stop, what is undone, and how it ends. */
export class Course {
  irreversible = false;
  /** A point of no return has been begun, whatever came of it. */
  mayBeIrreversible = false;
  private pastCheckpoint = false;
  private undoStack: Task[] = [];

  /** Returns whether Cancel may interrupt the step. */
  begin(task: Task): boolean {
    const { undo, cancelLeaves } = task.part.content;
    this.mayBeIrreversible ||= undo === 'point-of-no-return';
    // Registered first: a step that fails halfway needs its undo as much as one that finished.
    if (typeof undo === 'object') this.undoStack.push({ ...task, phase: 'undo' });
    return !(this.irreversible || undo === 'point-of-no-return') || cancelLeaves !== undefined;
  }

  /** How the run ends if it was cancelled before this step. One that only waits leaves the same state either way. */
  endingBefore({ undo, checkpoint, cancelLeaves }: Step, cancelled: Ending): Ending {
    const waits = undo === 'not-needed' && !checkpoint;
    return waits && cancelLeaves ? { ...cancelled, message: `${cancelled.message} ${cancelLeaves}` } : cancelled;
  }

  pass({ undo, checkpoint }: Step): void {
    const crossing = undo === 'point-of-no-return';
    if (crossing) this.irreversible = true;
    if (checkpoint) this.pastCheckpoint = true;
    if (crossing || checkpoint) this.undoStack = [];
  }

  /** How the run ends after a step that is not done. Nothing, where only a person can say. */
  endingAfter(step: Step, { status, outcome }: StepResult, cancelled: Ending): Ending | undefined {
    const crossing = step.undo === 'point-of-no-return';
    if (status === 'in-doubt') return undefined;
    if (status === 'reverted' && outcome.endsAs === 'cancelled') return cancelled;
    // Such an undo does not look first, so it would take back what was never done.
    if (status === 'reverted' && step.once && typeof step.undo === 'object') this.undoStack.pop();
    if (status === 'interrupted' && !crossing && step.cancelLeaves)
      return { ...cancelled, message: `${cancelled.message} ${step.cancelLeaves}` };
    if (this.irreversible || (crossing && status !== 'reverted')) return undefined;
    return status === 'interrupted' ? cancelled : { state: outcome.endsAs ?? 'rolled-back', message: outcome.summary };
  }

  /** Once every step is done. Nothing means that the run has succeeded. */
  reservation({ steps }: Pick<RunView, 'steps'>): Ending | undefined {
    const outcomes = steps.flatMap(({ outcome }) => (outcome?.endsAs ? outcome : []));
    const state = outcomes.at(-1)?.endsAs;
    return state && { state, message: outcomes.map(({ summary }) => summary).join(' ') };
  }

  get undos(): Task[] {
    return this.undoStack.toReversed();
  }

  afterUndo(ending: Ending): Ending {
    return ending.state === 'rolled-back' && this.pastCheckpoint ? { ...ending, state: 'partial' } : ending;
  }
}

export function stoppedBy({ problems, byPolicy }: Extract<GateResult, { status: 'changed' }>): Ending {
  if (!byPolicy) return { state: 'stale', message: 'The cluster is no longer as it was in the plan.', problems };
  return { state: 'refused', message: `${problems[0]?.problem}.`, problems };
}

/** Cancel takes effect after such a step, and not before it or in it. */
export const bringsTrafficBack = (step: Step): boolean => Boolean(step.restoresService) && !isCutOver(step);

export const abandonedBy = (name: string, message: string): string =>
  `${name} abandoned it, leaving the cluster as it is. Until then the card said: ${message}`;

export const isUndone = ({ state }: Ending): boolean =>
  !['succeeded', 'unchanged', 'partial', 'abandoned'].includes(state);

export const showBegun = ({ view, phase }: Task): void => {
  view.status = phase === 'undo' ? 'undoing' : 'running';
};

export function showEnded({ view, phase }: Task, { status, outcome }: StepResult): void {
  if (status === 'done') view.status = phase === 'undo' ? 'undone' : 'done';
  else view.status = status === 'interrupted' ? 'interrupted' : 'failed';
  if (phase !== 'undo') Object.assign(view, { outcome, reverted: status === 'reverted' || undefined });
}

export function describeFailure({ part, phase }: Task, { status, outcome }: StepResult): string {
  const { title, ifStuck = "Or run dbabot rescue on a worker's host." } = part.content;
  if (phase === 'undo') return `The undo of "${title}" failed. ${outcome.summary}`;
  // One that is unsettled says this itself, and goes on trying.
  if (status !== 'failed' || !isCutOver(part.content)) return outcome.summary;
  return (
    `Writes may be stopped. To bring them back, repair the cause and press Retry. ${ifStuck} ` +
    `"${title}" did not finish: ${outcome.summary}`
  );
}
