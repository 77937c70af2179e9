import type { KnownBlock } from '@slack/types';
import { isFinal, type RunView } from '../../workflows/contract.js';
import { mention, paginate, sections, text } from './blocks.js';
import { STATES } from './card.js';
import { renderPlanDetails } from './plan.js';

export interface Reply {
  /** A reply is posted once for each key. */
  key: string;
  blocks: KnownBlock[];
}

const keyed = (key: string, pages: KnownBlock[][]): Reply[] =>
  pages.map((blocks, page) => ({ key: `${key}/${page}`, blocks }));

/** The replies that belong under the card now. An edit notifies nobody, so whatever needs people gets a reply. */
export function renderThread(view: RunView, overflow: KnownBlock[][]): Reply[] {
  const { state, gate, plan, request, decisions } = view;
  const stage = gate?.id ?? state;
  const resting = gate !== undefined || isFinal(state);
  const news = gate ? gate.step !== 0 : isFinal(state) && (decisions.length > 0 || state === 'expired');
  const people = [...new Set([request.requester.id, ...decisions.map(({ by }) => by.id)])].map(mention).join(' ');
  const notice = `${STATES[state].icon} ${people} *${STATES[state].label}.* ${text(view.message ?? '')}`.trimEnd();
  return [
    ...(resting ? keyed(`${stage}/rest`, overflow) : []),
    ...(plan && plan.steps.length > 0 && state !== 'planning' ? keyed('plan', paginate(renderPlanDetails(plan))) : []),
    ...(news ? keyed(`${stage}/news`, paginate(sections([notice]))) : []),
  ];
}
