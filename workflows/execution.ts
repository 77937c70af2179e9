import { CancellationScope, condition, isCancellation, rootCause } from '@temporalio/workflow';
import {
  type Clearance,
  describeMembers,
  type GateResult,
  type PreparedPlan,
  passGate,
  preemptHolder,
  runStep,
  type StepInput,
  type StepResult,
  type Ticket,
} from './activities.js';
import type { ClusterLock } from './cluster-lock.js';
import type { Check, Decision, FinalState, Gate, RunRequest, RunView, Signed, Step, StepView } from './contract.js';
import type { Decisions } from './decisions.js';
import type { Journal } from './journal.js';
import { FIRST_GATE, type Part, type PlanParts, partsOf, retryGateId } from './plan-parts.js';
import type { RunStatus } from './run-status.js';

export interface Ending extends Partial<Pick<RunView, 'message' | 'problems' | 'members'>> {
  state: FinalState;
}

export interface RunParts {
  request: Signed<RunRequest>;
  status: RunStatus;
  journal: Journal;
  decisions: Decisions;
  lock: ClusterLock;
  /** Why the run was withdrawn, if its card has nowhere to go. */
  withdrawn: () => string | undefined;
}

interface Task {
  part: Part<Step>;
  phase: StepInput['phase'];
  view: StepView;
  round: number;
}

type Attended = { result: StepResult } | { ending: Ending };

export const causeOf = (error: unknown): string => (error instanceof Error && rootCause(error)) || String(error);

/** Carries out one plan: its gates, its steps, their undo and its clean-ups. */
export class Execution {
  private readonly parts: PlanParts;
  private readonly clearances = new Map<string, Signed<Clearance>>();
  private undoStack: Task[] = [];
  private irreversible = false;
  private pastCheckpoint = false;
  private retryGates = 0;

  constructor(
    private readonly run: RunParts,
    private readonly prepared: PreparedPlan,
  ) {
    this.parts = partsOf(prepared.plan);
  }

  private get view(): RunView {
    return this.run.status.view;
  }

  async carryOut(): Promise<Ending> {
    let ending = await this.takeSteps();
    this.view.cancellable = false;
    if (!['succeeded', 'partial', 'abandoned'].includes(ending.state)) ending = (await this.undo(ending)) ?? ending;
    if (ending.state === 'rolled-back' && this.pastCheckpoint) ending = { ...ending, state: 'partial' };
    return (await this.cleanUp(ending)) ?? ending;
  }

  private async takeSteps(): Promise<Ending> {
    for (const [index, { step, gate }] of this.parts.steps.entries()) {
      if (gate) {
        this.view.cancellable = true;
        const refusal = await this.awaitGate(gate, index);
        if (refusal) return gate.content.onRefusal === 'partial' ? { ...refusal, state: 'partial' } : refusal;
      }
      const ending = await this.takeStep({ part: step, phase: 'do', view: this.viewOf('steps', index), round: 0 });
      if (ending) return ending;
    }
    const late = this.run.decisions.cancelledBy;
    return { state: 'succeeded', message: late && `${late.name} cancelled too late to stop it.` };
  }

  private async awaitGate(gate: Part<Gate>, step: number): Promise<Ending | undefined> {
    const { status, decisions, lock, withdrawn } = this.run;
    const timeout = this.prepared.approvalTimeoutMs;
    const expiresAt = new Date(Date.now() + timeout).toISOString();
    status.enter('awaiting-approval', { gate: { id: gate.ref, kind: 'approval', step, expiresAt } });
    await condition(() => Boolean(decisions.on(gate.ref) ?? decisions.cancelledBy ?? withdrawn()), timeout);

    const decision = decisions.on(gate.ref);
    if (decisions.cancelledBy) return this.cancelled();
    if (!decision) {
      if (withdrawn()) return { state: 'refused', message: withdrawn() };
      return { state: 'expired', message: 'Nobody approved it in time.' };
    }
    const { verdict, by } = decision.payload;
    if (verdict === 'reject') return { state: 'rejected', message: `${by.name} rejected it.` };

    status.enter('running');
    const expired: Ending = { state: 'expired', message: `${by.name}'s approval ran out before the run could go on.` };
    let failed: GateResult | undefined;
    const preempt = async (): Promise<void> => {
      const early = await this.recheck(gate, decision, preemptHolder);
      if (early.status !== 'cleared') failed = early;
    };
    const locked = await lock.acquire({
      deadline: Date.parse(decision.payload.expiresAt),
      giveUp: () => Boolean(decisions.cancelledBy ?? failed),
      onWait: (lockHolder) => status.enter('queued', { lockHolder }),
      preempt: gate.content.preempts ? preempt : undefined,
    });
    if (!locked && !failed) return decisions.cancelledBy ? this.cancelled() : expired;
    if (this.view.state === 'queued') status.enter('running');

    const result = failed ?? (await this.recheck(gate, decision));
    if (result.status === 'expired') return expired;
    if (result.status === 'changed') {
      return { state: 'stale', message: 'The cluster is no longer as it was in the plan.', problems: result.problems };
    }
    this.clearances.set(gate.ref, result.clearance);
    return undefined;
  }

  private async recheck(gate: Part<Gate>, decision: Signed<Decision>, check = passGate): Promise<GateResult> {
    const { request } = this.run;
    try {
      return await check({ request, ticket: this.ticket(gate), gate: decision.payload.gate, approvals: [decision] });
    } catch (error) {
      const failed: Check = { title: 'Re-check', status: 'fail', expected: 'an answer', seen: causeOf(error) };
      return { status: 'changed', problems: [failed] };
    }
  }

  private async takeStep(task: Task): Promise<Ending | undefined> {
    const { decisions } = this.run;
    const step = task.part.content;
    if (decisions.cancelledBy && !this.irreversible) return this.cancelled();

    const crossing = step.undo === 'point-of-no-return';
    const interruptible = !(this.irreversible || crossing) || step.cancelLeaves !== undefined;
    this.view.cancellable = interruptible;
    // Registered first: a step that fails halfway needs its undo as much as one that finished.
    if (typeof step.undo === 'object') this.undoStack.push({ ...task, phase: 'undo' });

    let result = await this.attempt(task, { stopWhen: () => interruptible && Boolean(decisions.cancelledBy) });
    const canRollBack = (): boolean => !this.irreversible && (!crossing || result.status === 'reverted');
    while (result.status !== 'done') {
      if (canRollBack()) {
        if (result.status === 'interrupted') return this.cancelled();
        return { state: 'rolled-back', message: result.outcome.summary };
      }
      const attended = await this.needAttention(task, result);
      if ('ending' in attended) return attended.ending;
      result = attended.result;
    }
    if (crossing) this.irreversible = true;
    if (step.checkpoint) this.pastCheckpoint = true;
    if (crossing || step.checkpoint) this.undoStack = [];
    return undefined;
  }

  private async undo(ending: Ending): Promise<Ending | undefined> {
    for (const task of this.undoStack.toReversed()) {
      this.run.status.enter('running', { message: ending.message });
      const abandoned = await this.insistOn(task);
      if (abandoned) return abandoned;
    }
    return undefined;
  }

  private async cleanUp(ending: Ending): Promise<Ending | undefined> {
    if (!this.clearances.has(FIRST_GATE)) return undefined;
    let abandoned = ending.state === 'abandoned' ? ending : undefined;
    for (const [index, part] of this.parts.cleanUps.entries()) {
      const task: Task = { part, phase: 'clean-up', view: this.viewOf('cleanUps', index), round: 0 };
      this.run.status.enter('running', { message: ending.message });
      // People who have abandoned the run are not asked again.
      if (abandoned) await this.attempt(task);
      else abandoned = await this.insistOn(task);
    }
    return abandoned;
  }

  /** Runs a task until it is done, or until someone abandons the run. */
  private async insistOn(task: Task): Promise<Ending | undefined> {
    let result = await this.attempt(task);
    while (result.status !== 'done') {
      const attended = await this.needAttention(task, result);
      if ('ending' in attended) return attended.ending;
      result = attended.result;
    }
    return undefined;
  }

  /** Keeps the lock and waits for Retry or Abandon. An unsettled step goes on settling meanwhile. */
  private async needAttention(task: Task, failure: StepResult): Promise<Attended> {
    const { status, decisions, journal, request } = this.run;
    const message =
      task.phase === 'undo'
        ? `The undo of "${task.part.content.title}" failed. ${failure.outcome.summary}`
        : failure.outcome.summary;
    let problems: Check[] = [];
    for (;;) {
      this.retryGates += 1;
      const gate = retryGateId(task.part.gate, this.retryGates);
      const members = await describeMembers(request).catch(() => undefined);
      const data = { members, problems };
      await journal.write({ key: `attention/${gate}`, kind: 'needs-attention', summary: message, data });
      status.enter('needs-attention', { gate: { id: gate, kind: 'attention' }, message, ...data });

      const decided = (): boolean => decisions.on(gate) !== undefined;
      if (failure.status === 'unsettled') {
        const result = await this.attempt(task, { patient: true, stopWhen: decided });
        // What the servers showed outranks a decision that was made without knowing it.
        if (result.status !== 'interrupted') {
          status.enter('running');
          return { result };
        }
      }
      await condition(decided);
      const decision = decisions.on(gate) as Signed<Decision>;
      if (decision.payload.verdict === 'abandon') {
        const note = `${decision.payload.by.name} abandoned it, leaving the cluster as it is. ${message}`;
        const latest = await describeMembers(request).catch(() => members);
        return { ending: { state: 'abandoned', message: note, members: latest } };
      }

      status.enter('running');
      const result = await this.recheck(this.parts.retry as Part<Gate>, decision);
      if (result.status === 'cleared') return { result: await this.attempt(task, { clearance: result.clearance }) };
      const late: Check = { title: 'Retry', status: 'fail', expected: 'a current approval', seen: 'one that ran out' };
      problems = result.status === 'changed' ? result.problems : [late];
    }
  }

  private async attempt(
    task: Task,
    options: { stopWhen?: () => boolean; patient?: boolean; clearance?: Signed<Clearance> } = {},
  ): Promise<StepResult> {
    const { part, phase, view } = task;
    const undoing = phase === 'undo';
    const input: StepInput = {
      request: this.run.request,
      ticket: this.ticket(part),
      clearance: options.clearance ?? (this.clearances.get(part.gate) as Signed<Clearance>),
      phase,
      round: task.round++,
      patient: options.patient ?? false,
    };
    view.status = undoing ? 'undoing' : 'running';

    let result: StepResult | undefined;
    const scope = new CancellationScope();
    const finished = scope
      .run(() => runStep(`${undoing ? 'Undo: ' : ''}${part.content.title}`, input))
      .catch((error: unknown): StepResult => {
        const stopped = scope.consideredCancelled || isCancellation(error);
        const summary = stopped ? 'It was interrupted.' : causeOf(error);
        return { status: stopped ? 'interrupted' : 'failed', outcome: { summary }, unrecorded: [] };
      })
      .then((value) => (result = value));
    await condition(() => result !== undefined || Boolean(options.stopWhen?.()));
    if (!result) scope.cancel();
    const { status, outcome, unrecorded } = await finished;

    this.run.journal.writeLater(unrecorded);
    if (status === 'done') view.status = undoing ? 'undone' : 'done';
    else view.status = status === 'interrupted' ? 'interrupted' : 'failed';
    if (!undoing) view.outcome = outcome;
    return { status, outcome, unrecorded };
  }

  private cancelled(): Ending {
    return { state: 'cancelled', message: `${this.run.decisions.cancelledBy?.name} cancelled it.` };
  }

  private ticket<Content>(part: Part<Content>): Ticket<Content> {
    return { ...part, planHash: this.prepared.planHash, seal: this.prepared.seals[part.ref] ?? '' };
  }

  private viewOf(list: 'steps' | 'cleanUps', index: number): StepView {
    return this.view[list][index] as StepView;
  }
}
