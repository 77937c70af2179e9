import { ApplicationFailure } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import type { GateInput, GateResult } from '../../workflows/activities.js';
import { entryOf, lockWorkflowId, type RunMemo, type RunRecords } from '../../workflows/contract.js';
import { passGate } from './gates.js';
import type { WorkerServices } from './services.js';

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
