import { CancellationScope, condition, isCancellation, patched } from '@temporalio/workflow';
import type { Check, Gate, Step } from '../../runbooks/kit/plan.js';
import type { Clearance, PreparedPlan, StepInput, StepResult } from '../contract/activities.js';
import type { Decision } from '../contract/decision.js';
import { FIRST_GATE, type Part, type PlanParts, partsOf, pausePoints } from '../contract/plan-parts.js';
import type { RunView, StepView } from '../contract/run.js';
import type { Signed } from '../contract/signing.js';
import type { TrailEvent } from '../contract/trail.js';
import { cleanUpPreempted, describeMembers, runStep } from './activities.js';
import {
  abandonedBy,
  bringsTrafficBack,
  Course,
  describeFailure,
  isUndone,
  showBegun,
  showEnded,
  type Task,
} from './course.js';
import { Gates } from './gates.js';
import { cancelled, causeOf, describeBug, type Ending, type RunParts, ticketFor } from './run-parts.js';

type Attended = { result: StepResult } | { ending: Ending };

const attentionEvent = (gate: string, summary: string, data: object): TrailEvent => ({
  key: `attention/${gate}`,
  kind: 'needs-attention',
  summary,
  data,
});

/** Carries out one plan: its steps, their undo and its clean-ups. */
export class Execution {
  private readonly parts: PlanParts;
  private readonly gates: Gates;
  private readonly course = new Course();

  constructor(
    private readonly run: RunParts,
    private readonly prepared: PreparedPlan,
  ) {
    this.parts = partsOf(prepared.plan);
    this.gates = new Gates(run, prepared, this.parts.retry as Part<Gate>);
  }

  private get view(): RunView {
    return this.run.status.view;
  }

  async carryOut(): Promise<Ending> {
    let ending: Ending;
    try {
      ending = await this.takeSteps();
    } catch (error) {
      ending = await this.outlastBug(error);
    }
    this.view.cancellable = false;
    if (isUndone(ending)) ending = (await this.undo(ending)) ?? ending;
    ending = this.course.afterUndo(ending);
    ending = (await this.cleanUp(ending)) ?? ending;
    if (!this.gates.hasPreempted || !this.run.lock.isHeld || !patched('cleans-up-after-preempting')) return ending;
    const cleaned = await cleanUpPreempted(this.run.request).catch(
      (error: unknown) => `The run that this one stopped was not cleaned up after: ${causeOf(error)}`,
    );
    return { ...ending, message: [ending.message, cleaned].filter(Boolean).join(' ') || undefined };
  }

  /** Thrown on, it would fail the workflow task for ever, with the lock held and no button working. */
  private async outlastBug(error: unknown): Promise<Ending> {
    const message = describeBug(error);
    if (!this.course.mayBeIrreversible) return { state: 'rolled-back', message };
    for (;;) {
      const gate = this.gates.nextRetryId(FIRST_GATE);
      await this.run.journal.write(attentionEvent(gate, message, {}));
      this.enterAttention(gate, { message: `${message} Only Abandon can end it.` });
      await condition(() => this.run.decisions.on(gate) !== undefined);
      if (this.run.decisions.on(gate)?.payload.verdict === 'abandon') return { state: 'abandoned', message };
    }
  }

  private async takeSteps(): Promise<Ending> {
    const pauses = pausePoints(this.prepared.plan);
    for (const [index, { step, gate }] of this.parts.steps.entries()) {
      if (this.view.pausedBy && pauses.includes(index)) await this.gates.awaitResume(step, index);
      this.view.pausable = pauses.some((point) => point > index);
      if (gate) {
        this.view.cancellable = true;
        const refusal = await this.gates.pass(gate, index);
        if (refusal) return gate.content.onRefusal === 'partial' ? { ...refusal, state: 'partial' } : refusal;
      }
      this.view.pausable ||= step.content.pausable ?? false;
      const began = Date.now();
      const ending = await this.takeStep({ part: step, phase: 'do', view: this.viewOf('steps', index), round: 0 });
      if (ending) return ending;
      if (step.content.lease && (await this.awaitEndOf(step.content.lease, began))) return cancelled(this.run);
    }
    const late = this.run.decisions.cancelledBy;
    const message = late && `${late.name} cancelled too late to stop it.`;
    return this.course.reservation(this.view) ?? { state: 'succeeded', message };
  }

  /** Returns whether someone ended it early. */
  private awaitEndOf({ ms, endedBy }: NonNullable<Step['lease']>, began: number): Promise<boolean> {
    this.run.status.enter('waiting', { lease: { until: new Date(began + ms).toISOString(), endedBy } });
    return condition(() => Boolean(this.run.decisions.cancelledBy), Math.max(1, began + ms - Date.now()));
  }

  private async takeStep(task: Task): Promise<Ending | undefined> {
    const { decisions } = this.run;
    const step = task.part.content;
    const reversible = !this.course.irreversible;
    const spared = reversible && bringsTrafficBack(step) && patched('cancel-spares-traffic');
    if (decisions.cancelledBy && reversible && !spared) return this.course.endingBefore(step, cancelled(this.run));

    const interruptible = this.course.begin(task);
    this.view.cancellable = interruptible;
    let result = await this.attempt(task, {
      stopWhen: () => interruptible && !spared && !step.once && Boolean(decisions.cancelledBy),
    });
    while (result.status !== 'done') {
      const ending = this.course.endingAfter(step, result, cancelled(this.run));
      if (ending && !this.course.irreversible) return ending;
      if (ending && patched('cancel-ends-the-run')) {
        return { ...ending, members: await describeMembers(this.run.request).catch(() => undefined) };
      }
      const attended = await this.needAttention(task, result);
      if ('ending' in attended) return attended.ending;
      result = attended.result;
    }
    this.course.pass(step);
    return undefined;
  }

  private async undo(ending: Ending): Promise<Ending | undefined> {
    for (const task of this.course.undos) {
      this.run.status.enter('running', { message: ending.message });
      const abandoned = await this.insistOn(task);
      if (abandoned) return abandoned;
    }
    return undefined;
  }

  private async cleanUp(ending: Ending): Promise<Ending | undefined> {
    if (!this.gates.clearanceFor(FIRST_GATE)) return undefined;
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
    const message = describeFailure(task, failure);
    let problems: Check[] = [];
    for (;;) {
      const gate = this.gates.nextRetryId(task.part.gate);
      const members = await describeMembers(request).catch(() => undefined);
      await journal.write(attentionEvent(gate, message, { members, problems }));
      this.enterAttention(gate, { message, members, problems });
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
        const note = abandonedBy(decision.payload.by.name, message);
        const latest = await describeMembers(request).catch(() => members);
        return { ending: { state: 'abandoned', message: note, members: latest } };
      }

      status.enter('running');
      const result = await this.gates.recheck(this.parts.retry as Part<Gate>, gate);
      if (result.status === 'cleared') {
        const interruptible =
          task.phase === 'do' && !task.part.content.once && this.view.cancellable && patched('cancel-after-retry');
        const stopWhen = (): boolean => interruptible && Boolean(decisions.cancelledBy);
        return { result: await this.attempt(task, { clearance: result.clearance, stopWhen }) };
      }
      const late: Check = {
        title: 'Retry',
        problem: 'The Retry came too late',
        status: 'fail',
        expected: 'a current approval',
        seen: 'one that ran out',
      };
      problems = result.status === 'changed' ? result.problems : [late];
    }
  }

  private enterAttention(id: string, details: Partial<RunView>): void {
    const { status, decisions, lock } = this.run;
    const gate = { id, kind: 'attention', needed: decisions.quorum } as const;
    status.enter('needs-attention', { gate, unlocked: !lock.isHeld, ...details });
  }

  private async attempt(
    task: Task,
    options: { stopWhen?: () => boolean; patient?: boolean; clearance?: Signed<Clearance> } = {},
  ): Promise<StepResult> {
    const refusal = this.run.lock.isLost && (await this.regainLock(task, options.clearance !== undefined));
    if (refusal) {
      showEnded(task, refusal);
      return refusal;
    }
    const { part, phase } = task;
    const undoing = phase === 'undo';
    const input: StepInput = {
      request: this.run.request,
      ticket: ticketFor(this.prepared, part),
      clearance: options.clearance ?? (this.gates.clearanceFor(part.gate) as Signed<Clearance>),
      phase,
      round: task.round++,
      patient: options.patient ?? false,
    };
    showBegun(task);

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
    const isOver = (): boolean => result !== undefined || Boolean(options.stopWhen?.());
    const pauses = (): boolean => Boolean(phase === 'do' && part.content.pausable && this.view.pausedBy);
    for (;;) {
      await condition(() => isOver() || pauses());
      if (isOver()) break;
      await this.gates.awaitResume(part, this.view.steps.indexOf(task.view), { begun: true });
    }
    if (!result) scope.cancel();
    const ended = await finished;

    this.run.journal.writeLater(ended.unrecorded);
    showEnded(task, ended);
    return ended;
  }

  /** With the lock back, whatever puts things right goes on. A new change rests on checks that may no longer hold. */
  private async regainLock({ part, phase, round }: Task, retried: boolean): Promise<StepResult | undefined> {
    const regained = await this.run.lock.tryToAcquire();
    const repairs = retried || round > 0 || phase !== 'do' || bringsTrafficBack(part.content);
    if (regained && repairs) return undefined;
    const since = regained ? 'so another run may have changed the cluster' : 'and another run holds it now';
    const summary = `Someone ended this run's lock in Temporal, ${since}.`;
    return { status: round === 0 ? 'reverted' : 'failed', outcome: { summary }, unrecorded: [] };
  }

  private viewOf(list: 'steps' | 'cleanUps', index: number): StepView {
    return this.view[list][index] as StepView;
  }
}
