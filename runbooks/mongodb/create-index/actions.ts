import { setTimeout as sleep } from 'node:timers/promises';
import { withoutValues } from '../../../adapters/errors.js';
import {
  CODE,
  CommandError,
  hasCode,
  MongoConnections,
  parseCommandText,
} from '../../../adapters/mongodb/connection.js';
import { type Index, readBuilds, readIndexes } from '../../../adapters/mongodb/indexes.js';
import { type Namespace, nameOf } from '../../../adapters/mongodb/storage.js';
import { percent } from '../../../adapters/units.js';
import type { Progress } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { dataAction, type MongoContext } from '../lib/engine.js';
import { findPrimary, sendBriefly } from '../lib/through-primary.js';

export interface BuildArgs extends Namespace {
  name: string;
  keys: [string, number | string][];
  unique?: boolean;
  sparse?: boolean;
  /** In Extended JSON. */
  partial?: string;
  quorum: 'voters' | 'majority';
  /** Those that are waited for. */
  watched: string[];
}

const LOOK_MS = 250;
const DONE = { text: 'done', fraction: 1 };

export const specOf = async ({ name, keys, unique, sparse, partial }: BuildArgs): Promise<Index> => ({
  name,
  key: Object.fromEntries(keys),
  ...(unique && { unique }),
  ...(sparse && { sparse }),
  ...(partial && { partialFilterExpression: await parseCommandText(partial) }),
});

const readIndex = async (member: string, args: BuildArgs, { connections }: MongoContext): Promise<Index | undefined> =>
  (await readIndexes(connections.of(member), args))?.find(({ name }) => name === args.name);

/** Only dbabot's own account sees the server's operations. */
const watching = <Result>(
  context: MongoContext,
  work: (watchers: MongoConnections) => Promise<Result>,
): Promise<Result> => MongoConnections.read(context.cluster, work);

/** A build outlives its client and an election, and the same command then waits for the one under way. */
async function build(args: BuildArgs, context: MongoContext): Promise<void> {
  const commitQuorum = args.quorum === 'voters' ? 'votingMembers' : 'majority';
  const command = { createIndexes: args.collection, indexes: [await specOf(args)], commitQuorum };
  for (;;) {
    try {
      return void (await context.connections.of(await findPrimary(context)).change(args.db, command, Infinity));
    } catch (error) {
      if (hasCode(error, CODE.notPrimary, CODE.stateChanged)) continue;
      throw error instanceof CommandError ? new Error(withoutValues(error.message)) : error;
    }
  }
}

export const buildIndex = dataAction('create-index', (args: BuildArgs, context) =>
  watching(context, async (watchers) => {
    const stageOf = async (member: string): Promise<typeof DONE> => {
      const index = await readIndex(member, args, context);
      if (index && !index.isBuilding) return DONE;
      const { stage, fraction } = (await readBuilds(watchers.of(member), args, args.name)).find((it) => it.stage) ?? {};
      const text = stage ?? (index ? 'waiting for the commit quorum' : 'not begun');
      return { text: fraction === undefined ? text : `${text}, ${percent(fraction)}`, fraction: fraction ?? 0 };
    };
    let isCommitted = false;
    const building = build(args, context).then(() => (isCommitted = true));
    building.catch(() => undefined);
    for (;;) {
      // The build goes on without a member that is down, or waits for it.
      const stages = await Promise.all(
        args.watched.map((member) => stageOf(member).catch(() => ({ text: 'does not answer', fraction: 0 }))),
      );
      if (isCommitted && stages.every((stage) => stage === DONE)) break;
      const lines = stages.map((stage, at) => ({ ...stage, text: `${args.watched[at]}: ${stage.text}` }));
      context.progress({ text: `building ${args.name}`, stages: lines } satisfies Progress);
      await Promise.race([sleep(LOOK_MS, undefined, { signal: context.signal }), ...(isCommitted ? [] : [building])]);
    }
    return { summary: `${nameOf(args)} has ${args.name} on ${list(args.watched)}.` };
  }),
);

/** This also ends a build, on every member. */
export const abortIndex = dataAction('abort-index', (args: BuildArgs, context) =>
  watching(context, async (watchers) => {
    // A command that still waits for its lock has not listed its index yet.
    const isGone = async (primary: string): Promise<boolean> =>
      (await readBuilds(watchers.of(primary), args, args.name)).length === 0 &&
      !(await readIndex(primary, args, context));
    await sendBriefly(args, { dropIndexes: args.collection, index: args.name }, isGone, context);
    return { summary: `${nameOf(args)} has no index ${args.name}.` };
  }),
);
