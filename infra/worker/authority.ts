/** What the worker verifies for itself, since anyone who can reach Temporal can send it anything. */
import { ApplicationFailure } from '@temporalio/activity';
import type { Clearance, GateInput, StepInput, Ticket } from '../../workflows/activities.js';
import type { Decision, Plan, RunRequest, Signed, Signer } from '../../workflows/contract.js';
import { opens, type Part, partsOf } from '../../workflows/plan-parts.js';

const KEY_HINT = 'Do the bot and the worker share one signing key?';

function demand(holds: boolean, otherwise: string): void {
  if (!holds) throw ApplicationFailure.nonRetryable(otherwise, 'Unauthorised');
}

export class Authority {
  /** `execution` is Temporal's ID for the run, so that nothing signed here can be replayed in another. */
  constructor(
    private readonly signer: Signer,
    private readonly execution: string,
  ) {}

  checkRequest(request: Signed<RunRequest>): RunRequest {
    demand(this.signer.verify('request', request), `The request is not signed by the bot. ${KEY_HINT}`);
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
    const { run, cluster, verdict, by } = signed.payload;
    if (!this.signer.verify('decision', signed)) return `The decision is not signed by the bot. ${KEY_HINT}`;
    if (run !== request.id || cluster !== request.cluster) return 'The decision is for another run.';
    const needsSecondPerson = verdict === 'approve' || verdict === 'retry';
    if (needsSecondPerson && by.id === request.requester.id) {
      return `You asked for this run, so someone else has to ${verdict} it.`;
    }
    return undefined;
  }

  checkGate({ request, ticket, gate, approvals }: GateInput): void {
    this.checkTicket(request, ticket);
    demand(
      ticket.ref === 'retry' ? gate.includes('/retry-') : gate === ticket.ref,
      'The approval is for another gate.',
    );
    this.checkApprovals(request.payload, { gate, planHash: ticket.planHash, approvals });
  }

  clear({ ticket, gate, approvals }: GateInput): Signed<Clearance> {
    return this.signer.sign('clearance', { execution: this.execution, planHash: ticket.planHash, gate, approvals });
  }

  checkStep({ request, ticket, clearance }: StepInput): void {
    this.checkTicket(request, ticket);
    const { execution, planHash, gate } = clearance.payload;
    const valid =
      this.signer.verify('clearance', clearance) && execution === this.execution && planHash === ticket.planHash;
    demand(valid && opens(gate, ticket.gate), 'The gate before this step has not been passed.');
    this.checkApprovals(request.payload, clearance.payload);
  }

  private checkTicket(request: Signed<RunRequest>, { seal, ...part }: Ticket<unknown>): void {
    const payload = this.sealed(this.checkRequest(request), part);
    demand(this.signer.verify('seal', { payload, signature: seal }), 'This is not part of the approved plan.');
  }

  private checkApprovals(request: RunRequest, { gate, planHash, approvals }: Omit<Clearance, 'execution'>): void {
    demand(approvals.length > 0, 'Nobody has approved this.');
    for (const approval of approvals) {
      const objection = this.objectionTo(request, approval);
      demand(!objection, objection ?? '');
      const decision = approval.payload;
      demand(decision.verdict === 'approve' || decision.verdict === 'retry', 'That decision is not an approval.');
      demand(decision.gate === gate && decision.planHash === planHash, 'The approval is for another gate or plan.');
    }
  }

  private sealed(request: RunRequest, { ref, gate, content, planHash }: Omit<Ticket<unknown>, 'seal'>): unknown {
    return { execution: this.execution, run: request.id, ref, gate, content, planHash };
  }
}

export const expiryOf = (approvals: Signed<Decision>[]): number =>
  Math.min(...approvals.map(({ payload }) => Date.parse(payload.expiresAt)));
