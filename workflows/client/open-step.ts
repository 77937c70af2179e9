import type { AuditRecord } from '../../adapters/audit/record.js';
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Call } from '../../runbooks/kit/plan.js';

/** Steps of runs that take no lock may have begun since the holder's. */
const STEPS_LOOKED_AT = 50;

/** The step that was last begun under the cluster's lock, if its run has no ending yet. */
export async function lastOpenStep(audit: AuditStore, cluster: string): Promise<AuditRecord | undefined> {
  const steps = await audit.find({ clusters: [cluster], kinds: ['intent'], limit: STEPS_LOOKED_AT });
  const step = steps.findLast(({ data }) => !(data as Call).lockless);
  return step && (await audit.find({ run: step.run, kinds: ['finished'] })).length === 0 ? step : undefined;
}
