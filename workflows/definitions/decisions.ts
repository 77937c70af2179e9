import { type Decision, type DecisionResult, isApproval, type Verdict, WHOLE_RUN } from '../contract/decision.js';
import type { Person, RunRequest } from '../contract/request.js';
import { isFinal, type OpenGate } from '../contract/run.js';
import type { Signed } from '../contract/signing.js';
import { vetDecision } from './activities.js';
import type { Journal } from './journal.js';
import type { RunStatus } from './run-status.js';

const VERDICTS: Record<OpenGate['kind'], Verdict[]> = {
  approval: ['approve', 'reject'],
  attention: ['retry', 'abandon'],
  pause: ['resume'],
};

const PAST_TENSE: Record<Verdict, string> = {
  approve: 'approved',
  reject: 'rejected',
  cancel: 'cancelled',
  retry: 'retried',
  abandon: 'abandoned',
  pause: 'paused',
  resume: 'resumed',
};

/** Takes people's decisions on a run. A gate closes on its first refusal, or on its last needed approval. */
export class Decisions {
  cancelledBy?: Person;
  cancelledFor?: string;
  planHash = '';
  quorum = 1;
  private readonly approvals = new Map<string, Signed<Decision>[]>();
  private readonly byGate = new Map<string, Signed<Decision>>();
  private readonly recorded = new Set<string>();

  constructor(
    private readonly request: Signed<RunRequest>,
    private readonly status: RunStatus,
    private readonly journal: Journal,
  ) {}

  /** The decision that closed the gate. It takes effect once it is in the audit trail, or in its backlog. */
  on(gate: string): Signed<Decision> | undefined {
    return this.recorded.has(gate) ? this.byGate.get(gate) : undefined;
  }

  approvalsOn(gate: string): Signed<Decision>[] {
    return this.approvals.get(gate) ?? [];
  }

  forgetPause(): void {
    this.status.view.pausedBy = undefined;
    this.byGate.delete(WHOLE_RUN.pause as string);
  }

  async submit(signed: Signed<Decision>): Promise<DecisionResult> {
    // The second look matters: another decision may have arrived while this one was being vetted.
    const reason =
      this.objection(signed.payload) ?? (await vetDecision(this.request, signed)) ?? this.objection(signed.payload);
    if (reason) return { accepted: false, reason };

    const { gate, verdict, by, at, via, inFavourOf } = signed.payload;
    const subject = this.subjectOf(verdict);
    if (isApproval(verdict)) this.approvals.set(gate, [...this.approvalsOn(gate), signed]);
    const closes = !isApproval(verdict) || this.approvalsOn(gate).length >= this.quorum;
    if (closes) this.byGate.set(gate, signed);
    const number = this.status.view.decisions.push({ gate, verdict, by, at });
    if (verdict === 'cancel') [this.cancelledBy, this.cancelledFor] = [by, inFavourOf];
    if (verdict === 'pause') this.status.view.pausedBy = by;
    if (verdict === 'retry' && closes) this.forgetCancel();
    await this.journal.write({
      key: `decision/${number}`,
      kind: 'decision',
      actor: by,
      summary: `${by.name} ${PAST_TENSE[verdict]} ${subject}${via ? `, with the rest of run ${via}` : ''}`,
      data: signed.payload,
    });
    if (closes) this.recorded.add(gate);
    this.status.onChange();
    return { accepted: true };
  }

  /** What the person had before them. */
  private subjectOf(verdict: Verdict): string {
    const { plan, gate, steps } = this.status.view;
    const failed = plan?.steps[steps.findIndex(({ status }) => status === 'failed' || status === 'interrupted')];
    const ofGate = VERDICTS.approval.includes(verdict) && plan?.steps[gate?.step ?? 0]?.gate?.title;
    const title = ofGate || (verdict === 'retry' && failed?.title) || plan?.title;
    return title ? `"${title}"` : 'the run';
  }

  /** Retry overrules the Cancel that interrupted a step, and the step can then be cancelled afresh. */
  private forgetCancel(): void {
    this.cancelledBy = undefined;
    this.byGate.delete('');
  }

  private objection(decision: Decision): string | undefined {
    const { state, gate, cancellable, pausable, request } = this.status.view;
    if (decision.run !== request.id) return `Run ${decision.run} is over.`;
    const earlier = this.byGate.get(decision.gate)?.payload;
    if (earlier) return `${earlier.by.name} already ${PAST_TENSE[earlier.verdict]} this; the first decision stands.`;
    if (isFinal(state)) return `Run ${request.id} is over: it ended ${state}.`;
    if (decision.verdict === 'cancel') {
      if (state === 'needs-attention') return 'The run needs attention: choose Retry or Abandon on its card.';
      return cancellable ? undefined : 'It is too late to cancel: stopping now would leave the cluster half changed.';
    }
    if (this.cancelledBy && gate?.kind !== 'attention') return `${this.cancelledBy.name} already cancelled this run.`;
    if (decision.verdict === 'pause') {
      if (state !== 'running') return `Only a running run can be paused, and this one is ${state}.`;
      return pausable && cancellable ? undefined : 'No step is left before which the run could safely wait.';
    }
    if (gate?.id !== decision.gate || !VERDICTS[gate.kind].includes(decision.verdict)) {
      return 'That button is from an earlier stage of the run. Look at the card again.';
    }
    if (gate.expiresAt && Date.now() >= Date.parse(gate.expiresAt)) return 'The time for a decision has run out.';
    if (
      isApproval(decision.verdict) &&
      this.approvalsOn(gate.id).some(({ payload }) => payload.by.id === decision.by.id)
    )
      return `You have ${PAST_TENSE[decision.verdict]} this already. It needs ${this.quorum} different people.`;
    return decision.planHash === this.planHash ? undefined : 'That decision is for another plan.';
  }
}
