/** The ALTER TABLE itself, through the primary, and the proof that it has arrived. */

import type { Reader } from '../../../adapters/mysql/connection.js';
import { nameOfTable, type Table } from '../../../adapters/mysql/schema/indexes.js';
import { readTableFiles, readTableState } from '../../../adapters/mysql/schema/table-state.js';
import { formatSize } from '../../../adapters/units.js';
import { Reverted } from '../../kit/action.js';
import type { Figure } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { withDataReaders } from '../lib/data-account.js';
import { awaitArrival } from '../lib/ddl/arrival.js';
import { type DdlTarget, LANES } from '../lib/ddl/lock-guard.js';
import { sendDdl } from '../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import type { Paced } from '../lib/load/pacer.js';

/** How a member's table shows whether it has the change. */
export interface Marks extends Table {
  /** Digests of the definition. A rebuild leaves it the same. */
  before: string;
  after: string;
  /** InnoDB's numbers for the table on this member, as the plan found them. */
  ids: string[];
}

export interface AlterArgs extends DdlTarget, Marks {
  sql: string;
}

export async function isAltered(reader: Reader, marks: Marks): Promise<boolean> {
  const { digest } = await readTableState(reader, marks);
  if (digest !== marks.before && digest !== marks.after)
    throw new Reverted(`Something else has changed the definition of ${nameOfTable(marks)} on ${reader.member}.`);
  if (marks.before !== marks.after) return digest === marks.after;
  return !(await readTableFiles(reader, marks)).ids.some((id) => marks.ids.includes(id));
}

/** On the connection whose lock keeps an earlier attempt's statement from still taking effect. */
export const hasChange = async (args: Marks & { member: string }, context: MysqlContext): Promise<boolean> =>
  isAltered(await context.lockData(args.member, LANES.ddl), args);

export const alterOnPrimary = mysqlAction('alter-table', async (args: AlterArgs, context) => {
  await sendDdl(args, { sql: args.sql, isDone: () => hasChange(args, context) }, context);
  return { summary: `${args.member} has the change.` };
});

interface VerifyArgs extends Table, Paced {
  after: string;
  /** Its size in the plan, if the change was to write it anew. */
  bytes?: number;
}

export const verifyTable = mysqlAction('verify-table', async (args: VerifyArgs, context) => {
  await awaitArrival(args, context);
  const members = [args.primary, ...args.replicas];
  return withDataReaders(context.cluster, async (data) => {
    const states = await Promise.all(members.map(async (name) => readTableState(await data.of(name), args)));
    const odd = members.filter((_, index) => states[index]?.digest !== args.after);
    if (odd.length > 0)
      throw new Error(
        `On ${list(odd)}, ${nameOfTable(args)} is not as the plan showed it. See SHOW CREATE TABLE there.`,
      );
    const [before, { bytes: after }] = [args.bytes, await readTableFiles(await data.of(args.primary), args)];
    const figures: Figure[] =
      before === undefined
        ? []
        : [{ label: 'Size', text: `${formatSize(before)} → ${formatSize(after)}`, before, after }];
    return { summary: `${nameOfTable(args)} is as planned on ${list(members)}.`, figures };
  });
});
