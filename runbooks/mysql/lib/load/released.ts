/** Loads a database from a backup of format 1, through the mysql program. */

import { randomUUID } from 'node:crypto';
import { ConnectionLost } from '../../../../adapters/errors.js';
import { queryOne } from '../../../../adapters/mysql/connection.js';
import { load } from '../../../../adapters/mysql/dump/released.js';
import { tablesOf } from '../../../../adapters/mysql/dump/released-filter.js';
import { dataLock, type LockedMember } from '../../../../adapters/mysql/member-locks.js';
import type { Bytes } from '../../../../adapters/streams.js';
import { markerOf, type Target } from '../../../kit/backups/names.js';
import { pollUntil } from '../../../kit/wait.js';
import type { MysqlContext } from '../engine.js';
import { withCheckpoints } from './released-checkpoints.js';

const LOADER_LANE = 1;
const LOCK_WAIT_SECONDS = 10;

/** The program holds a lane's lock as a connection would, so taking that lane ends an earlier attempt's. */
export async function loadReleased(
  dump: Bytes,
  { db, as }: Target,
  done: number,
  writer: LockedMember,
  context: MysqlContext,
): Promise<void> {
  const loader = await context.lockData(writer.member, LOADER_LANE);
  await loader.query('DO RELEASE_ALL_LOCKS()');
  loader.destroy();
  const statements = fenced(withCheckpoints(tablesOf(dump, [db]), markerOf(context.run), done), writer, context);
  await load({ cluster: context.cluster, member: writer.member }, as, statements, context.signal);
}

/** Nothing follows until the program has that lock, and this attempt is known to be current after that. */
async function* fenced(statements: Bytes, writer: LockedMember, context: MysqlContext): Bytes {
  const [lane, own] = [dataLock(LOADER_LANE), randomUUID()];
  yield Buffer.from(`DO GET_LOCK('${own}', 0), GET_LOCK('${lane}', ${LOCK_WAIT_SECONDS});\n`);
  const holds = async (): Promise<boolean> =>
    (await queryOne<{ same: number }>(writer, 'SELECT IS_USED_LOCK(?) = IS_USED_LOCK(?) AS same', [own, lane])).same ===
    1;
  if (!(await pollUntil(holds, 2000 * LOCK_WAIT_SECONDS, context.signal)))
    throw new ConnectionLost(`The mysql program did not get dbabot's lock on ${writer.member}.`);
  await context.confirmCurrent();
  yield* statements;
}
