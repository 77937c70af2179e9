/**
 * A query that reaches a worker with the whole history makes the SDK apply even those events that no workflow task has
 * covered yet, and it keeps that state. The next task then handles its other events in a second activation, where a
 * replay handles all in one. Commands can come out in another order, and the history would never replay again.
 * Failing that task makes the worker drop the state. Temporal retries it at once, and sends its updates again.
 */
import type { WorkflowInterceptors } from '@temporalio/workflow';

const LEGACY_QUERY = 'legacy_query';

export function interceptors(): WorkflowInterceptors {
  let last = { events: 0, time: '' };
  let [beyondLastTask, ranAhead] = [false, false];
  return {
    internals: [
      {
        activate(input, next): void {
          const { isReplaying, historyLength, timestamp, jobs } = input.activation;
          if (jobs?.some((job) => !job.queryWorkflow)) {
            if (ranAhead && !isReplaying)
              throw new Error('A query ran ahead of this task, so the workflow is replayed. This is harmless.');
            // Only a workflow task moves the clock.
            const now = { events: historyLength ?? 0, time: `${timestamp?.seconds}.${timestamp?.nanos}` };
            if (now.events > last.events) beyondLastTask = Boolean(isReplaying) && now.time === last.time;
            last = now;
          } else if (beyondLastTask && jobs?.some((job) => job.queryWorkflow?.queryId === LEGACY_QUERY))
            ranAhead = true;
          next(input);
        },
      },
    ],
  };
}
