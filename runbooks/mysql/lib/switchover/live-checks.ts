/** The switchover's checks that need more of the servers than a snapshot. */

import { messageOf } from '../../../../adapters/errors.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { ScheduledEvent } from '../../../../adapters/mysql/events.js';
import { readBinlogReaders } from '../../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { countPreparedXa, readWriteBlockers } from '../../../../adapters/mysql/transactions.js';
import { definerPrivilege } from '../../../../adapters/mysql/version.js';
import { readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { count } from '../../../../adapters/units.js';
import { must, probed, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { describeBlockers } from '../cut-over/stage.js';
import { membersAmong } from '../proxysql/views.js';
import { isSilence } from '../set/unreadable.js';

export function checkFenceable(readers: Readers, { name }: Snapshot, replicaCount: number): Promise<Check[]> {
  return probed('Can be fenced', name, async () => {
    const reader = await readers.of(name);
    const prepared = await countPreparedXa(reader);
    const blockers = await readWriteBlockers(reader);
    const binlogReaders = await readBinlogReaders(reader);
    return [
      must('No prepared XA transactions', name, prepared === 0, {
        problem: 'There are prepared XA transactions',
        expected: 'none, since they can still commit behind the fence',
        seen: count(prepared, 'prepared XA transaction'),
        remedy: 'Commit or roll them back; XA RECOVER lists them.',
      }),
      should('Nothing blocks the fence', name, blockers.length === 0, {
        problem: 'A session would block the fence',
        expected: 'no long write or table lock',
        seen: describeBlockers(blockers),
        remedy: 'Let it finish, or end it, before approving. Otherwise the run rolls back.',
      }),
      should('Only known replicas', name, binlogReaders.length <= replicaCount, {
        problem: 'Unknown replicas read its binary log',
        expected: `${count(replicaCount, 'reader')} of its binary log`,
        seen: `${binlogReaders.length}: ${binlogReaders.join(', ')}`,
        remedy: `Readers that are not in the plan stay on ${name}, which passes the new primary's changes on.`,
      }),
    ];
  });
}

export const eventName = ({ schema, name }: ScheduledEvent): string => `${schema}.${name}`;

export function checkEvents(candidate: Snapshot, moving: ScheduledEvent[], onCandidate: ScheduledEvent[]): Check[] {
  const foreign = moving.some(({ definer }) => definer !== candidate.account);
  const needed = foreign ? [definerPrivilege(candidate.version), 'SYSTEM_USER'] : [];
  const missing = needed.filter((privilege) => !candidate.privileges.has(privilege));
  const movingNames = new Set(moving.map(eventName));
  const strays = onCandidate.filter((event) => event.enabled && !movingNames.has(eventName(event)));
  return [
    must('Events can keep their definers', candidate.name, missing.length === 0, {
      problem: 'Scheduled events would lose their definers',
      expected: `${list(needed)}, to enable events that other accounts own`,
      seen: `${candidate.account} lacks ${list(missing)}`,
      remedy: `On the primary, grant ${missing.join(', ')} ON *.* to ${candidate.account}.`,
    }),
    should('No events of its own', candidate.name, strays.length === 0, {
      problem: 'It has enabled events of its own',
      expected: "only the primary's enabled events",
      seen: `${list(strays.map(eventName))} enabled`,
      remedy: 'They can write once it is the primary. Disable those that should not.',
    }),
  ];
}

export const checkAllLeftOut = (readers: Readers, without: string[]): Promise<Check[]> =>
  Promise.all(membersAmong(without, readers.cluster).map((name) => checkLeftOut(readers, name)));

/** A member that is left out may be dead, but it may not be a second primary. */
export async function checkLeftOut(readers: Readers, name: string): Promise<Check> {
  // Every node of a Galera cluster can write. Its proxies say which does, and are checked for that.
  const read = readers.cluster.topology === 'galera' ? async () => ({ writable: false }) : readWriteMode;
  const mode = await readers
    .of(name)
    .then(read)
    .catch((error: unknown) =>
      isSilence(error) ? 'it does not answer' : `it is up, but cannot be read (${messageOf(error)})`,
    );
  if (typeof mode === 'object' && mode.writable) {
    return must('Left out', name, false, {
      problem: 'A writable member is left out',
      expected: 'a dead or read-only member',
      seen: 'it is writable',
      remedy: `The primary cannot be left out. If it is not the primary, run fence with member=${name}.`,
    });
  }
  return should('Left out', name, false, {
    problem: 'It is left out',
    expected: 'every member to take part',
    seen: typeof mode === 'string' ? `${mode}, and is left out with without=` : 'it is up, but left out with without=',
    remedy: 'It is neither checked nor repointed. Make sure that it stays read-only, and repoint it later.',
  });
}
