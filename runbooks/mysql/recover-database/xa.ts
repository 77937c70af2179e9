/** A two-phase XA transaction is two in the log: its changes when it is prepared, and later its end. */

import type { Transaction } from '../../../adapters/mysql/binlog.js';

export class XaPairs {
  /** The ends whose other half was not seen, since it came before the backup. A snapshot does not hold that half. */
  readonly loneCommits: Transaction[] = [];
  private readonly prepared = new Map<string, Transaction>();
  private readonly rolledBack: string[] = [];

  /** Those that must not be applied, since they were not committed. */
  get uncommitted(): string[] {
    return [...this.rolledBack, ...[...this.prepared.values()].map(({ gtid }) => gtid)];
  }

  /** Gives a commit the changes that it commits, and holds the rest back. `gtids` are those of both halves. */
  join(transaction: Transaction): (Transaction & { gtids: string[] }) | undefined {
    const { gtid, at, xa } = transaction;
    if (!xa) return { ...transaction, gtids: [gtid] };
    if (xa.phase === 'prepare') return void this.prepared.set(xa.id, transaction);
    const first = this.prepared.get(xa.id);
    this.prepared.delete(xa.id);
    if (xa.phase === 'rollback') this.rolledBack.push(gtid, ...(first ? [first.gtid] : []));
    else if (first) return { ...first, gtid, at, gtids: [first.gtid, gtid] };
    else this.loneCommits.push(transaction);
    return undefined;
  }
}

/** The transactions that were still prepared at the end of `log`, of those with these IDs. */
export async function findPrepared(log: AsyncIterable<Transaction>, ids: string[]): Promise<Transaction[]> {
  const found = new Map<string, Transaction>();
  for await (const transaction of log) {
    const { xa } = transaction;
    if (!xa || !ids.includes(xa.id)) continue;
    if (xa.phase === 'prepare') found.set(xa.id, transaction);
    else found.delete(xa.id);
  }
  return [...found.values()];
}
