import { upsertMemo } from '@temporalio/workflow';
import type { RunRequest } from '../contract/request.js';
import type { RunState, RunView } from '../contract/run.js';

/** A run's visible state, and the one place that announces changes to it. */
export class RunStatus {
  readonly view: RunView;
  onChange: (urgent?: boolean) => void = () => undefined;

  constructor(request: RunRequest) {
    this.view = {
      request,
      state: 'planning',
      steps: [],
      cleanUps: [],
      decisions: [],
      problems: [],
      cancellable: true,
    };
  }

  /** What described the previous state is dropped, unless it is given again. */
  enter(state: RunState, details: Partial<RunView> = {}): void {
    if (state !== this.view.state) upsertMemo({ state });
    const cleared = { gate: undefined, message: undefined, members: undefined, problems: [] };
    Object.assign(this.view, cleared, { lockHolder: undefined, unlocked: undefined, lease: undefined }, details, {
      state,
    });
    this.onChange(details.gate !== undefined);
  }
}
