import { readLog, type Transaction } from '../../../../adapters/mysql/binlog.js';
import { type Cascade, readCascades } from '../../../../adapters/mysql/databases.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { foldsCase } from '../../../../adapters/mysql/settings.js';
import { alsoChanged, isWrite, type Name } from '../../../../adapters/mysql/statement.js';
import type { MysqlContext } from '../engine.js';

interface Write {
  gtid: string;
  /** Whether it may have changed this table of the database. */
  changes(table: string): boolean;
}

/** The transactions that may change a database's tables. A swap's own changes, to triggers and to the database, do not count. */
export async function* writesBetween(
  from: GtidSet,
  to: GtidSet,
  { primary, db }: { primary: string; db: string },
  context: MysqlContext,
): AsyncGenerator<Write> {
  if (from.contains(to)) return;
  const reader = await context.readers.of(primary);
  const options = { from: { after: from }, countsRows: false, foldsCase: await foldsCase(reader) };
  const [cascades, prepared] = [await readCascades(reader), new Set<string>()];
  for await (const transaction of readLog({ cluster: context.cluster, member: primary }, options, context.signal)) {
    const { gtid, xa } = transaction;
    if (!to.has(gtid)) continue;
    if (xa?.phase === 'prepare') prepared.add(xa.id);
    // Its changes are in a part of the log that is not read.
    const isBlind = xa !== undefined && xa.phase !== 'prepare' && !prepared.delete(xa.id) && xa.phase === 'commit';
    const changed = (isBlind ? [{ db }] : changedBy(transaction, db, cascades)).filter((name) => name.db === db);
    if (changed.length > 0) yield { gtid, changes: (name) => changed.some(({ table = name }) => table === name) };
  }
}

/** A name without a table stands for all of that database's. */
export function changedBy({ changes, statement, unknown }: Transaction, db: string, cascades: Cascade[]): Name[] {
  if (unknown !== undefined) return [{ db }];
  const meaning = typeof statement === 'object' ? statement : undefined;
  if (meaning?.object === 'program' || (meaning?.object === 'database' && meaning.kind !== 'drop')) return [];
  // Logged as a statement, a write fires triggers that the log does not show.
  if (meaning && isWrite(meaning))
    return [...changes.map((change) => change.db), ...alsoChanged(meaning)].map((name) => ({ db: name }));
  const changed: Name[] = [...changes];
  const reached = new Set<Name>(changes.filter(({ kind }) => kind === 'update' || kind === 'delete'));
  for (const { db: parentDb, table: parent } of reached)
    for (const { child } of cascades.filter((each) => each.db === parentDb && each.table === parent))
      reached.add(child);
  return [...changed, ...reached];
}
