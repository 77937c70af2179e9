/** A break-glass run is flagged in the audit trail from when it goes ahead until someone else has reviewed it. */
import type { AuditRecord, AuditStore } from '../../adapters/audit/store.js';
import type { Person } from '../contract/request.js';
import type { RunView } from '../contract/run.js';
import type { RunRecords } from '../contract/trail.js';

export const REVIEW_KINDS = ['break-glass', 'review'];

/** From one run's records. */
export function reviewIn(records: AuditRecord[]): RunView['review'] {
  const review = records.find(({ kind }) => kind === 'review');
  if (review) return { by: review.actor as Person, at: review.at, ...(review.data as RunRecords['review']) };
  return records.some(({ kind }) => kind === 'break-glass') ? 'due' : undefined;
}

export async function findUnreviewed(audit: AuditStore, clusters?: string[]): Promise<AuditRecord[]> {
  const records = await audit.find({ clusters, kinds: REVIEW_KINDS });
  const reviewed = new Set(records.filter(({ kind }) => kind === 'review').map(({ run }) => run));
  return records.filter(({ run }) => !reviewed.has(run));
}
