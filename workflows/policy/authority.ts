/** What the worker verifies for itself, since anyone who can reach Temporal can send it anything. */
import { ApplicationFailure } from '@temporalio/activity';
import type { Plan } from '../../runbooks/kit/plan.js';
import type { Clearance, GateInput, ResumeInput, StepInput, Ticket } from '../contract/activities.js';
import { type Decision, isApproval } from '../contract/decision.js';
import { FIRST_GATE, opens, type Part, partsOf } from '../contract/plan-parts.js';
import type { RunRequest } from '../contract/request.js';
import { purposeOf, type Signed, type Signer } from '../contract/signing.js';
import type { Quorum } from './rules.js';

const KEY_HINT = 'Do the bot and the worker share one signing key?';

function demand(holds: boolean, otherwise: string): void {
  if (!holds) throw ApplicationFailure.nonRetryable(otherwise, 'Unauthorised');
}

const refuseFor = (objection?: string): void => demand(!objection, objection ?? '');

/** The first gate stands in where a plan has none for Retry. Its checks are the stricter ones. */
const servesRetry = ({ ref }: Ticket<unknown>): boolean => ref === 'retry' || ref === FIRST_GATE;

export class Authority {
  /** `execution` is Temporal's ID for the run, so that nothing signed here can be replayed in another. */
  constructor(
    private readonly signer: Signer,
    private readonly execution: string,
    private readonly quorumOf: (request: RunRequest) => Quorum,
  ) {}

  checkRequest(request: Signed<RunRequest>): RunRequest {
    demand(
      this.signer.verify(purposeOf(request.payload), request),
      `The request is not signed by the bot. ${KEY_HINT}`,
    );
    return request.payload;
  }

  seal(request: RunRequest, plan: Plan, planHash: string): Record<string, string> {
    const { steps, cleanUps, retry } = partsOf(plan);
    const parts: (Part<unknown> | undefined)[] = [
      ...steps.flatMap(({ step, gate }) => [step, gate]),
      ...cleanUps,
      retry,
    ];
    const sealed = parts.filter((part) => part !== undefined);
    return Object.fromEntries(
      sealed.map((part) => [part.ref, this.signer.sign('seal', this.sealed(request, { ...part, planHash })).signature]),
    );
  }

  objectionTo(request: RunRequest, signed: Signed<Decision>): string | undefined {
    const forged = this.forgeryIn(request, signed);
    if (forged) return forged;
    const { verdict, by } = signed.payload;
    const own = isApproval(verdict) && by.id === request.requester.id && !this.quorumOf(request).alone;
    return own ? `You asked for this run, so someone else has to ${verdict} it.` : undefined;
  }

  checkGate({ request, ticket, gate, approvals }: GateInput): void {
    this.checkTicket(request, ticket);
    const isRetry = gate.includes('/retry-');
    demand(isRetry ? servesRetry(ticket) : gate === ticket.ref, 'The approval is for another gate.');
    this.checkApprovals(request.payload, { gate, planHash: ticket.planHash, approvals });
    for (const approval of approvals) refuseFor(this.objectionTo(request.payload, approval));
    // Where no approval is needed, a person still has to ask for a Retry.
    const needed = Math.max(this.quorumOf(request.payload).approvals, isRetry ? 1 : 0);
    const people = new Set(approvals.map(({ payload }) => payload.by.id)).size;
    demand(
      people >= needed,
      people > 0 ? `This needs ${needed} approvers, and has ${people}.` : 'Nobody has approved this.',
    );
  }

  clear({ ticket, gate, approvals }: GateInput): Signed<Clearance> {
    return this.signer.sign('clearance', { execution: this.execution, planHash: ticket.planHash, gate, approvals });
  }

  /** The policy was applied when the gate was passed. One that changes later must not stop a step, or its undo. */
  checkStep(input: StepInput): void {
    this.checkCleared(input, opens(input.clearance.payload.gate, input.ticket.gate));
  }

  checkResume(input: ResumeInput): void {
    this.checkCleared(input, servesRetry(input.ticket));
  }

  private checkCleared({ request, ticket, clearance }: StepInput | ResumeInput, fits: boolean): void {
    this.checkTicket(request, ticket);
    const { execution, planHash } = clearance.payload;
    const valid =
      this.signer.verify('clearance', clearance) && execution === this.execution && planHash === ticket.planHash;
    demand(valid && fits, 'The gate before this step has not been passed.');
    this.checkApprovals(request.payload, clearance.payload);
  }

  private forgeryIn(request: RunRequest, signed: Signed<Decision>): string | undefined {
    if (!this.signer.verify('decision', signed)) return `The decision is not signed by the bot. ${KEY_HINT}`;
    const { run, cluster } = signed.payload;
    return run === request.id && cluster === request.cluster ? undefined : 'The decision is for another run.';
  }

  private checkTicket(request: Signed<RunRequest>, { seal, ...part }: Ticket<unknown>): void {
    const payload = this.sealed(this.checkRequest(request), part);
    demand(this.signer.verify('seal', { payload, signature: seal }), 'This is not part of the approved plan.');
  }

  private checkApprovals(request: RunRequest, { gate, planHash, approvals }: Omit<Clearance, 'execution'>): void {
    for (const approval of approvals) {
      refuseFor(this.forgeryIn(request, approval));
      const decision = approval.payload;
      demand(isApproval(decision.verdict), 'That decision is not an approval.');
      demand(decision.gate === gate && decision.planHash === planHash, 'The approval is for another gate or plan.');
    }
  }

  private sealed(request: RunRequest, { ref, gate, content, planHash }: Omit<Ticket<unknown>, 'seal'>): unknown {
    return { execution: this.execution, run: request.id, ref, gate, content, planHash };
  }
}

/** Where none is needed, none runs out. */
export const expiryOf = (approvals: Signed<Decision>[]): number =>
  Math.min(...approvals.map(({ payload }) => Date.parse(payload.expiresAt)));
