/** What someone decided at a gate. */

import type { Person } from './request.js';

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
  /** For a Cancel that follows from approving another run: that run, in words. */
  inFavourOf?: string;
}

export type DecisionResult = { accepted: true } | { accepted: false; reason: string };
