import type { StepInput, StepResult } from './activities.js';
import type { RunView, Step, StepView } from './contract.js';
import type { Part } from './plan-parts.js';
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
  private pastCheckpoint = false;
  private undoStack: Task[] = [];

  /** Returns whether Cancel may interrupt the step. */
  begin(task: Task): boolean {
    const { undo, cancelLeaves } = task.part.content;
    // Registered first: a step that fails halfway needs its undo as much as one that finished.
    if (typeof undo === 'object') this.undoStack.push({ ...task, phase: 'undo' });
    return !(this.irreversible || undo === 'point-of-no-return') || cancelLeaves !== undefined;
  }

  pass({ undo, checkpoint }: Step): void {
    const crossing = undo === 'point-of-no-return';
    if (crossing) this.irreversible = true;
    if (checkpoint) this.pastCheckpoint = true;
    if (crossing || checkpoint) this.undoStack = [];
  }

  /** How the run ends after a step that is not done. Nothing, where only a person can say. */
  endingAfter(step: Step, { status, outcome }: StepResult, cancelled: Ending): Ending | undefined {
    if (this.irreversible || (step.undo === 'point-of-no-return' && status !== 'reverted')) return undefined;
    return status === 'interrupted' ? cancelled : { state: outcome.endsAs ?? 'rolled-back', message: outcome.summary };
  }

  /** Once every step is done. Nothing means that the run has succeeded. */
  reservation({ steps }: Pick<RunView, 'steps'>): Ending | undefined {
    const last = steps.at(-1)?.outcome;
    return last?.endsAs && { state: last.endsAs, message: last.summary };
  }

  get undos(): Task[] {
    return this.undoStack.toReversed();
  }

  afterUndo(ending: Ending): Ending {
    return ending.state === 'rolled-back' && this.pastCheckpoint ? { ...ending, state: 'partial' } : ending;
  }
}

export const isUndone = ({ state }: Ending): boolean =>
  !['succeeded', 'unchanged', 'partial', 'abandoned'].includes(state);

export const showBegun = ({ view, phase }: Task): void => {
  view.status = phase === 'undo' ? 'undoing' : 'running';
};

export function showEnded({ view, phase }: Task, { status, outcome }: StepResult): void {
  if (status === 'done') view.status = phase === 'undo' ? 'undone' : 'done';
  else view.status = status === 'interrupted' ? 'interrupted' : 'failed';
  if (phase !== 'undo') view.outcome = outcome;
}

export const describeFailure = ({ part, phase }: Task, { outcome }: StepResult): string =>
  phase === 'undo' ? `The undo of "${part.content.title}" failed. ${outcome.summary}` : outcome.summary;
