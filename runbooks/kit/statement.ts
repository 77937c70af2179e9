/** What a team's own statements have in common on every engine. */

import { sentenceOf } from '../../adapters/errors.js';
import { count } from '../../adapters/units.js';
import { type Action, type ActionContext, Reverted } from './action.js';
import type { Call, Outcome, Step } from './plan.js';

/** A value for each placeholder. */
export type Bindings = Record<string, string | number | boolean | Date | null | undefined>;

/** Who plays which part in a healthy set. */
export interface Roles {
  primary: string;
  replicas: string[];
}

export interface Query<Text> {
  /** SQL, or a MongoDB command. */
  text: Text;
  values?: Bindings;
  /** The database. */
  db?: string;
}

export interface StatementStep<Text> extends Query<Text> {
  title: string;
  /** The member. The step fails without a change if that has not got the role that `roles` gives it. */
  on: string;
  roles: Roles;
  /** Default: none, which makes the step a point of no return. */
  undo?: Query<Text> | 'not-needed';
  /** Whether it and its undo may run again after a crash. */
  repeatable?: boolean;
  /** Sends it until it changes no row, and waits for replicas in between. It implies `repeatable`. */
  untilNoRows?: boolean;
  /** MySQL: keeps it out of the binary log, as it always is on a replica. */
  unlogged?: boolean;
}

/** As a plan stores it. `text` is SQL, or the Extended JSON of a command, since the order of its keys counts. */
export interface StatementArgs {
  member: string;
  isPrimary: boolean;
  text: string;
  values?: Record<string, string | number | null>;
  db?: string;
  unlogged?: boolean;
  /** Set for a statement that is sent until it changes no row: the replicas to wait for. */
  pacedBy?: string[];
}

/** What of a step follows from whether it can be undone and repeated. */
export function teamStep(call: Call, undo: Call | 'not-needed' | undefined, repeatable: boolean): Step {
  const once = repeatable ? {} : { once: true };
  if (undo) return { ...call, ...once, undo: undo === 'not-needed' ? undo : { ...undo, ...once } };
  const cancelLeaves = 'What this step has done so far stays, and the run then waits for Retry or Abandon.';
  return { ...call, ...once, undo: 'point-of-no-return', ...(repeatable && { cancelLeaves }) };
}

export function statementStep<Text>(
  action: Action<StatementArgs>,
  store: (query: Query<Text>) => Pick<StatementArgs, 'text' | 'values'>,
  step: StatementStep<Text>,
): Step {
  const { title, on: member, roles, undo, untilNoRows = false, repeatable = untilNoRows, unlogged } = step;
  const argsOf = (query: Query<Text>): StatementArgs => ({
    member,
    isPrimary: member === roles.primary,
    ...store({ values: step.values, ...query }),
    db: query.db ?? step.db,
    unlogged,
  });
  const call = action.call(title, [member], { ...argsOf(step), pacedBy: untilNoRows ? roles.replicas : undefined });
  const undoing = typeof undo === 'object' ? action.call(`Undo: ${title}`, [member], argsOf(undo)) : undo;
  return teamStep(call, undoing, repeatable || untilNoRows);
}

export interface Sender {
  /** Returns how many rows it changed. */
  send(): Promise<number>;
  awaitReplicas(): Promise<unknown>;
  /** Whether an error of `send` means that the statement has changed nothing. */
  isClean(error: unknown): boolean;
}

export async function sendStatement(
  { member, pacedBy }: StatementArgs,
  context: ActionContext,
  sender: Sender,
): Promise<Outcome> {
  let rows = 0;
  for (let changed = 1; changed > 0; context.progress({ text: `${count(rows, 'row')} so far` })) {
    if (pacedBy) {
      context.signal.throwIfAborted();
      await sender.awaitReplicas();
    }
    changed = await sender.send().catch((error: unknown) => {
      throw rows === 0 && !context.resumed && sender.isClean(error) ? new Reverted(sentenceOf(error)) : error;
    });
    rows += changed;
    if (!pacedBy) break;
  }
  const text = `${count(rows, 'row')}${context.resumed ? ' since the step was last begun' : ''}`;
  return {
    summary: `It changed ${text} on ${member}.`,
    figures: rows > 0 ? [{ label: `Changed on ${member}`, text, value: rows }] : [],
  };
}

export function requireRole(
  { member, isPrimary }: StatementArgs,
  isPrimaryNow: boolean,
  { resumed }: ActionContext,
): void {
  if (isPrimary !== isPrimaryNow)
    throw new (resumed ? Error : Reverted)(
      `${member} is ${isPrimary ? 'no longer' : 'now'} the primary, so nothing was sent to it.`,
    );
}
