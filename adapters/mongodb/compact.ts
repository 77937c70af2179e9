import { isOlder } from '../version.js';
import type { MongoChanger, MongoReader } from './connection.js';
import type { Namespace } from './storage.js';

export const compactsTimeSeries = (version: string): boolean => !isOlder(version, '7.0.0');

/** Never with `force`, so a member that has become the primary refuses. Never with `dryRun`, which 7.0 ignores. */
export function compact(member: MongoChanger, version: string, target: Namespace, comment: string): Promise<unknown> {
  // From 8.0 on, the server would otherwise pass over anything under 20 MB.
  const options = isOlder(version, '8.0.0') ? {} : { freeSpaceTargetMB: 1 };
  return member.change(target.db, { compact: target.collection, ...options, comment }, Number.POSITIVE_INFINITY);
}

export interface RunningCompact {
  opid: number;
  comment?: unknown;
  target: Namespace;
}

export async function readRunningCompacts(reader: MongoReader): Promise<RunningCompact[]> {
  const operations = await reader.readAll<{
    opid: number;
    command: { compact: string; $db: string; comment?: unknown };
  }>('admin', {
    aggregate: 1,
    pipeline: [{ $currentOp: { allUsers: true } }, { $match: { 'command.compact': { $exists: true } } }],
  });
  return operations.map(({ opid, command }) => ({
    opid,
    comment: command.comment,
    target: { db: command.$db, collection: command.compact },
  }));
}

export const killOperation = (member: MongoChanger, opid: number): Promise<unknown> =>
  member.change('admin', { killOp: 1, op: opid });

/** How often anyone has asked the member to end an operation or a session. */
export async function countKills(reader: MongoReader): Promise<number> {
  const { metrics } = await reader.read<{ metrics: { commands: Record<string, { total?: number }> } }>('admin', {
    serverStatus: 1,
  });
  const names = ['killOp', 'killSessions', 'killAllSessions', 'killAllSessionsByPattern'];
  return names.reduce((sum, name) => sum + Number(metrics.commands[name]?.total ?? 0), 0);
}
