import type { KnownBlock } from '@slack/types';
import { commandOf } from '../../workflows/contract/request.js';
import { isFinal, type RunView } from '../../workflows/contract/run.js';
import { code, mention, paginate, sections, shorten, text, when } from './blocks.js';
import { STATES, titleOf } from './card.js';
import { fallbackText } from './plain-text.js';
import { renderPlanDetails, renderProposal } from './plan.js';

export interface Reply {
  /** A reply is posted once for each key. */
  key: string;
  text: string;
  blocks: KnownBlock[];
  /** Also shown in the channel. */
  broadcast?: boolean;
}

interface Audience {
  approvers: string[];
  /** They hear of what nobody else may be looking at. */
  onCall: string[];
  now: number;
}

const keyed = (key: string, pages: KnownBlock[][]): Reply[] =>
  pages.map((blocks, page) => ({ key: `${key}/${page}`, text: fallbackText(blocks), blocks }));

/** Its text keeps the mentions, since that is what a notification shows. */
const notice = (key: string, line: string): Reply[] =>
  keyed(key, paginate(sections([line]))).map((reply, page) =>
    page === 0 ? { ...reply, text: shorten(line, 1000).replace(/<[^>]*$/, '…') } : reply,
  );

const mentions = (ids: string[]): string => [...new Set(ids)].map(mention).join(' ');

/** When a third of the time to decide is left. */
export function reminderTime({ gate }: RunView): number | undefined {
  if (!gate?.openedAt || !gate.expiresAt) return undefined;
  const [opened, expires] = [Date.parse(gate.openedAt), Date.parse(gate.expiresAt)];
  return Math.round(expires - (expires - opened) / 3);
}

/** The replies that belong under the card now. An edit notifies nobody, so whatever needs people gets a reply. */
export function renderThread(view: RunView, overflow: KnownBlock[][], audience: Audience): Reply[] {
  const { state, gate, plan } = view;
  const stage = gate?.id ?? state;
  const resting = gate !== undefined || isFinal(state);
  return [
    ...announceBreakGlass(view, audience),
    ...(gate?.kind === 'approval' ? askForApproval(view, audience) : tellNews(view, audience)),
    ...(resting ? keyed(`${stage}/rest`, overflow) : []),
    // From the second gate on, the card shows what has been done in its place.
    ...(plan && gate?.kind === 'approval' && gate.step ? keyed('proposal', paginate(renderProposal(plan))) : []),
    ...(plan && plan.steps.length > 0 && state !== 'planning' ? keyed('plan', paginate(renderPlanDetails(plan))) : []),
  ];
}

function announceBreakGlass({ request, review }: RunView, { approvers }: Audience): Reply[] {
  if (!review) return [];
  const { requester, reason = '', id } = request;
  const others = mentions(approvers.filter((approver) => approver !== requester.id));
  const line = `🚨 *Break-glass.* ${mention(requester.id)} went ahead outside the approval policy: ${code(commandOf(request))}. Reason: ${text(reason)}\n${others} One of you has to review run ${code(id)}.`;
  return notice('break-glass', line).map((reply) => ({ ...reply, broadcast: true }));
}

function askForApproval(view: RunView, { approvers, now }: Audience): Reply[] {
  const { gate, request, decisions, plan } = view;
  if (!gate) return [];
  const done = [request.requester.id, ...decisions.filter((it) => it.gate === gate.id).map(({ by }) => by.id)];
  const asked = request.breakGlass ? [request.requester.id] : approvers.filter((id) => !done.includes(id));
  // At a later gate the requester may be looking elsewhere.
  const told = mentions([...asked, ...(gate.step ? [request.requester.id] : [])]);
  const title = text((gate.step && plan?.steps[gate.step]?.gate?.title) || titleOf(view));
  const { icon, label } = STATES['awaiting-approval'];
  const reminder = `⏰ ${mentions([...asked, request.requester.id])} *Reminder.* ${title}: this expires ${when(gate.expiresAt ?? request.requestedAt)}.`;
  return [
    ...notice(`${gate.id}/news`, `${icon} ${told} *${label}.* ${title}`),
    ...(now >= (reminderTime(view) ?? Infinity) ? notice(`${gate.id}/reminder`, reminder) : []),
  ];
}

function tellNews(
  { state, gate, request, decisions, steps, ...view }: RunView,
  { approvers, onCall }: Audience,
): Reply[] {
  const isFailedRoutine = request.routine && isFinal(state) && state !== 'succeeded' && state !== 'unchanged';
  const waitedFor =
    isFailedRoutine ||
    decisions.length > 0 ||
    state === 'expired' ||
    state === 'stale' ||
    steps.some(({ status }) => status !== 'pending');
  if (!gate && state !== 'waiting' && !(isFinal(state) && waitedFor)) return [];
  const involved = [request.requester.id, ...decisions.map(({ by }) => by.id)];
  const needed = gate?.kind === 'attention' ? [...approvers, ...onCall] : isFailedRoutine ? onCall : [];
  const people = mentions([...involved, ...needed]);
  const { icon, label } = STATES[state];
  // What the step that gave a lease says is how to use it.
  const message = (view.lease ? steps.findLast(({ outcome }) => outcome)?.outcome?.summary : view.message) ?? '';
  return notice(`${gate?.id ?? state}/news`, `${icon} ${people} *${label}.* ${text(message)}`.trimEnd());
}
