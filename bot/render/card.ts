import type { KnownBlock, MessageMetadata } from '@slack/types';
import type { Verdict } from '../../workflows/contract/decision.js';
import { commandOf } from '../../workflows/contract/request.js';
import { isFinal, type RunState, type RunView } from '../../workflows/contract/run.js';
import { describeMoment } from '../../workflows/policy/moment.js';
import {
  code,
  context,
  escapeEntities,
  header,
  mention,
  paginate,
  sections,
  shorten,
  text,
  titled,
  when,
} from './blocks.js';
import { renderButtons } from './buttons.js';
import { renderEnding } from './ending.js';
import { describeMembers } from './members.js';
import { NextSteps } from './next-steps.js';
import { describeCheck, describeSteps, renderDiff, renderProposal } from './plan.js';

export interface Card {
  message: { text: string; blocks: KnownBlock[]; metadata: MessageMetadata };
  /** What does not fit into one message, for the thread. */
  overflow: KnownBlock[][];
}

export const STATES: Record<RunState, { icon: string; label: string }> = {
  planning: { icon: '🔍', label: 'Planning' },
  'awaiting-approval': { icon: '✋', label: 'Awaiting approval' },
  scheduled: { icon: '🗓️', label: 'Scheduled' },
  queued: { icon: '⏳', label: 'Queued' },
  running: { icon: '▶️', label: 'Running' },
  paused: { icon: '⏸️', label: 'Paused' },
  waiting: { icon: '⏲️', label: 'Waiting' },
  'needs-attention': { icon: '🚨', label: 'Needs attention' },
  succeeded: { icon: '✅', label: 'Succeeded' },
  unchanged: { icon: '☑️', label: 'Unchanged' },
  partial: { icon: '🌗', label: 'Partial' },
  refused: { icon: '⛔', label: 'Refused' },
  rejected: { icon: '🚫', label: 'Rejected' },
  expired: { icon: '⌛', label: 'Expired' },
  stale: { icon: '⚠️', label: 'Stale' },
  cancelled: { icon: '⏹️', label: 'Cancelled' },
  'rolled-back': { icon: '↩️', label: 'Rolled back' },
  abandoned: { icon: '🏳️', label: 'Abandoned' },
};

const DECIDED: Record<Verdict, string> = {
  approve: 'Approved',
  reject: 'Rejected',
  cancel: 'Cancelled',
  retry: 'Retried',
  abandon: 'Abandoned',
  pause: 'Paused',
  resume: 'Resumed',
};

export const titleOf = (view: RunView): string => view.plan?.title ?? commandOf(view.request);

export function renderCard(view: RunView, planHash: string): Card {
  const [first = [], ...overflow] = paginate(renderRun(view));
  const more =
    overflow.length > 0 ? sections(['*This is too long for one message. Read the rest in the thread.*']) : [];
  return {
    overflow,
    message: {
      text: shorten(escapeEntities(`${STATES[view.state].label}: ${titleOf(view)} (run ${view.request.id})`), 1000),
      blocks: [...first, ...more, ...renderButtons(view, planHash)],
      metadata: { event_type: 'dbabot_run', event_payload: { id: view.request.id, state: view.state } },
    },
  };
}

/** Most urgent first: the state, what is wrong, and then the plan or the receipt. */
export function renderRun(view: RunView): KnownBlock[] {
  const { request, plan, state, steps } = view;
  const started = steps.some(({ status }) => status !== 'pending');
  const deciding = ['awaiting-approval', 'scheduled', 'queued'].includes(state);
  const figures = [...steps, ...view.cleanUps].flatMap(({ status, outcome }, index) => {
    const isTakenBack = (status === 'undone' || status === 'undoing') && !plan?.steps[index]?.undoneAs;
    return ((outcome?.endsAs || !isTakenBack) && outcome?.figures) || [];
  });
  const showSteps = plan && (started || !isFinal(state));
  return [
    header(`${STATES[state].icon} ${titleOf(view)}`),
    ...sections([describeBreakGlass(view), ...describeState(view, started)]),
    ...sections(view.problems.map(describeCheck)),
    ...(isFinal(state) ? renderEnding(view) : []),
    ...titled('Members', describeMembers(view.members ?? [])),
    ...titled(
      isFinal(state) ? 'Receipt' : 'So far',
      figures.map(({ label, text: value }) => `${text(label)}: ${text(value)}`),
    ),
    ...sections(describePeople(view)),
    ...(plan && deciding ? (started ? renderDiff : renderProposal)(plan) : []),
    ...(showSteps ? titled('Steps', describeSteps(plan.steps, steps, view.progress)) : []),
    ...new NextSteps(request.cluster).below(view.progress?.next ?? []),
    ...(plan && view.cleanUps.some(({ status }) => status !== 'pending')
      ? titled('Clean-up', describeSteps(plan.always, view.cleanUps, view.progress))
      : []),
    context(
      `Run ${code(request.id)} · ${code(commandOf(request))}${view.finishedAt ? ` · ended ${when(view.finishedAt)}` : ''}`,
    ),
    ...(view.head ? [context(`Audit head ${code(`${view.head.seq}:${view.head.hash}`)}`)] : []),
  ];
}

function describeBreakGlass({ request: { breakGlass, requester }, review }: RunView): string | undefined {
  if (!breakGlass) return undefined;
  const banner = `🚨 *Break-glass* by ${mention(requester.id)}${breakGlass === 'cli' ? ', from the command line' : ''}.`;
  if (!review) return banner;
  if (review === 'due') return `${banner} *Not yet reviewed.*`;
  return `${banner} Reviewed by ${mention(review.by.id)}, ${when(review.at)}${review.note ? `: ${text(review.note)}` : '.'}`;
}

function describeGate({ gate, request, decisions }: RunView): string | undefined {
  if (!gate || gate.kind === 'pause') return undefined;
  const { needed = 1, expiresAt } = gate;
  const given = decisions.filter((decision) => decision.gate === gate.id).length;
  const tally = needed > 1 ? ` So far: ${given} of ${needed}.` : '';
  if (!expiresAt) return tally && `Retry needs ${needed} approvers.${tally}`;
  const requester = mention(request.requester.id);
  const who = request.breakGlass
    ? requester
    : `${needed > 1 ? `${needed} approvers` : 'An approver'} other than ${requester}`;
  return `${who} can decide until ${when(expiresAt)}.${tally}`;
}

function describeState(view: RunView, started: boolean): (string | false | undefined)[] {
  const { state, gate, plan, message, request, pausedBy } = view;
  const { start } = request;
  const laterGate = gate?.kind === 'approval' && gate.step ? plan?.steps[gate.step]?.gate : undefined;
  const untouched = isFinal(state) && !started && state !== 'abandoned';
  const status = [
    `*${STATES[state].label}.*`,
    message && text(message),
    untouched && 'Nothing was changed.',
    describeGate(view),
    state === 'planning' && view.progress && `${text(view.progress.text)}.`,
    view.lease &&
      `It ends ${when(view.lease.until)}: ${text(plan?.always.map(({ title }) => title).join('; ') ?? '')}.`,
    state === 'running' && pausedBy && 'It will pause before the next step at which that is safe.',
    state === 'paused' && `${text(request.cluster)} stays locked until someone presses Resume or Cancel.`,
    state === 'queued' &&
      `Waiting for ${view.lockHolder ? `run ${code(view.lockHolder)}` : 'another run'}, which holds the lock on ${text(request.cluster)}.`,
  ];
  return [
    status.filter(Boolean).join(' '),
    start &&
      !started &&
      !isFinal(state) &&
      `*Starts on ${text(describeMoment(start))}.* For you that is ${when(start.at)}. It is checked again then.`,
    laterGate && `*Next: ${text(laterGate.title)}.* ${text(laterGate.confirm)}`,
    state === 'needs-attention' &&
      `${text(request.cluster)} ${view.unlocked ? 'is not locked' : 'stays locked'}. Repair the cause and press Retry, or press Abandon to take over by hand.`,
  ];
}

function describePeople({ request, decisions }: RunView): (string | undefined)[] {
  return [
    `Requested by ${mention(request.requester.id)}, ${when(request.requestedAt)}`,
    request.reason && `Reason: ${text(request.reason)}`,
    ...decisions.map(({ verdict, by, at }) => `${DECIDED[verdict]} by ${mention(by.id)}, ${when(at)}`),
  ];
}
