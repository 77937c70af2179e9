/** A member's current operations, and the transactions that are open between two of them. */

import type { Document } from 'mongodb';
import { type LiveSession, STATEMENT_LENGTH } from '../live-session.js';
import type { MongoCluster } from './cluster.js';
import type { MongoChanger, MongoReader } from './connection.js';

interface Operation {
  active: boolean;
  opid?: number;
  connectionId?: number;
  lsid?: { id: object; uid: object };
  client?: string;
  effectiveUsers?: { user: string }[];
  ns?: string;
  op?: string;
  secs_running?: number;
  command?: Document;
  cursor?: { awaitData?: boolean; originatingCommand?: Document };
  planSummary?: string;
  msg?: string;
  waitingForLock?: boolean;
  writeConflicts?: number;
  transaction?: { parameters: { txnNumber: number }; timeOpenMicros: number; timeInactiveMicros: number };
}

/** What drivers add to every command. */
const ENVELOPE =
  /^(\$db|\$clusterTime|\$readPreference|\$audit|\$client|lsid|txnNumber|autocommit|startTransaction|comment|cursor|ordered|(read|write)Concern|api\w+)$/;

function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return `[${[...new Set(value.map(shapeOf))].join(', ')}]`;
  if (!value || Object.getPrototypeOf(value) !== Object.prototype) return '?';
  const fields = Object.entries(value as object).map(([name, inner]) => `${name}: ${shapeOf(inner)}`);
  return `{${fields.join(', ')}}`;
}

/** The command's fields, with a ? for each value. */
export function maskCommand(namespace: string, command: Document = {}): string {
  const fields = Object.entries(command).filter(([name]) => !ENVELOPE.test(name));
  return `${namespace} ${shapeOf(Object.fromEntries(fields))}`.trim().slice(0, STATEMENT_LENGTH);
}

/** Drivers and members keep these open on purpose. */
const isListening = ({ command = {}, cursor }: Operation): boolean =>
  Boolean(cursor?.awaitData) || ['hello', 'isMaster', 'ismaster'].some((name) => name in command);

const idOf = ({ opid, lsid }: Operation): string => String(opid ?? lsid?.id);

const readAll = (reader: MongoReader): Promise<Operation[]> =>
  reader.readAll('admin', {
    aggregate: 1,
    pipeline: [
      { $currentOp: { allUsers: true, idleSessions: true } },
      {
        $match: {
          $or: [{ active: true, client: { $exists: true } }, { 'transaction.timeOpenMicros': { $exists: true } }],
          'command.pipeline.0.$currentOp': { $exists: false },
        },
      },
      { $project: { clientMetadata: 0, lockStats: 0, locks: 0, flowControlStats: 0 } },
    ],
  });

function ownerOf(user: string, cluster: MongoCluster): LiveSession['owner'] {
  if (user === '__system') return 'replication';
  return [cluster.user, cluster.data.user].includes(user) ? 'dbabot' : 'client';
}

export async function readOperations(reader: MongoReader, cluster: MongoCluster): Promise<LiveSession[]> {
  const secondsIn = (micros: number): number => Math.floor(Number(micros) / 1e6);
  return (await readAll(reader))
    .filter((operation) => !isListening(operation))
    .map((operation) => {
      // A retryable write has a transaction's number too.
      const transaction = operation.transaction?.timeOpenMicros === undefined ? undefined : operation.transaction;
      const { active, ns = '', lsid, cursor, command, waitingForLock, writeConflicts } = operation;
      const user = operation.effectiveUsers?.[0]?.user ?? '';
      const seconds = active ? Number(operation.secs_running ?? 0) : secondsIn(transaction?.timeInactiveMicros ?? 0);
      const awaited = waitingForLock ? 'a lock' : Number(writeConflicts) > 0 ? 'a write conflict' : undefined;
      return {
        id: idOf(operation),
        owner: ownerOf(user, cluster),
        user,
        host: operation.client?.replace(/:\d+$/, '') ?? '',
        db: ns.split('.')[0] || undefined,
        running: active,
        seconds,
        statement: active ? maskCommand(`${operation.op} ${ns}`, cursor?.originatingCommand ?? command) : undefined,
        state: operation.msg,
        plan: operation.planSummary,
        transaction: transaction && { seconds: secondsIn(transaction.timeOpenMicros), explicit: true },
        tables: [],
        wait: awaited && { for: awaited, seconds, blockers: [] },
        work: {
          statement: active ? `${operation.connectionId}:${operation.opid}` : undefined,
          transaction: transaction && `${lsid?.id}:${transaction.parameters.txnNumber}`,
        },
      };
    });
}

/** One that is idle in a transaction has no operation, so its session is ended. */
export async function killOperation(member: MongoChanger, { id, running }: LiveSession): Promise<void> {
  if (running) return void (await member.change('admin', { killOp: 1, op: Number(id) }));
  const lsid = (await readAll(member)).find((operation) => String(operation.lsid?.id) === id)?.lsid;
  if (lsid) await member.change('admin', { killAllSessionsByPattern: [{ lsid }] });
}

export async function readConnections(reader: MongoReader): Promise<{ open: number; limit: number }> {
  type Status = { connections: { current: number; available: number } };
  const { connections } = await reader.read<Status>('admin', { serverStatus: 1, metrics: 0, wiredTiger: 0 });
  return { open: connections.current, limit: connections.current + connections.available };
}
