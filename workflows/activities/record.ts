/** Writes what a workflow sends for the audit trail. Anyone who can reach Temporal can run a workflow that does. */
import type { RunRecords, TrailEntry } from '../contract/trail.js';
import { currentExecution, logEntry, requestedRecord, type WorkerServices } from './services.js';

/** Any other kind, such as an unfreeze or a review, is not a workflow's to write. */
const RUN_KINDS = ['decision', 'needs-attention', 'finished', 'intent', 'outcome', 'membership', 'primary'];

export async function record(services: WorkerServices, entries: TrailEntry[]): Promise<void> {
  for (const entry of entries) {
    const origin = await findFault(services, entry);
    const written = origin ? asDenial(entry, origin) : entry;
    await services.audit.append(written);
    logEntry(services, written);
    if (written.kind === 'finished')
      services.metrics.runFinished(written.runbook, (written.data as RunRecords['finished']).state);
  }
}

/** Says where the entry came from, unless that is the run that it speaks of. */
async function findFault(services: WorkerServices, entry: TrailEntry): Promise<string | undefined> {
  const requested = await requestedRecord(services, entry.run);
  if (requested && requested.execution !== currentExecution()) return 'a copy of the run';
  const own = entry.key.startsWith(`${entry.run}/`) && (!requested || requested.request.cluster === entry.cluster);
  // A run whose request could not be recorded never got a plan, so it has little to say.
  const { state, verdict } = (entry.data ?? {}) as { state?: string; verdict?: string };
  const plausible =
    requested ||
    (entry.kind === 'finished' && state === 'refused') ||
    (entry.kind === 'decision' && verdict === 'cancel');
  return own && plausible && RUN_KINDS.includes(entry.kind) ? undefined : 'a workflow that the bot did not start';
}

/** It must not pass for a run's own record, nor take that record's key. */
const asDenial = (entry: TrailEntry, origin: string): TrailEntry => ({
  ...entry,
  key: `denied/${currentExecution()}/${entry.key}`,
  kind: 'denied',
  actor: undefined,
  summary: `From ${origin}: ${entry.summary}`,
});
