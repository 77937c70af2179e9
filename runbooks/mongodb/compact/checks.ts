/** What a compact needs of a cluster: read for the plan, and again at each gate. */

import { messageOf } from '../../../adapters/errors.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { Privileges } from '../../../adapters/mongodb/privileges.js';
import { readShardNames } from '../../../adapters/mongodb/replica-set.js';
import { readDisk, readOplog } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { type Findings, must, probed, should } from '../../kit/checks.js';
import { surveyHooks } from '../../kit/hooks.js';
import type { Check, Facts } from '../../kit/plan.js';
import { ROLE_REMEDY } from '../lib/collections.js';
import { mongoProbe } from '../lib/engine.js';
import { checkSet, type DataMember, factsOf, type ReplicaSet, readSet, type SetsArgs } from '../lib/set.js';

/** Compact moves blocks within a file, and the checkpoints that it takes can grow the file before it shrinks. */
const MIN_FREE_BYTES = 512 * 1024 ** 2;
const CLUSTER_ACTIONS = ['inprog', 'killop', 'replSetStateChange'];
export async function surveySets(
  args: SetsArgs,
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

export const setsProbe = mongoProbe('compact-survey', surveySets);

async function checkMember({ name }: DataMember, set: ReplicaSet, readers: MongoConnections): Promise<Check[]> {
  const reader = readers.of(name);
  const [privileges, disk, oplog] = [await Privileges.read(reader), await readDisk(reader), await readOplog(reader)];
  const missing = CLUSTER_ACTIONS.filter((action) => !privileges.onCluster(action));
  const longestDelayMs = Math.max(0, ...(set.view?.seats ?? []).map(({ delayMs }) => delayMs));
  const neededMs = readers.cluster.minOplogWindowMs + longestDelayMs;
  return [
    must('Privileges', name, missing.length === 0, {
      problem: 'Privileges are missing',
      expected: CLUSTER_ACTIONS.join(', '),
      seen: `no ${missing.join(', ')}`,
      remedy: ROLE_REMEDY,
    }),
    must('Free disk space', name, disk.total - disk.used >= MIN_FREE_BYTES, {
      problem: 'There is too little free disk',
      expected: `at least ${formatSize(MIN_FREE_BYTES)}`,
      seen: formatSize(disk.total - disk.used),
      remedy: 'A compact can need space before it frees any. Make some room first.',
    }),
    must('Oplog window', name, !oplog.full || oplog.windowMs >= neededMs, {
      problem: 'The oplog window is too short',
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
    return known.flat().length > 0
      ? [
          should(title, undefined, missing.length === 0, {
            problem: "A shard is missing from dbabot's config",
            ...finding,
          }),
        ]
      : [];
  } catch (error) {
    return [
      should(title, undefined, false, {
        problem: 'The shards cannot be listed',
        expected: 'an answer',
        seen: messageOf(error),
        remedy,
      }),
    ];
  }
}
