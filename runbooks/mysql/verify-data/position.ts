/**
 * Reads one range on the primary and its replicas. Members that are read at the same moment are at different positions,
 * so a match is proof and a mismatch is not. Each way here is dearer than the one before, and settles more.
 */

import type { Checksum, Chunks, Range } from '../../../adapters/mysql/chunks.js';
import { ERRNO, hasErrno, type Reader } from '../../../adapters/mysql/connection.js';
import { awaitApplied, readLogged } from '../../../adapters/mysql/transactions.js';

export interface Reading {
  /** The primary's. */
  sum: Checksum;
  /** The replicas that have another. */
  others: Map<Reader, Checksum>;
}

/** The longest that writers to a locked range wait for the replicas. */
export const LOCK_LIMIT_MS = 2000;
/** If the worker freezes, the server ends the connection, and so the lock. */
const IDLE_SECONDS = 5;

export class Positions {
  constructor(
    readonly primary: Reader,
    /** Waits, without a limit, until the replicas have all that the primary has now. */
    private readonly catchUp: () => Promise<void>,
  ) {}

  async atOnce(chunks: Chunks, range: Range, replicas: Reader[]): Promise<Reading> {
    const [sum, sums] = await Promise.all([chunks.checksum(this.primary, range), this.sumsOf(chunks, range, replicas)]);
    return unlike(sum, sums);
  }

  /** The replicas are read again as soon as they have reached the position at which the primary was. */
  async onceReached(chunks: Chunks, range: Range, { sum, others }: Reading): Promise<Reading> {
    if (others.size === 0) return { sum, others };
    await this.catchUp();
    return unlike(sum, await this.sumsOf(chunks, range, [...others.keys()]));
  }

  /** While the range is locked on the primary, every position that a replica can reach has the same rows in it. */
  async underLock(chunks: Chunks, range: Range, replicas: Reader[]): Promise<Reading | undefined> {
    const { primary } = this;
    await primary.query('SET SESSION innodb_lock_wait_timeout = 1, wait_timeout = ?', [IDLE_SECONDS]);
    await primary.query('START TRANSACTION READ ONLY');
    try {
      const sum = await chunks.checksum(primary, range, { locking: true });
      const position = await readLogged(primary);
      const reached = await Promise.all(replicas.map((replica) => awaitApplied(replica, position, LOCK_LIMIT_MS)));
      return reached.every(Boolean) ? unlike(sum, await this.sumsOf(chunks, range, replicas)) : undefined;
    } catch (error) {
      if (hasErrno(error, ERRNO.lockWaitTimeout, ERRNO.deadlock)) return undefined;
      throw error;
    } finally {
      // It fails if the lock was lost on the way.
      await primary.query('COMMIT');
      await primary.query('SET SESSION wait_timeout = 31536000');
    }
  }

  private sumsOf(chunks: Chunks, range: Range, replicas: Reader[]): Promise<[Reader, Checksum][]> {
    return Promise.all(
      replicas.map(async (replica): Promise<[Reader, Checksum]> => [replica, await chunks.checksum(replica, range)]),
    );
  }
}

const unlike = (sum: Checksum, sums: [Reader, Checksum][]): Reading => ({
  sum,
  others: new Map(sums.filter(([, other]) => other.sum !== sum.sum)),
});
