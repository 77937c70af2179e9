/** The steps of a plan as a runbook writes them. */

import type { Cluster } from './cluster.js';
import type { Call, Gate, Recheck, Step } from './plan.js';

export interface Approval extends Pick<Gate, 'title' | 'confirm' | 'openForMs'> {
  /** Default: what the first gate checks. */
  recheck?: Recheck;
  /** Default: `undo`, or `partial` after a point of no return. */
  onRefusal?: Gate['onRefusal'];
}

/** Lists may nest, `condition && step` may stand for a step, and a function gives one if the cluster calls for it. */
export type Steps = Step | { approval: Approval } | ((cluster: Cluster) => Steps) | false | undefined | Steps[];

/** The steps after this wait for one more approval. */
export const approve = (approval: Approval): Steps => ({ approval });

/** After a change of primary there is no way back, and the set must be made whole even if the audit trail is down. */
export const RESTORES_SERVICE = { undo: 'not-needed', restoresService: true } as const;

/** For a step that leaves nothing to put back. */
export const harmless = (call: Call, more?: Partial<Step>): Step => ({ ...call, undo: 'not-needed', ...more });

function flatten(steps: Steps, cluster: Cluster): (Step | { approval: Approval })[] {
  if (!steps) return [];
  if (typeof steps === 'function') return flatten(steps(cluster), cluster);
  return Array.isArray(steps) ? steps.flatMap((inner) => flatten(inner, cluster)) : [steps];
}

export const stepsIn = (steps: Steps, cluster: Cluster): Step[] =>
  flatten(steps, cluster).filter((step): step is Step => !('approval' in step));

/** Puts each gate on the step that follows it. Approvals with no step between them are asked for as one. */
export function behindGates(first: Gate, steps: Steps, cluster: Cluster): Step[] {
  const gated: Step[] = [];
  let gate: Gate | undefined = first;
  for (const item of flatten(steps, cluster)) {
    if (!('approval' in item)) {
      gated.push(gate ? { ...item, gate } : item);
      gate = undefined;
    } else if (gate) {
      gate = { ...gate, confirm: `${item.approval.confirm} ${gate.confirm}` };
    } else {
      const irreversible = gated.some(({ undo }) => undo === 'point-of-no-return');
      const { recheck = first, onRefusal = irreversible ? 'partial' : 'undo', ...words } = item.approval;
      gate = { ...words, probe: recheck.probe, args: recheck.args, facts: recheck.facts, onRefusal };
    }
  }
  return gated;
}
