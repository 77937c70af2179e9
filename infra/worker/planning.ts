import { ApplicationFailure } from '@temporalio/activity';
import { messageOf } from '../../adapters/errors.js';
import { withoutTables } from '../../runbooks/attachments.js';
import { must } from '../../runbooks/checks.js';
import { makePlan, probeNamed } from '../../runbooks/registry.js';
import type { GateInput, GateResult, PreparedPlan } from '../../workflows/activities.js';
import {
  type Check,
  commandOf,
  entryOf,
  type Facts,
  type RunRecords,
  type RunRequest,
  type Signed,
  type TrailEntry,
} from '../../workflows/contract.js';
import { expiryOf } from './authority.js';
import {
  clusterToRead,
  currentAuthority,
  currentExecution,
  logEntry,
  requestedRecord,
  type WorkerServices,
} from './services.js';

export async function preparePlan(services: WorkerServices, signed: Signed<RunRequest>): Promise<PreparedPlan> {
  const authority = currentAuthority(services);
  const request = authority.checkRequest(signed);
  await recordRequest(services, request);

  const whole = await makePlan(request, await clusterToRead(services, request.cluster));
  for (const attachment of whole.attachments ?? []) {
    const summary = `${attachment.name}: ${attachment.title}`;
    const event = { key: `attachment/${attachment.digest}`, kind: 'attachment', summary, data: attachment };
    await mustRecord(services, entryOf(request, event));
  }
  const plan = withoutTables(whole);
  const planHash = services.signer.digest(plan);
  const data: RunRecords['planned'] = { plan, planHash };
  await mustRecord(
    services,
    entryOf(request, { key: `planned/${planHash}`, kind: 'planned', summary: plan.title, data }),
  );
  const policy = services.config.policies.find(({ name }) => name === request.cluster);
  return {
    plan,
    planHash,
    seals: authority.seal(request, plan, planHash),
    approvalTimeoutMs: policy?.approvalTimeoutMs ?? 0,
  };
}

async function recordRequest(services: WorkerServices, request: RunRequest): Promise<void> {
  const execution = currentExecution();
  const summary = `${request.requester.name} asked for ${commandOf(request)}${request.reason ? `: ${request.reason}` : ''}`;
  const data: RunRecords['requested'] = { request, execution };
  await mustRecord(
    services,
    entryOf(request, { key: 'requested', kind: 'requested', actor: request.requester, summary, data }),
  );

  // A signed request can be copied out of Temporal and sent again, and its approval with it.
  if ((await requestedRecord(services, request.id))?.execution !== execution) {
    throw ApplicationFailure.nonRetryable('This request has been run before.', 'Unauthorised');
  }
}

async function mustRecord(services: WorkerServices, entry: TrailEntry): Promise<void> {
  await services.audit.append(entry).catch((error: unknown) => {
    throw ApplicationFailure.nonRetryable(`The audit trail cannot be written, so no run starts: ${messageOf(error)}`);
  });
  logEntry(services, entry);
}

export async function passGate(services: WorkerServices, input: GateInput): Promise<GateResult> {
  const authority = currentAuthority(services);
  authority.checkGate(input);
  const { probe, args, facts } = input.ticket.content;
  const now = await probeNamed(probe).run(args as never, await clusterToRead(services, input.request.payload.cluster));
  if (Date.now() >= expiryOf(input.approvals)) return { status: 'expired' };

  const failed = now.checks.filter(({ status }) => status === 'fail');
  // Facts that a failed check kept from being read would only repeat that failure.
  const differences = compareFacts(facts, now.facts).filter(({ title }) => failed.length === 0 || title in now.facts);
  const problems = [...failed, ...differences];
  return problems.length > 0
    ? { status: 'changed', problems }
    : { status: 'cleared', clearance: authority.clear(input) };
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
