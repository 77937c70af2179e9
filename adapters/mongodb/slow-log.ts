/** What slow operations cost, from the end of a member's log. The profiler stays off. */

import type { Document } from 'mongodb';
import { type Meter, type StatementCost, sumByStatement } from '../statement-cost.js';
import { CODE, hasCode, type MongoReader } from './connection.js';
import { maskCommand } from './operations.js';

const SLOW_QUERY = 51_803;

interface Log {
  totalLinesWritten: number;
  log: string[];
}

interface Logged
  extends Partial<Record<'docsExamined' | 'nreturned' | 'nModified' | 'ndeleted' | 'ninserted', number>> {
  type: string;
  ns: string;
  appName?: string;
  command?: Document;
  originatingCommand?: Document;
  planSummary?: string;
  durationMillis: number;
}

function costsIn(line: string): StatementCost[] {
  let entry: { id?: number; attr: Logged };
  try {
    entry = JSON.parse(line);
  } catch {
    // The server cuts long lines off.
    return [];
  }
  if (entry.id !== SLOW_QUERY || entry.attr.appName === 'dbabot') return [];
  const {
    type,
    ns,
    command,
    originatingCommand,
    planSummary,
    docsExamined = 0,
    durationMillis,
    ...counts
  } = entry.attr;
  // Each write of a batch has a line of its own, beside that of the batch.
  if (ns.endsWith('.$cmd') || ns === 'local.oplog.rs') return [];
  const { nreturned = 0, nModified = 0, ndeleted = 0, ninserted = 0 } = counts;
  return [
    {
      db: ns.split('.')[0],
      statement: maskCommand(`${type} ${ns}`, originatingCommand ?? command),
      calls: 1,
      ms: durationMillis,
      rowsExamined: docsExamined,
      rowsReturned: nreturned + nModified + ndeleted + ninserted,
      scans: Number(planSummary?.includes('COLLSCAN') ?? false),
    },
  ];
}

export async function startSlowLogMeter(reader: MongoReader): Promise<Meter> {
  const read = (): Promise<Log> => reader.read('admin', { getLog: 'global' });
  const before = await read().catch((error: unknown) => {
    if (!hasCode(error, CODE.unauthorized)) throw error;
    throw new Error(`dbabot may not read the log of ${reader.member}. dbabot doctor prints the grant of getLog.`);
  });
  return async () => {
    const { totalLinesWritten, log } = await read();
    const lost = Number(totalLinesWritten) - Number(before.totalLinesWritten) - log.length;
    return {
      costs: sumByStatement(log.slice(Math.max(0, -lost)).flatMap(costsIn)),
      notes: [
        'MongoDB logs only the operations that take longer than its slowms, by default 100 ms.',
        ...(lost > 0 ? [`${reader.member} wrote more than it keeps, so only its last ${log.length} lines count.`] : []),
      ],
    };
  };
}
