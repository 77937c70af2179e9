import { type Verdict, WHOLE_RUN } from '../workflows/contract/decision.js';
import type { RunRequest } from '../workflows/contract/request.js';
import {
  approvalExpiry,
  type ClusterPolicy,
  Denied,
  policiesOf,
  quorumOf,
  type Role,
} from '../workflows/policy/rules.js';
import type { Conversation } from './conversation.js';
import type { ButtonValue } from './render/buttons.js';

let lastDecidedAt = 0;

/** A decision is recognised by its person and time, so two presses in one millisecond must not share a time. */
function distinctNow(): number {
  const now = Date.now();
  // Follow a clock that was set back, since an approval dated in the future would last too long.
  lastDecidedAt = lastDecidedAt - now > 1000 ? now : Math.max(now, lastDecidedAt + 1);
  return lastDecidedAt;
}

/** The roles of which one is needed. Nothing means that the person needs none, since the run is their own. */
function rolesFor(verdict: Verdict, own: boolean, request: RunRequest, policies: ClusterPolicy[]): Role[] | undefined {
  if (verdict === 'cancel' || verdict === 'pause') return own ? undefined : ['operator', 'approver'];
  if (own && quorumOf(request, policies).alone) return ['operator', 'approver', 'breakGlass'];
  return verdict === 'resume' ? ['operator', 'approver'] : ['approver'];
}

/** Checks the person's role, and has the run take their signed decision. Throws `Denied` if it does not stand. */
export async function decide({ bot, person }: Conversation, verdict: Verdict, button: ButtonValue): Promise<void> {
  const ref = await bot.reader.find(button.run);
  const { id, cluster, runbook, requester } = ref.request;
  const subject = { run: id, cluster, runbook };
  const policies = policiesOf(ref.request, bot.clusters);
  const roles = rolesFor(verdict, person.id === requester.id, ref.request, policies);
  if (roles) await bot.access.require(person, policies, roles, subject);

  const now = distinctNow();
  const at = new Date(now).toISOString();
  const gate = WHOLE_RUN[verdict] ?? button.gate;
  const result = await bot.control.decide(ref, {
    run: id,
    cluster,
    verdict,
    gate,
    planHash: button.planHash,
    by: person,
    at,
    expiresAt: approvalExpiry(ref.request, policies, now),
  });
  bot.log.info({ ...subject, person: person.id, verdict, accepted: result.accepted }, 'Passed a decision on');
  if (result.accepted) return;
  if (!result.doubtful) throw new Denied(result.reason, subject);

  // A run that has closed cannot say who was first, but its record can. It may have closed on this very decision.
  const view = await bot.reader.view(ref).catch(() => undefined);
  if (view?.decisions.some((it) => it.by.id === person.id && it.verdict === verdict && it.at === at)) return;
  const first = view?.decisions.findLast((decision) => decision.gate === gate);
  const closed =
    view?.finishedAt &&
    first &&
    `${first.by.name} had already decided: ${first.verdict}. Run ${id} ended ${view.state}.`;
  throw new Denied(closed || result.reason, subject);
}
