import { type Listing, MAX_PLAN_BYTES, type Plan, type Procedure } from '../workflows/contract.js';
import { withoutTables } from './attachments.js';
import { backup } from './backup/index.js';
import { backups } from './backup/listing.js';
import { must } from './checks.js';
import { compact } from './mongodb/compact/index.js';
import { resizeCache } from './mongodb/resize-cache/index.js';
import { resync } from './mongodb/resync/index.js';
import { addReplica } from './mysql/add-replica/index.js';
import { createReplicaset } from './mysql/create-replicaset/index.js';
import { failover } from './mysql/failover/index.js';
import { fence } from './mysql/fence/index.js';
import { findTransactions } from './mysql/find-transactions.js';
import { importTable } from './mysql/import-table/index.js';
import { rebuildReplica } from './mysql/rebuild-replica/index.js';
import { recoverDatabase } from './mysql/recover-database/index.js';
import { rejoinReplica } from './mysql/rejoin-replica/index.js';
import { removeReplica } from './mysql/remove-replica/index.js';
import { reopen } from './mysql/reopen/index.js';
import { resizeBufferPool } from './mysql/resize-buffer-pool/index.js';
import { setVariable } from './mysql/set-variable/index.js';
import { switchover } from './mysql/switchover/index.js';
import { tuneFlushing } from './mysql/tune-flushing/index.js';
import { pick, UsageError } from './resolve.js';
import { restore } from './restore/index.js';
import { rollingRestart } from './rolling-restart.js';
import { type Action, type Cluster, type Lookup, ofEngine, type Probe, type Runbook, refusal } from './runbook.js';

export { count, formatDuration, parseDuration } from '../adapters/units.js';
export { DIFF_USAGE, resolvePlaces } from './diff.js';
export * from './fleet/resolve.js';
export { nearest } from './nearest.js';
export { describeParameters, type ParameterInfo } from './parameters.js';
export * from './resolve.js';
export { suits } from './runbook.js';
export { reportStatus } from './status.js';
export type { Lookup, Runbook };

export const runbooks: Runbook[] = [
  switchover,
  failover,
  fence,
  reopen,
  resizeBufferPool,
  rebuildReplica,
  createReplicaset,
  addReplica,
  rejoinReplica,
  removeReplica,
  setVariable,
  tuneFlushing,
  rollingRestart,
  compact,
  resync,
  resizeCache,
  backup,
  restore,
  recoverDatabase,
  importTable,
];

export const lookups: Lookup[] = [backups, findTransactions];

function named<Item extends { name: string }>(what: string, items: Item[], name: string): Item {
  const item = items.find((candidate) => candidate.name === name);
  if (!item) throw new Error(`This worker has no ${what} named ${name}. Is it older than the bot?`);
  return item;
}

export function pickRunbook(typed: string | undefined, usage?: string): Runbook {
  const names = runbooks.map(({ name }) => name);
  if (typed === undefined) throw new UsageError(`Name a runbook: ${names.join(', ')}.`, usage);
  return named('runbook', runbooks, pick('runbook', typed, names, usage));
}

export const actionNamed = (name: string): Action =>
  named(
    'action',
    runbooks.flatMap((runbook) => runbook.actions),
    name,
  );

export const probeNamed = (name: string): Probe =>
  named(
    'probe',
    runbooks.flatMap((runbook) => runbook.probes),
    name,
  );

export async function makePlan(procedure: Procedure, cluster: Cluster): Promise<Plan> {
  const runbook = named('runbook', runbooks, procedure.runbook);
  return withinLimit(
    await runbook.plan(runbook.params.parse(procedure.params), ofEngine(runbook.engine ?? cluster.engine, cluster)),
  );
}

export function lookUp({ runbook: name, params }: Procedure, cluster: Cluster): Promise<Listing> {
  const lookup = named('lookup', lookups, name);
  return lookup.look(lookup.params.parse(params), ofEngine(lookup.engine ?? cluster.engine, cluster));
}

export function withinLimit(plan: Plan): Plan {
  const bytes = Buffer.byteLength(JSON.stringify(withoutTables(plan)));
  if (bytes <= MAX_PLAN_BYTES) return plan;
  return refusal(plan.title, [
    must('Plan size', undefined, false, {
      expected: `at most ${MAX_PLAN_BYTES} bytes`,
      seen: `${bytes} bytes`,
      remedy: 'Narrow the request with its parameters.',
    }),
  ]);
}
