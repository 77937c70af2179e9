/**
 * What reports answer. `--json` prints it,
 * so fields may be added but never renamed, removed or given another meaning.
 */

import type { Check, NextStep, Procedure, TroubleKind } from '../kit/plan.js';

/** A read-only description of a cluster. */
export interface Report {
  title: string;
  members: { name: string; role: string; healthy: boolean; summary: string; details: Record<string, unknown> }[];
  /** What each ProxySQL believes. */
  proxies?: Report['members'];
  /** The worst first. */
  problems: Trouble[];
  /** The run that is changing the cluster now. */
  busyWith?: string;
}

/** A check that does not hold: `seen` is the cause. */
export interface Trouble extends Check {
  kind: TroubleKind;
  headline: string;
  next: NextStep[];
  /** A row's key, which is shown only to whoever has asked for the status. */
  rowKey?: string;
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
