import type { Promoting } from '../actions/roles.js';
import type { HoldArgs } from '../proxysql/hold-args.js';

export interface CutOverArgs extends Promoting, HoldArgs {
  from: string;
  to: string;
  /** The name of the channel by which `to` replicates from `from`. */
  channel: string;
  semiSync?: {
    acknowledgements: number;
    /** Replicas that must move to `to` before it opens, because `from` alone gives too few acknowledgements. */
    movers: string[];
  };
}

/** The servers are in a state that only a person should judge. */
export class NeedsPerson extends Error {}

/** Part of the allowed pause is kept back for giving writes back. */
export const pauseBudgetMs = (maxPauseMs: number): number => maxPauseMs - Math.min(maxPauseMs * 0.3, 500);

/** Gives what is left of that budget, counting from now. */
export function countdown(maxPauseMs: number): () => number {
  const end = performance.now() + pauseBudgetMs(maxPauseMs);
  return () => Math.max(1, end - performance.now());
}
