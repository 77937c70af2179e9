import { readEngine } from '../../../../adapters/mysql/columns.js';
import { quoted } from '../../../../adapters/mysql/connection.js';
import { dataLock } from '../../../../adapters/mysql/member-locks.js';
import type { Table } from '../../../../adapters/mysql/schema/indexes.js';
import { list } from '../../../kit/words.js';
import { findPrimary } from '../../lib/actions/roles.js';
import { type DdlTarget, LANES } from '../../lib/ddl/lock-guard.js';
import { sendDdl } from '../../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../../lib/engine.js';
import { copyOf, findCopyTriggers, retiredOf } from './names.js';

/** Ends the tool, and drops what it has made. Returns the names of that. */
export async function removeCopy(target: DdlTarget, context: MysqlContext): Promise<string[]> {
  // A tool that has not connected yet finds the first lock gone, and one that has is ended for the second.
  await context.lockData(target.member, LANES.guard);
  const [lane, removed] = [await context.lockData(target.member, LANES.tool), [] as string[]];
  // Without the copy, a trigger that is left would make every write fail.
  for (const name of await findCopyTriggers(lane, target)) {
    const isDone = async (): Promise<boolean> => !(await findCopyTriggers(lane, target)).includes(name);
    await sendDdl(target, { sql: `DROP TRIGGER IF EXISTS ${quoted(target.db, name)}`, isDone }, context);
  }
  for (const { db, table } of [retiredOf(target), copyOf(target)]) {
    const isDone = async (): Promise<boolean> => !(await readEngine(lane, db, table));
    if (await isDone()) continue;
    await sendDdl({ ...target, table }, { sql: `DROP TABLE IF EXISTS ${quoted(db, table)}`, isDone }, context);
    removed.push(table);
  }
  await lane.query('DO RELEASE_LOCK(?)', [dataLock(LANES.tool)]);
  return removed;
}

export const removeLeftovers = mysqlAction('remove-copy', async ({ db, table }: Table, context) => {
  const member = await findPrimary(context);
  const replicas = context.members.filter((name) => name !== member);
  const removed = await removeCopy({ db, table, member, replicas }, context);
  return { summary: removed.length > 0 ? `${list(removed)} is gone, and so are the triggers.` : 'Nothing was left.' };
});
