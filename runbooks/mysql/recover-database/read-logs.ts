/** The look at the binary logs before the replay, and every reason to refuse that comes of it. */

import type { DumpedTable } from '../../../adapters/backups/contents.js';
import type { Manifest } from '../../../adapters/backups/manifest.js';
import { ConnectionLost, sentenceOf, ToolFailed } from '../../../adapters/errors.js';
import { readLog, type Transaction } from '../../../adapters/mysql/binlog.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { foldsCase } from '../../../adapters/mysql/settings.js';
import { readPurged } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { list } from '../../kit/words.js';
import type { MysqlContext } from '../lib/engine.js';
import { type Chart, chartLogs } from './chart.js';
import { findPrepared } from './xa.js';

export interface Reach {
  db: string;
  table?: string;
  skip: string;
  until?: number;
  /** Whose binary logs are read. */
  source: string;
}

/** `earlier` is what the backup's position includes, but its snapshot lacks. */
export async function surveyLogs(
  reach: Reach,
  backup: { manifest: Manifest; tables?: DumpedTable[] },
  pending: GtidSet,
  context: MysqlContext,
): Promise<Chart & { earlier: GtidSet }> {
  const { db, table, source, until } = reach;
  const [skip, position] = [GtidSet.parse(reach.skip), GtidSet.parse(backup.manifest.position)];
  const draw = (first: Transaction[]): Promise<Chart> =>
    chartLogs(
      readAll(first, position, pending, source, context),
      { db, table, skip, until },
      backup.manifest.databases,
      backup.tables,
    );

  let [chart, earlier] = [await draw([]), [] as Transaction[]];
  if (chart.loneCommits.length > 0) {
    const purged = await readPurged(await context.readers.of(source));
    const ids = chart.loneCommits.map(({ xa }) => xa?.id ?? '');
    earlier = await findPrepared(readAll([], purged, position.minus(purged), source, context), ids);
    chart = await draw(earlier);
  }
  const unknown = [...chart.unknown, ...chart.loneCommits.map((each) => ({ ...each, unknown: 'XA COMMIT' }))];
  if (unknown.length > 0)
    throw new Refused(
      `dbabot cannot tell what ${list(unknown.map(({ gtid, unknown }) => `${gtid} (${unknown} …)`))} did to ${db}. ` +
        'Read the binary log. If it did nothing there, add it to skip=. Otherwise stop before it with until=.',
    );
  if (!skip.isEmpty && chart.skipped.length === 0)
    throw new Refused(
      `No transaction in skip= changes ${db}${until ? ' before until=' : ''}. Look again with ${context.cluster.slashCommand} find-transactions ${context.cluster.name}.`,
    );
  return { ...chart, earlier: GtidSet.parse(earlier.map(({ gtid }) => gtid).join()) };
}

/** `first`, and then the transactions of `wanted`, which follow `after`. */
async function* readAll(
  first: Transaction[],
  after: GtidSet,
  wanted: GtidSet,
  source: string,
  context: MysqlContext,
): AsyncGenerator<Transaction> {
  const { cluster, signal } = context;
  const options = { from: { after }, countsRows: false, foldsCase: await foldsCase(await context.readers.of(source)) };
  const total = wanted.size;
  let read = 0;
  yield* first;
  if (total === 0) return;
  try {
    for await (const transaction of readLog({ cluster, member: source }, options, signal)) {
      if (!wanted.has(transaction.gtid)) continue;
      yield transaction;
      if (++read === total) return;
      if (read % 1000 === 1) context.progress({ text: 'reading the binary logs', fraction: read / total });
    }
  } catch (error) {
    if (error instanceof ConnectionLost || signal.aborted || (error instanceof ToolFailed && !context.resumed))
      throw error;
    throw new Refused(
      `The binary logs of ${source} cannot be read in full, so there may be a gap. ${sentenceOf(error)}`,
    );
  }
  throw new Refused(
    `There is a gap in the binary logs of ${source}: they lack ${count(total - read, 'transaction')} since the backup.`,
  );
}
