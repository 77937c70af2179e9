import type { Statement } from '../../adapters/cluster.js';
import type { Cluster } from './cluster.js';
import type { Call, Outcome, Progress, Table } from './plan.js';

export interface ActionContext {
  /** The run's ID. */
  run: string;
  cluster: Cluster;
  /** The members that the approved step names. No other may be changed. */
  members: string[];
  /** Aborts on Cancel, on shutdown, and when another attempt takes over. */
  signal: AbortSignal;
  /** An earlier attempt at this step may have done some or all of it. */
  resumed: boolean;
  /** The step is not repeatable, so it should finish what it has sent. */
  once?: boolean;
  /** The run does not hold the cluster's lock, so another may be at work on the same members. */
  lockless?: boolean;
  /** Set once a person has pressed Retry: `asked` in the attempt that the press began, `resumed` in its successors. */
  retry?: 'asked' | 'resumed';
  /** Whether `signal` aborted because someone cancelled the run. */
  isCancelled(): boolean;
  /** For a step that is `pausable`. It may be asked often. */
  isPaused(): Promise<boolean>;
  /** The run already needs attention, so an action that cannot yet tell its result may wait without limit. */
  patient: boolean;
  /** After this time (epoch milliseconds) the step is too late to begin anything disruptive. */
  startBy: number;
  /** When the approval of the step's gate runs out, in epoch milliseconds. */
  approvedUntil: number;
  /** One of the plan's lists, exactly as it was approved. */
  attachment(digest: string): Promise<Table>;
  progress(progress: Progress): void;
  /** Throws `Superseded` unless Temporal confirms that this attempt is the current one. */
  confirmCurrent(): Promise<void>;
  log(statement: Statement): void;
  /** Tells later plans whether to count a member that does not answer. */
  recordMembership(member: string, inSet: boolean): Promise<void>;
  /** Records statements ahead of a stretch in which the audit trail may not be written. Throws if it cannot. */
  announce(upcoming: Pick<Statement, 'member' | 'sql'>[]): Promise<void>;
}

export function requireNamed({ members }: ActionContext, names: string[]): void {
  const stranger = names.find((member) => !members.includes(member));
  if (stranger) throw new Error(`The approved step does not name ${stranger}.`);
}

/** Open runs refer to actions and probes by name, so a released name stays registered and keeps its arguments. */
export interface Action<Args = never> {
  name: string;
  run(args: Args, context: ActionContext): Promise<Outcome>;
  call(title: string, members: string[], args: Args): Call;
}

export function defineAction<Args>(name: string, run: Action<Args>['run']): Action<Args> {
  return { name, run, call: (title, members, args) => ({ title, action: name, args, members }) };
}

/** The action failed and left nothing behind, so even a point of no return was not crossed. */
export class Reverted extends Error {}

/** The action found that the run cannot be done, before anything was changed. */
export class Refused extends Reverted {}

/** The action stopped for Cancel, and has made sure that it left nothing behind. */
export class Withdrawn extends Reverted {}

/** A step that must not be repeated may or may not have taken effect, and only a person can find out. */
export class InDoubt extends Error {}

/** The servers cannot yet tell whether the action took effect. */
export class Unsettled extends Error {}
