export interface HoldArgs {
  maxPauseMs: number;
  /** Those that hold writes meanwhile. */
  proxies?: string[];
  /** What becomes of sessions that outlast the wait. By default the run gives way to them. */
  stragglers?: 'abort' | 'fail';
}

/** The rest of the allowed pause is for the switch itself, and for giving writes back. */
export const drainLimitMs = (maxPauseMs: number): number => maxPauseMs / 2;
