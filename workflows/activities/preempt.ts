import { ApplicationFailure } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { sentenceOf } from '../../adapters/errors.js';
import type { Step } from '../../runbooks/kit/plan.js';
import { RunReader } from '../client/run-reader.js';
import type { GateInput, GateResult } from '../contract/activities.js';
import { type Part, partsOf } from '../contract/plan-parts.js';
import type { RunRequest } from '../contract/request.js';
import type { RunMemo } from '../contract/run.js';
import type { Signed } from '../contract/signing.js';
import { lockWorkflowId } from '../contract/temporal.js';
import { entryOf, type RunRecords } from '../contract/trail.js';
import { passGate } from './gates.js';
import { runAuthorisedStep } from './run-step.js';
import type { WorkerServices } from './services.js';
import { clusterToRead, currentAuthority, currentExecution, requestedRecord } from './services.js';

/** The gate is checked first, so that no run is stopped for one that would then turn out stale. */
export async function preemptHolder(services: WorkerServices, input: GateInput): Promise<GateResult> {
  const result = await passGate(services, input);
  if (!input.ticket.content.preempts) throw ApplicationFailure.nonRetryable('This gate may not stop another run.');
  if (result.status !== 'cleared') return result;

  const { temporal, audit } = services;
  const { id, cluster, runbook } = input.request.payload;
  try {
    const lock = await temporal.workflow.getHandle(lockWorkflowId(cluster)).describe();
    if (lock.status.name !== 'RUNNING' || lock.memo?.preempts || !lock.parentExecution) return result;
    const holder = temporal.workflow.getHandle(
      lock.parentExecution.workflowId as string,
      lock.parentExecution.runId as string,
    );
    const { request } = (await holder.describe()).memo as unknown as RunMemo;
    const summary = `It was stopped for the ${runbook} of run ${id}`;
    const data: RunRecords['preempted'] = { by: id };
    await audit.append(entryOf(request, { key: 'preempted', kind: 'preempted', summary, data }));
    // Its lock ends with it, and its step is told at the next heartbeat, or when its member locks are taken.
    await holder.terminate(summary);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
  return result;
}

/**
 * A run that is stopped cannot clean up, and must not while the run that stopped it is at work. So that one does it,
 * last of all, under the lock that it still holds.
 */
export async function cleanUpPreempted(services: WorkerServices, signed: Signed<RunRequest>): Promise<string> {
  const { id, cluster } = currentAuthority(services).checkRequest(signed);
  if ((await requestedRecord(services, id))?.execution !== currentExecution())
    throw ApplicationFailure.nonRetryable('This is a copy of the run.', 'Unauthorised');
  const stopped = await services.audit.find({ clusters: [cluster], kinds: ['preempted'] });
  const said: string[] = [];
  for (const { run } of stopped.filter(({ data }) => (data as RunRecords['preempted']).by === id))
    said.push(...(await cleanUpAfter(services, run as string)));
  return said.join(' ');
}

async function cleanUpAfter(services: WorkerServices, run: string): Promise<string[]> {
  const reader = new RunReader(services.audit, services.temporal);
  const { view, records } = await reader.show(await reader.find(run));
  const attempts = records.filter(({ kind }) => kind === 'intent').map(({ data }) => (data as { step: string }).step);
  if (!view.plan || attempts.length === 0) return [];
  const cluster = await clusterToRead(services, view.request.cluster);
  // If it has come back it may be writable, and a change there would be an errant transaction.
  const replaced = cluster.engine === 'mysql' ? cluster.departed : [];
  const said: string[] = [];
  for (const [index, part] of partsOf(view.plan).cleanUps.entries()) {
    if (view.cleanUps[index]?.status === 'done') continue;
    const { members, withoutDeparted } = part.content;
    const gone = !withoutDeparted && members.find((member) => replaced.includes(member));
    const left = { ...part, content: { ...part.content, members: members.filter((it) => !replaced.includes(it)) } };
    const round = attempts.filter((ref) => ref === part.ref).length;
    const obstacle = gone ? `${gone} is out of the set.` : await tryCleanUp(services, view.request, left, round);
    said.push(`"${part.content.title}" ${obstacle ? `is left to do: ${obstacle}` : 'is done.'}`);
  }
  return said.length > 0 ? [`Clean-up after run ${run}, which was stopped:`, ...said] : [];
}

/** Returns why it is not done, if it is not. The trail vouches for the plan, so there is no seal to check. */
function tryCleanUp(
  services: WorkerServices,
  request: RunRequest,
  part: Part<Step>,
  round: number,
): Promise<string | undefined> {
  const unsigned = <Payload>(payload: Payload): Signed<Payload> => ({ payload, signature: '' });
  return runAuthorisedStep(services, {
    request: unsigned(request),
    ticket: { ...part, planHash: '', seal: '' },
    clearance: unsigned({ execution: currentExecution(), planHash: '', gate: part.gate, approvals: [] }),
    phase: 'clean-up',
    round,
    patient: false,
  }).then(({ status, outcome, unrecorded }) => {
    services.lateRecords.add(unrecorded);
    return status === 'done' ? undefined : outcome.summary;
  }, sentenceOf);
}
