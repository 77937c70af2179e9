/** A button for a next step holds the command that one could type instead, and is allowed no more than that. */

import type { Button, KnownBlock } from '@slack/types';
import type { NextStep } from '../../runbooks/kit/plan.js';
import { commandOf } from '../../workflows/contract/request.js';
import { code, escapeEntities, type Line, sections, shorten } from './blocks.js';

export const FIX = 'fix';
/** An action's ID may occur only once in a block. */
export const ANY_FIX = /^fix(-\d+)?$/;

export class NextSteps {
  private count = 0;

  /** With `typedAfter`, as on a terminal, the commands are written out in place of buttons. */
  constructor(
    private readonly cluster: string,
    private readonly typedAfter?: string,
  ) {}

  /** A row of buttons. */
  below(steps: NextStep[]): KnownBlock[] {
    if (this.typedAfter) return sections(steps.map((step) => this.written(step)));
    return steps.length > 0 ? [{ type: 'actions', elements: steps.map((step) => this.button(step)) }] : [];
  }

  /** The lines, with a button at their side. */
  beside(lines: Line[], step?: NextStep): KnownBlock[] {
    const blocks = sections(lines);
    const [first] = blocks;
    if (step && !this.typedAfter && first?.type === 'section') first.accessory = this.button(step);
    return blocks;
  }

  private written({ runbook, run, params: { reason: _, ...params } }: NextStep): string {
    return `Next: ${code(`${this.typedAfter} ${commandOf({ runbook, cluster: run ?? this.cluster, params })}`)}`;
  }

  private button({ label, run, ...command }: NextStep): Button {
    return {
      type: 'button',
      action_id: ++this.count === 1 ? FIX : `${FIX}-${this.count}`,
      text: { type: 'plain_text', text: shorten(escapeEntities(label), 75), emoji: false },
      value: commandOf({ ...command, cluster: run ?? this.cluster }),
    };
  }
}
