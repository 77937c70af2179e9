import type { Gate, Plan, Step } from '../../runbooks/kit/plan.js';

export interface Part<Content> {
  ref: string;
  gate: string;
  content: Content;
}

export interface PlanParts {
  steps: { step: Part<Step>; gate?: Part<Gate> }[];
  cleanUps: Part<Step>[];
  /** Whose checks Retry and Resume have to pass. */
  retry?: Part<Gate>;
}

export const FIRST_GATE = 'gate-1';

/** Names each part of a plan and the gate that it stands behind. The worker seals parts under these names. */
export function partsOf(plan: Plan): PlanParts {
  let gates = 0;
  const steps = plan.steps.map((step, index) => {
    if (step.gate) gates += 1;
    const gate = `gate-${gates}`;
    return {
      step: { ref: `step-${index + 1}`, gate, content: step },
      gate: step.gate && { ref: gate, gate, content: step.gate },
    };
  });
  return {
    steps,
    cleanUps: plan.always.map((step, index) => ({ ref: `clean-up-${index + 1}`, gate: FIRST_GATE, content: step })),
    retry: plan.retryGate ? { ref: 'retry', gate: '', content: plan.retryGate } : steps[0]?.gate,
  };
}

/** The indexes of the steps before which a run can wait: where Cancel still works, and no traffic is waiting. */
export function pausePoints({ steps }: Plan): number[] {
  if (steps[0]?.gate?.preempts) return [];
  const crossing = steps.findIndex(({ undo }) => undo === 'point-of-no-return');
  return steps.flatMap((step, index) => {
    const reversible = crossing === -1 || index <= crossing;
    return index > 0 && reversible && !step.restoresService && !steps[index - 1]?.keepsGoing ? [index] : [];
  });
}

/** A Retry gate is named after the gate that the failed step stands behind, and opens nothing beyond it. */
export const retryGateId = (gate: string, count: number): string => `${gate}/retry-${count}`;

export function opens(passed: string, needed: string): boolean {
  return passed === needed || passed.startsWith(`${needed}/retry-`);
}

/** Writes are paused inside such a step, and stay so until it has been settled. */
export const isCutOver = ({ undo, restoresService }: Step): boolean =>
  undo === 'point-of-no-return' && Boolean(restoresService);
