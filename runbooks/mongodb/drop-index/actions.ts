import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { type Index, readIndexes, readIndexUses } from '../../../adapters/mongodb/indexes.js';
import type { Namespace } from '../../../adapters/mongodb/storage.js';
import { type IndexArgs, type IndexName, type Use, usesOutcome } from '../../kit/indexes/define-drop.js';
import { list } from '../../kit/words.js';
import { dataAction, type MongoContext } from '../lib/engine.js';
import { awaitEach, findPrimary, sendBriefly } from '../lib/through-primary.js';

export const USE = 'operation';

export const namespaceOf = ({ db, table }: IndexName): Namespace => ({ db, collection: table });

/** A delayed member may not have the index yet. */
export async function readUses(of: IndexName, members: string[], data: MongoConnections): Promise<Use[]> {
  const all = await Promise.all(members.map((member) => readIndexUses(data.of(member), namespaceOf(of))));
  return members.flatMap((member, at) =>
    (all[at] ?? []).flatMap(({ name, ...use }) => (name === of.index ? { member, ...use } : [])),
  );
}

const readIndex = async (member: string, of: IndexName, { connections }: MongoContext): Promise<Index | undefined> =>
  (await readIndexes(connections.of(member), namespaceOf(of)))?.find(({ name }) => name === of.index);

const isHiddenOrGone = async (
  member: string,
  of: IndexName,
  hidden: boolean,
  context: MongoContext,
): Promise<boolean> => {
  const index = await readIndex(member, of, context);
  return !index || Boolean(index.hidden) === hidden;
};

const setHidden = (args: IndexArgs, hidden: boolean, context: MongoContext): Promise<void> =>
  sendBriefly(
    { ...args, ...namespaceOf(args) },
    { collMod: args.table, index: { name: args.index, hidden } },
    (primary) => isHiddenOrGone(primary, args, hidden, context),
    context,
  );

export const countUses = dataAction('count-index-uses', async (args: IndexArgs & { members: string[] }, context) =>
  usesOutcome(await readUses(args, args.members, context.connections), USE),
);

export const hide = dataAction('hide-index', async (args: IndexArgs, context) => {
  await setHidden(args, true, context);
  await awaitEach(args.replicas, (member) => isHiddenOrGone(member, args, true, context), context);
  return { summary: `It is hidden on ${list([args.primary, ...args.replicas])}.` };
});

export const show = dataAction('show-index', async (args: IndexArgs, context) => {
  await setHidden(args, false, context);
  const primary = await findPrimary(context);
  const index = await readIndex(primary, args, context);
  return { summary: index ? `It is visible on ${primary}, and the secondaries follow.` : 'It is dropped.' };
});

export const drop = dataAction('drop-index', async (args: IndexArgs, context) => {
  const isGone = async (member: string): Promise<boolean> => !(await readIndex(member, args, context));
  await sendBriefly({ ...args, ...namespaceOf(args) }, { dropIndexes: args.table, index: args.index }, isGone, context);
  return { summary: 'It is dropped on the primary.' };
});

export const verify = dataAction('verify-index-gone', async (args: IndexArgs, context) => {
  await awaitEach(
    [args.primary, ...args.replicas],
    async (member) => !(await readIndex(member, args, context)),
    context,
  );
  return { summary: 'No member has it.' };
});
