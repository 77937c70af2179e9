import type { KnownBlock } from '@slack/types';
import type { RunRef } from '../workflows/client/run-reader.js';
import { isFinal } from '../workflows/contract/run.js';
import { entryOf, type RunRecords } from '../workflows/contract/trail.js';
import { Denied, policiesOf } from '../workflows/policy/rules.js';
import type { Conversation } from './conversation.js';
import { code, sections } from './render/blocks.js';
import { renderCard } from './render/card.js';

/** Clears the flag of a break-glass run. The first review stands. */
export async function review({ bot, person }: Conversation, ref: RunRef, note?: string): Promise<KnownBlock[]> {
  const { id, cluster, runbook, requester } = ref.request;
  const subject = { run: id, cluster, runbook };
  await bot.access.require(person, policiesOf(ref.request, bot.clusters), ['approver'], subject);
  const before = await bot.reader.view(ref);
  if (!before.review) throw new Denied(`Run ${id} broke no glass, so it needs no review.`, subject);
  if (person.id === requester.id) throw new Denied('You broke the glass, so someone else has to review it.', subject);
  if (!isFinal(before.state)) throw new Denied(`Run ${id} is still open. Review it once it has ended.`, subject);

  const summary = `${person.name} reviewed the break-glass run of ${requester.name}${note ? `: ${note}` : ''}`;
  const data: RunRecords['review'] = { note };
  const entry = entryOf(ref.request, { key: 'review', kind: 'review', actor: person, summary, data });
  await bot.audit.append(entry);
  const view = await bot.reader.view(ref);
  if (typeof view.review === 'object' && view.review.at !== entry.at)
    throw new Denied(`${view.review.by.name} has reviewed it already.`, subject);

  // The card's workflow ended with the run.
  const card = await bot.control.cardOf(id);
  if (card)
    await bot.api.chat
      .update({ channel: card.channel, ts: card.ts, ...renderCard(view, '').message })
      .catch((err: unknown) => bot.log.warn({ err, run: id }, 'The card could not be redrawn after its review'));
  return sections([`Your review of run ${code(id)} is recorded.`]);
}
