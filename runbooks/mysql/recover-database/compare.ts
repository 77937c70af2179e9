/** Row counts of the rebuilt database beside production's, for the second approval. */

import type { Reader } from '../../../adapters/mysql/connection.js';
import { countRows, readTableNames } from '../../../adapters/mysql/databases.js';
import type { Name } from '../../../adapters/mysql/statement.js';
import { count } from '../../../adapters/units.js';
import type { Figure } from '../../kit/plan.js';

const TABLES_SHOWN = 25;
/** Counting reads a whole index, on the primary. After that, the server's estimates will do. */
const PER_TABLE_MS = 5000;
const IN_ALL_MS = 30_000;

export async function compareRows(
  { db, table: only }: Name,
  rebuilt: Reader,
  production: Reader,
  signal: AbortSignal,
): Promise<Figure[]> {
  const [ours, theirs] = [new Set(await readTableNames(rebuilt, db)), new Set(await readTableNames(production, db))];
  const rows: (Figure & { differs: boolean })[] = [];
  let leftMs = IN_ALL_MS;
  for (const table of only ? [only] : [...new Set([...ours, ...theirs])].sort()) {
    signal.throwIfAborted();
    const after = ours.has(table) ? (await countRows(rebuilt, [db, table], Number.POSITIVE_INFINITY)).rows : undefined;
    const began = performance.now();
    const live = theirs.has(table)
      ? await countRows(production, [db, table], Math.min(PER_TABLE_MS, leftMs))
      : undefined;
    leftMs -= performance.now() - began;
    const there = live
      ? `${live.exact ? '' : 'about '}${live.rows.toLocaleString('en-US')} in production`
      : 'not in production';
    const text = `${after === undefined ? 'not' : count(after, 'row')} recovered, ${there}`;
    rows.push({
      label: `${db}.${table}`,
      text,
      value: after,
      before: live?.rows,
      after,
      differs: after !== live?.rows,
    });
  }
  const ordered = rows.sort((a, b) => Number(b.differs) - Number(a.differs));
  const rest = ordered.splice(TABLES_SHOWN);
  const differing = rest.filter(({ differs }) => differs).length;
  return [
    ...ordered.map(({ differs: _, ...figure }) => figure),
    ...(rest.length > 0
      ? [
          {
            label: count(rest.length, 'more table'),
            text: `${differing || 'none'} with another count than production's`,
          },
        ]
      : []),
  ];
}
