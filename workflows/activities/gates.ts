import { ApplicationFailure } from '@temporalio/activity';
import type { Check, Gate } from '../../runbooks/kit/plan.js';
import type { GateInput, GateResult, ResumeInput } from '../contract/activities.js';
import { commandOf, type RunRequest } from '../contract/request.js';
import { entryOf } from '../contract/trail.js';
import { expiryOf } from '../policy/authority.js';
import { checkTiming } from '../policy/rules.js';
import { compareFacts } from './differences.js';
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
  const obstacle = await findObstacle(services, request, input.ticket.content, { repairs });
  if (Date.now() >= expiryOf(input.approvals)) return { status: 'expired' };
  if (obstacle) return obstacle;
  if (request.breakGlass) await flagForReview(services, request);
  return { status: 'cleared', clearance: authority.clear(input) };
}

export async function checkResume(services: WorkerServices, input: ResumeInput): Promise<GateResult> {
  const { request, ticket, clearance } = input;
  currentAuthority(services).checkResume(input);
  const obstacle = await findObstacle(services, request.payload, ticket.content, { repairs: false });
  if (obstacle) return obstacle;
  return Date.now() >= expiryOf(clearance.payload.approvals) ? { status: 'expired' } : { status: 'cleared', clearance };
}

async function findObstacle(
  services: WorkerServices,
  request: RunRequest,
  { probe, args, facts }: Gate,
  { repairs }: { repairs: boolean },
): Promise<GateResult | undefined> {
  const registry = services.config.registry();
  const timing = repairs ? [] : await checkTiming(services.audit, registry, request, policiesFor(services, request));
  const refusal = timing.length > 0 ? ({ status: 'changed', problems: timing, byPolicy: true } as const) : undefined;
  // Each run of a fleet looks at its own cluster when its turn comes.
  if (request.fleet) return refusal;
  const now = await registry.probe(probe).run(args as never, await clusterToRead(services, request.cluster));
  const failed = now.checks.filter(({ status }) => status === 'fail');
  // Facts that a failed check kept from being read would only repeat that failure.
  const differences = compareFacts(facts, now.facts).filter(({ title }) => failed.length === 0 || title in now.facts);
  const changes: Check[] = [...failed, ...differences];
  return changes.length > 0 ? { status: 'changed', problems: [...timing, ...changes] } : refusal;
}

function flagForReview(services: WorkerServices, request: RunRequest): Promise<void> {
  const { requester: actor, reason, breakGlass: from } = request;
  const summary = `${actor.name} went ahead with ${commandOf(request)}: ${reason}`;
  return mustRecord(
    services,
    entryOf(request, { key: 'break-glass', kind: 'break-glass', actor, summary, data: { reason, from } }),
  );
}
