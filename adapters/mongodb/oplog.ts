/** Places in a member's oplog, as seconds:increment. */

import type { Timestamp } from 'mongodb';
import type { MongoReader } from './connection.js';
import { parseCommandText } from './connection.js';

export interface OplogEntry {
  position: string;
  /** In epoch milliseconds. */
  at: number;
}

/** In Extended JSON. */
export function timestampOf(position: string): object {
  const [t, i] = position.split(':').map(Number);
  return { $timestamp: { t, i } };
}

async function findEntry(reader: MongoReader, filter: object, order: 1 | -1): Promise<OplogEntry | undefined> {
  const query = { find: 'oplog.rs', filter, projection: { ts: 1, wall: 1 }, sort: { $natural: order }, limit: 1 };
  const [entry] = await reader.readAll<{ ts: Timestamp; wall: Date }>(
    'local',
    await parseCommandText(JSON.stringify(query)),
  );
  return entry && { position: `${entry.ts.t}:${entry.ts.i}`, at: entry.wall.getTime() };
}

/** If it has this entry, it has all that came after it. */
export const hasEntry = async (reader: MongoReader, position: string): Promise<boolean> =>
  (await findEntry(reader, { ts: timestampOf(position) }, 1)) !== undefined;

/** When the entry that follows this one was written, if the oplog has both. */
export async function writtenAfter(reader: MongoReader, ts: Timestamp, maxTimeMS: number): Promise<Date | undefined> {
  const query = { find: 'oplog.rs', filter: { ts: { $gte: ts } }, projection: { ts: 1, wall: 1 }, limit: 2, maxTimeMS };
  const [entry, next] = await reader.readAll<{ ts: Timestamp; wall: Date }>('local', query);
  return entry?.ts.equals(ts) ? next?.wall : undefined;
}

/** The last entry before any that was written at or after `until`. */
export async function lastEntryBefore(reader: MongoReader, until: number): Promise<OplogEntry | undefined> {
  // An entry's position is never behind its clock, and only the position has an index.
  const from = timestampOf(`${Math.floor(until / 1000) - 1}:0`);
  const first = await findEntry(reader, { ts: { $gte: from }, wall: { $gte: { $date: new Date(until) } } }, 1);
  return findEntry(reader, first ? { ts: { $lt: timestampOf(first.position) } } : {}, -1);
}
