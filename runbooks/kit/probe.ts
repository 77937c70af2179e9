import type { Findings } from './checks.js';
import type { Cluster } from './cluster.js';
import type { Facts, Recheck } from './plan.js';

/** Reads a gate's checks and facts again. Open runs name it, so a released one stays, and keeps its arguments. */
export interface Probe<Args = never> {
  name: string;
  run(args: Args, cluster: Cluster): Promise<Findings>;
  /** For a gate that is passed only if these facts still hold. */
  expects(args: Args, facts: Facts): Recheck;
}

export function defineProbe<Args>(name: string, run: Probe<Args>['run']): Probe<Args> {
  return { name, run, expects: (args, facts) => ({ probe: name, args, facts }) };
}
