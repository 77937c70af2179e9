import { type AuditRow, FIRST_PREVIOUS_HASH, hashRow } from './record.js';

export type Head = Pick<AuditRow, 'seq' | 'hash'>;

export interface Verification {
  intact: boolean;
  /** How many records were found sound. */
  records: number;
  head: string;
  problem?: string;
}

/** Checks records in their order, against each other and against heads that were kept elsewhere. */
export class ChainCheck {
  private records = 0;
  private first?: number;
  private last?: Head;
  private readonly unmet: Map<number, string[]>;

  /** `whole` is for a trail, which begins with record 1, as opposed to an export. */
  constructor(
    heads: Head[],
    private readonly whole: boolean,
  ) {
    this.unmet = new Map(heads.map(({ seq }) => [seq, heads.filter((it) => it.seq === seq).map(({ hash }) => hash)]));
  }

  /** Returns what is wrong with the record. With `gapAllowed`, records before it may have been filtered out. */
  add(row: AuditRow, gapAllowed = false): string | undefined {
    const before = this.last ?? (this.whole || row.seq === 1 ? { seq: 0, hash: FIRST_PREVIOUS_HASH } : undefined);
    const adjacent = before && row.seq === before.seq + 1;
    if (before && !adjacent && !(gapAllowed && row.seq > before.seq))
      return this.whole || row.seq > before.seq
        ? `Record ${before.seq + 1} is missing.`
        : `Record ${row.seq} is out of order.`;
    if (row.hash !== hashRow(row)) return `Record ${row.seq} was changed after it was written.`;
    if (adjacent && row.previous_hash !== before.hash) return `Record ${row.seq} does not follow the record before it.`;
    if (this.unmet.get(row.seq)?.some((hash) => hash !== row.hash))
      return `Record ${row.seq} is not the one that the receipt shows, so it or an earlier one was rewritten.`;
    this.unmet.delete(row.seq);
    this.records += 1;
    this.first ??= row.seq;
    this.last = { seq: row.seq, hash: row.hash };
    return undefined;
  }

  /** The first and the last record that were found sound. */
  get range(): { first?: number; last?: number } {
    return { first: this.first, last: this.last?.seq };
  }

  finish(found?: string): Verification {
    const problem = found ?? this.describeUnmet();
    return {
      intact: !problem,
      records: this.records,
      head: this.last?.hash ?? FIRST_PREVIOUS_HASH,
      ...(problem && { problem }),
    };
  }

  private describeUnmet(): string | undefined {
    const [seq] = this.unmet.keys();
    if (seq === undefined) return undefined;
    return this.whole
      ? `It ends at record ${this.last?.seq ?? 0}, but a receipt shows record ${seq}, so its end was cut off.`
      : `A receipt shows record ${seq}, which is not in it.`;
  }
}
