import { quoted, type Reader } from '../../../adapters/mysql/connection.js';
import { type Index, readIndexes } from '../../../adapters/mysql/schema/indexes.js';
import { ALGORITHMS, alterStatement } from '../../../adapters/mysql/schema/trial.js';
import { type IndexArgs, usesOutcome } from '../../kit/indexes/define-drop.js';
import { list } from '../../kit/words.js';
import { findPrimary } from '../lib/actions/roles.js';
import { withDataReaders } from '../lib/data-account.js';
import { awaitArrival } from '../lib/ddl/arrival.js';
import { LANES } from '../lib/ddl/lock-guard.js';
import { sendDdl } from '../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { findIndex, readUses, USE } from './survey.js';

const readIndex = async (reader: Reader, args: IndexArgs): Promise<Index | undefined> =>
  findIndex(await readIndexes(reader, args), args.index);

/** Returns the index as it is afterwards. */
async function alter(
  args: IndexArgs,
  clause: string,
  isDone: (index?: Index) => boolean,
  context: MysqlContext,
): Promise<Index | undefined> {
  const read = async (): Promise<Index | undefined> => readIndex(await context.lockData(args.primary, LANES.ddl), args);
  const sql = alterStatement(args, ALGORITHMS.inplace, clause);
  await sendDdl({ ...args, member: args.primary }, { sql, isDone: async () => isDone(await read()) }, context);
  return read();
}

export const countUses = mysqlAction('count-index-uses', async (args: IndexArgs & { members: string[] }, context) =>
  usesOutcome(await readUses(args, args.members, context.readers), USE),
);

export const hide = mysqlAction('hide-index', async (args: IndexArgs, context) => {
  await alter(args, `ALTER INDEX ${quoted(args.index)} INVISIBLE`, (index) => !index?.visible, context);
  await awaitArrival(args, context);
  return { summary: `It is invisible on ${list([args.primary, ...args.replicas])}.` };
});

export const show = mysqlAction('show-index', async (args: IndexArgs, context) => {
  const primary = await findPrimary(context);
  // Queries are slow without it, so it does not wait for a replica's long ones.
  const now = { ...args, primary, replicas: [] };
  const index = await alter(now, `ALTER INDEX ${quoted(args.index)} VISIBLE`, (it) => it?.visible ?? true, context);
  return { summary: index ? `It is visible on ${primary}, and the replicas follow.` : 'It is dropped.' };
});

export const drop = mysqlAction('drop-index', async (args: IndexArgs, context) => {
  await alter(args, `DROP INDEX ${quoted(args.index)}`, (index) => !index, context);
  return { summary: `It is dropped on ${args.primary}.` };
});

export const verify = mysqlAction('verify-index-gone', async (args: IndexArgs, context) => {
  await awaitArrival(args, context);
  await withDataReaders(context.cluster, async (data) => {
    for (const member of [args.primary, ...args.replicas])
      if (await readIndex(await data.of(member), args)) throw new Error(`${member} still has ${args.index}.`);
  });
  return { summary: 'No member has it.' };
});
