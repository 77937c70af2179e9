import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import type { MysqlContext } from '../engine.js';
import { LANES } from './lock-guard.js';

/** For a long read. The server would go on with it, and keep the table's metadata lock, after its client has left. */
export async function interruptibly<Result>(
  member: string,
  context: MysqlContext,
  read: (lane: LockedMember) => Promise<Result>,
): Promise<Result> {
  const lane = await context.lockData(member, LANES.ddl);
  const drop = (): void => lane.destroy();
  context.signal.throwIfAborted();
  context.signal.addEventListener('abort', drop);
  try {
    return await read(lane);
  } catch (error) {
    // Taking the lock again ends whoever had it.
    if (context.isCancelled()) await context.lockData(member, LANES.ddl);
    context.signal.throwIfAborted();
    throw error;
  } finally {
    context.signal.removeEventListener('abort', drop);
  }
}
