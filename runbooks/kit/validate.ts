import { withoutTables } from './attachments.js';
import { must } from './checks.js';
import type { Call, Plan, Step } from './plan.js';
import { refusal } from './runbook.js';
import { type Lines, linesIn } from './words.js';

export const MAX_PLAN_BYTES = 256 * 1024;

export interface Known {
  members: string[];
  actions: string[];
  probes: string[];
}

export function validatePlan(plan: Plan, known: Known): Plan {
  const faults = plan.steps.length > 0 ? faultsOf(plan, known) : [];
  if (faults.length === 0) return withinLimit(plan);
  const finding = {
    expected: 'a plan that can always be carried on, undone or abandoned',
    remedy: 'Correct the runbook.',
  };
  return refusal(
    plan.title,
    faults.map((seen) =>
      must('The plan is sound', undefined, false, { problem: 'The runbook has made a faulty plan', ...finding, seen }),
    ),
  );
}

function faultsOf({ steps, always, retryGate }: Plan, known: Known): string[] {
  const ofCall = ({ title, action, members }: Call): Lines => [
    !known.actions.includes(action) &&
      `"${title}" has the action ${action}, which the runbook does not list under actions`,
    members.map((member) => !known.members.includes(member) && `"${title}" names ${member}, which is no member`),
  ];
  const ofUndo = ({ title, undo }: Step): Lines =>
    undo && typeof undo === 'object'
      ? ofCall(undo)
      : undo !== 'not-needed' && undo !== 'point-of-no-return' && `"${title}" does not say how it is undone`;
  const gates = [...steps.map(({ gate }) => gate), retryGate];
  return linesIn([
    !steps[0]?.gate && 'its first step stands behind no gate',
    !retryGate && 'it has no gate for Retry and Resume',
    [...steps, ...always].map((step) => [ofCall(step), ofUndo(step)]),
    gates.map(
      (gate) => gate && !known.probes.includes(gate.probe) && `"${gate.title}" has the unknown probe ${gate.probe}`,
    ),
  ]);
}

export function withinLimit(plan: Plan, limit = MAX_PLAN_BYTES): Plan {
  const bytes = Buffer.byteLength(JSON.stringify(withoutTables(plan)));
  if (bytes <= limit) return plan;
  return refusal(plan.title, [
    must('Plan size', undefined, false, {
      problem: 'The plan is too large',
      expected: `at most ${limit} bytes`,
      seen: `${bytes} bytes`,
      remedy: 'Narrow the request with its parameters.',
    }),
  ]);
}
