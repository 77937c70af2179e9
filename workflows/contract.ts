/**
 * The data that the bot, the workflows and the worker exchange. It is stored in Temporal histories and in the audit
 * trail, so fields may be added but never renamed, removed or given another meaning.
 */
import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';

export const WORKER_QUEUE = 'dbabot';
export const SLACK_QUEUE = 'dbabot-slack';
export const MAX_PLAN_BYTES = 256 * 1024;
/** In a step whose work would be lost with its attempt, a worker that stalls is given this long to come back. */
export const PATIENT_HEARTBEAT_MS = 30_000;

// Plans

export interface Check {
  title: string;
  status: 'pass' | 'warn' | 'fail';
  member?: string;
  expected?: string;
  seen?: string;
  remedy?: string;
}

/** What must still be true when a gate is passed, by a name that people can read. */
export type Facts = Record<string, string>;

export interface Gate {
  /** What the approver is asked to allow. */
  title: string;
  /** Shown once more when Approve is pressed. */
  confirm: string;
  /** The registered probe that reads the checks and facts again. */
  probe: string;
  args: unknown;
  facts: Facts;
  onRefusal: 'undo' | 'partial';
  /** Once approved, the run does not wait for the cluster lock: its holder is stopped and abandoned. */
  preempts?: boolean;
}

export interface Call {
  title: string;
  action: string;
  args: unknown;
  members: string[];
}

export interface Step extends Call {
  undo: Call | 'not-needed' | 'point-of-no-return';
  gate?: Gate;
  /** Brings traffic back, so it runs even when the audit trail cannot be written. */
  restoresService?: boolean;
  /**
   * From the point of no return on, Cancel interrupts only steps that say what state it leaves. It then ends the run,
   * unless the step is that point itself.
   */
  cancelLeaves?: string;
  /** It can take hours, so it outlasts an outage of minutes. This says what an attempt does with its predecessor's work. */
  lengthy?: 'resumes' | 'restarts';
  /** Once it is done, nothing up to here is undone any more, and a later failure ends the run `partial`. */
  checkpoint?: boolean;
  /** What the card says after the undo, where "undone" would claim too much. */
  undoneAs?: string;
  /** It leaves the cluster in a state that must not last, so the run is never paused after it. */
  keepsGoing?: boolean;
  /** The primaries once it is done. Empty when an election decides. */
  promotes?: string[];
}

/** Writes are paused inside such a step, and stay so until it has been settled. */
export const isCutOver = ({ undo, restoresService }: Step): boolean =>
  undo === 'point-of-no-return' && Boolean(restoresService);

export interface Table {
  columns: string[];
  rows: (string | number)[][];
}

/** A list that belongs to a plan. It is kept in the audit trail, and posted as a file in the card's thread. */
export interface Attachment {
  name: string;
  title: string;
  digest: string;
  /** Left out wherever the plan passes through Temporal. */
  table?: Table;
}

export interface Plan {
  title: string;
  /** What happens to each member, a line each. */
  effects: string[];
  risk: string;
  /** What can be undone, in words. */
  reversal: string;
  checks: Check[];
  /** Empty when a check failed, or when there is nothing to do. */
  steps: Step[];
  always: Step[];
  /** The checks for Retry and Resume. Without it, they are those of the first gate. */
  retryGate?: Gate;
  attachments?: Attachment[];
}

export interface Figure {
  label: string;
  text: string;
  /** The figure as a number, for programs: milliseconds, bytes or a count. */
  value?: number;
  /** For a change, the two measurements that it lies between. */
  before?: number;
  after?: number;
}

export interface Outcome {
  summary: string;
  /** Shown on later gates and on the receipt. */
  figures?: Figure[];
  /** How the run ends, where a failed step's `rolled-back`, or the run's `succeeded`, would not be true. */
  endsAs?: FinalState;
}

export interface Progress {
  text: string;
  waiting?: boolean;
  fraction?: number;
  /** For work in stages, a line and a bar for each. */
  stages?: { text: string; fraction: number }[];
}

/** A read-only description of a cluster. */
export interface Report {
  title: string;
  members: { name: string; role: string; healthy: boolean; summary: string; details: Record<string, unknown> }[];
  problems: Check[];
}

/** One line of a report on many clusters. */
export interface ClusterSummary {
  cluster: string;
  primaries: string[];
  /** The first few, so that the report stays small. */
  problems: Check[];
  moreProblems: number;
  /** The run that is changing the cluster now. */
  busyWith?: string;
  /** Recent changes of primary that no run made. */
  moves?: { from: string[]; to: string[]; noticedAt: string }[];
}

export interface Finding {
  rule: string;
  severity: 'critical' | 'warning' | 'advice';
  /** Members, a table or a variable. */
  subject: string;
  evidence: string;
  remedy: string;
  fix?: Omit<Procedure, 'cluster'>;
}

export interface Checkup {
  cluster: string;
  /** The most severe first. */
  findings: Finding[];
  /** By rule, how many findings were left out for lack of room. */
  omitted: Record<string, number>;
  notChecked: { rule: string; subject: string; why: string }[];
  /** The rules that found nothing, and could see everything. */
  passed: string[];
  silenced: string[];
}

export interface Place {
  cluster: string;
  member?: string;
}

export interface Difference {
  name: string;
  /** One for each side. Null where that server has no such setting. */
  values: (string | null)[];
}

export interface Diff {
  sides: string[];
  differences: Difference[];
}

/** What a lookup found. */
export interface Listing {
  title: string;
  /** `key` is what people copy into their next command. `data` is the same for programs. */
  items: { key: string; text: string; data: object }[];
  notes: string[];
}

// Requests and authorisations

export interface Person {
  id: string;
  name: string;
}

export interface Procedure {
  runbook: string;
  cluster: string;
  /** As typed, once spelling and member names are normalised. */
  params: Record<string, string>;
}

export function commandOf(request: Procedure & Pick<RunRequest, 'fleet' | 'breakGlass' | 'start'>): string {
  const { runbook, cluster, params, fleet, breakGlass, start } = request;
  const values = Object.entries(params).map(([name, value]) => `${name}=${value}`);
  const words = [fleet && 'fleet', breakGlass && 'break-glass', runbook, cluster, ...values, start && `at=${start.at}`];
  return words.filter(Boolean).join(' ');
}

export interface Fleet {
  /** The canary first. */
  clusters: string[];
  /** The runbook's own, without those of the fleet. */
  params: Record<string, string>;
  waveSize: number;
  soakMs?: number;
  /** How long an approval of the whole fleet is good for. */
  withinMs: number;
}

export interface RunRequest extends Procedure {
  id: string;
  /** Equal for requests that ask for the same thing. */
  fingerprint: string;
  reason?: string;
  requester: Person;
  requestedAt: string;
  channel: string;
  /** For a scheduled run. `zone` is the one in which the time was meant. */
  start?: { at: string; zone: string };
  /** The requester may act alone. It says where they asked. */
  breakGlass?: 'slack' | 'cli';
  /** For a run whose steps are other runs. `cluster` then holds the labels that chose them. */
  fleet?: Fleet;
  /** For one of those other runs: the fleet's run, and the plan that was approved with it. */
  partOf?: { run: string; planHash: string };
  /** A schedule in the config started it. That stands in for an approval, for as long as the config has it. */
  routine?: true;
}

export const clustersOf = ({ cluster, fleet }: Pick<RunRequest, 'cluster' | 'fleet'>): string[] =>
  fleet?.clusters ?? [cluster];

export const VERDICTS = ['approve', 'reject', 'cancel', 'retry', 'abandon', 'pause', 'resume'] as const;

export type Verdict = (typeof VERDICTS)[number];

/** The verdicts that authorise a change, and of which a gate may need several. */
export const isApproval = (verdict: Verdict): boolean => verdict === 'approve' || verdict === 'retry';

/** Cancel and Pause are for the run as a whole, and name these in place of a gate. */
export const WHOLE_RUN: Partial<Record<Verdict, string>> = { cancel: '', pause: 'pause' };

export interface Decision {
  run: string;
  cluster: string;
  verdict: Verdict;
  gate: string;
  planHash: string;
  by: Person;
  at: string;
  expiresAt: string;
  /** The fleet's run on which the person decided. */
  via?: string;
}

export interface Signed<Payload> {
  payload: Payload;
  signature: string;
}

export type Purpose =
  'request' | 'scheduled-request' | 'inquiry' | 'decision' | 'seal' | 'clearance' | 'report' | 'routine';

/** A worker that predates scheduling would start the run at once. This way it finds the signature wrong, and refuses. */
export const purposeOf = ({ start }: RunRequest): Purpose => (start ? 'scheduled-request' : 'request');

export interface Signer {
  sign<Payload>(purpose: Purpose, payload: Payload): Signed<Payload>;
  verify(purpose: Purpose, signed: Signed<unknown>): boolean;
  digest(value: unknown): string;
}

export type DecisionResult = { accepted: true } | { accepted: false; reason: string };

// Runs

export const OPEN_STATES = [
  'planning',
  'awaiting-approval',
  'scheduled',
  'queued',
  'running',
  'paused',
  'needs-attention',
] as const;

export const FINAL_STATES = [
  'succeeded',
  'unchanged',
  'partial',
  'refused',
  'rejected',
  'expired',
  'stale',
  'cancelled',
  'rolled-back',
  'abandoned',
] as const;

export type FinalState = (typeof FINAL_STATES)[number];
export type RunState = (typeof OPEN_STATES)[number] | FinalState;

export function isFinal(state: RunState): state is FinalState {
  return (FINAL_STATES as readonly string[]).includes(state);
}

export interface StepView {
  status: 'pending' | 'running' | 'done' | 'failed' | 'interrupted' | 'undoing' | 'undone';
  outcome?: Outcome;
}

export interface OpenGate {
  id: string;
  kind: 'approval' | 'attention' | 'pause';
  /** The index of the step that an approval stands before. */
  step?: number;
  openedAt?: string;
  expiresAt?: string;
  /** How many people have to approve. Absent means one. */
  needed?: number;
}

export interface RunView {
  request: RunRequest;
  state: RunState;
  plan?: Plan;
  steps: StepView[];
  cleanUps: StepView[];
  gate?: OpenGate;
  decisions: Pick<Decision, 'gate' | 'verdict' | 'by' | 'at'>[];
  cancellable: boolean;
  /** Whether there is a point ahead at which the run can wait. */
  pausable?: boolean;
  /** Who has asked it to wait there. */
  pausedBy?: Person;
  /** Why the run is in its state. */
  message?: string;
  /** The checks that stopped the run. */
  problems: Check[];
  /** Each member's state when the run last needed attention. */
  members?: Report['members'];
  /** The run that holds the cluster lock while this one is queued. */
  lockHolder?: string;
  /** It needs attention, and no longer holds the cluster lock. */
  unlocked?: boolean;
  /** Not part of the workflow's state: readers add it from the running step's heartbeat. */
  progress?: Progress;
  finishedAt?: string;
  /** Added by readers too: the record of the ending, which was the head of the audit trail's chain just then. */
  head?: { seq: number; hash: string };
  /** Added by readers, for a break-glass run that went ahead. */
  review?: 'due' | { by: Person; at: string; note?: string };
}

/** What the audit trail holds of a run, by the kind of record. Together they show it without Temporal. */
export interface RunRecords {
  requested: { request: RunRequest; execution: string };
  planned: { plan: Plan; planHash: string };
  attachment: Required<Attachment>;
  membership: { member: string; inSet: boolean };
  /** `from` marks a change that was noticed, and that no run made. */
  primary: { primaries: string[]; from?: string[] };
  review: { note?: string };
  /** In the trail of the run that is stopped. */
  preempted: { by: string };
  /** A worker that was replaced may have recorded another plan, so this names the run's own. */
  finished: Omit<RunView, 'plan'> & { planHash?: string };
}

export interface TrailEvent {
  /** Unique within the run. */
  key: string;
  kind: string;
  summary: string;
  data: unknown;
  actor?: Person;
}

export interface TrailEntry extends TrailEvent {
  at: string;
  run: string;
  cluster: string;
  runbook: string;
}

export const entryOf = (
  { id, cluster, runbook }: RunRequest,
  event: TrailEvent,
  at: string = new Date().toISOString(),
): TrailEntry => ({ ...event, key: `${id}/${event.key}`, at, run: id, cluster, runbook });

export interface RunMemo {
  request: RunRequest;
  state: RunState;
}

/** Identical requests share a workflow ID, so Temporal admits one of them at a time. */
export function runWorkflowId(request: RunRequest): string {
  return `run/${request.cluster}/${request.runbook}/${request.fingerprint}`;
}

export const lockWorkflowId = (cluster: string): string => `lock/${cluster}`;
export const cardWorkflowId = (run: string): string => `card/${run}`;

export const viewQuery = defineQuery<RunView>('view');
export const decideUpdate = defineUpdate<DecisionResult, [Signed<Decision>]>('decide');
/** Sent to a run whose card has nowhere to go, and which therefore nobody could approve. */
export const withdrawSignal = defineSignal<[reason: string]>('withdraw');
/** `urgent` when a gate has opened, which people should not have to wait to see. */
export const redrawSignal = defineSignal<[urgent?: boolean]>('redraw');
export const releaseSignal = defineSignal('release');

// Cards

export interface CardTarget {
  request: RunRequest;
  /** Temporal's run ID: the workflow ID alone may by now belong to a later, identical request. */
  execution: string;
}

export interface PostedCard {
  channel: string;
  ts: string;
  /** Of the blocks last drawn, so that an unchanged card costs no Slack call. */
  digest: string;
  /** The keys of the replies already in the thread. */
  replies: string[];
}

export type Placement = { card: PostedCard } | { problem: string };

export interface Drawn {
  /** Absent when the message is gone and must be posted again. */
  card?: PostedCard;
  state: RunState;
  /** When to draw again although nothing has changed, for a reminder. */
  wakeAt?: string;
  /** The run has ended, but the receipt lacks the audit trail's head. */
  unrecorded?: boolean;
}

export interface SlackActivities {
  postCard(target: CardTarget): Promise<Placement>;
  drawCard(target: CardTarget, card: PostedCard): Promise<Drawn>;
  postReadiness(report: Signed<ClusterSummary[]>): Promise<void>;
}

// Read-only questions, which the bot asks a worker because it has no database credentials

export type Inquiry =
  | ({ kind: 'plan' | 'lookup' } & Procedure)
  | { kind: 'status' | 'checkup'; cluster: string }
  | { kind: 'diff'; places: Place[] }
  | { kind: 'health' | 'readiness'; clusters?: string[] };

export type Answer = Plan | Report | ClusterSummary[] | Checkup | Diff | Listing;
