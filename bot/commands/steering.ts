/** The commands that do what a button on a run's card does. */

import { Denied } from '../../workflows/policy/rules.js';
import { decide } from '../decide.js';
import { code, sections } from '../render/blocks.js';
import { review } from '../review.js';
import { type Handler, runOf } from './arguments.js';

const forWholeRun =
  (verdict: 'cancel' | 'pause', answer: string): Handler =>
  async (conversation, command, usage) => {
    const { id } = (await runOf(conversation, command, usage)).request;
    await decide(conversation, verdict, { run: id, gate: '', planHash: '' });
    return sections([`Run ${code(id)} ${answer}`]);
  };

export const steering = {
  cancel: forWholeRun('cancel', 'is being cancelled. Its card will say how it ended.'),
  pause: forWholeRun('pause', 'will wait before its next step at which that is safe.'),

  async resume(conversation, command, usage) {
    const { reader, signer } = conversation.bot;
    const ref = await runOf(conversation, command, usage);
    const { id: run, cluster } = ref.request;
    const { gate, plan } = await reader.view(ref);
    if (gate?.kind !== 'pause') throw new Denied(`Run ${run} is not paused.`, { run, cluster });
    await decide(conversation, 'resume', { run, gate: gate.id, planHash: signer.digest(plan) });
    return sections([`Run ${code(run)} is checked again, and then goes on.`]);
  },

  async review(conversation, command, usage) {
    return review(conversation, await runOf(conversation, command, usage, ['note']), command.params.get('note'));
  },
} satisfies Record<string, Handler>;
