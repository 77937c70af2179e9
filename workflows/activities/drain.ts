import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { StepInput, StepResult } from '../contract/activities.js';
import { isCutOver } from '../contract/plan-parts.js';
import { cardWorkflowId } from '../contract/temporal.js';

/** Time for the steps that bring traffic back. A longer step is left to the next worker, which resumes it. */
const LIMIT_MS = 15_000;
const LOOK_MS = 100;
const ANSWER_MS = 1000;

interface Visit {
  run: string;
  workflowId: string;
  /** The run goes on by itself, although it may say that it needs attention. */
  settling: boolean;
}

/** Knows when this worker may stop taking work: never inside a cut-over, and if it can be helped, not inside a run. */
export class Drain {
  /** The worker takes no more work, so it could not finish what a cut-over would begin. */
  isOver = false;
  private steps = 0;
  private readonly cutOvers = new Set<StepInput>();
  /** By Temporal's run ID, the runs whose next step may be about to arrive. */
  private readonly recent = new LRUCache<string, Visit>({ max: 10_000, ttl: 2 * LIMIT_MS });

  constructor(
    private readonly temporal: Client,
    private readonly log: Logger,
  ) {}

  async during(input: StepInput, work: () => Promise<StepResult>): Promise<StepResult> {
    const { workflowId = '', runId = '' } = Context.current().info.workflowExecution ?? {};
    if (isCutOver(input.ticket.content)) this.cutOvers.add(input);
    this.steps += 1;
    let result: StepResult | undefined;
    try {
      result = await work();
      return result;
    } finally {
      this.steps -= 1;
      this.cutOvers.delete(input);
      const settling = input.patient || result?.status === 'unsettled';
      this.recent.set(runId, { run: input.request.payload.id, workflowId, settling });
    }
  }

  /** The worker has to go on polling meanwhile, since it may be the only one. */
  async untilSafe(): Promise<void> {
    const told = new Set<string>();
    for (let deadline = Date.now() + LIMIT_MS; ; await sleep(LOOK_MS)) {
      const done = Date.now() > deadline || !(await this.isAnyRunUnderWay());
      if (done && this.cutOvers.size === 0) break;
      for (const { request } of this.cutOvers) {
        deadline = Date.now() + LIMIT_MS;
        const run = request.payload.id;
        if (!told.has(run)) this.log.warn({ run }, 'Not stopping until this cut-over is settled');
        told.add(run);
      }
    }
    this.isOver = true;
  }

  private async isAnyRunUnderWay(): Promise<boolean> {
    if (this.steps > 0) return true;
    const states = await Promise.all([...this.recent].map(([runId, visit]) => this.isUnderWay(runId, visit)));
    return this.steps > 0 || states.includes(true);
  }

  private async isUnderWay(runId: string, { run, workflowId, settling }: Visit): Promise<boolean> {
    const { temporal } = this;
    const describe = (...id: [string, string?]): Promise<WorkflowExecutionDescription> =>
      temporal.withDeadline(Date.now() + ANSWER_MS, () => temporal.workflow.getHandle(...id).describe());
    try {
      const { status, memo } = await describe(workflowId, runId);
      if (status.name === 'RUNNING') return settling || memo?.state === 'running';
      // The card's workflow needs a worker too, to have the receipt drawn.
      return (await describe(cardWorkflowId(run))).status.name === 'RUNNING';
    } catch (error) {
      return !(error instanceof WorkflowNotFoundError);
    }
  }
}
