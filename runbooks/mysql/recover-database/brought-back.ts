/** What the recovery has brought back, by table, for the second approval. */

import { type Change, readTransactions } from '../../../adapters/mysql/binlog.js';
import type { Reader } from '../../../adapters/mysql/connection.js';
import { countRows, readCascades, readTableNames } from '../../../adapters/mysql/databases.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { foldsCase } from '../../../adapters/mysql/settings.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import type { Figure } from '../../kit/plan.js';
import { linesIn, list, some } from '../../kit/words.js';
import type { MysqlContext } from '../lib/engine.js';
import { changedBy } from '../lib/load/writes.js';
import type { Reach } from './read-logs.js';

const TABLES_SHOWN = 25;

function describe(changes: Change[]): string {
  const kinds = [...new Set(changes.map(({ kind }) => kind))].map((kind) => {
    const rows = changes.reduce((sum, it) => sum + (it.kind === kind ? (it.rows ?? Number.NaN) : 0), 0);
    const which = (how: string): string => (Number.isNaN(rows) ? `the ${how} rows` : count(rows, `${how} row`));
    const words: Record<string, string> = {
      delete: `${which('deleted')} back`,
      update: `${which('updated')} as before`,
      insert: `${which('inserted')} left out`,
      drop: 'back from its DROP',
      truncate: 'back from its TRUNCATE',
    };
    return words[kind] ?? `without the ${kind.toUpperCase()}`;
  });
  return list(kinds) || 'back with what a foreign key or a trigger had changed';
}

/** Production's own counts are not shown: later writes make them differ, mistake or not. */
export async function describeBroughtBack(
  { db, table: only, skip, until, source }: Reach,
  rebuilt: Reader,
  { cluster, readers, signal }: MysqlContext,
): Promise<Figure[]> {
  const reader = await readers.of(source);
  const among = {
    wanted: GtidSet.parse(skip),
    executed: await readExecuted(reader),
    foldsCase: await foldsCase(reader),
  };
  const [cascades, tables] = [await readCascades(rebuilt), only ? [only] : (await readTableNames(rebuilt, db)).sort()];
  const harmed = new Map<string, Change[]>();
  for await (const transaction of readTransactions({ cluster, member: source }, among, signal)) {
    // A name without a table stands for the whole database.
    const isOf = (table: string) => (name: { db: string; table?: string }) =>
      name.db === db && (name.table ?? table) === table;
    const changed = changedBy(transaction, db, cascades);
    for (const table of tables.filter((each) => changed.some(isOf(each))))
      harmed.set(table, [...(harmed.get(table) ?? []), ...transaction.changes.filter(isOf(table))]);
  }

  // With until=, every table is as it was then.
  const named = tables.filter((table) => until !== undefined || harmed.has(table));
  const figures: Figure[] = [];
  for (const table of named.sort((a, b) => Number(harmed.has(b)) - Number(harmed.has(a))).slice(0, TABLES_SHOWN)) {
    signal.throwIfAborted();
    const [rows, changes] = [await countRows(rebuilt, db, table), harmed.get(table)];
    const text = linesIn([changes && describe(changes), `${count(rows, 'row')} ${until ? 'at that time' : 'in all'}`]);
    figures.push({ label: `${db}.${table}`, text: text.join(', '), value: rows, after: rows });
  }
  const [more, spared] = [named.slice(TABLES_SHOWN), tables.filter((table) => !named.includes(table))];
  return [
    ...figures,
    ...(more.length > 0 ? [{ label: 'Also brought back', text: some(more) }] : []),
    ...(spared.length > 0 ? [{ label: 'Not touched by the mistake, and rebuilt too', text: some(spared) }] : []),
  ];
}
