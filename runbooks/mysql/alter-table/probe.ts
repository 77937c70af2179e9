/** What each gate checks again. Only the plan tries the change out. */

import { readEngine } from '../../../adapters/mysql/columns.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { nameOfTable, type Table } from '../../../adapters/mysql/schema/indexes.js';
import { type Findings, must, together } from '../../kit/checks.js';
import { surveyHooks } from '../../kit/hooks.js';
import type { Check } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { TO_ALTER, withDataReaders } from '../lib/data-account.js';
import { type Standing, surveyStanding } from '../lib/ddl/survey.js';
import { mysqlProbe } from '../lib/engine.js';
import { copyOf, findCopyTriggers, retiredOf } from './copy/names.js';

export interface TableArgs extends Table {
  without: string[];
  /** The run has a copy of its own by now. */
  copying?: boolean;
}

export async function surveyTable(
  { copying, ...args }: TableArgs,
  readers: Readers,
): Promise<Findings & { standing?: Standing }> {
  const { standing, ...findings } = await surveyStanding(args, TO_ALTER, readers);
  if (!standing) return findings;
  const own = {
    checks: copying ? [] : [await checkNoCopy(args, standing.destination.paced.primary, readers)],
    facts: Object.fromEntries(
      [...standing.states].map(([member, { digest }]) => [`${member}: definition of ${nameOfTable(args)}`, digest]),
    ),
  };
  return { ...together(findings, own, await surveyHooks(readers.cluster, ['copyTable'])), standing };
}

export const tableProbe = mysqlProbe('alter-table', surveyTable);

/** Its triggers name every column, so another change could make each write fail. */
const checkNoCopy = (of: Table, primary: string, { cluster }: Readers): Promise<Check> =>
  withDataReaders(cluster, async (data) => {
    const reader = await data.of(primary);
    const triggers = await findCopyTriggers(reader, of);
    const left: string[] = [];
    for (const { db, table } of [copyOf(of), retiredOf(of)]) if (await readEngine(reader, db, table)) left.push(table);
    // In words, since a card cannot show the backticks that would make SQL safe to paste.
    const drops = [...triggers.map((name) => `trigger ${name}`), ...left.map((name) => `table ${name}`)];
    return must('No copy of it is under way', primary, drops.length === 0, {
      problem: 'Another alter-table has a copy of this table',
      expected: 'nothing of an earlier alter-table',
      seen: list(left) || 'the triggers of a copy',
      remedy: `Wait for that run to end. If it was abandoned, drop these from ${of.db} on ${primary}, in this order: ${list(drops)}.`,
    });
  });
