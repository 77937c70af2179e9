/** Read-only questions, which the bot asks a worker because it has no database credentials. */

import type { Plan, Procedure } from '../../runbooks/kit/plan.js';
import type { Listing } from '../../runbooks/kit/runbook.js';
import type { Checkup, ClusterSummary, Diff, Place, Report } from '../../runbooks/reports/types.js';

export type Inquiry =
  | ({ kind: 'plan' | 'lookup' } & Procedure)
  | { kind: 'status' | 'checkup'; cluster: string }
  | { kind: 'diff'; places: Place[] }
  | { kind: 'health' | 'readiness'; clusters?: string[] };

export type Answer = Plan | Report | ClusterSummary[] | Checkup | Diff | Listing;
