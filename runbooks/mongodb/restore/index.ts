import { dataBytes } from '../../../adapters/backups/manifest.js';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readDatabaseSizes } from '../../../adapters/mongodb/storage.js';
import { formatSize } from '../../../adapters/units.js';
import type { Gate, Plan, Step } from '../../../workflows/contract.js';
import { checkScratchRoom, checkTools } from '../../backup/survey.js';
import { anyFailed, some } from '../../checks.js';
import { scratchCleanUp, verifyStep } from '../../restore/actions.js';
import { chooseBackup, describeBackup } from '../../restore/choose.js';
import type { RestoreRequest } from '../../restore/index.js';
import { checkFree, describeUnmarked, nameTargets } from '../../restore/names.js';
import { retryGate } from '../../retry.js';
import { type Findings, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { checkDataAccount, checkUnsharded, TO_LOAD } from '../data-account.js';
import { mongoProbe } from '../define.js';
import { checkSet, factsOf, readSet } from '../topology.js';
import { dropLoaded, loadDatabase, markLoaded, replayOplog } from './actions.js';

interface SurveyArgs {
  backup: string;
  free: string[];
  without: string[];
  replays: boolean;
}

async function survey(
  { backup, free, without, replays }: SurveyArgs,
  readers: MongoConnections,
): Promise<Findings & { primary?: string; members: string[]; taken: string[] }> {
  const { cluster } = readers;
  if (anyFailed([checkUnsharded(cluster)]))
    return { checks: [checkUnsharded(cluster)], facts: {}, members: [], taken: [] };
  const [set, chosen] = await Promise.all([readSet(readers, cluster.name, without), chooseBackup(cluster, backup)]);
  const tools = await checkTools(cluster, ['mongorestore', ...(replays ? ['mongodump', 'mongod'] : [])]);
  const checks = [...chosen.checks, ...checkSet(set, cluster.maxLagMs), ...tools];
  if (replays) checks.push(await checkScratchRoom(cluster, dataBytes(chosen.manifest?.databases ?? [])));

  const primary = set.members.find(({ view }) => view.self.state === 'PRIMARY')?.name;
  const taken = primary ? [...(await readDatabaseSizes(readers.of(primary))).keys()] : [];
  if (primary) checks.push(...(await checkDataAccount(cluster, primary, TO_LOAD)), checkFree(free, taken, primary));
  return {
    checks,
    facts: { ...chosen.facts, ...factsOf(set) },
    primary,
    members: set.members.map(({ name }) => name),
    taken,
  };
}

const surveyProbe = mongoProbe('restore', survey);

export const actions = [replayOplog, loadDatabase, dropLoaded, markLoaded];
export const probes = [surveyProbe];

export async function plan(
  { title, manifest, databases, as, without }: RestoreRequest,
  cluster: MongoCluster,
): Promise<Plan> {
  const backup = manifest.name;
  const chosen = manifest.databases.filter(({ name }) => databases.includes(name));
  const replays = chosen.some(({ changing }) => changing);
  const args = { backup, free: as ? [as] : [], without, replays };
  const { checks, facts, primary, members, taken } = await MongoConnections.read(cluster, (readers) =>
    survey(args, readers),
  );
  if (anyFailed(checks) || !primary) return refusal(title, checks);

  const targets = nameTargets(databases, as, taken);
  const names = targets.map((target) => target.as);
  const gate: Gate = {
    title,
    confirm: `${some(names)} is created on ${primary}, and replicated.`,
    probe: surveyProbe.name,
    args: { ...args, free: names } satisfies SurveyArgs,
    facts,
    onRefusal: 'undo',
  };
  const replay = replayOplog.call('Replay the oplog on a scratch server', [], {
    backup,
    db: databases.length === 1 ? databases[0] : undefined,
  });
  const loads = targets.map(
    (target, index): Step => ({
      ...loadDatabase.call(`Load ${target.db} into ${target.as} on ${primary}`, [primary], {
        ...target,
        primary,
        backup: replays ? undefined : backup,
      }),
      undo: dropLoaded.call(`Drop ${target.as}`, members, { primary, as: target.as }),
      checkpoint: index === targets.length - 1,
      lengthy: 'restarts',
    }),
  );
  const loaded = chosen.map(({ name, bytes }, index) => `${name} (about ${formatSize(bytes)}) as ${names[index]}`);
  return {
    title,
    effects: [
      `From ${describeBackup(manifest)}.`,
      ...(replays
        ? ["It was written to during the dump, so a scratch server on the worker's host makes it consistent first."]
        : []),
      `${primary} (primary): gets ${some(loaded, 10)}, with indexes and views. The others follow through replication.`,
    ],
    risk: 'Every member needs room for the copy, and the load shortens the oplog window. A TTL index deletes what has expired by now.',
    reversal: 'On a failure or Cancel, what is half loaded is dropped.',
    checks,
    steps: behind(gate, [
      verifyStep(backup),
      replays && { ...replay, undo: 'not-needed', lengthy: 'restarts' },
      ...loads,
      {
        ...markLoaded.call(`Mark ${some(names)} as complete`, members, { primary, names }),
        undo: 'not-needed',
        cancelLeaves: describeUnmarked(names),
      },
    ]),
    always: replays ? [scratchCleanUp] : [],
    retryGate,
  };
}
