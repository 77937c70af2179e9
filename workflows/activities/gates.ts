import { ApplicationFailure } from '@temporalio/activity';
import { must } from '../../runbooks/kit/checks.js';
import type { Check, Facts, Gate } from '../../runbooks/kit/plan.js';
import type { GateInput, GateResult, ResumeInput } from '../contract/activities.js';
import { commandOf, type RunRequest } from '../contract/request.js';
import { entryOf } from '../contract/trail.js';
import { expiryOf } from '../policy/authority.js';
import { checkTiming } from '../policy/rules.js';
import { clusterToRead, currentAuthority, mustRecord, policiesFor, type WorkerServices } from './services.js';

/** Temporal's clock says when a scheduled run is due, and this one may be behind it. */
const CLOCK_TOLERANCE_MS = 30_000;

export async function passGate(services: WorkerServices, input: GateInput): Promise<GateResult> {
  const authority = currentAuthority(services);
  authority.checkGate(input);
  const request = input.request.payload;
  if (request.start && Date.now() < Date.parse(request.start.at) - CLOCK_TOLERANCE_MS)
    throw ApplicationFailure.nonRetryable(`It was approved for ${request.start.at}, not for now.`, 'Unauthorised');

  // A Retry repairs what is half done, which no freeze or window should hold up.
  const repairs = input.approvals.some(({ payload }) => payload.verdict === 'retry');
  const problems = await findProblems(services, request, input.ticket.content, { repairs });
  if (Date.now() >= expiryOf(input.approvals)) return { status: 'expired' };
  if (problems.length > 0) return { status: 'changed', problems };
  if (request.breakGlass) await flagForReview(services, request);
  return { status: 'cleared', clearance: authority.clear(input) };
}

export async function checkResume(services: WorkerServices, input: ResumeInput): Promise<GateResult> {
  const { request, ticket, clearance } = input;
  currentAuthority(services).checkResume(input);
  const problems = await findProblems(services, request.payload, ticket.content, { repairs: false });
  if (problems.length > 0) return { status: 'changed', problems };
  return Date.now() >= expiryOf(clearance.payload.approvals) ? { status: 'expired' } : { status: 'cleared', clearance };
}

async function findProblems(
  services: WorkerServices,
  request: RunRequest,
  { probe, args, facts }: Gate,
  { repairs }: { repairs: boolean },
): Promise<Check[]> {
  const registry = services.config.registry();
  const timing = repairs ? [] : await checkTiming(services.audit, registry, request, policiesFor(services, request));
  // Each run of a fleet looks at its own cluster when its turn comes.
  if (request.fleet) return timing;
  const now = await registry.probe(probe).run(args as never, await clusterToRead(services, request.cluster));
  const failed = now.checks.filter(({ status }) => status === 'fail');
  // Facts that a failed check kept from being read would only repeat that failure.
  const differences = compareFacts(facts, now.facts).filter(({ title }) => failed.length === 0 || title in now.facts);
  return [...timing, ...failed, ...differences];
}

function flagForReview(services: WorkerServices, request: RunRequest): Promise<void> {
  const { requester: actor, reason, breakGlass: from } = request;
  const summary = `${actor.name} went ahead with ${commandOf(request)}: ${reason}`;
  return mustRecord(
    services,
    entryOf(request, { key: 'break-glass', kind: 'break-glass', actor, summary, data: { reason, from } }),
  );
}

export function compareFacts(planned: Facts, now: Facts): Check[] {
  return [...new Set([...Object.keys(planned), ...Object.keys(now)])]
    .filter((name) => planned[name] !== now[name])
    .map((name) =>
      must(name, undefined, false, {
        expected: `${planned[name] ?? 'nothing'}, as in the plan`,
        seen: now[name] ?? 'nothing',
        remedy: 'Ask again for a fresh plan.',
      }),
    );
}
