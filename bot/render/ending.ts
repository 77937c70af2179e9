/** What a run that has not done all of its plan leaves behind, and what to do about that. */

import type { KnownBlock } from '@slack/types';
import type { Call, Plan, Step } from '../../runbooks/kit/plan.js';
import { linesIn } from '../../runbooks/kit/words.js';
import type { RunState, RunView, StepView } from '../../workflows/contract/run.js';
import { code, sections, text, titled } from './blocks.js';

type Taken = Step & StepView;

const isSameCall = (one: Call, other: Call): boolean =>
  one.action === other.action && JSON.stringify(one.args) === JSON.stringify(other.args);

/** A later step has done what its undo would have, as an undrain does for a drain. */
const isReversedBy = ({ undo }: Step, later: Taken): boolean =>
  later.status === 'done' && typeof undo === 'object' && isSameCall(undo, later);

const isChange = ({ stands, undo, checkpoint, promotes }: Step): boolean =>
  stands ?? (undo !== 'not-needed' || Boolean(checkpoint) || promotes !== undefined);

function stands(step: Taken, index: number, all: Taken[]): boolean {
  const { status, undo, undoneAs } = step;
  const later = all.slice(index + 1);
  // Such an undo stops the work, and takes none of it back.
  if (status === 'undone') return undoneAs !== undefined && isChange(step);
  if (status !== 'done' || later.some((other) => isReversedBy(step, other))) return false;
  if (step.stands !== undefined) return step.stands;
  if (all.some((other) => isReversedBy(other, step))) return false;
  // What only prepared for a point of no return is overtaken by that, unless it keeps traffic away.
  if (typeof undo === 'object')
    return Boolean(step.keepsGoing) || !later.some((it) => it.undo === 'point-of-no-return' && it.status === 'done');
  return isChange(step);
}

function mayBeHalfDone(step: Taken, state: RunState): boolean {
  const { status, reverted, undo } = step;
  // A point of no return that may have been crossed leads to no other ending.
  const isInDoubt = undo === 'point-of-no-return' ? state === 'abandoned' : state !== 'refused' && state !== 'stale';
  return (status === 'failed' || status === 'interrupted') && !reverted && isInDoubt && isChange(step);
}

const quoted = (steps: Step[]): string => text(steps.map(({ title }) => `"${title}"`).join(', '));

const IF_STILL_WANTED = 'If it is still wanted, ask again.';
const FOR_THE_REST = 'If the rest is still wanted, ask again, and see whether that plan repeats what stands.';

const ASK_AGAIN: Partial<Record<RunState, string>> = {
  refused: 'See to that, and ask again.',
  stale: 'Ask again, for a plan of the cluster as it is now.',
  expired: 'If it is still wanted, ask again while an approver is there.',
  'rolled-back': 'See to the cause, and ask again.',
};

function adviceFor({ state, request }: RunView, { ifStopped = '' }: Plan, steps: Taken[]): string[] {
  const [standing, left] = [steps.filter(stands), steps.filter(({ status }) => status !== 'done')];
  const owed = left.filter((step) => standing.some((done) => isReversedBy(done, { ...step, status: 'done' })));
  const hasWork = left.some((step) => isChange(step) && !owed.includes(step));
  return linesIn([
    state === 'abandoned' && 'dbabot does no more here, so see to the rest by hand.',
    owed.length > 0 && `Left to do by hand, each when the member is ready for it: ${quoted(owed)}.`,
    hasWork &&
      (state === 'rolled-back' ? ASK_AGAIN[state] : text(ifStopped) || (state !== 'abandoned' && FOR_THE_REST)),
    request.fleet
      ? `${code(`readiness ${request.cluster}`)} shows how they are now.`
      : `${code(`status ${request.cluster}`)} shows how the cluster is now.`,
  ]);
}

export function renderEnding(view: RunView): KnownBlock[] {
  const { plan, state, message = '' } = view;
  if (state === 'succeeded' || state === 'unchanged') return [];
  const again = ASK_AGAIN[state] ?? IF_STILL_WANTED;
  const steps = (plan?.steps ?? []).map((step, index): Taken => ({ ...step, status: 'pending', ...view.steps[index] }));
  if (!plan || (steps.every(({ status }) => status === 'pending') && state !== 'abandoned'))
    return sections([`*Next:* ${again}`]);

  const cleanUps = plan.always.map((step, index) => ({ ...step, ...view.cleanUps[index] }));
  const lines = [
    ...steps.filter(stands).flatMap(({ title, status, outcome: { summary = '' } = {}, reverted }) => {
      if (!message.includes(summary)) return summary;
      return reverted ? [] : `Whatever "${title}" did${status === 'done' ? '' : ' before it stopped'}.`;
    }),
    ...steps
      .filter((step) => mayBeHalfDone(step, state))
      .map(({ title }) => `"${title}" did not finish, and may be half done.`),
    ...cleanUps.flatMap(({ title, status }) => (status === 'done' ? [] : `Not cleaned up: "${title}".`)),
  ];
  const leavesSome = lines.length > 0 || state === 'partial' || state === 'abandoned';
  const undone = steps.filter(({ status, undoneAs }) => status === 'undone' && !undoneAs);
  const noUndo = cleanUps.length > 0 ? 'only what the clean-up below names' : 'no step';
  return [
    ...titled(
      'What stands',
      lines.map((line) => `• ${text(line)}`),
    ),
    ...sections([
      lines.length === 0 &&
        `*What stands:* ${leavesSome ? 'only the steps that are ticked below' : 'nothing of this run'}.`,
      `*Undone:* ${undone.length > 0 ? quoted(undone) : noUndo}.`,
      `*Next:* ${leavesSome ? adviceFor(view, plan, steps).join(' ') : again}`,
    ]),
  ];
}
