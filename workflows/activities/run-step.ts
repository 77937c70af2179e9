/** The one activity that runs every step: it checks the authorisation, records the intent, acts, and records the outcome. */

import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { ActivityCancelledError, ActivityNotFoundError } from '@temporalio/client';
import type { Statement } from '../../adapters/cluster.js';
import { ConnectionLost, messageOf, Superseded, sentenceOf, ToolFailed } from '../../adapters/errors.js';
import { formatTime } from '../../adapters/units.js';
import { type ActionContext, InDoubt, Refused, Reverted, Unsettled, Withdrawn } from '../../runbooks/kit/action.js';
import type { Call, Outcome, Progress, Step } from '../../runbooks/kit/plan.js';
import { readStamp } from '../../runbooks/team/version.js';
import { readAttachment } from '../client/run-reader.js';
import type { StepInput, StepResult } from '../contract/activities.js';
import { PATIENT_HEARTBEAT_MS } from '../contract/activities.js';
import { entryOf, type RunRecords, type TrailEntry } from '../contract/trail.js';
import { expiryOf } from '../policy/authority.js';
import { type FleetContext, runFleetStep } from './fleet.js';
import { clusterNamed, currentAuthority, heartbeating, logEntry, type WorkerServices } from './services.js';

/** A step that waited longer than this for a worker begins nothing disruptive: people may have moved on. */
const START_WITHIN_MS = 30_000;
/** With Temporal's pauses between them, these last about two seconds and about two minutes. */
const ATTEMPTS_ON_LOST_CONNECTION = { brief: 4, lengthy: 30 };
/** How long the trail may hold up a step that has to run whether or not it can be recorded. */
const TRAIL_PATIENCE_MS = 500;
const CONFIRM_TIMEOUT_MS = 3000;
const CONFIRM_PAUSE_MS = 500;
const PAUSE_LOOK_MS = 1000;

interface Attempted {
  status: StepResult['status'] | 'retrying';
  outcome: Outcome;
}

export async function runStep(services: WorkerServices, input: StepInput): Promise<StepResult> {
  try {
    currentAuthority(services).checkStep(input);
    return await runAuthorisedStep(services, input);
  } catch (error) {
    // Temporal would repeat it for ever, with the cluster's lock held.
    if (error instanceof ApplicationFailure) throw error;
    throw ApplicationFailure.nonRetryable(`dbabot met an error of its own: ${sentenceOf(error)}`);
  }
}

export function runAuthorisedStep(services: WorkerServices, input: StepInput): Promise<StepResult> {
  const attempt = new StepAttempt(services, input, Context.current());
  return heartbeating(
    () => services.drain.during(input, () => attempt.run()),
    () => attempt.progress,
  );
}

function trailIsDown(error: unknown): never {
  throw new Error(`The audit trail cannot be written, so no new change starts: ${messageOf(error)}`);
}

class StepAttempt {
  progress?: Progress;
  private readonly call: Call;
  private readonly resumed: boolean;
  private readonly lengthy: Step['lengthy'];
  private readonly statements: Statement[] = [];
  private readonly unrecorded: TrailEntry[] = [];
  private announcements = 0;
  private pause = { lookedAt: Number.NEGATIVE_INFINITY, holds: false };

  constructor(
    private readonly services: WorkerServices,
    private readonly input: StepInput,
    private readonly activity: Context,
  ) {
    const step = input.ticket.content;
    const call = input.phase === 'undo' ? step.undo : step;
    if (typeof call === 'string') throw ApplicationFailure.nonRetryable('This step has no undo.');
    const { title, action, args, members, once } = call;
    this.call = { title, action, args, members, once, lockless: step.lockless };
    this.resumed = input.round > 0 || activity.info.attempt > 1;
    this.lengthy = input.phase === 'do' ? step.lengthy : undefined;
  }

  async run(): Promise<StepResult> {
    const { phase, ticket, clearance, request } = this.input;
    const approvedBy = clearance.payload.approvals.map(({ payload }) => payload.by);
    const intent = this.entry('intent', this.call.title, { ...this.call, approvedBy });
    if (phase !== 'do' || ticket.content.restoresService) {
      await this.recordOrDefer(intent);
    } else {
      try {
        await this.record(intent);
        await this.recordLease();
      } catch (error) {
        const result = {
          status: this.resumed ? 'failed' : 'reverted',
          outcome: { summary: sentenceOf(error) },
        } as const;
        // A write that was not answered may still land, and an intent alone would read as a worker that died.
        this.unrecorded.push(intent, this.outcomeEntry(result));
        return this.end(result);
      }
    }

    const began = performance.now();
    const { status, outcome } = await this.act();
    const labels = {
      runbook: request.payload.runbook,
      action: readStamp(this.call.action)?.name ?? this.call.action,
      phase,
      status,
    };
    this.services.metrics.stepEnded(labels, performance.now() - began, outcome);
    const primaries = phase === 'do' && status === 'done' ? ticket.content.promotes : undefined;
    const promotion =
      primaries && this.entry('primary', `The primary is ${primaries[0] ?? 'left to an election'}`, { primaries });
    await Promise.all([
      this.recordOrDefer(this.outcomeEntry({ status, outcome })),
      promotion && this.recordOrDefer(promotion),
    ]);
    return this.end({ status, outcome });
  }

  private async recordLease(): Promise<void> {
    const { request, ticket } = this.input;
    if (!ticket.content.lease) return;
    const until = new Date(this.activity.info.scheduledTimestampMs + ticket.content.lease.ms).toISOString();
    const data: RunRecords['lease'] = { args: this.call.args, until, requester: request.payload.requester.name };
    const summary = `${this.call.title}, until ${formatTime(until)}`;
    await this.record(entryOf(request.payload, { key: 'lease', kind: 'lease', summary, data }));
  }

  /** Records that the trail did not take go to the workflow, which hears only from the last attempt. */
  private async end({ status, outcome }: Attempted): Promise<StepResult> {
    // The next attempt says for itself who is the primary or a member, and a late word on that could be outdated.
    const ofThisAttempt = this.unrecorded.filter(({ kind }) => kind === 'intent' || kind === 'outcome');
    const keep = (): void => this.services.lateRecords.add(ofThisAttempt);
    if (status === 'retrying') {
      keep();
      throw ApplicationFailure.retryable(outcome.summary);
    }
    if (ofThisAttempt.length > 0) await this.confirmCurrent().catch(keep);
    return { status, outcome, unrecorded: this.unrecorded };
  }

  private outcomeEntry({ status, outcome }: Attempted): TrailEntry {
    return this.entry('outcome', `${status}: ${outcome.summary}`, { status, ...outcome, statements: this.statements });
  }

  private async act(): Promise<Attempted> {
    try {
      if (this.input.request.payload.fleet) return await runFleetStep(this.services, this.input, this.controls());
      const [{ title, action, args, once }, context] = [this.call, this.context()];
      if (once && this.resumed && context.retry !== 'asked')
        throw new InDoubt(
          `"${title}" was cut off, and may or may not have taken effect. It is not repeatable, so find out first: Retry runs it again in full.`,
        );
      return {
        status: 'done',
        outcome: await this.services.config
          .registry()
          .action(action)
          .run(args as never, context),
      };
    } catch (error) {
      const endsAs = error instanceof Refused ? 'refused' : error instanceof Withdrawn && 'cancelled';
      const ending = endsAs && ({ endsAs } as const);
      return { status: this.classify(error), outcome: { summary: sentenceOf(this.causeOf(error)), ...ending } };
    }
  }

  /** An attempt may learn from an aborted wait that it is to stop, and that error does not say why. */
  private causeOf(error: unknown): unknown {
    const { cancellationSignal, cancellationDetails } = this.activity;
    const aborted = error === cancellationSignal.reason || (error instanceof Error && error.name === 'AbortError');
    if (aborted && cancellationDetails?.cancelRequested) return 'It was interrupted.';
    return aborted && (cancellationDetails?.notFound || cancellationDetails?.timedOut) ? new Superseded() : error;
  }

  private classify(error: unknown): Attempted['status'] {
    const { cancellationSignal, cancellationDetails, info } = this.activity;
    if (error instanceof Reverted) return 'reverted';
    if (error instanceof Unsettled) return 'unsettled';
    if (error instanceof InDoubt) return 'in-doubt';
    if (cancellationDetails?.cancelRequested) return 'interrupted';
    const attempts = ATTEMPTS_ON_LOST_CONNECTION[this.lengthy ? 'lengthy' : 'brief'];
    const transient =
      (error instanceof ConnectionLost && info.attempt < attempts) ||
      (error instanceof ToolFailed && info.attempt === 1);
    return transient || error instanceof Superseded || cancellationSignal.aborted ? 'retrying' : 'failed';
  }

  private controls(): FleetContext {
    return {
      signal: this.activity.cancellationSignal,
      isCancelled: () => this.activity.cancellationDetails?.cancelRequested ?? false,
      progress: (progress) => {
        this.progress = progress;
      },
      confirmCurrent: () => this.confirmCurrent(),
    };
  }

  private context(): ActionContext {
    const { request, clearance, patient, round } = this.input;
    const approvedUntil = expiryOf(clearance.payload.approvals);
    const due = this.services.drain.isOver ? 0 : this.activity.info.scheduledTimestampMs + START_WITHIN_MS;
    return {
      ...this.controls(),
      run: request.payload.id,
      cluster: clusterNamed(this.services, request.payload.cluster),
      members: this.call.members,
      resumed: this.resumed,
      once: this.call.once,
      lockless: this.call.lockless,
      retry: round === 0 || patient ? undefined : this.activity.info.attempt === 1 ? 'asked' : 'resumed',
      patient,
      isPaused: () => this.isPaused(),
      startBy: Math.min(due, approvedUntil),
      approvedUntil,
      attachment: (digest) => readAttachment(this.services, request.payload.id, digest),
      log: (statement) => this.statements.push(statement),
      recordMembership: (member, inSet) => {
        const entry = this.entry('membership', `${member} is ${inSet ? 'in' : 'out of'} the set`, { member, inSet });
        return this.recordOrDefer({ ...entry, key: `${entry.key}/${member}` });
      },
      announce: async (upcoming) => {
        const summary = `About to send: ${upcoming.map(({ member, sql }) => `${sql} to ${member}`).join('; ')}`;
        const entry = this.entry('announcement', summary, { upcoming });
        await this.refuseAfterRescue();
        await this.record({ ...entry, key: `${entry.key}-${++this.announcements}` });
      },
    };
  }

  /** Without an answer, the last one stands. */
  private async isPaused(): Promise<boolean> {
    if (performance.now() - this.pause.lookedAt < PAUSE_LOOK_MS) return this.pause.holds;
    const { temporal } = this.services;
    const { workflowId = '', runId } = this.activity.info.workflowExecution ?? {};
    const run = await temporal
      .withDeadline(Date.now() + CONFIRM_TIMEOUT_MS, () => temporal.workflow.getHandle(workflowId, runId).describe())
      .catch(() => undefined);
    this.pause = { lookedAt: performance.now(), holds: run ? run.memo?.state !== 'running' : this.pause.holds };
    return this.pause.holds;
  }

  /** Whoever rescued the cluster does not expect an older approval to go on and disrupt it. */
  private async refuseAfterRescue(): Promise<void> {
    const { request, clearance } = this.input;
    const [rescue] = await this.services.audit
      .find({ clusters: [request.payload.cluster], kinds: ['rescue'], limit: 1 })
      .catch(trailIsDown);
    const given = clearance.payload.approvals.map(({ payload }) => payload.at);
    if (rescue && (given.length > 0 ? given : [request.payload.requestedAt]).some((at) => at < rescue.at))
      throw new Error(`${rescue.actor?.name} rescued ${rescue.cluster} after this was approved.`);
  }

  /** The activity context's own heartbeat is not awaited, so only the client's can tell that this attempt was replaced. */
  private async confirmCurrent(): Promise<void> {
    const { temporal } = this.services;
    const heartbeat = (): Promise<void> => temporal.activity.heartbeat(this.activity.info.taskToken, this.progress);
    const askUntil = Date.now() + (this.lengthy === 'restarts' ? PATIENT_HEARTBEAT_MS : 0);
    for (; ; await sleep(CONFIRM_PAUSE_MS)) {
      try {
        return await temporal.withDeadline(Date.now() + CONFIRM_TIMEOUT_MS, heartbeat);
      } catch (error) {
        if (error instanceof ActivityCancelledError) return;
        if (error instanceof ActivityNotFoundError) throw new Superseded();
        if (Date.now() >= askUntil)
          throw new ConnectionLost(`Temporal cannot confirm that this attempt is current: ${messageOf(error)}`);
      }
    }
  }

  private entry(kind: string, summary: string, data: object): TrailEntry {
    const { request, ticket, phase, round } = this.input;
    const { attempt } = this.activity.info;
    const key = `${ticket.ref}/${phase}/${round}.${attempt}/${kind}`;
    return entryOf(request.payload, { key, kind, summary, data: { step: ticket.ref, phase, round, attempt, ...data } });
  }

  private async record(entry: TrailEntry): Promise<void> {
    logEntry(this.services, entry);
    await this.services.audit.append(entry).catch(trailIsDown);
  }

  private async recordOrDefer(entry: TrailEntry): Promise<void> {
    const written = this.record(entry).then(
      () => true,
      () => false,
    );
    if (!(await Promise.race([written, sleep(TRAIL_PATIENCE_MS, false, { ref: false })]))) this.unrecorded.push(entry);
  }
}
