import type { Action, ActionContext } from './action.js';
import type { Outcome } from './plan.js';
import type { Query } from './statement.js';

/** A team's own action. It gets no more of an attempt's context than this. */
export interface Work<Text, Row> extends Pick<ActionContext, 'signal' | 'resumed' | 'progress'> {
  /** Reads as the data account, over a connection that cannot write. */
  query(member: string, query: Query<Text>): Promise<Row[]>;
  /** Changes a member that the step names, as the data account. Returns how many rows that changed. */
  send(member: string, query: Query<Text>): Promise<number>;
}

export interface TeamAction<Args, Text, Row> {
  name: string;
  /** Whether it looks first and does only what is missing, so that it may run again after a crash. Default: no. */
  repeatable?: boolean;
  run(args: Args, work: Work<Text, Row>): Promise<Outcome>;
}

export const repeatableOrOnce = <Args>(action: Action<Args>, repeatable = false): Action<Args> =>
  repeatable ? action : { ...action, call: (...words) => ({ ...action.call(...words), once: true }) };
