import type { Button, KnownBlock } from '@slack/types';
import type { Verdict } from '../../workflows/contract/decision.js';
import { isFinal, type RunView } from '../../workflows/contract/run.js';
import { escapeEntities, shorten } from './blocks.js';

/** A button carries identifiers only. What it may do is decided when it is pressed. */
export interface ButtonValue {
  run: string;
  gate: string;
  planHash: string;
}

export function readButtonValue(value: string): ButtonValue {
  const [run = '', gate = '', planHash = ''] = value.split(' ');
  return { run, gate, planHash };
}

export const REVIEW = 'review';

const CONFIRM_LIMIT = 300;

export function renderButtons(view: RunView, planHash: string): KnownBlock[] {
  const { gate, plan, request } = view;
  const button = (verdict: Verdict | typeof REVIEW, style?: Button['style'], confirm?: string): Button => {
    const word = (verdict === 'cancel' && view.lease?.endedBy) || verdict.replace(/^./, (first) => first.toUpperCase());
    const label = { type: 'plain_text', text: word } as const;
    return {
      type: 'button',
      action_id: verdict,
      text: label,
      value: [request.id, gate?.id ?? '', planHash].join(' '),
      style,
      confirm: confirm
        ? {
            title: { type: 'plain_text', text: shorten(`${label.text} on ${request.cluster}?`, 100) },
            text: { type: 'plain_text', text: shorten(escapeEntities(confirm), CONFIRM_LIMIT), emoji: false },
            confirm: label,
            deny: { type: 'plain_text', text: 'Back' },
          }
        : undefined,
    };
  };

  const elements: Button[] = [];
  if (gate?.kind === 'approval') {
    const confirm = plan?.steps[gate.step ?? 0]?.gate?.confirm;
    elements.push(button('approve', request.breakGlass ? 'danger' : 'primary', confirm), button('reject', 'danger'));
  }
  if (gate?.kind === 'pause') elements.push(button('resume', 'primary'));
  if (view.review === 'due' && isFinal(view.state))
    elements.push(button(REVIEW, 'primary', 'I have read what this run did, and why it could not wait for approval.'));
  if (gate?.kind === 'attention') {
    const abandon = 'The run ends and the cluster stays as it is now. Whatever is left must be repaired by hand.';
    elements.push(button('retry', 'primary', plan?.retryGate?.confirm), button('abandon', 'danger', abandon));
  } else if (view.cancellable && view.decisions.at(-1)?.verdict !== 'cancel') {
    const running = view.steps.findIndex(({ status }) => status === 'running');
    if (view.state === 'running' && view.pausable && !view.pausedBy) elements.push(button('pause'));
    elements.push(button('cancel', undefined, plan?.steps[running]?.cancelLeaves));
  }
  return elements.length > 0 ? [{ type: 'actions', elements }] : [];
}
