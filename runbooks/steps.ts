import type { Gate, Step } from '../workflows/contract.js';

/** Lets a plan say `condition && step`. */
export type Steps = (Step | false | undefined)[];

export const present = (steps: Steps): Step[] => steps.filter((step): step is Step => Boolean(step));

export const behind = (gate: Gate, steps: Steps): Step[] =>
  present(steps).map((step, index) => (index === 0 ? { ...step, gate } : step));

/** After a change of primary there is no way back, and the set must be made whole even if the audit trail is down. */
export const onward = { undo: 'not-needed', restoresService: true } as const;
