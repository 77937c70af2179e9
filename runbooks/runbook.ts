import type { z } from 'zod';
import type { Statement } from '../adapters/cluster.js';
import type { MongoCluster } from '../adapters/mongodb/cluster.js';
import type { MysqlCluster } from '../adapters/mysql/cluster.js';
import type { Call, Check, Facts, Listing, Outcome, Plan, Progress, Table } from '../workflows/contract.js';

export type Cluster = MysqlCluster | MongoCluster;
export type Engine = Cluster['engine'];

/** The config may have changed since a plan was made, or differ between the bot and the worker. */
export function ofEngine<Kind extends Engine>(engine: Kind, cluster: Cluster): Extract<Cluster, { engine: Kind }> {
  if (cluster.engine !== engine) throw new Error(`${cluster.name} is not a ${engine} cluster in this worker's config.`);
  return cluster as Extract<Cluster, { engine: Kind }>;
}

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
  /** Set once a person has pressed Retry: `asked` in the attempt that the press began, `resumed` in its successors. */
  retry?: 'asked' | 'resumed';
  /** Whether `signal` aborted because someone cancelled the run. */
  isCancelled(): boolean;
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

export interface Findings {
  checks: Check[];
  facts: Facts;
}

export interface Probe<Args = never> {
  name: string;
  run(args: Args, cluster: Cluster): Promise<Findings>;
}

export interface Runbook<Schema extends z.ZodObject = z.ZodObject, Kind extends Cluster = Cluster> {
  name: string;
  /** Absent for a runbook that has a procedure for each engine. */
  engine?: Kind['engine'];
  summary: string;
  /** It ends an outage, so it waits for no maintenance window, and is neither scheduled nor run on a fleet. */
  urgent?: boolean;
  /** It is about one cluster's data, so it is not run on a fleet. */
  single?: boolean;
  /** It changes nothing on the cluster, so no freeze or maintenance window holds it up. */
  readsOnly?: boolean;
  /** Parameters as one would type them. */
  example: string;
  /** Each field takes text and is described with `parameter`. Help and validation come from it. */
  params: Schema;
  plan(params: z.output<Schema>, cluster: Kind): Promise<Plan>;
  actions: Action[];
  probes: Probe[];
}

/** A question about one cluster that is answered with a list. It changes nothing, and needs no approval. */
export interface Lookup<Schema extends z.ZodObject = z.ZodObject, Kind extends Cluster = Cluster>
  extends Pick<Runbook<Schema, Kind>, 'name' | 'engine' | 'summary' | 'example' | 'params'> {
  look(params: z.output<Schema>, cluster: Kind): Promise<Listing>;
}

export const suits = ({ engine }: Pick<Runbook, 'engine'>, cluster: { engine: Engine }): boolean =>
  (engine ?? cluster.engine) === cluster.engine;

export function defineAction<Args>(name: string, run: Action<Args>['run']): Action<Args> {
  return { name, run, call: (title, members, args) => ({ title, action: name, args, members }) };
}

/** The action failed and left nothing behind, so even a point of no return was not crossed. */
export class Reverted extends Error {}

/** The action found that the run cannot be done, before anything was changed. */
export class Refused extends Reverted {}

/** The servers cannot yet tell whether the action took effect. */
export class Unsettled extends Error {}

export function refusal(title: string, checks: Check[]): Plan {
  return { title, effects: [], risk: '', reversal: '', checks, steps: [], always: [] };
}
