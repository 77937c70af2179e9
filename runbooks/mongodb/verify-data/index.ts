import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { toReachShard } from '../../../adapters/mongodb/privileges.js';
import { readSnapshotSeconds } from '../../../adapters/mongodb/snapshot-read.js';
import { listCollections, listDatabases } from '../../../adapters/mongodb/storage.js';
import { isOlder } from '../../../adapters/version.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { type Comparable, defineVerifyData } from '../../kit/verify-data/define.js';
import { namesOf } from '../../kit/words.js';
import { checkDataAccount } from '../lib/data-account.js';
import { mongodb } from '../lib/engine.js';
import { checkSet, type DataMember, factsOf, isPrimary, readSet, setLabels } from '../lib/set.js';
import { compareData } from './action.js';

export const mongodbVerifyData = defineVerifyData(mongodb, {
  survey,
  listTables: async (member, db, readers) =>
    (await listCollections(readers.of(member), db)).map(({ collection }) => collection),
  compare: compareData,
  risk: 'Each member sends every document to the worker, a chunk at a time, and all wait while a secondary lags.',
});

async function survey(without: string[], readers: MongoConnections): Promise<Comparable> {
  const { cluster } = readers;
  const found: Comparable = { checks: [], facts: {}, sets: [] };
  for (const set of await Promise.all(setLabels(cluster).map((label) => readSet(readers, label, without)))) {
    const delayed = set.members.filter(({ view }) => view.self.delayMs > 0);
    const [members, primary] = [set.members.filter((member) => !delayed.includes(member)), set.members.find(isPrimary)];
    found.checks.push(
      ...checkSet(set, cluster.maxLagMs),
      must('The primary takes part', undefined, primary !== undefined, {
        problem: 'The primary does not take part',
        expected: 'the primary, to compare with',
        seen: 'none',
        remedy: 'Take it out of without=.',
      }),
      ...delayed.map(({ name }) =>
        should('It is compared', name, false, {
          problem: 'It is not compared',
          expected: 'a secondary that keeps up',
          seen: 'a delayed one',
          remedy: 'It is left out.',
        }),
      ),
    );
    if (!primary || anyFailed(found.checks)) continue;
    for (const member of members) found.checks.push(...(await checkSnapshots(member, readers)));
    found.checks.push(...(await checkDataAccount(cluster, primary.name, ['find', ...toReachShard(primary)])));
    const databases = [
      ...new Set((await Promise.all(members.map(({ name }) => listDatabases(readers.of(name))))).flat()),
    ].sort();
    found.sets.push({
      primary: primary.name,
      replicas: namesOf(members.filter((member) => member !== primary)),
      databases,
    });
    Object.assign(found.facts, factsOf(set));
  }
  return found;
}

function checkSnapshots({ name, version }: DataMember, readers: MongoConnections): Promise<Check[]> {
  const [title, needed] = ['It can be read as it was a moment ago', (2 * readers.cluster.maxLagMs) / 1000];
  return probed(title, name, async () => {
    const isTooOld = isOlder(version, '5.0.0');
    const seconds = isTooOld ? 0 : await readSnapshotSeconds(readers.of(name));
    return [
      must(title, name, seconds >= needed, {
        problem: 'It keeps too little snapshot history',
        expected: `MongoDB 5.0 or later, with a minSnapshotHistoryWindowInSeconds of ${needed} or more`,
        seen: isTooOld ? `MongoDB ${version}` : `${seconds}`,
        remedy: isTooOld ? 'Upgrade it.' : 'Raise it with setParameter. Its default is 300.',
      }),
    ];
  });
}
