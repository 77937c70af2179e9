/** A set that is about to take a dump through its primary. */

import { dataBytes } from '../../../adapters/backups/manifest.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readDatabaseSizes } from '../../../adapters/mongodb/storage.js';
import { chooseBackup } from '../../kit/backups/choose.js';
import { checkFree } from '../../kit/backups/names.js';
import { checkScratchRoom, checkTools } from '../../kit/backups/survey.js';
import { anyFailed, type Findings } from '../../kit/checks.js';
import { checkDataAccount, checkUnsharded, TO_LOAD } from './data-account.js';
import { mongoProbe } from './engine.js';
import { checkSet, factsOf, readSet } from './set.js';

interface SurveyArgs {
  backup: string;
  free: string[];
  without: string[];
  replays: boolean;
}

export async function surveyLoad(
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

export const restoreProbe = mongoProbe('restore', surveyLoad);
