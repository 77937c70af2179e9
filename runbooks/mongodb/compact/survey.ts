/** What a compact needs of a cluster: read for the plan, and again at each gate. */
import { messageOf } from '../../../adapters/errors.js';
import { compactsTimeSeries } from '../../../adapters/mongodb/compact.js';
import type { MongoConnections, MongoReader } from '../../../adapters/mongodb/connection.js';
import { Privileges } from '../../../adapters/mongodb/privileges.js';
import { readShardNames } from '../../../adapters/mongodb/replica-set.js';
import {
  type Collection,
  listCollections,
  listDatabases,
  measure,
  nameOf,
  readDisk,
  readOplog,
} from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import type { Check, Facts } from '../../../workflows/contract.js';
import { must, probed, should } from '../../checks.js';
import { surveyHooks } from '../../hooks.js';
import type { Findings } from '../../runbook.js';
import { mongoProbe } from '../define.js';
import { checkSet, type DataMember, factsOf, type ReplicaSet, readSet } from '../topology.js';
import { type Entry, reasonToSkip, reclaimableIn, sizeOf } from './space.js';

export interface SurveyArgs {
  sets: string[];
  without: string[];
}

/** Compact moves blocks within a file, and the checkpoints that it takes can grow the file before it shrinks. */
const MIN_FREE_BYTES = 512 * 1024 ** 2;
const CLUSTER_ACTIONS = ['inprog', 'killop', 'replSetStateChange'];
const ROLE_REMEDY = 'Give its account the role in infra/mongodb-role.json.';

export async function survey(
  args: SurveyArgs,
  readers: MongoConnections,
): Promise<Findings & { sets: ReplicaSet[]; hookFacts: Facts }> {
  const sets = await Promise.all(args.sets.map((label) => readSet(readers, label, args.without)));
  const onMembers = await Promise.all(
    sets.flatMap((set) =>
      set.members.map((member) => probed('Can be compacted', member.name, () => checkMember(member, set, readers))),
    ),
  );
  const hooks = await surveyHooks(readers.cluster, ['drain', 'restore']);
  return {
    sets,
    hookFacts: hooks.facts,
    checks: [...sets.flatMap((set) => checkSet(set, readers.cluster.maxLagMs)), ...onMembers.flat(), ...hooks.checks],
    facts: Object.assign({}, ...sets.map(factsOf), hooks.facts),
  };
}

export const surveyProbe = mongoProbe('compact-survey', survey);

async function checkMember({ name }: DataMember, set: ReplicaSet, readers: MongoConnections): Promise<Check[]> {
  const reader = readers.of(name);
  const [privileges, disk, oplog] = [await Privileges.read(reader), await readDisk(reader), await readOplog(reader)];
  const missing = CLUSTER_ACTIONS.filter((action) => !privileges.onCluster(action));
  const longestDelayMs = Math.max(0, ...(set.view?.seats ?? []).map(({ delayMs }) => delayMs));
  const neededMs = readers.cluster.minOplogWindowMs + longestDelayMs;
  return [
    must('Privileges', name, missing.length === 0, {
      expected: CLUSTER_ACTIONS.join(', '),
      seen: `no ${missing.join(', ')}`,
      remedy: ROLE_REMEDY,
    }),
    must('Free disk space', name, disk.total - disk.used >= MIN_FREE_BYTES, {
      expected: `at least ${formatSize(MIN_FREE_BYTES)}`,
      seen: formatSize(disk.total - disk.used),
      remedy: 'A compact can need space before it frees any. Make some room first.',
    }),
    must('Oplog window', name, !oplog.full || oplog.windowMs >= neededMs, {
      expected: `at least ${formatDuration(neededMs)}`,
      seen: formatDuration(oplog.windowMs),
      remedy: 'A member that falls further behind needs a full resync. Grow the oplog, or lower minOplogWindow.',
    }),
  ];
}

/** "Every member of every shard" is only as true as the config is complete. */
export async function checkShardsListed(sets: ReplicaSet[], readers: MongoConnections): Promise<Check[]> {
  const title = "Every shard is in dbabot's config";
  const primaries = sets.flatMap(({ members }) => members.filter(({ view }) => view.self.state === 'PRIMARY'));
  const remedy = 'Shards that are not listed are not compacted.';
  try {
    const known = await Promise.all(primaries.map(({ name }) => readShardNames(readers.of(name))));
    const missing = [...new Set(known.flat())].filter((shard) => !sets.some(({ view }) => view?.name === shard));
    const finding = { expected: 'all of them', seen: `not ${missing.join(', ')}`, remedy };
    return known.flat().length > 0 ? [should(title, undefined, missing.length === 0, finding)] : [];
  } catch (error) {
    return [should(title, undefined, false, { expected: 'an answer', seen: messageOf(error), remedy })];
  }
}

export interface Scope {
  db?: string;
  collection?: string;
  minReclaim: number;
  signal?: AbortSignal;
}

export interface Stock {
  entries: Entry[];
  checks: Check[];
  /** Every name that `db=` or `collection=` could have meant. */
  names: string[];
}

/** One collection at a time, since this runs against servers in use. */
export async function takeStock({ name, version }: DataMember, scope: Scope, reader: MongoReader): Promise<Stock> {
  const databases = await listDatabases(reader);
  const collections: Collection[] = [];
  for (const db of databases.filter((each) => each === (scope.db ?? each)))
    collections.push(...(await listCollections(reader, db)));

  const privileges = await Privileges.read(reader);
  const entries: Entry[] = [];
  const forbidden: string[] = [];
  for (const target of collections.filter(({ collection }) => collection === (scope.collection ?? collection))) {
    scope.signal?.throwIfAborted();
    const files = await measure(reader, target);
    if (!files) continue;
    const tooOld = target.timeSeries && !compactsTimeSeries(version);
    const skip = tooOld ? 'a time series needs MongoDB 7.0' : reasonToSkip(files, scope.minReclaim);
    const { db, collection } = target;
    entries.push({ member: name, db, collection, bytes: sizeOf(files), reclaimable: reclaimableIn(files), skip });
    if (!skip && !privileges.onCollection('compact', target)) forbidden.push(nameOf(target));
  }
  const allowed = must('May compact', name, forbidden.length === 0, {
    expected: 'the compact privilege',
    seen: `none on ${forbidden.slice(0, 5).join(', ')}${forbidden.length > 5 ? ' and more' : ''}`,
    remedy: ROLE_REMEDY,
  });
  const names = collections.length > 0 ? collections.map(({ collection }) => collection) : databases;
  return { entries, checks: [allowed], names };
}
