/** What is wrong with a replica, and the least that mends it. */

import { describeTransaction, readTransactions, type Transaction } from '../../../adapters/mysql/binlog.js';
import { ERRNO, type Readers } from '../../../adapters/mysql/connection.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import type { Channel } from '../../../adapters/mysql/replication.js';
import { foldsCase } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { isWrite } from '../../../adapters/mysql/statement.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { count, formatTime } from '../../../adapters/units.js';
import { checkTools } from '../../kit/backups/survey.js';
import { anyFailed, must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { checkDataAccount, TO_READ_LOGS, toolSeries } from '../lib/data-account.js';
import type { Replica } from '../lib/set/set.js';
import { proveRows } from './proof.js';

export type Remedy =
  { kind: 'cover'; gtids: string[] } | { kind: 'skip'; gtid: string } | { kind: 'refetch' } | { kind: 'start' };

/** A failed check means that there is no remedy short of a rebuild. */
export interface Diagnosis {
  checks: Check[];
  findings: string[];
  remedies: Remedy[];
}

export const READING_LIMIT_MS = 5 * 60_000;
const MOST_COVERED = 1000;
const SHOWN = 10;

/** It could not be read, or begun. */
const DAMAGED_RELAY_LOG = [13_121, 13_124];
const RELAY_LOG_NOT_WRITTEN = 13_122;
/** A full disk or table, a shutdown, a lock, a kill, a transaction that was cut off: none says that the data is wrong. */
const PASSING = [3, 1021, 1030, 1053, 1114, 1197, 1205, 1206, 1213, 1290, 1317, 1756, 1927, 3030, 3675];

const needsRebuild = (member: string, title: string, seen: string, otherwise = ''): Diagnosis => ({
  findings: [],
  remedies: [],
  checks: [
    must(title, member, false, {
      problem: 'It cannot be repaired in place',
      expected: 'a fault that can be mended in place',
      seen,
      remedy: `Only rebuild-replica with member=${member} is safe, which erases it.${otherwise}`,
    }),
  ],
});

const mended = (finding: string, ...remedies: Remedy[]): Diagnosis => ({ checks: [], findings: [finding], remedies });

async function checkReading({ name, version }: Snapshot, { cluster }: Readers, more: string[] = []): Promise<Check[]> {
  return [
    ...(await checkDataAccount(cluster, name, [...TO_READ_LOGS, ...more])),
    ...(await checkTools(cluster, ['mysqlbinlog'], toolSeries(version))),
  ];
}

async function readFrom(member: string, wanted: GtidSet, readers: Readers): Promise<Transaction[]> {
  const [reader, found] = [await readers.of(member), [] as Transaction[]];
  const among = { wanted, executed: await readExecuted(reader), foldsCase: await foldsCase(reader) };
  for await (const each of readTransactions(
    { cluster: readers.cluster, member },
    among,
    AbortSignal.timeout(READING_LIMIT_MS),
  ))
    found.push(each);
  return found;
}

const describe = (each: Transaction): string => `${each.gtid}, of ${formatTime(each.at)}: ${describeTransaction(each)}`;

const changesData = ({ changes, unknown, statement, xa }: Transaction): boolean =>
  changes.length > 0 || Boolean(unknown ?? statement ?? xa);

export async function diagnoseErrant(member: Replica, primary: Snapshot, readers: Readers): Promise<Diagnosis> {
  const [{ name, errant, purged }, title] = [member, 'Its errant transactions changed no data'];
  if (!errant || errant.isEmpty) return { checks: [], findings: [], remedies: [] };
  if (errant.size > MOST_COVERED)
    return needsRebuild(name, title, `there are ${errant.size}, and at most ${MOST_COVERED} are read`);
  if (errant.minus(purged).size < errant.size)
    return needsRebuild(name, title, `it has purged the log of some of ${errant}`);
  const checks = await checkReading(member, readers);
  if (anyFailed(checks)) return { checks, findings: [], remedies: [] };

  const found = await readFrom(name, errant, readers);
  if (found.length < errant.size) return needsRebuild(name, title, `its binary log lacks some of ${errant}`);
  const harmful = found.filter(changesData);
  if (harmful.length > 0) return needsRebuild(name, title, some(harmful.map(describe), 3));
  const tagged = must(
    'dbabot may commit a tagged GTID',
    primary.name,
    !errant.hasTags || primary.privileges.has('TRANSACTION_GTID_TAG'),
    {
      problem: 'dbabot may not commit a tagged GTID',
      expected: 'the privilege TRANSACTION_GTID_TAG',
      seen: `${primary.account} lacks it`,
      remedy: 'Grant it on the primary.',
    },
  );
  return {
    checks: [...checks, tagged],
    findings: [
      `${name} has ${count(found.length, 'errant transaction')}, which changed no data.`,
      ...found.slice(0, SHOWN).map(describe),
      ...(found.length > SHOWN ? [`And ${found.length - SHOWN} more such.`] : []),
    ],
    remedies: [{ kind: 'cover', gtids: found.map(({ gtid }) => gtid) }],
  };
}

export async function diagnoseThreads(
  member: Replica,
  channel: Channel,
  primary: Snapshot,
  readers: Readers,
): Promise<Diagnosis> {
  const [{ name }, { applierFailure: failure, receiver, applier, receiverError }] = [member, channel];
  if (receiver === 'running' && applier === 'running') return { checks: [], findings: [], remedies: [] };
  const gone = primary.purged.minus(member.executed);
  if (!gone.isEmpty)
    return needsRebuild(name, 'The primary has the logs that it needs', `${primary.name} has purged ${gone}`);

  if (DAMAGED_RELAY_LOG.includes(failure?.errno ?? 0) || channel.receiverErrno === RELAY_LOG_NOT_WRITTEN)
    return mended(
      `The relay log of ${name} is damaged: ${failure?.text ?? receiverError}.`,
      { kind: 'refetch' },
      { kind: 'start' },
    );
  if (failure && !PASSING.includes(failure.errno)) return diagnoseRows(member, failure, primary, readers);
  if (applier === 'running' && receiver === 'connecting') {
    const remedy = 'It tries again by itself. Mend the network or the replication account: a rebuild would not help.';
    const finding = { expected: 'a connection', seen: receiverError ?? 'it is still connecting', remedy };
    return {
      checks: [
        must(`It can reach ${primary.name}`, name, false, { problem: `It cannot reach ${primary.name}`, ...finding }),
      ],
      findings: [],
      remedies: [],
    };
  }
  const error = failure?.text ?? receiverError;
  return mended(
    error
      ? `Replication on ${name} stopped for a reason that may have passed: ${error}.`
      : `Replication on ${name} was stopped, without an error.`,
    { kind: 'start' },
  );
}

async function diagnoseRows(
  member: Replica,
  { errno, gtid, text }: NonNullable<Channel['applierFailure']>,
  primary: Snapshot,
  readers: Readers,
): Promise<Diagnosis> {
  const [{ name }, title] = [member, 'Its rows prove that the failed transaction is applied'];
  const byHand = ' If you have removed the cause by hand, rejoin-replica tries again.';
  if (!gtid || (errno !== ERRNO.duplicateKey && errno !== ERRNO.rowNotFound))
    return needsRebuild(name, title, `${text}, which no rows can settle`, byHand);
  const checks = await checkReading(primary, readers, ['SELECT']);
  if (anyFailed(checks)) return { checks, findings: [], remedies: [] };

  const [transaction] = await readFrom(primary.name, GtidSet.parse(gtid), readers);
  if (!transaction) return needsRebuild(name, title, `the binary log of ${primary.name} lacks ${gtid}`);
  const did = `${text}. That transaction is: ${describeTransaction(transaction)}`;
  if (
    transaction.xa ||
    transaction.unknown ||
    transaction.changes.some(({ kind }) => !isWrite({ kind })) ||
    typeof transaction.statement === 'object'
  )
    return needsRebuild(name, title, `${did}, and not only as rows`, byHand);
  const proof = await proveRows(
    { member: name, primary: primary.name, gtid },
    readers.cluster,
    AbortSignal.timeout(READING_LIMIT_MS),
  );
  if (proof.verdict === 'unproven')
    return needsRebuild(name, title, `${did}. It cannot be skipped, since ${proof.why}`);
  const rows = count(proof.rows, 'row');
  const diagnosis =
    proof.verdict === 'applied'
      ? mended(`${did}. ${name} has its ${rows} exactly as it leaves them.`, { kind: 'skip', gtid }, { kind: 'start' })
      : mended(`${did}. ${name} now has its ${rows} as it expects them, so it can be applied.`, { kind: 'start' });
  return { ...diagnosis, checks };
}
