import { type LiveSession, PROMPTLY } from '../../../adapters/live-session.js';
import { CODE, hasCode, MongoConnections } from '../../../adapters/mongodb/connection.js';
import { killOperation, readOperations } from '../../../adapters/mongodb/operations.js';
import { defineKill } from '../../kit/sessions/define-kill.js';
import { type KillArgs, killListed } from '../../kit/sessions/kill-listed.js';
import { isAtSameWork, type Target } from '../../kit/sessions/targets.js';
import { namesOf } from '../../kit/words.js';
import { mongoAction, mongodb } from '../lib/engine.js';
import { isPrimary, readSet, setLabels } from '../lib/set.js';

const killOperations = mongoAction('kill', async (args: KillArgs, context) => {
  const member = context.connections.of(args.member);
  const readAll = (): Promise<LiveSession[]> => readOperations(member, context.cluster);
  const atFirst = await readAll();
  // An operation's ID is never that of a later one, but a transaction's session goes on to others.
  async function find(target: Target): Promise<LiveSession | undefined> {
    const all = target.work.transaction ? await readAll() : atFirst;
    return all.find((now) => isAtSameWork(now, target, args.what)) ?? all.find(({ id }) => id === target.id);
  }
  const isDenied = (error: unknown): false | Promise<never> =>
    hasCode(error, CODE.unauthorized) ? false : Promise.reject(error);
  return killListed(
    args,
    { readAll, find, kill: (session) => killOperation(member, session).then(() => true, isDenied) },
    context,
  );
});

async function findPrimaries(readers: MongoConnections): Promise<string[]> {
  const sets = await Promise.all(setLabels(readers.cluster).map((label) => readSet(readers, label)));
  return sets.flatMap(({ members }) => namesOf(members.filter(isPrimary)));
}

export const mongodbKill = defineKill(mongodb, {
  findPrimaries: (cluster) => MongoConnections.read(cluster, findPrimaries, PROMPTLY),
  read: (member, readers) => readOperations(readers.of(member), readers.cluster),
  kill: killOperations,
});
