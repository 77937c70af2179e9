import type { Verdict } from '../workflows/contract.js';
import { Denied } from './access.js';
import { type Conversation, policyOf } from './conversation.js';
import type { ButtonValue } from './render/buttons.js';

let lastDecidedAt = 0;

/** A decision is recognised by its person and time, so two presses in one millisecond must not share a time. */
function distinctNow(): number {
  lastDecidedAt = Math.max(Date.now(), lastDecidedAt + 1);
  return lastDecidedAt;
}

/** Checks the person's role, and has the run take their signed decision. Throws `Denied` if it does not stand. */
export async function decide({ bot, person }: Conversation, verdict: Verdict, button: ButtonValue): Promise<void> {
  const ref = await bot.reader.find(button.run);
  const { id, cluster, runbook, requester } = ref.request;
  const subject = { run: id, cluster, runbook };
  const policy = policyOf(bot, cluster);
  if (verdict !== 'cancel') await bot.access.require(person, policy, ['approver'], subject);
  else if (person.id !== requester.id) await bot.access.require(person, policy, ['operator', 'approver'], subject);

  const now = distinctNow();
  const at = new Date(now).toISOString();
  const gate = verdict === 'cancel' ? '' : button.gate;
  const result = await bot.control.decide(ref, {
    run: id,
    cluster,
    verdict,
    gate,
    planHash: button.planHash,
    by: person,
    at,
    expiresAt: new Date(now + policy.approvalTimeoutMs).toISOString(),
  });
  bot.log.info({ ...subject, person: person.id, verdict, accepted: result.accepted }, 'Passed a decision on');
  if (result.accepted) return;
  if (!result.doubtful) throw new Denied(result.reason, subject);

  // A run that has closed cannot say who was first, but its record can. It may have closed on this very decision.
  const view = await bot.reader.view(ref).catch(() => undefined);
  const first = view?.decisions.findLast((decision) => decision.gate === gate);
  if (first?.by.id === person.id && first.verdict === verdict && first.at === at) return;
  const closed =
    view?.finishedAt &&
    first &&
    `${first.by.name} had already decided: ${first.verdict}. Run ${id} ended ${view.state}.`;
  throw new Denied(closed || result.reason, subject);
}
