import { readLog } from '../../../../adapters/mysql/binlog.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { foldsCase } from '../../../../adapters/mysql/settings.js';
import { alsoChanged } from '../../../../adapters/mysql/statement.js';
import type { MysqlContext } from '../engine.js';

const MOST_LISTED = 1000;

/** The GTIDs that may change a database's tables. A swap's own changes, to triggers and to the database, do not count. */
export async function writesBetween(
  from: GtidSet,
  to: GtidSet,
  { primary, db }: { primary: string; db: string },
  context: MysqlContext,
): Promise<string[]> {
  const writes: string[] = [];
  if (from.contains(to)) return writes;
  const options = {
    from: { after: from },
    countsRows: false,
    foldsCase: await foldsCase(await context.readers.of(primary)),
  };
  for await (const { gtid, changes, statement, unknown } of readLog(
    { cluster: context.cluster, member: primary },
    options,
    context.signal,
  )) {
    const isOfTables = typeof statement !== 'object' || statement.object === 'table';
    const changed = [
      ...changes.map((change) => change.db),
      ...(typeof statement === 'object' ? alsoChanged(statement) : []),
    ];
    const mayWrite = unknown !== undefined || (isOfTables && changed.includes(db));
    if (mayWrite && to.has(gtid) && writes.push(gtid) === MOST_LISTED) break;
  }
  return writes;
}
