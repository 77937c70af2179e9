/** Carries out a fleet's steps. A wave starts ordinary runs, hands each the fleet's approvals, and watches them. */

import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, Superseded } from '../../adapters/errors.js';
import { formatDuration } from '../../adapters/units.js';
import type { ActionContext } from '../../runbooks/kit/action.js';
import { inBrief } from '../../runbooks/kit/checks.js';
import { RunControl } from '../client/run-control.js';
import { RunReader, type RunRef, recordTermination } from '../client/run-reader.js';
import type { StepInput, StepResult } from '../contract/activities.js';
import type { Decision } from '../contract/decision.js';
import type { RunRequest } from '../contract/request.js';
import { isFinal, type RunView } from '../contract/run.js';
import { type FleetRun, SOAK, type SoakArgs, type WaveArgs } from '../fleet/plan.js';
import { expiryOf } from '../policy/authority.js';
import { approvalExpiry, policiesOf } from '../policy/rules.js';
import { surveyHealth } from './readiness.js';
import { clusterNamed, currentExecution, requestedRecord, type WorkerServices } from './services.js';

export type FleetContext = Pick<ActionContext, 'signal' | 'isCancelled' | 'progress' | 'confirmCurrent'>;
type Result = Omit<StepResult, 'unrecorded'>;
type Ended = Pick<RunView, 'state' | 'message' | 'problems'>;

const LOOK_MS = 400;
/** Each look is a query that a worker has to answer, so a large wave is watched less closely. */
const RUNS_PER_LOOK = 5;

/** The fleet's ID is in the fingerprint, so that a fleet never stands in the way of a person's own request. */
export function requestFor(fleet: RunRequest, { planHash, ...run }: FleetRun): RunRequest {
  const { id, reason, requester, requestedAt, channel } = fleet;
  return { ...run, fingerprint: id, reason, requester, requestedAt, channel, partOf: { run: id, planHash } };
}

export function runFleetStep(services: WorkerServices, input: StepInput, context: FleetContext): Promise<Result> {
  const { action, args } = input.ticket.content;
  return action === SOAK
    ? soak(services, args as SoakArgs, context)
    : new Wave(services, input, context).run(args as WaveArgs);
}

async function soak(services: WorkerServices, { clusters, ms }: SoakArgs, context: FleetContext): Promise<Result> {
  for (const end = Date.now() + ms; Date.now() < end; ) {
    const left = end - Date.now();
    const roughly = left > 60_000 ? Math.ceil(left / 60_000) * 60_000 : Math.ceil(left / 10_000) * 10_000;
    context.progress({ text: `at most ${formatDuration(roughly)} more`, waiting: true });
    await sleep(Math.min(left, LOOK_MS), undefined, { signal: context.signal });
  }
  const named = clusters.map((name) => clusterNamed(services, name));
  const troubles = (await surveyHealth(named, services.audit)).flatMap(({ cluster, problems: [first] }) =>
    first ? [`${cluster} is not healthy after its run. ${inBrief(first)}`] : [],
  );
  return troubles.length > 0
    ? { status: 'failed', outcome: { summary: `The fleet stopped. ${troubles.join(' ')}` } }
    : { status: 'done', outcome: { summary: `Still healthy: ${clusters.join(', ')}.` } };
}

class Wave {
  private readonly reader: RunReader;
  private readonly control: RunControl;
  private readonly fleet: RunRequest;
  private readonly stages = new Map<string, { text: string; fraction: number }>();

  constructor(
    private readonly services: WorkerServices,
    private readonly input: StepInput,
    private readonly context: FleetContext,
  ) {
    this.reader = new RunReader(services.audit, services.temporal);
    this.control = new RunControl(services.temporal, services.signer);
    this.fleet = input.request.payload;
  }

  async run({ label, runs, isCanary }: WaveArgs): Promise<Result> {
    const pauseMs = LOOK_MS * Math.ceil(runs.length / RUNS_PER_LOOK);
    const endings = await Promise.all(runs.map(async (run) => ({ ...run, ...(await this.follow(run, pauseMs)) })));
    const text = endings.map(({ cluster, state, id }) => `${cluster} ${state} (${id})`).join(', ');
    const failed = endings.filter(({ state }) => state !== 'succeeded');
    const [first] = failed;
    const ids = runs.length > 1 ? `runs ${runs[0]?.id} to ${runs.at(-1)?.id}` : `run ${runs[0]?.id}`;
    const figures = [{ label, text: first ? text : `${ids} succeeded` }];
    if (!first) return { status: 'done', outcome: { summary: `${text}.`, figures } };

    const summary = ['The fleet stopped, and no later cluster was touched.', ...failed.map(describeFailure)].join(' ');
    const cancelled = this.context.isCancelled() && failed.every(({ state }) => state === 'cancelled');
    const endsAs = isCanary && isFinal(first.state) ? first.state : 'partial';
    return { status: cancelled ? 'interrupted' : 'failed', outcome: { summary, figures, endsAs } };
  }

  /** Until the run ends or needs a person. It may be changing its cluster, so no passing error ends the watch. */
  private async follow(run: FleetRun, pauseMs: number): Promise<Ended> {
    const { signal, isCancelled } = this.context;
    const request = requestFor(this.fleet, run);
    for (let ref: RunRef | undefined; ; await sleep(pauseMs)) {
      if (!isCancelled()) signal.throwIfAborted();
      try {
        ref ??= await this.findOrStart(request);
        if (!ref && isCancelled()) return { state: 'cancelled', problems: [] };
        if (!ref) return { state: 'expired', message: "The fleet's approval ran out before its turn.", problems: [] };
        const view = await this.reader.view(ref);
        this.show(view);
        await recordTermination(this.services, view);
        if (isFinal(view.state) || view.state === 'needs-attention') return view;
        for (const decision of await this.decisionsFor(view, run)) await this.control.decide(ref, decision);
      } catch (error) {
        if (error instanceof Superseded) throw error;
        this.report(run.cluster, `waiting: ${messageOf(error)}`, 0);
      }
    }
  }

  private async findOrStart(request: RunRequest): Promise<RunRef | undefined> {
    const known = await requestedRecord(this.services, request.id);
    const late = Date.now() >= expiryOf(this.input.clearance.payload.approvals);
    if (known || late || this.context.isCancelled()) return known ?? this.control.findOpen(request);
    await this.context.confirmCurrent();
    return this.control.start(request);
  }

  private async decisionsFor(view: RunView, { id: run, cluster, planHash }: FleetRun): Promise<Decision[]> {
    const own = { run, cluster, planHash, via: this.fleet.id };
    const given = (gate: string, person?: string): boolean =>
      view.decisions.some((it) => it.gate === gate && (person === undefined || it.by.id === person));
    if (this.context.isCancelled()) {
      if (!view.cancellable || given('')) return [];
      const { decisions } = await this.reader.view({ request: this.fleet, execution: currentExecution() });
      const at = new Date().toISOString();
      const by = decisions.findLast(({ verdict }) => verdict === 'cancel')?.by ?? { id: 'temporal', name: 'Temporal' };
      return [{ ...own, verdict: 'cancel', gate: '', by, at, expiresAt: at }];
    }
    const { gate, request } = view;
    if (gate?.kind !== 'approval') return [];
    await this.context.confirmCurrent();
    // Handed on, an approval lasts no longer than one given on the cluster's own card.
    const latest = approvalExpiry(request, policiesOf(request, this.services.config.policies), Date.now());
    return this.input.clearance.payload.approvals
      .filter(({ payload }) => !given(gate.id, payload.by.id))
      .map(({ payload: { by, at, expiresAt } }) => ({
        ...own,
        verdict: 'approve',
        gate: gate.id,
        by,
        at,
        expiresAt: new Date(Math.min(Date.parse(expiresAt), Date.parse(latest))).toISOString(),
      }));
  }

  private show({ request, state, plan, steps, progress, lockHolder }: RunView): void {
    const running = plan?.steps[steps.findIndex(({ status }) => status === 'running')]?.title;
    const waiting = progress?.waiting ? `, waiting: ${progress.text}` : '';
    const text = state === 'queued' ? `waiting for run ${lockHolder}` : running ? `${running}${waiting}` : state;
    this.report(request.cluster, text, steps.filter(({ status }) => status === 'done').length / (steps.length || 1));
  }

  private report(cluster: string, text: string, fraction: number): void {
    this.stages.set(cluster, { text: `${cluster}: ${text}`, fraction });
    this.context.progress({ text: 'Each cluster has a run of its own.', stages: [...this.stages.values()] });
  }
}

function describeFailure({ cluster, id, state, message, problems: [problem] }: FleetRun & Ended): string {
  const how = state === 'needs-attention' ? 'needs attention, on a card of its own' : `ended ${state}`;
  const found = problem && inBrief(problem);
  return [`On ${cluster}, run ${id} ${how}.`, message, found].filter(Boolean).join(' ');
}
