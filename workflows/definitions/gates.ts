import { condition } from '@temporalio/workflow';
import type { Check, Gate, Step } from '../../runbooks/kit/plan.js';
import type { Clearance, GateInput, GateResult, PreparedPlan } from '../contract/activities.js';
import { type Part, retryGateId } from '../contract/plan-parts.js';
import type { RunView } from '../contract/run.js';
import type { Signed } from '../contract/signing.js';
import { checkResume, overtakeHolder, passGate, preemptHolder } from './activities.js';
import { stoppedBy } from './course.js';
import { cancelled, causeOf, type Ending, type RunParts, ticketFor } from './run-parts.js';

type Reason = Partial<Pick<RunView, 'message' | 'problems'>>;

function unanswered(error: unknown): GateResult {
  const failed: Check = {
    title: 'Re-check',
    problem: 'The cluster could not be checked again',
    status: 'fail',
    expected: 'an answer',
    seen: causeOf(error),
  };
  return { status: 'changed', problems: [failed] };
}

/** Where a run waits before a step: for approval, for its start time, for the cluster lock, or for Resume. */
export class Gates {
  private readonly clearances = new Map<string, Signed<Clearance>>();
  private retries = 0;
  /** Whether this run may have stopped another. */
  hasPreempted = false;

  constructor(
    private readonly run: RunParts,
    private readonly prepared: PreparedPlan,
    private readonly retry: Part<Gate>,
  ) {}

  clearanceFor(gate: string): Signed<Clearance> | undefined {
    return this.clearances.get(gate);
  }

  nextRetryId(gate: string): string {
    return retryGateId(gate, ++this.retries);
  }

  /** Returns how the run ends, unless the gate is passed. */
  async pass(gate: Part<Gate>, step: number): Promise<Ending | undefined> {
    const { status, decisions, lock, request } = this.run;
    const { approvalTimeoutMs } = this.prepared;
    const start = step === 0 ? request.payload.start : undefined;
    const untilStart = (): number => (start ? Math.max(1, Date.parse(start.at) - Date.now()) : 0);
    if (decisions.quorum > 0) {
      await this.ask(gate.ref, step, untilStart() || Math.max(approvalTimeoutMs, gate.content.openForMs ?? 0));
      const refusal = this.refusalOn(gate.ref);
      if (refusal) return refusal;
    }
    if (start) {
      status.enter('scheduled');
      await condition(() => Boolean(decisions.cancelledBy), untilStart());
    }
    if (decisions.cancelledBy) return cancelled(this.run);

    status.enter('running');
    const approvals = decisions.approvalsOn(gate.ref).map(({ payload }) => payload);
    const [first] = approvals;
    const expired: Ending = {
      state: 'expired',
      message: `${first ? `${first.by.name}'s approval` : 'Its time'} ran out before the run could go on.`,
    };
    const deadline = first
      ? Math.min(...approvals.map(({ expiresAt }) => Date.parse(expiresAt)))
      : (start ? Date.parse(start.at) : Date.now()) + approvalTimeoutMs;
    let failed: GateResult | undefined;
    const preempt = async (): Promise<void> => {
      const early = await this.recheck(gate, gate.ref, preemptHolder);
      if (early.status === 'cleared') this.hasPreempted = true;
      else failed = early;
    };
    const overtake = (): Promise<unknown> => overtakeHolder(this.inputFor(gate, gate.ref)).catch(() => undefined);
    const locked =
      gate.content.lockless ||
      (await lock.acquire({
        deadline,
        giveUp: () => Boolean(decisions.cancelledBy ?? failed),
        onWait: (lockHolder) => status.enter('queued', { lockHolder }),
        preempt: gate.content.preempts ? preempt : undefined,
        overtake: gate.content.overtakes ? overtake : undefined,
      }));
    if (!locked && !failed) return decisions.cancelledBy ? cancelled(this.run) : expired;
    if (status.view.state === 'queued') status.enter('running');

    const result = failed ?? (await this.recheck(gate, gate.ref));
    if (result.status === 'expired') return expired;
    if (result.status === 'changed') return stoppedBy(result);
    this.clearances.set(gate.ref, result.clearance);
    return undefined;
  }

  /** Has the worker verify the approvals given under `id`, and look at the cluster again. */
  async recheck(gate: Part<Gate>, id: string, check = passGate): Promise<GateResult> {
    try {
      return await check(this.inputFor(gate, id));
    } catch (error) {
      return unanswered(error);
    }
  }

  private inputFor(gate: Part<Gate>, id: string): GateInput {
    const { request, decisions } = this.run;
    return { request, ticket: ticketFor(this.prepared, gate), gate: id, approvals: decisions.approvalsOn(id) };
  }

  /** Keeps the lock until the run may go on, or is cancelled. */
  async awaitResume(step: Part<Step>, index: number, { begun = false } = {}): Promise<void> {
    const { status, decisions } = this.run;
    let reason: Reason | undefined = {};
    while (reason && !decisions.cancelledBy) {
      const id = this.nextRetryId(step.gate);
      status.view.cancellable = true;
      status.enter('paused', { gate: { id, kind: 'pause', step: index }, ...reason });
      await condition(() => Boolean(decisions.on(id) ?? decisions.cancelledBy));
      status.enter('running');
      // A gate that comes next does its own asking and checking.
      const atGate = step.content.gate && !begun;
      reason = decisions.cancelledBy || atGate ? undefined : await this.whyNotResume(step.gate, index);
    }
    decisions.forgetPause();
  }

  private async whyNotResume(gate: string, index: number): Promise<Reason | undefined> {
    const { status, request } = this.run;
    const clearance = this.clearances.get(gate) as Signed<Clearance>;
    const ticket = ticketFor(this.prepared, this.retry);
    let result = await checkResume({ request, ticket, clearance }).catch(unanswered);
    if (result.status === 'expired') {
      const id = this.nextRetryId(gate);
      await this.ask(id, index, this.prepared.approvalTimeoutMs, 'The approval ran out during the pause.');
      const refusal = this.refusalOn(id);
      if (refusal) return { message: `It was not resumed. ${refusal.message}` };
      status.enter('running');
      result = await this.recheck(this.retry, id);
    }
    if (result.status === 'cleared') this.clearances.set(gate, result.clearance);
    if (result.status === 'changed') return { message: 'It cannot go on now.', problems: result.problems };
    return result.status === 'expired' ? { message: 'The approval ran out.' } : undefined;
  }

  private ask(id: string, step: number, timeout: number, message?: string): Promise<boolean> {
    const { status, decisions, withdrawn } = this.run;
    const times = { openedAt: new Date().toISOString(), expiresAt: new Date(Date.now() + timeout).toISOString() };
    status.enter('awaiting-approval', {
      gate: { id, kind: 'approval', step, needed: decisions.quorum, ...times },
      message,
    });
    return condition(() => Boolean(decisions.on(id) ?? decisions.cancelledBy ?? withdrawn()), timeout);
  }

  private refusalOn(id: string): Ending | undefined {
    const { decisions, withdrawn } = this.run;
    if (decisions.cancelledBy) return cancelled(this.run);
    const decision = decisions.on(id)?.payload;
    if (decision?.verdict === 'reject') return { state: 'rejected', message: `${decision.by.name} rejected it.` };
    if (decision) return undefined;
    if (withdrawn()) return { state: 'refused', message: withdrawn() };
    const given = decisions.approvalsOn(id).length;
    const message =
      given > 0 ? `Only ${given} of ${decisions.quorum} approved it in time.` : 'Nobody approved it in time.';
    return { state: 'expired', message };
  }
}
