import type { ActivityInterceptorsFactory } from '@temporalio/worker';

interface Named {
  id?: string;
  payload?: Named;
  request?: Named;
}

/** Every activity of a run takes its request first, bare, signed or within its input, or else its records. */
function runOf(argument: unknown): string | undefined {
  if (Array.isArray(argument)) return (argument[0] as { run?: string } | undefined)?.run;
  const { id, payload, request } = (argument ?? {}) as Named;
  return id ?? ((request ?? payload) && runOf(request ?? payload));
}

/** Puts the run's ID into the lines that Temporal's SDK logs about an activity. */
export const logRunId: ActivityInterceptorsFactory = () => {
  let run: string | undefined;
  return {
    inbound: {
      execute(input, next) {
        run = runOf(input.args[0]);
        return next(input);
      },
    },
    outbound: { getLogAttributes: (attributes, next) => next({ ...attributes, run }) },
  };
};
