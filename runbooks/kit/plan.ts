/**
 * What a runbook gives the engine. It is stored in Temporal histories and in the audit trail,
 * so fields may be added but never renamed, removed or given another meaning.
 */

export interface Procedure {
  runbook: string;
  cluster: string;
  /** As typed, once spelling and member names are normalised. */
  params: Record<string, string>;
}

/** A command on the same cluster, for a button. */
export interface NextStep extends Omit<Procedure, 'cluster'> {
  label: string;
  /** For a command that names a run, and not the cluster. */
  run?: string;
}

export type TroubleKind =
  | 'unreachable'
  | 'no-primary'
  | 'second-writer'
  | 'replication'
  | 'errant-gtids'
  | 'lag'
  | 'blocked'
  | 'stuck-operation'
  | 'connections'
  | 'proxy'
  | 'failback'
  | 'backup-overdue'
  | 'setup';

export interface Check {
  /** What should be true. */
  title: string;
  /** What is wrong, if it is not. */
  problem?: string;
  /** Is shown in place of `seen` and `expected`. */
  detail?: string;
  status: 'pass' | 'warn' | 'fail';
  member?: string;
  expected?: string;
  seen?: string;
  remedy?: string;
}

/** What must still be true when a gate is passed, by a name that people can read. */
export type Facts = Record<string, string>;

export interface Recheck {
  /** The registered probe that reads the checks and facts again. */
  probe: string;
  args: unknown;
  facts: Facts;
}

export interface Gate extends Recheck {
  /** What the approver is asked to allow. */
  title: string;
  /** Shown once more when Approve is pressed. */
  confirm: string;
  onRefusal: 'undo' | 'partial';
  /** Once approved, the run does not wait for the cluster lock: its holder is stopped and abandoned. */
  preempts?: boolean;
  /** Once approved, it cancels this run if that still holds the cluster lock. */
  overtakes?: string;
  /** The run neither waits for the cluster lock nor takes it. */
  lockless?: boolean;
  /** How long people have to decide, if that is longer than the policy's time. */
  openForMs?: number;
}

export interface Call {
  title: string;
  action: string;
  args: unknown;
  members: string[];
  /** It is not safe to repeat, so only a person's Retry runs it again, and Cancel waits for its end. */
  once?: boolean;
  /** Its run goes on beside others, so it must not take their members' locks. */
  lockless?: boolean;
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
  /** Whether a run that stops later names its result as something that stands. Default: if it has or precludes an undo. */
  stands?: boolean;
  /** For a cut-over that `dbabot rescue` cannot settle: what else brings writes back. */
  ifStuck?: string;
  /** What the card says after the undo, where "undone" would claim too much. */
  undoneAs?: string;
  /** It leaves the cluster in a state that must not last, so the run is never paused after it. */
  keepsGoing?: boolean;
  /** Its action looks at `isPaused`, so the run can be paused in the middle of it. */
  pausable?: boolean;
  /**
   * What it gives lasts this long from its start. The run waits meanwhile, and its clean-ups then take it back.
   * `endedBy` is the word on the button that ends the wait.
   */
  lease?: { ms: number; endedBy: string };
  /** As a clean-up, it works with whichever of its members are still in the set. */
  withoutDeparted?: boolean;
  /** The primaries once it is done. Empty when an election decides. */
  promotes?: string[];
}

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
  /** A definition before and after. Each line begins with +, - or a space. */
  diff?: string[];
  risk: string;
  /** What can be undone, in words. */
  reversal: string;
  /** What to do if it stops halfway, where asking again as it is would not do. */
  ifStopped?: string;
  checks: Check[];
  /** Empty when a check failed, or when there is nothing to do. */
  steps: Step[];
  always: Step[];
  /** The checks for Retry and Resume. Without it, they are those of the first gate. */
  retryGate?: Gate;
  attachments?: Attachment[];
  /** It may be approved to cancel routine work that holds the cluster lock. */
  overtakes?: boolean;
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
  /** What would end the wait. */
  next?: NextStep[];
}

export type FinalState =
  | 'succeeded'
  | 'unchanged'
  | 'partial'
  | 'refused'
  | 'rejected'
  | 'expired'
  | 'stale'
  | 'cancelled'
  | 'rolled-back'
  | 'abandoned';
