import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { Progress } from '../../runbooks/kit/plan.js';
import type { Placement, PostedCard } from '../contract/card.js';
import type { Decision, DecisionResult } from '../contract/decision.js';
import type { Inquiry } from '../contract/inquiry.js';
import type { RunRequest } from '../contract/request.js';
import { isFinal, type RunMemo } from '../contract/run.js';
import { purposeOf, type Signed, type Signer } from '../contract/signing.js';
import { cardWorkflowId, decideUpdate, runWorkflowId, WORKER_QUEUE } from '../contract/temporal.js';
import type { OpenRun, RunRef } from './run-reader.js';
import { workOf } from './run-reader.js';

const TEMPORAL_TIMEOUT_MS = 30_000;
const DECISION_ATTEMPTS = 5;
const CARD_WAIT_MS = 10_000;
/** A survey gets this much more for each cluster, since some of their hosts may be dead. */
export const MS_PER_CLUSTER = 1000;

/** Signs what people ask for and passes it to Temporal. Whether they may is decided before. */
export class RunControl {
  constructor(
    private readonly temporal: Client,
    private readonly signer: Signer,
  ) {}

  /** Starts the run, or returns the open run that already does the same. */
  start(request: RunRequest): Promise<OpenRun> {
    const memo: RunMemo = { request, state: 'planning' };
    return this.patiently(async () => {
      for (;;) {
        try {
          const { firstExecutionRunId } = await this.temporal.workflow.start('run', {
            workflowId: runWorkflowId(request),
            taskQueue: WORKER_QUEUE,
            args: [this.signer.sign(purposeOf(request), request)],
            memo: { ...memo },
            staticSummary: `${request.runbook} ${request.cluster} (run ${request.id})`,
            // Bounds how long a workflow task that died with its worker holds the run up.
            workflowTaskTimeout: '4s',
          });
          return { ...memo, execution: firstExecutionRunId };
        } catch (error) {
          if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
        }
        const other = await this.findOpen(request);
        if (other) return other;
        await sleep(100);
      }
    });
  }

  /** The open run that does the same as this request. */
  async findOpen(request: RunRequest): Promise<OpenRun | undefined> {
    try {
      const { status, memo, runId } = await this.temporal.workflow.getHandle(runWorkflowId(request)).describe();
      const run = { ...(memo as unknown as RunMemo), execution: runId };
      return status.name === 'RUNNING' && !isFinal(run.state) ? run : undefined;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** Where the run's card went, or nothing if it has not been posted in a reasonable time. */
  async awaitPlacement(run: string): Promise<Placement | undefined> {
    const deadline = Date.now() + CARD_WAIT_MS;
    for (let pause = 200; Date.now() < deadline; pause *= 1.5) {
      const placement = await this.placementOf(run, deadline);
      if (placement) return placement;
      await sleep(pause);
    }
    return undefined;
  }

  /** For as long as Temporal remembers it. */
  async cardOf(run: string): Promise<PostedCard | undefined> {
    const placement = await this.placementOf(run, Date.now() + CARD_WAIT_MS);
    return placement && 'card' in placement ? placement.card : undefined;
  }

  private async placementOf(run: string, deadline: number): Promise<Placement | undefined> {
    const handle = this.temporal.workflow.getHandle(cardWorkflowId(run));
    const card = await this.temporal.withDeadline(deadline, () => handle.describe()).catch(() => undefined);
    return card?.memo?.placement as Placement | undefined;
  }

  /** `doubtful` marks a refusal that may be of this very decision, sent again after its first answer was lost. */
  async decide({ request, execution }: RunRef, decision: Decision): Promise<DecisionResult & { doubtful: boolean }> {
    const handle = this.temporal.workflow.getHandle(runWorkflowId(request), execution || undefined);
    const args: [Signed<Decision>] = [this.signer.sign('decision', decision)];
    for (let attempt = 1; ; attempt++) {
      try {
        return { ...(await this.patiently(() => handle.executeUpdate(decideUpdate, { args }))), doubtful: attempt > 1 };
      } catch (error) {
        if (error instanceof WorkflowNotFoundError)
          return { accepted: false, reason: `Run ${request.id} is over.`, doubtful: true };
        // Temporal fails the updates that are in flight while a run closes. The first decision stands, so asking again is safe.
        if (!(error instanceof WorkflowUpdateFailedError) || attempt === DECISION_ATTEMPTS) throw error;
        await sleep(100 * attempt);
      }
    }
  }

  async inquire<Answer>(inquiry: Inquiry, extraMs = 0, id: string = randomUUID()): Promise<Answer> {
    const subject = 'cluster' in inquiry ? inquiry.cluster : 'clusters';
    const limit = TEMPORAL_TIMEOUT_MS + extraMs;
    try {
      return await this.temporal.withDeadline(Date.now() + limit + TEMPORAL_TIMEOUT_MS, () =>
        this.temporal.workflow.execute('inquire', {
          workflowId: `inquiry/${subject}/${id}`,
          taskQueue: WORKER_QUEUE,
          args: [this.signer.sign('inquiry', inquiry)],
          workflowExecutionTimeout: limit,
          // Someone is waiting for it, so under load it goes before all but the steps that bring traffic back.
          priority: { priorityKey: 2 },
          staticSummary: `${inquiry.kind} ${subject}`,
        }),
      );
    } catch (error) {
      // Its own message says only that a workflow failed.
      throw (error instanceof WorkflowFailedError && error.cause) || error;
    }
  }

  /** Of an inquiry into many clusters. */
  async progressOf(id: string): Promise<Progress | undefined> {
    const handle = this.temporal.workflow.getHandle(`inquiry/clusters/${id}`);
    return workOf(await this.patiently(() => handle.describe())).progress;
  }

  private patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, work);
  }
}
