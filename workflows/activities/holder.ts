/** The run that holds a cluster's lock, and what a new run says and does about it. */

import { formatAge } from '../../adapters/units.js';
import { should } from '../../runbooks/kit/checks.js';
import type { Plan } from '../../runbooks/kit/plan.js';
import { lastOpenStep } from '../client/open-step.js';
import { RunControl } from '../client/run-control.js';
import type { GateInput } from '../contract/activities.js';
import { commandOf, type RunRequest } from '../contract/request.js';
import { expiryOf } from '../policy/authority.js';
import { checkTiming } from '../policy/rules.js';
import { currentAuthority, policiesFor, requestedRecord, type WorkerServices } from './services.js';

/** So that nobody finds out only after the approval that the run has to wait. */
export async function mentionHolder(services: WorkerServices, request: RunRequest, plan: Plan): Promise<Plan> {
  const [first, ...rest] = plan.steps;
  const step =
    first?.gate && !first.lockless && !request.start && (await lastOpenStep(services.audit, request.cluster));
  const holder = step && (await requestedRecord(services, step.run as string))?.request;
  if (!holder || !first.gate) return plan;
  const { runbooks } = services.config.registry();
  const overtakes = plan.overtakes && runbooks.find(({ name }) => name === holder.runbook)?.yields;
  const cancels = `This cancels run ${holder.id} (${holder.runbook}), if that is still at work.`;
  const check = should('The cluster is free', undefined, false, {
    problem: 'Another run holds the cluster',
    expected: 'no other run at work',
    seen: `run ${holder.id} holds its lock: ${commandOf(holder)}, which ${holder.requester.name} asked for ${formatAge(holder.requestedAt)} ago`,
    remedy: overtakes
      ? `Approving cancels that ${holder.runbook}.`
      : `Approving ${first.gate.preempts ? 'stops that run' : 'puts this run behind it'}.`,
  });
  const gate = overtakes
    ? { ...first.gate, overtakes: holder.id, confirm: `${cancels} ${first.gate.confirm}` }
    : first.gate;
  return { ...plan, checks: [check, ...plan.checks], steps: [{ ...first, gate }, ...rest] };
}

/** The holder is cancelled as by its button, so its undo and its clean-ups run before the lock passes on. */
export async function overtakeHolder(services: WorkerServices, input: GateInput): Promise<void> {
  currentAuthority(services).checkGate(input);
  const [request, { overtakes: run = '' }] = [input.request.payload, input.ticket.content];
  const holder = await requestedRecord(services, run);
  const obstacles = await checkTiming(
    services.audit,
    services.config.registry(),
    request,
    policiesFor(services, request),
  );
  if (!holder || obstacles.length > 0 || Date.now() >= expiryOf(input.approvals)) return;
  const [by, at] = [input.approvals.at(-1)?.payload.by ?? request.requester, new Date().toISOString()];
  await new RunControl(services.temporal, services.signer).decide(holder, {
    ...{ run, cluster: request.cluster, verdict: 'cancel', gate: '', planHash: '', by, at, expiresAt: at },
    inFavourOf: `the ${request.runbook} of run ${request.id}`,
  });
}
