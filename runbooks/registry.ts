import { type Action, defineAction, Reverted } from './kit/action.js';
import { must, together } from './kit/checks.js';
import { type Cluster, ofEngine } from './kit/cluster.js';
import { onEitherEngine } from './kit/define.js';
import { runHook } from './kit/hooks.js';
import type { Check, Plan, Procedure } from './kit/plan.js';
import { defineProbe, type Probe } from './kit/probe.js';
import { type Listing, type Lookup, type Offer, paramsFor, type Runbook, refusal } from './kit/runbook.js';
import { validatePlan, withinLimit } from './kit/validate.js';
import { list, namesOf } from './kit/words.js';
import { mongodbBackup } from './mongodb/backup/index.js';
import { compact } from './mongodb/compact/index.js';
import { createIndex } from './mongodb/create-index/index.js';
import { mongodbDropIndex } from './mongodb/drop-index/index.js';
import { mongodbGrantAccess } from './mongodb/grant-access/index.js';
import { mongodbKill } from './mongodb/kill/index.js';
import { MONGODB_ACTIONS } from './mongodb/lib/actions.js';
import { noChecks } from './mongodb/lib/engine.js';
import { mongodbRecoverDatabase } from './mongodb/recover-database/index.js';
import { resizeCache } from './mongodb/resize-cache/index.js';
import { mongodbRestore } from './mongodb/restore/index.js';
import { resync } from './mongodb/resync/index.js';
import { mongodbRollingRestart } from './mongodb/rolling-restart/index.js';
import { mongodbSwitchover } from './mongodb/switchover/index.js';
import { mongodbVerifyBackup } from './mongodb/verify-backup/index.js';
import { mongodbVerifyData } from './mongodb/verify-data/index.js';
import { addReplica } from './mysql/add-replica/index.js';
import { alterTable } from './mysql/alter-table/index.js';
import { mysqlBackup } from './mysql/backup/index.js';
import { createReplicaset } from './mysql/create-replicaset/index.js';
import { mysqlDropIndex } from './mysql/drop-index/index.js';
import { failover } from './mysql/failover/index.js';
import { fence } from './mysql/fence/index.js';
import { mysqlGrantAccess } from './mysql/grant-access/index.js';
import { importTable } from './mysql/import-table/index.js';
import { mysqlKill } from './mysql/kill/index.js';
import { MYSQL_ACTIONS } from './mysql/lib/actions/index.js';
import { sameServers } from './mysql/lib/engine.js';
import { pinWriter } from './mysql/pin-writer/index.js';
import { purgeBinlogs } from './mysql/purge-binlogs/index.js';
import { rebuildReplica } from './mysql/rebuild-replica/index.js';
import { recoverDatabase } from './mysql/recover-database/index.js';
import { rejoinReplica } from './mysql/rejoin-replica/index.js';
import { removeReplica } from './mysql/remove-replica/index.js';
import { reopen } from './mysql/reopen/index.js';
import { repairReplica } from './mysql/repair-replica/index.js';
import { resizeBufferPool } from './mysql/resize-buffer-pool/index.js';
import { mysqlRestore } from './mysql/restore/index.js';
import { mysqlRollingRestart } from './mysql/rolling-restart/index.js';
import { setVariable } from './mysql/set-variable/index.js';
import { switchover } from './mysql/switchover/index.js';
import { tuneFlushing } from './mysql/tune-flushing/index.js';
import { mysqlVerifyBackup } from './mysql/verify-backup/index.js';
import { mysqlVerifyData } from './mysql/verify-data/index.js';
import { access } from './reports/access.js';
import { backups } from './reports/backups.js';
import { findTransactions } from './reports/find-transactions.js';
import { queries } from './reports/queries.js';
import { sessions } from './reports/sessions.js';
import { space } from './reports/space.js';
import { pick, UsageError } from './resolve.js';
import { checkLoaded, readStamp, stamp, versionFact } from './team/version.js';

export const builtInRunbooks: Runbook[] = [
  { ...onEitherEngine(switchover, mongodbSwitchover), fleetEngine: 'mysql' },
  failover,
  fence,
  reopen,
  pinWriter,
  onEitherEngine(mysqlKill, mongodbKill),
  repairReplica,
  onEitherEngine(mysqlVerifyData, mongodbVerifyData),
  purgeBinlogs,
  resizeBufferPool,
  rebuildReplica,
  createReplicaset,
  addReplica,
  rejoinReplica,
  removeReplica,
  setVariable,
  tuneFlushing,
  onEitherEngine(mysqlRollingRestart, mongodbRollingRestart),
  compact,
  resync,
  resizeCache,
  onEitherEngine(mysqlBackup, mongodbBackup),
  onEitherEngine(mysqlRestore, mongodbRestore),
  onEitherEngine(mysqlVerifyBackup, mongodbVerifyBackup),
  onEitherEngine(recoverDatabase, mongodbRecoverDatabase),
  importTable,
  alterTable,
  createIndex,
  onEitherEngine(mysqlDropIndex, mongodbDropIndex),
  onEitherEngine(mysqlGrantAccess, mongodbGrantAccess),
];

const builtInLookups: Lookup[] = [sessions, queries, space, backups, findTransactions, access];

export const builtInActions = (): Action[] => [
  runHook,
  ...MYSQL_ACTIONS,
  ...MONGODB_ACTIONS,
  ...builtInRunbooks.flatMap(({ actions }) => actions),
];

export const builtInProbes = (): Probe[] => [
  sameServers,
  noChecks,
  releasedBackupProbe,
  ...builtInRunbooks.flatMap(({ probes }) => probes),
];

/** The gates of earlier releases have one name for both engines. */
const releasedBackupProbe = defineProbe('backup', (args: never, cluster) =>
  builtIn.probe(`${cluster.engine}.backup`).run(args, cluster),
);

function named<Item extends { name: string }>(what: string, items: Item[], name: string): Item {
  const item = items.find((candidate) => candidate.name === name);
  if (!item)
    throw new Error(`This worker has no ${what} named ${name}. Is it older than the bot, or has it another config?`);
  return item;
}

/** All that can be asked for: dbabot's own runbooks and lookups, and a team's. */
export class Registry {
  constructor(
    readonly own: (Runbook | Lookup)[] = [],
    /** Versions from before a reload, for the runs that are in the middle of one. */
    private readonly earlier: Runbook[] = [],
  ) {}

  after(previous: Registry): Registry {
    const isCurrent = ({ name, file }: Runbook): boolean =>
      !file || this.own.some((own) => own.name === name && own.file?.digest === file.digest);
    return new Registry(
      this.own,
      [...previous.earlier, ...previous.runbooks].filter((runbook) => !isCurrent(runbook)),
    );
  }

  get runbooks(): Runbook[] {
    return this.offers(builtInRunbooks).filter((offer) => 'plan' in offer);
  }

  get lookups(): Lookup[] {
    return this.offers(builtInLookups).filter((offer) => 'look' in offer);
  }

  pick(typed: string | undefined, usage?: string): Runbook {
    const names = namesOf(this.runbooks);
    if (typed === undefined) throw new UsageError(`Name a runbook: ${names.join(', ')}.`, usage);
    return named('runbook', this.runbooks, pick('runbook', typed, names, usage));
  }

  action(name: string): Action {
    const from = readStamp(name);
    if (!from) return named('action', builtInActions(), name);
    const runbook = [...this.runbooks, ...this.earlier].find(
      ({ name, file }) => name === from.runbook && file?.digest === from.digest,
    );
    if (runbook) return named('action', [...runbook.actions, ...builtInActions()], from.name);
    return defineAction(name, async (_, { resumed }) => {
      const problem = `This worker does not have version ${from.digest} of ${from.runbook}, which was approved, so it did nothing.`;
      throw new (resumed ? Error : Reverted)(problem);
    });
  }

  probe(name: string): Probe {
    const from = readStamp(name);
    if (!from) return named('probe', builtInProbes(), name);
    const { file, probes = [] } = this.runbooks.find((each) => each.name === from.runbook) ?? {};
    const other = [file?.digest ?? 'none', file?.readDigest()].find((digest) => digest !== from.digest);
    const probe = other ? undefined : named('probe', [...probes, ...builtInProbes()], from.name);
    return defineProbe(name, async (args: never, cluster) => {
      if (probe)
        return together(await probe.run(args, cluster), { checks: [], facts: versionFact(from.runbook, from.digest) });
      const finding = {
        expected: `version ${from.digest}, as in the plan`,
        seen: `version ${other}`,
        remedy: 'Ask again for a fresh plan.',
      };
      return {
        checks: [
          must(`The file of ${from.runbook} is unchanged`, undefined, false, {
            problem: `The file of ${from.runbook} has changed`,
            ...finding,
          }),
        ],
        facts: {},
      };
    });
  }

  async plan(procedure: Procedure, cluster: Cluster): Promise<Plan> {
    const runbook = named('runbook', this.runbooks, procedure.runbook);
    const loaded = runbook.file && checkLoaded(runbook.file);
    if (loaded?.status === 'fail') return refusal(`${runbook.name} on ${cluster.name}`, [loaded]);
    const unfit = this.checkFit(runbook, cluster);
    if (unfit.status === 'fail') return refusal(`${runbook.name} on ${cluster.name}`, [unfit]);
    const made = await runbook.plan(
      paramsFor(runbook, cluster).parse(procedure.params),
      ofEngine(runbook.engine ?? cluster.engine, cluster),
    );
    const plan = validatePlan(made, {
      members: namesOf(cluster.members),
      actions: namesOf([...runbook.actions, ...builtInActions()]),
      probes: namesOf([...runbook.probes, ...builtInProbes()]),
    });
    return runbook.file ? withinLimit(stamp(plan, runbook, runbook.file)) : plan;
  }

  async lookUp({ runbook: name, params }: Procedure, cluster: Cluster): Promise<Listing> {
    const lookup = named('lookup', this.lookups, name);
    const { status, seen, remedy } = this.checkFit(lookup, cluster);
    if (status === 'fail') throw new Error(`${name} is not for ${seen}. ${remedy}`);
    return lookup.look(lookup.params.parse(params), ofEngine(lookup.engine ?? cluster.engine, cluster));
  }

  private checkFit({ name, onGalera }: Offer, cluster: Cluster): Check {
    const fit = namesOf([...this.runbooks, ...this.lookups].filter((offer) => offer.onGalera));
    return must(`${name} suits the topology`, undefined, onGalera || !('topology' in cluster && cluster.topology), {
      problem: `${name} does not work on this topology`,
      expected: 'a primary with replicas',
      seen: 'a Galera cluster',
      remedy: `On Galera there are status, ${list(fit)}.`,
    });
  }

  private offers(built: (Runbook | Lookup)[]): (Runbook | Lookup)[] {
    return [...built.filter(({ name }) => !namesOf(this.own).includes(name)), ...this.own];
  }
}

/** Without a team's runbooks. */
export const builtIn: Registry = new Registry();
