/** What a run that has not done all of its plan leaves behind, and what to do about that. */

import type { KnownBlock } from '@slack/types';
import type { Call, FinalState, Plan, Step } from '../../runbooks/kit/plan.js';
import type { RunView, StepView } from '../../workflows/contract/run.js';
import { code, sections, text, titled } from './blocks.js';

type Taken = Step & StepView;

const isSameCall = (one: Call, other: Call): boolean =>
  one.action === other.action && JSON.stringify(one.args) === JSON.stringify(other.args);

/** A later step has done what its undo would have, as an undrain does for a drain. */
const isReversedBy = ({ undo }: Step, later: Taken): boolean =>
  later.status === 'done' && typeof undo === 'object' && isSameCall(undo, later);

function stands(step: Taken, index: number, all: Taken[]): boolean {
  const { status, undo, undoneAs, checkpoint, promotes } = step;
  const later = all.slice(index + 1);
  // Such an undo stops the work, and takes none of it back.
  if (status === 'undone') return undoneAs !== undefined;
  if (status !== 'done') return false;
  if (later.some((other) => isReversedBy(step, other)) || all.some((other) => isReversedBy(other, step))) return false;
  if (step.stands !== undefined) return step.stands;
  // What only prepared for a point of no return is overtaken by that, unless it keeps traffic away.
  if (typeof undo === 'object')
    return Boolean(step.keepsGoing) || !later.some((it) => it.undo === 'point-of-no-return' && it.status === 'done');
  return undo === 'point-of-no-return' || Boolean(checkpoint) || promotes !== undefined;
}

const IF_STILL_WANTED = 'If it is still wanted, ask again.';

const BEFORE_ANY_STEP: Partial<Record<FinalState, string>> = {
  refused: 'See to that, and ask again.',
  stale: 'Ask again, for a plan of the cluster as it is now.',
  expired: 'If it is still wanted, ask again while an approver is there.',
};

function adviceFor({ state, request }: RunView, plan: Plan, leavesSome: boolean): string {
  const look = request.fleet
    ? `${code(`readiness ${request.cluster}`)} shows how they are now`
    : `${code(`status ${request.cluster}`)} shows how it is now`;
  if (state === 'abandoned') return `dbabot does no more here, so see to the rest by hand: ${look}.`;
  const again =
    state === 'rolled-back'
      ? 'See to the cause, and ask again.'
      : (BEFORE_ANY_STEP[state as FinalState] ?? IF_STILL_WANTED);
  if (plan.ifStopped && leavesSome) return `${text(plan.ifStopped)} ${look}.`;
  return leavesSome ? `${look}. To finish, ask again, for a plan that starts from there.` : again;
}

export function renderEnding(view: RunView): KnownBlock[] {
  const { plan, state, message = '' } = view;
  if (state === 'succeeded' || state === 'unchanged') return [];
  const steps = (plan?.steps ?? []).map((step, index): Taken => ({ ...step, status: 'pending', ...view.steps[index] }));
  if (!plan || (steps.every(({ status }) => status === 'pending') && state !== 'abandoned'))
    return sections([`*Next:* ${BEFORE_ANY_STEP[state as FinalState] ?? IF_STILL_WANTED}`]);

  const told = (summary = ''): string[] => (message.includes(summary) ? [] : [summary]);
  const standing = steps.filter(stands);
  const unfinished = steps.filter(({ status }) => status === 'failed' || status === 'interrupted');
  const cleanUps = plan.always.map((step, index) => ({ ...step, ...view.cleanUps[index] }));
  const lines = [
    ...standing.flatMap(({ outcome }) => told(outcome?.summary)),
    ...unfinished.flatMap(({ title, undo, stands: counts }) =>
      counts || (state === 'abandoned' && undo !== 'not-needed')
        ? `"${title}" did not finish, and may be half done.`
        : [],
    ),
    ...cleanUps.flatMap(({ title, status }) => (status === 'done' ? [] : `Not cleaned up: "${title}".`)),
  ];
  // The message of such a run says what its last step has left.
  const leavesSome =
    standing.length + lines.length > 0 ||
    state === 'partial' ||
    unfinished.some(({ cancelLeaves, undo }) => cancelLeaves && undo === 'not-needed');
  const undone = steps.flatMap(({ status, title, undoneAs }) => (status === 'undone' && !undoneAs ? title : []));
  return [
    ...titled(
      'What stands',
      lines.map((line) => `• ${text(line)}`),
    ),
    ...sections([
      !leavesSome && state !== 'abandoned' && '*What stands:* nothing of this run.',
      `*Undone:* ${undone.length > 0 ? `${text(undone.map((title) => `"${title}"`).join(', '))}.` : 'no step.'}`,
      `*Next:* ${adviceFor(view, plan, leavesSome)}`,
    ]),
  ];
}
