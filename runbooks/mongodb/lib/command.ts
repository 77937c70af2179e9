/** A team's own commands. They run as the data account. */

import type { Document } from 'mongodb';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import {
  CODE,
  CURSOR_COMMANDS,
  hasCode,
  MongoConnections,
  parseCommandText,
} from '../../../adapters/mongodb/connection.js';
import { parameterName } from '../../../adapters/parameter-name.js';
import type { Survey } from '../../kit/define.js';
import type { Step } from '../../kit/plan.js';
import {
  type Query,
  type Roles,
  requireRole,
  type StatementArgs,
  type StatementStep,
  sendStatement,
  statementStep,
} from '../../kit/statement.js';
import { namesOf } from '../../kit/words.js';
import { asDataAccount, checkUnsharded } from './data-account.js';
import { type MongoContext, mongoAction, mongodb } from './engine.js';
import { awaitHealth } from './health.js';
import { checkSet, factsOf, readSet } from './set.js';

/** A text that is a colon and a name, and nothing else. */
const PLACEHOLDER = /^:([a-z][\w-]*)$/i;

export function placeholdersIn(command: unknown): string[] {
  if (typeof command === 'string') return (PLACEHOLDER.exec(command) ?? []).slice(1).map(parameterName);
  return command && typeof command === 'object' ? Object.values(command).flatMap(placeholdersIn) : [];
}

function store({ text: command, values = {} }: Query<Document>): Pick<StatementArgs, 'text'> {
  const byName = new Map(Object.entries(values).map(([key, value]) => [parameterName(key), value]));
  const bind = (_: string, written: unknown): unknown => {
    const [name] = typeof written === 'string' ? placeholdersIn(written) : [];
    if (name === undefined) return written;
    const value = byName.get(name) ?? null;
    if (!byName.has(name)) throw new Error(`Expected a value for ${written}.`);
    if (typeof value === 'string' && value.startsWith('$'))
      throw new Error(`${name}= may not begin with $, which MongoDB could read as a field or a variable.`);
    return value instanceof Date ? { $date: value.toISOString() } : value;
  };
  return { text: JSON.stringify(command, bind) };
}

/** At most `most` documents. A command that has no cursor gives its answer as the one document. */
export async function queryDocuments(
  cluster: MongoCluster,
  member: string,
  query: Query<Document>,
  most = 10_000,
): Promise<Document[]> {
  const [db, command] = [query.db ?? 'admin', await parseCommandText(store(query).text)];
  return MongoConnections.read(asDataAccount(cluster), async (readers) =>
    CURSOR_COMMANDS.includes(Object.keys(command)[0] ?? '')
      ? readers.of(member).readAll<Document>(db, command, most)
      : [await readers.of(member).read<Document>(db, command)],
  );
}

const isPrimary = async (member: string, { connections }: MongoContext): Promise<boolean> =>
  (await connections.of(member).read<{ isWritablePrimary: boolean }>('admin', { hello: 1 })).isWritablePrimary;

/** Returns how many documents it changed. A write that failed still answers ok. */
export async function sendCommand(
  context: MongoContext,
  member: string,
  query: Query<Document> | StatementArgs,
): Promise<number> {
  const command = await parseCommandText(
    typeof query.text === 'string' ? query.text : store(query as Query<Document>).text,
  );
  const answer = await context.connections.of(member).change(query.db ?? 'admin', command, Number.POSITIVE_INFINITY);
  const failure = answer.writeErrors?.[0] ?? answer.writeConcernError;
  if (failure) throw new Error(`${member} answered: ${failure.errmsg} (error ${failure.code})`);
  return answer.nModified === undefined ? (answer.n ?? 0) : answer.nModified + (answer.upserted?.length ?? 0);
}

export const runCommand = mongoAction(
  'command',
  async (args: StatementArgs, context) => {
    requireRole(args, await isPrimary(args.member, context), context);
    // The data account may not see the set's state.
    return mongodb.read(context.cluster, async (readers) => {
      const { roster } = await readSet(readers, context.cluster.name);
      const without = namesOf(context.cluster.members).filter(
        (name) => name !== args.member && !args.pacedBy?.includes(name),
      );
      const watching = { ...context, connections: readers };
      return sendStatement(args, context, {
        send: () => sendCommand(context, args.member, args),
        awaitReplicas: () => awaitHealth({ member: args.member, roster: { ...roster, without } }, watching),
        // Only a write to one document is atomic.
        isClean: (error) => hasCode(error, CODE.unauthorized, CODE.commandNotFound, CODE.notPrimary),
      });
    });
  },
  { account: 'data' },
);

export const commandStep = (step: StatementStep<Document>): Step => statementStep(runCommand, store, step);

/** For a team's own runbook: the set has to be healthy, and every member has to keep its role. */
export async function surveyMongodbRoles(readers: MongoConnections, without: string[] = []): Promise<Survey<Roles>> {
  const { cluster } = readers;
  const unsharded = checkUnsharded(cluster, 'A command that went straight to a shard would bypass mongos.');
  if (unsharded.status === 'fail') return { checks: [unsharded] };
  const set = await readSet(readers, cluster.name, without);
  const inState = (state: string): string[] =>
    namesOf(set.members.filter(({ view: { self } }) => self.state === state && self.delayMs === 0));
  const [primary] = inState('PRIMARY');
  return {
    checks: checkSet(set, cluster.maxLagMs),
    facts: factsOf(set),
    found: primary === undefined ? undefined : { primary, replicas: inState('SECONDARY') },
  };
}
