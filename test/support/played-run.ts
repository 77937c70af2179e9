import { randomUUID } from 'node:crypto';
import { renderCard } from '../../bot/render/card.js';
import { toCsv } from '../../bot/render/csv.js';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { FIRST_GATE, partsOf, retryGateId } from '../../workflows/contract/plan-parts.js';
import { entryOf } from '../../workflows/contract/trail.js';
import {
  abandonedBy,
  bringsTrafficBack,
  Course,
  describeFailure,
  isUndone,
  showBegun,
  showEnded,
  stoppedBy,
} from '../../workflows/definitions/course.js';
import { ticketFor } from '../../workflows/definitions/run-parts.js';
import { StepCall } from './activities.js';
import { Run } from './run.js';

const CANCELLED = { state: 'cancelled', message: `${USERS.approver.name} cancelled it.` };
const NEVER = new Promise(() => {});

export class PlayedRun extends Run {
  course = new Course();
  clearances = {};
  retries = 0;
  info = { workflowExecution: { workflowId: 'played', runId: randomUUID() } };

  constructor(world, request) {
    super();
    Object.assign(this, { world, id: request.id, request: world.signer.sign('request', request) });
    this.view = { request, state: 'planning', steps: [], cleanUps: [], decisions: [], problems: [], cancellable: true };
    this.play().catch((error) => this.enter('abandoned', { message: `The test's own error: ${error.stack}` }));
  }

  get card() {
    return renderCard({ ...this.view, progress: this.step?.progress }, this.prepared?.planHash ?? '').message;
  }

  /** The plan's lists, as the thread gets them. */
  async lists() {
    return (await this.records('attachment')).map(({ data }) => toCsv(data.table));
  }

  async press(verdict) {
    if (!buttonsOf(this.card.blocks).some(({ action_id }) => action_id === verdict))
      throw new Error(`The card has no ${verdict} button. It says:\n${this.text}`);
    const [{ id: run, cluster }, { id, name }] = [this.view.request, USERS.approver];
    const made = { verdict, gate: this.view.gate?.id ?? '', by: { id, name }, at: new Date().toISOString() };
    const expiresAt = new Date(Date.now() + 3_600_000).toISOString();
    this.view.decisions.push(made);
    this.cancelled = verdict === 'cancel';
    if (this.view.gate) this.enter('running');
    if (!(this.cancelled && (this.spared || this.once))) this.step?.cancel();
    this.decide?.(
      this.world.signer.sign('decision', { ...made, run, cluster, planHash: this.prepared.planHash, expiresAt }),
    );
  }

  /** Gives the running step to a new attempt, as Temporal does when a worker is lost. `meanwhile` comes in between. */
  async replaceAttempt(meanwhile) {
    let release;
    const stopped = this.step.replace(new Promise((resolve) => (release = resolve)));
    await meanwhile?.(stopped);
    release();
  }

  async terminate() {
    this.terminated = true;
    await this.step?.terminate();
  }

  enter(state, details = {}) {
    Object.assign(this.view, { gate: undefined, message: undefined, members: undefined, problems: [] }, details, {
      state,
    });
  }

  call(name, ...args) {
    return this.terminated ? NEVER : this.world.activities.attempt(name, args, this.info).result;
  }

  ask(state, details) {
    this.enter(state, details);
    return new Promise((resolve) => (this.decide = resolve));
  }

  async play() {
    const ending = await this.call('preparePlan', this.request).then(
      (prepared) => this.carryOut(prepared),
      ({ message }) => ({ state: 'refused', message }),
    );
    const details = { ...ending, cancellable: false, finishedAt: new Date().toISOString() };
    const { plan: _, ...data } = { ...this.view, ...details, planHash: this.prepared?.planHash };
    const entry = entryOf(this.view.request, { key: 'finished', kind: 'finished', summary: ending.state, data });
    await this.call('record', [entry]).catch(() => {});
    this.enter(ending.state, details);
  }

  async carryOut(prepared) {
    const { plan } = prepared;
    const pending = (steps) => steps.map(() => ({ status: 'pending' }));
    Object.assign(this, { prepared, parts: partsOf(plan) });
    Object.assign(this.view, { plan, steps: pending(plan.steps), cleanUps: pending(plan.always) });
    const problems = plan.checks.filter(({ status }) => status === 'fail');
    if (problems.length > 0) return { state: 'refused', problems };
    if (plan.steps.length === 0) return { state: 'unchanged', message: plan.effects.join(' ') };

    let ending = await this.takeSteps();
    this.view.cancellable = false;
    for (const task of isUndone(ending) ? this.course.undos : [])
      if (ending.state !== 'abandoned') ending = (await this.insistOn(task)) ?? ending;
    ending = this.course.afterUndo(ending);
    for (const [index, part] of this.clearances[FIRST_GATE] ? this.parts.cleanUps.entries() : []) {
      const task = { part, phase: 'clean-up', view: this.view.cleanUps[index], round: 0 };
      if (ending.state === 'abandoned') await this.attempt(task);
      else ending = (await this.insistOn(task)) ?? ending;
    }
    return ending;
  }

  async takeSteps() {
    const { course, view } = this;
    for (const [index, { step: part, gate }] of this.parts.steps.entries()) {
      const refusal = gate && (await this.pass(gate, index));
      if (refusal) return gate.content.onRefusal === 'partial' ? { ...refusal, state: 'partial' } : refusal;
      this.spared = bringsTrafficBack(part.content);
      this.once = part.content.once;
      if (this.cancelled && !course.irreversible && !this.spared) return course.endingBefore(part.content, CANCELLED);
      const task = { part, phase: 'do', view: view.steps[index], round: 0 };
      view.cancellable = course.begin(task);
      const ending = await this.insistOn(task, (result) => course.endingAfter(part.content, result, CANCELLED));
      if (ending) return ending;
      course.pass(part.content);
      if (part.content.lease) return this.awaitEndOf(part.content.lease);
    }
    return course.reservation(view) ?? { state: 'succeeded' };
  }

  /** No time passes here: it lasts until `timeIsUp` or the button. */
  async awaitEndOf({ ms, endedBy }) {
    const decision = await this.ask('waiting', { lease: { until: new Date(Date.now() + ms).toISOString(), endedBy } });
    this.enter('running', { lease: undefined });
    return decision ? CANCELLED : { state: 'succeeded' };
  }

  async timeIsUp() {
    await this.reaches('waiting');
    this.decide();
    return this;
  }

  async pass(gate, step) {
    if (this.cancelled) return CANCELLED;
    this.view.cancellable = true;
    const decision = await this.ask('awaiting-approval', { gate: { id: gate.ref, kind: 'approval', step } });
    if (this.cancelled) return CANCELLED;
    if (decision.payload.verdict === 'reject') return { state: 'rejected' };
    const result = await this.recheck(gate, gate.ref, decision);
    this.clearances[gate.ref] = result.clearance;
    return result.clearance ? undefined : stoppedBy(result);
  }

  recheck(gate, id, decision) {
    const ticket = ticketFor(this.prepared, gate);
    return this.call('passGate', { request: this.request, ticket, gate: id, approvals: [decision] });
  }

  /** Returns nothing once the task is done. */
  async insistOn(task, endingAfter = () => undefined) {
    let problems = [];
    for (let result = await this.attempt(task); result.status !== 'done'; ) {
      const ending = endingAfter(result);
      if (ending) return ending;
      const id = retryGateId(task.part.gate, ++this.retries);
      const members = await this.call('describeMembers', this.request).catch(() => undefined);
      const details = { message: describeFailure(task, result), members, problems };
      const decided = this.ask('needs-attention', { ...details, gate: { id, kind: 'attention' } });
      const settled = result.status === 'unsettled' && (await this.attempt(task, { patient: true }));
      if (settled && settled.status !== 'interrupted') {
        this.enter('running');
        result = settled;
        continue;
      }
      const decision = await decided;
      if (decision.payload.verdict === 'abandon')
        return { ...details, state: 'abandoned', message: abandonedBy(decision.payload.by.name, details.message) };
      const { clearance, problems: found = [] } = await this.recheck(this.parts.retry, id, decision);
      problems = found;
      if (clearance) result = await this.attempt(task, { clearance });
    }
    return undefined;
  }

  async attempt(task, { patient = false, clearance = this.clearances[task.part.gate] } = {}) {
    if (this.terminated) return NEVER;
    const { part, phase } = task;
    const input = { request: this.request, ticket: ticketFor(this.prepared, part), clearance, phase, patient };
    showBegun(task);
    this.step = new StepCall(this.world.activities, { ...input, round: task.round++ }, this.info);
    const result = await this.step.result;
    this.step = undefined;
    showEnded(task, result);
    return result;
  }
}
