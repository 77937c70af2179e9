/** Counts what a change can lose, for whoever has to confirm that. */

import { NO_TIMEOUT, queryOne, quoted } from '../../../adapters/mysql/connection.js';
import type { Table } from '../../../adapters/mysql/schema/indexes.js';
import { count } from '../../../adapters/units.js';
import type { Figure } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { interruptibly } from '../lib/ddl/interruptibly.js';
import { mysqlAction } from '../lib/engine.js';
import type { Loss } from './loss.js';

interface CountArgs extends Table {
  member: string;
  losses: Loss[];
}

function queryFor({ kind, names }: Loss, from: string): string {
  const columns = names.map((name) => quoted(name));
  if (kind === 'partition') return `SELECT COUNT(*) AS n FROM ${from} PARTITION (${columns})`;
  if (kind !== 'duplicates') return `SELECT COUNT(${columns}) AS n FROM ${from}`;
  return `SELECT COUNT(*) - COUNT(DISTINCT ${columns}) AS n FROM ${from} WHERE ${columns.map((it) => `${it} IS NOT NULL`).join(' AND ')}`;
}

const figureOf = ({ kind, names }: Loss, value: number): Figure =>
  ({
    dropped: { label: `Held in ${names}`, text: count(value, 'value') },
    partition: { label: `Held in ${names}`, text: count(value, 'row') },
    narrowed: { label: `To convert in ${names}`, text: count(value, 'value') },
    duplicates: {
      label: `Duplicates in ${list(names)}`,
      text: `${count(value, 'row')}, by the whole of the values as they are now`,
    },
  })[kind];

export const countLosses = mysqlAction('count-losses', async ({ member, losses, ...of }: CountArgs, context) => {
  const figures: Figure[] = [];
  for (const loss of losses.filter(({ names }) => names.length > 0)) {
    context.progress({ text: `counting ${loss.text}` });
    const { n } = await interruptibly(member, context, (reader) =>
      queryOne<{ n: number }>(reader, queryFor(loss, quoted(of.db, of.table)), [], NO_TIMEOUT),
    );
    figures.push({ ...figureOf(loss, Number(n)), value: Number(n) });
  }
  return { summary: figures.length > 0 ? `Counted on ${member}.` : 'Only the changed table can show that.', figures };
});
