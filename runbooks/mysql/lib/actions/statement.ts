/** A team's own SQL. It runs as the data account, under the server's own sql_mode. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import {
  type Bound,
  Connection,
  identifier,
  NO_TIMEOUT,
  type Reader,
  ServerError,
} from '../../../../adapters/mysql/connection.js';
import { readTemplate } from '../../../../adapters/mysql/placeholders.js';
import { readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { parameterName } from '../../../../adapters/parameter-name.js';
import type { Step } from '../../../kit/plan.js';
import {
  type Query,
  requireRole,
  type StatementArgs,
  type StatementStep,
  sendStatement,
  statementStep,
} from '../../../kit/statement.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { Pacer } from '../load/pacer.js';

const QUERY_LIMIT_MS = 60_000;

function store({ text, values = {} }: Query<string>): Required<Pick<StatementArgs, 'text' | 'values'>> {
  const template = readTemplate(text);
  const unknown = template.names.find((name) => !Object.keys(values).some((key) => parameterName(key) === name));
  if (template.problem || unknown)
    throw new Error(`Expected ${template.problem ?? `a value for :${unknown}`}, in: ${text}`);
  const bound = Object.entries(values).map(([key, value = null]): [string, Bound] => [
    parameterName(key),
    value instanceof Date
      ? value.toISOString().replace('T', ' ').replace('Z', '+00:00')
      : typeof value === 'boolean'
        ? Number(value)
        : value,
  ]);
  return { text: template.text, values: Object.fromEntries(bound.filter(([name]) => template.names.includes(name))) };
}

function execute<Answer>(
  connection: Pick<Connection, 'execute'>,
  { text, values = {} }: Pick<StatementArgs, 'text' | 'values'>,
  timeoutMs: number,
): Promise<Answer> {
  const { prepared, names } = readTemplate(text);
  return connection.execute(
    prepared,
    names.map((name) => values[name] ?? null),
    timeoutMs,
  );
}

async function enter(connection: Reader, db?: string): Promise<void> {
  if (db) await connection.query('USE ?', [identifier(db)]);
  await connection.query('SET SESSION sql_mode = DEFAULT');
}

/** At most `most` rows, over a connection that cannot write. */
export async function queryRows(
  cluster: MysqlCluster,
  member: string,
  query: Query<string>,
  most = 10_000,
): Promise<Record<string, unknown>[]> {
  const reader = await Connection.open(cluster, member, { account: cluster.data, readsOnly: true });
  try {
    await reader.query(`SET SESSION sql_select_limit = ${most}`);
    await reader.query(`SET SESSION max_execution_time = ${QUERY_LIMIT_MS}`);
    await enter(reader, query.db);
    return (await execute<Record<string, unknown>[]>(reader, store(query), QUERY_LIMIT_MS + 5000)).slice(0, most);
  } finally {
    reader.close();
  }
}

interface Answer {
  affectedRows?: number;
  changedRows?: number;
  info?: string;
}

/** ANALYZE TABLE and its kin report a failure as a row. */
function rowsChangedBy(answer: Answer | { Msg_type?: string; Msg_text?: string }[], member: string): number {
  // An UPDATE counts the rows that it matched as affected, even if it changed none.
  if (!Array.isArray(answer))
    return (/changed/i.test(answer.info ?? '') ? answer.changedRows : answer.affectedRows) ?? 0;
  const failure = answer.find(({ Msg_type: type }) => type?.toLowerCase() === 'error');
  if (failure) throw new Error(`${member} answered: ${failure.Msg_text}`);
  return 0;
}

async function send(
  args: StatementArgs,
  context: MysqlContext,
  { mayInterrupt = false, logs = true } = {},
): Promise<number> {
  const { member, db, unlogged } = args;
  const connection = await context.lockData(member);
  const { writable, fenced } = await readWriteMode(connection);
  requireRole(args, writable, context);
  // A logged statement would be an errant transaction on a replica, and SUPER could write there unless it is fenced.
  if (!writable || unlogged) await connection.query('SET SESSION sql_log_bin = 0');
  if (!writable && !fenced) await connection.query('SET SESSION transaction_read_only = 1');
  await enter(connection, db);

  if (logs) context.log({ member, sql: args.text, at: new Date().toISOString() });
  const drop = (): void => connection.destroy();
  if (mayInterrupt) context.signal.addEventListener('abort', drop);
  try {
    return rowsChangedBy(await execute(connection, args, NO_TIMEOUT), member);
  } catch (error) {
    // Taking the lock again ends the statement, which must be over before any undo begins.
    if (!connection.isOpen && context.isCancelled()) await context.lockData(member);
    throw error;
  } finally {
    context.signal.removeEventListener('abort', drop);
  }
}

export const runStatement = mysqlAction('statement', (args: StatementArgs, context) => {
  const pacer = new Pacer({ primary: args.member, replicas: args.isPrimary ? (args.pacedBy ?? []) : [] }, context);
  let sent = 0;
  return sendStatement(args, context, {
    send: () => send(args, context, { mayInterrupt: !context.once, logs: sent++ === 0 }),
    awaitReplicas: () => pacer.wait(),
    // InnoDB takes a failed statement back whole. A procedure may have committed on its way.
    isClean: (error) => error instanceof ServerError && !/^CALL\b/i.test(args.text),
  });
});

export const sqlStep = (step: StatementStep<string>): Step => statementStep(runStatement, store, step);

/** For a team's own action. Returns how many rows it changed. */
export async function sendSql(context: MysqlContext, member: string, query: Query<string>): Promise<number> {
  const { writable } = await readWriteMode(await context.lockData(member));
  return send({ member, isPrimary: writable, ...store(query), db: query.db }, context, { mayInterrupt: !context.once });
}
