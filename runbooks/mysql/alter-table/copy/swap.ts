import { readEngine } from '../../../../adapters/mysql/columns.js';
import { quoted, type Reader } from '../../../../adapters/mysql/connection.js';
import { nameOfTable } from '../../../../adapters/mysql/schema/indexes.js';
import { readReferrers, readTableFiles, readTriggers } from '../../../../adapters/mysql/schema/table-state.js';
import { Reverted } from '../../../kit/action.js';
import { type DdlTarget, LANES } from '../../lib/ddl/lock-guard.js';
import { requirePrimary, sendDdl } from '../../lib/ddl/send.js';
import { mysqlAction } from '../../lib/engine.js';
import { isAltered, type Marks } from '../alter.js';
import { copyOf, findCopyTriggers, retiredOf } from './names.js';

export type SwapArgs = DdlTarget & Marks;

/** One each for INSERT, UPDATE and DELETE. */
const TRIGGERS = 3;

export const swapCopy = mysqlAction('swap-copy', async (args: SwapArgs, context) => {
  const [own, copy, retired] = [args, copyOf(args), retiredOf(args)].map(({ db, table }) => quoted(db, table));
  const isDone = async (): Promise<boolean> =>
    Boolean(await readEngine(await context.lockData(args.member, LANES.ddl), args.db, retiredOf(args).table));
  async function around(lane: Reader, send: () => Promise<void>): Promise<void> {
    await requirePrimary(lane);
    const fault = await whyOutdated(lane, args);
    if (fault) throw new Reverted(`${fault} since it was copied, so the copy did not take its place.`);
    await send();
  }
  await sendDdl(args, { sql: `RENAME TABLE ${own} TO ${retired}, ${copy} TO ${own}`, isDone, around }, context);
  return { summary: `The copy is now ${nameOfTable(args)}.` };
});

async function whyOutdated(reader: Reader, args: SwapArgs): Promise<string | false> {
  const name = nameOfTable(args);
  const counts = [await findCopyTriggers(reader, args), await readTriggers(reader, args)].map(({ length }) => length);
  if (counts.some((amount) => amount !== TRIGGERS)) return `The triggers of ${name} have changed`;
  if ((await readReferrers(reader, args)).length > 0) return `A foreign key has come to refer to ${name}`;
  // TRUNCATE fires no trigger, but gives the table another number.
  const isEmptied = String((await readTableFiles(reader, args)).ids) !== String(args.ids);
  const isChanged = args.before !== args.after && (await isAltered(reader, args));
  return (isEmptied || isChanged) && `${name} was emptied or altered`;
}
