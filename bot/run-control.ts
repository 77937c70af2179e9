import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { ResolvedProcedure } from '../runbooks/registry.js';
import {
  cardWorkflowId,
  type Decision,
  type DecisionResult,
  decideUpdate,
  type Inquiry,
  isFinal,
  type Person,
  type Placement,
  type RunMemo,
  type RunRequest,
  runWorkflowId,
  type Signed,
  type Signer,
  WORKER_QUEUE,
} from '../workflows/contract.js';
import type { RunRef } from './run-reader.js';

const TEMPORAL_TIMEOUT_MS = 30_000;
const DECISION_ATTEMPTS = 5;
const CARD_WAIT_MS = 10_000;
/** No vowels, so that an ID spells no word, and nothing that reads as another character. */
const ID_ALPHABET = '23456789bcdfghjkmnpqrstvwxz';

/** Signs what people ask for and passes it to Temporal. Whether they may is decided before. */
export class RunControl {
  constructor(
    private readonly temporal: Client,
    private readonly signer: Signer,
  ) {}

  newRequest({ procedure, reason, meaning }: ResolvedProcedure, requester: Person, channel: string): RunRequest {
    const id = Array.from({ length: 10 }, () => ID_ALPHABET[randomInt(ID_ALPHABET.length)]).join('');
    const fingerprint = this.signer.digest(meaning).slice(0, 16);
    return { id, ...procedure, fingerprint, reason, requester, channel, requestedAt: new Date().toISOString() };
  }

  /** Starts the run, or returns the open run that already does the same. */
  start(request: RunRequest): Promise<RunMemo> {
    const workflowId = runWorkflowId(request);
    const memo: RunMemo = { request, state: 'planning' };
    return this.patiently(async () => {
      for (;;) {
        try {
          await this.temporal.workflow.start('run', {
            workflowId,
            taskQueue: WORKER_QUEUE,
            args: [this.signer.sign('request', request)],
            memo: { ...memo },
            staticSummary: `${request.runbook} ${request.cluster} (run ${request.id})`,
            // Bounds how long a workflow task that died with its worker holds the run up.
            workflowTaskTimeout: '4s',
          });
          return memo;
        } catch (error) {
          if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
        }
        const other = await this.temporal.workflow.getHandle(workflowId).describe();
        const otherMemo = other.memo as unknown as RunMemo;
        if (other.status.name === 'RUNNING' && !isFinal(otherMemo.state)) return otherMemo;
        await sleep(100);
      }
    });
  }

  /** Where the run's card went, or nothing if it has not been posted in a reasonable time. */
  async placementOf(run: string): Promise<Placement | undefined> {
    const deadline = Date.now() + CARD_WAIT_MS;
    for (let pause = 200; Date.now() < deadline; pause *= 1.5) {
      const describe = (): Promise<{ memo?: Record<string, unknown> }> =>
        this.temporal.workflow.getHandle(cardWorkflowId(run)).describe();
      const card = await this.temporal.withDeadline(deadline, describe).catch(() => undefined);
      if (card?.memo?.placement) return card.memo.placement as Placement;
      await sleep(pause);
    }
    return undefined;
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

  inquire<Answer>(inquiry: Inquiry): Promise<Answer> {
    return this.temporal.withDeadline(Date.now() + 2 * TEMPORAL_TIMEOUT_MS, () =>
      this.temporal.workflow.execute('inquire', {
        workflowId: `inquiry/${inquiry.cluster}/${randomUUID()}`,
        taskQueue: WORKER_QUEUE,
        args: [this.signer.sign('inquiry', inquiry)],
        workflowExecutionTimeout: TEMPORAL_TIMEOUT_MS,
        staticSummary: `${inquiry.kind} ${inquiry.cluster}`,
      }),
    );
  }

  private patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, work);
  }
}
