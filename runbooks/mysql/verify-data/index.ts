import type { Readers } from '../../../adapters/mysql/connection.js';
import { readDatabaseNames, readTableNames, SYSTEM_DATABASES } from '../../../adapters/mysql/databases.js';
import { formatDuration } from '../../../adapters/units.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import { type Comparable, defineVerifyData } from '../../kit/verify-data/define.js';
import { namesOf } from '../../kit/words.js';
import { checkDataAccount } from '../lib/data-account.js';
import { mysql } from '../lib/engine.js';
import { checkPrimary, describeThreads, isRunning } from '../lib/set/checks.js';
import { readSet } from '../lib/set/read.js';
import { roleFacts } from '../lib/set/targets.js';
import { explainUnreadable } from '../lib/set/unreadable.js';
import { compareData } from './action.js';
import { LOCK_LIMIT_MS } from './position.js';

export const mysqlVerifyData = defineVerifyData(mysql, {
  survey,
  listTables: async (member, db, readers) => readTableNames(await readers.of(member), db),
  compare: compareData,
  risk: `Each member reads over one connection, and all wait while a replica lags. A few rows that do not match are locked on the primary until the replicas have caught up, for at most ${formatDuration(LOCK_LIMIT_MS)}.`,
});

/** Errant transactions are no obstacle, but a reason to ask. */
async function survey(without: string[], readers: Readers): Promise<Comparable> {
  const set = await readSet(readers, { without });
  const { primary, members, unreadable } = set;
  const delayed = set.replicas.filter(({ channels }) => channels[0]?.delaySeconds);
  const replicas = set.replicas.filter((replica) => !delayed.includes(replica));
  const checks = [
    ...unreadable.map((member) => explainUnreadable(member, primary !== undefined)),
    ...checkPrimary(set),
    must('The primary takes part', undefined, members.some(({ writable }) => writable) || without.length === 0, {
      problem: 'The primary is left out',
      expected: 'the primary, to compare with',
      seen: 'it is left out',
      remedy: 'Take it out of without=.',
    }),
    ...replicas.map(({ name, channels: [channel] }) =>
      must('Replication is running', name, channel !== undefined && isRunning(channel), {
        problem: 'Replication has stopped',
        expected: "a replica that can reach the primary's position",
        seen: channel ? describeThreads(channel) : 'no channel',
        remedy: `Run repair-replica with member=${name}, or leave it out with without=${name}.`,
      }),
    ),
    ...delayed.map(({ name }) =>
      should('It is compared', name, false, {
        problem: 'It is not compared',
        expected: 'a replica that keeps up',
        seen: 'a delayed one',
        remedy: 'It is left out.',
      }),
    ),
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {}, sets: [] };
  const lists = await Promise.all(
    [primary, ...replicas].map(async ({ name }) => readDatabaseNames(await readers.of(name))),
  );
  const databases = [...new Set(lists.flat())].filter((name) => !SYSTEM_DATABASES.includes(name)).sort();
  return {
    checks: [...checks, ...(await checkDataAccount(readers.cluster, primary.name, ['SELECT']))],
    facts: roleFacts(members),
    sets: [{ primary: primary.name, replicas: namesOf(replicas), databases }],
  };
}
