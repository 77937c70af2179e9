/** Puts loaded tables in the place of the original's, which are kept. One RENAME does it, so nobody sees a mixture. */

import { ConnectionLost, sentenceOf, ToolFailed } from '../../../../adapters/errors.js';
import { ERRNO, hasErrno, identifier, NO_TIMEOUT, type Value } from '../../../../adapters/mysql/connection.js';
import { isEmptyDatabase, readTableNames } from '../../../../adapters/mysql/databases.js';
import { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { readExecuted } from '../../../../adapters/mysql/transactions.js';
import { count, countUpTo, formatDuration } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Target } from '../../../kit/backups/names.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import type { Figure } from '../../../kit/plan.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { programsOf } from './programs.js';
import { requireTriggers, SAVED, savedTriggers, saveTriggers } from './triggers.js';
import { writesBetween } from './writes.js';

export interface SwapArgs extends Target {
  primary: string;
  displaced: string;
  backup?: string;
  /** The copy is meant to have every change so far, so the original must have had none since it was made. */
  upToDate: boolean;
}

/** Queries on the tables queue behind the request for the lock. */
const LOCK_WAIT_SECONDS = 5;
/** If the worker freezes, the server frees the tables after this long. */
const IDLE_SECONDS = 30;
const WRITES_COUNTED = 1000;

export const swap = mysqlAction('swap-tables', async (args: SwapArgs, context) => {
  const { primary, db, as, table, displaced } = args;
  const writer = await context.lockData(primary);
  const triggers = (await programsOf(args.backup, [db], context)).filter((each) => !table || each.table === table);
  const figures: Figure[] = [];
  const addTriggers = (): Promise<void> => requireTriggers(writer, triggers, context);
  if ((await readTableNames(writer, displaced)).includes(SAVED.after)) await addTriggers();
  else figures.push(...(await swapOrRevert(args, writer, addTriggers, context)));
  const kept = (await readTableNames(writer, displaced)).length - 1;
  return {
    summary: `${db} has the ${table ? `table ${table}` : 'tables'} of ${as}.`,
    figures: [
      ...figures,
      {
        label: 'Displaced',
        text: kept > 0 ? `${count(kept, 'table')}, kept in ${displaced}` : 'no table',
        value: kept,
      },
    ],
  };
});

async function swapOrRevert(
  args: SwapArgs,
  writer: LockedMember,
  addTriggers: () => Promise<void>,
  context: MysqlContext,
): Promise<Figure[]> {
  const { db, as, table } = args;
  let lockedAt: number;
  try {
    if (Date.now() > context.approvedUntil) throw new Error('The approval ran out before a worker took the step up');
    const { manifest } = await openSource(args.backup, context);
    const [expected, incoming] = [manifest.databases.find(({ name }) => name === db), await readTableNames(writer, as)];
    const tables = table ? 1 : expected?.tables;
    if (!expected || incoming.length !== tables)
      throw new Error(`${as} has ${count(incoming.length, 'table')} now, not ${tables}`);
    let seen = GtidSet.parse(manifest.position);
    const refuseLaterWrites = async (): Promise<void> => {
      if (!args.upToDate) return;
      const executed = await readExecuted(writer);
      const writes: string[] = [];
      for await (const { gtid, changes } of writesBetween(seen, executed, args, context))
        if ((!table || changes(table)) && writes.push(gtid) > WRITES_COUNTED) break;
      const named = `${countUpTo(WRITES_COUNTED, writes.length, 'transaction')}, the first of them ${writes[0]}`;
      if (writes.length > 0)
        throw new Error(
          `${table ? `${db}.${table}` : db} has been written to since it was rebuilt, by ${named}, and the swap would lose that. Stop the writes, and ask again`,
        );
      seen = executed;
    };
    // Only the look under the lock counts. This one reads most of the log, so that the other has little left to read.
    await refuseLaterWrites();
    await writer.change('CREATE DATABASE IF NOT EXISTS ? COLLATE ?', [
      identifier(db),
      expected.collation ?? 'utf8mb4_0900_ai_ci',
    ]);
    lockedAt = await lockAndRename(args, incoming, writer, context, refuseLaterWrites);
  } catch (error) {
    if (error instanceof ToolFailed && !context.resumed) throw error;
    if (error instanceof ConnectionLost || !writer.isOpen || (context.signal.aborted && !context.isCancelled()))
      throw error;
    await putBack(args, writer, context);
    const cause = hasErrno(error, ERRNO.lockWaitTimeout)
      ? `Open transactions kept the tables of ${db} for ${LOCK_WAIT_SECONDS} s.`
      : sentenceOf(error);
    throw new Reverted(`${cause} ${db} is as it was, and the copy stays in ${as}.`);
  }
  await addTriggers().finally(() => unlock(writer));
  const pauseMs = performance.now() - lockedAt;
  return [{ label: 'Tables locked for', text: formatDuration(pauseMs), value: pauseMs }];
}

/** Returns when it asked for the lock, which it keeps. */
async function lockAndRename(
  { db, as, table: only, displaced }: SwapArgs,
  incoming: string[],
  writer: LockedMember,
  context: MysqlContext,
  onceLocked: () => Promise<void>,
): Promise<number> {
  const saved = identifier(displaced, SAVED.before);
  await writer.change('CREATE DATABASE IF NOT EXISTS ?', [identifier(displaced)]);
  const triggers = await saveTriggers(writer, { db, table: only }, displaced);

  const moves: [Value, Value][] = [
    ...(await readTableNames(writer, db))
      .filter((table) => table === (only ?? table))
      .map((table): [Value, Value] => [identifier(db, table), identifier(displaced, table)]),
    ...incoming.map((table): [Value, Value] => [identifier(as, table), identifier(db, table)]),
    [saved, identifier(displaced, SAVED.after)],
  ];
  await writer.query('SET SESSION lock_wait_timeout = ?, wait_timeout = ?', [LOCK_WAIT_SECONDS, IDLE_SECONDS]);
  const at = performance.now();
  context.signal.throwIfAborted();
  await writer.change(
    `LOCK TABLES ${moves.map(() => '? WRITE').join(', ')}`,
    moves.map(([from]) => from),
    NO_TIMEOUT,
  );
  await onceLocked();
  for (const { name } of triggers) await writer.change('DROP TRIGGER IF EXISTS ?', [identifier(db, name)]);
  await writer.change(`RENAME TABLE ${moves.map(() => '? TO ?').join(', ')}`, moves.flat(), NO_TIMEOUT);
  return at;
}

const unlock = (writer: LockedMember): Promise<unknown> =>
  writer.query('UNLOCK TABLES').then(() => writer.query('SET SESSION wait_timeout = DEFAULT'));

async function putBack({ displaced }: SwapArgs, writer: LockedMember, context: MysqlContext): Promise<void> {
  const saved = identifier(displaced, SAVED.before);
  if (!(await readTableNames(writer, displaced)).includes(SAVED.before)) return;
  await requireTriggers(writer, await savedTriggers(writer, displaced), context).finally(() => unlock(writer));
  await writer.change('DROP TABLE ?', [saved]);
  await dropIfEmpty(writer, displaced);
}

async function dropIfEmpty(writer: LockedMember, db: string): Promise<void> {
  if (await isEmptyDatabase(writer, db)) await writer.change('DROP DATABASE IF EXISTS ?', [identifier(db)]);
}

export const tidySwap = mysqlAction('tidy-swap', async ({ primary, as, displaced }: SwapArgs, context) => {
  const writer = await context.lockData(primary);
  const saved = identifier(displaced, SAVED.after);
  const isThere = (await readTableNames(writer, displaced)).includes(SAVED.after);
  if (isThere && (await writer.query('SELECT 1 FROM ? LIMIT 1', [saved])).length === 0)
    await writer.change('DROP TABLE ?', [saved]);
  for (const db of [as, displaced]) await dropIfEmpty(writer, db);
  return { summary: 'What the swap left empty is gone.' };
});
