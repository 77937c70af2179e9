/** Walks one table in chunks, and narrows each mismatch down to a few rows. */

import { type Bound, Chunks, type Range } from '../../../adapters/mysql/chunks.js';
import type { Reader } from '../../../adapters/mysql/connection.js';
import type { TableShape } from '../../../adapters/mysql/table-shapes.js';
import { MOST_DIFFERENCES, type Tally } from '../../kit/verify-data/tally.js';
import type { Positions, Reading } from './position.js';

const FIRST_ROWS = 1000;
const CHUNK_MS = 100;
/** A mismatch is cut into this many parts, until it has no more rows than this. */
const PARTS = 10;
const MOST_LOCKED_ROWS = 1000;
const TRIES = 4;

export class TableWalk {
  rows = 0;
  private readonly chunks: Chunks;
  private readonly differing = new Map<string, Range[]>();
  private readonly unsettled: Range[] = [];
  private stoppedAt?: Range;
  private findings = 0;

  constructor(
    private readonly shape: TableShape,
    private readonly replicas: Reader[],
    private readonly positions: Positions,
    /** Is awaited before each chunk. */
    private readonly pace: (rows: number) => Promise<void>,
  ) {
    this.chunks = new Chunks(shape);
  }

  async walk(): Promise<void> {
    const { chunks, replicas } = this;
    const { primary } = this.positions;
    if (!(await chunks.nth(primary, {}, FIRST_ROWS))) {
      await this.pace(0);
      const { sum, others } = await this.positions.atOnce(chunks, {}, replicas);
      this.rows = others.size === 0 ? sum.rows : 0;
      if (others.size === 0) return;
    }
    // Rows that are added from now on are not chased.
    const tops = await Promise.all(replicas.map((replica) => chunks.last(replica)));
    const top = await chunks.last(primary);
    for (let [above, size]: [Bound | undefined, number] = [undefined, FIRST_ROWS]; ; ) {
      await this.pace(this.rows);
      const began = performance.now();
      const upTo: Bound | undefined = top && (await chunks.nth(primary, { above, upTo: top }, size));
      const { rows, atOnce } = await this.compare({ above, upTo: upTo ?? top }, replicas, size);
      this.rows += rows;
      if (!upTo || this.stoppedAt) break;
      // The smaller a chunk, the less likely it is to be written to while it is read.
      const factor = atOnce ? Math.min(2, CHUNK_MS / (performance.now() - began)) : 0.25;
      [above, size] = [upTo, Math.max(PARTS ** 2, Math.round(size * factor))];
    }
    for (const [index, upTo] of tops.entries())
      if (top && upTo && String(upTo.literals) !== String(top.literals))
        await this.compare({ above: top, upTo }, replicas.slice(index, index + 1), FIRST_ROWS);
  }

  addTo(tally: Tally): void {
    const [{ chunks, stoppedAt }, table] = [this, `${this.shape.db}.${this.shape.name}`];
    tally.tables += 1;
    tally.rows += this.rows;
    for (const [member, ranges] of this.differing)
      for (const range of ranges) tally.differs(table, member, chunks.describe(range));
    for (const range of this.unsettled) tally.leftOut(`${table}, ${chunks.describe(range)}, which kept changing`);
    if (stoppedAt) tally.leftOut(`${table}, ${chunks.describe(stoppedAt)}, after ${MOST_DIFFERENCES} findings`);
  }

  private async compare(range: Range, replicas: Reader[], size: number): Promise<{ rows: number; atOnce: boolean }> {
    if (this.findings >= MOST_DIFFERENCES) this.stoppedAt ??= { above: range.above };
    if (this.stoppedAt) return { rows: 0, atOnce: true };
    const { chunks, positions } = this;
    const first = await positions.atOnce(chunks, range, replicas);
    const reading = await positions.onceReached(chunks, range, first);
    const [{ rows }, suspects] = [first.sum, [...reading.others.keys()]];
    if (suspects.length > 0) {
      const part = Math.ceil(Math.min(rows, size) / PARTS);
      const parts = Math.min(rows, size) > PARTS ? await this.cut(range, part) : [];
      for (const each of parts) await this.compare(each, suspects, part);
      if (parts.length === 0) await this.settle(range, reading);
    }
    return { rows, atOnce: first.others.size === 0 };
  }

  /** Nothing, for a table without a key. */
  private async cut({ above: first, upTo: last }: Range, rows: number): Promise<Range[]> {
    const parts: Range[] = [];
    for (let above = first; this.chunks.key.length > 0; ) {
      const upTo =
        parts.length < PARTS ? await this.chunks.nth(this.positions.primary, { above, upTo: last }, rows) : undefined;
      parts.push({ above, upTo: upTo ?? last });
      if (!upTo || String(upTo.literals) === String(last?.literals)) break;
      above = upTo;
    }
    return parts;
  }

  /** What cannot be locked differs only if no member's rows have moved in several readings. */
  private async settle(range: Range, first: Reading): Promise<void> {
    const [{ chunks, positions }, states] = [this, new Set<string>()];
    let [reading, certain] = [first, false];
    for (let tries = 0; tries < TRIES && !certain; tries++) {
      const suspects = [...reading.others.keys()];
      const isSmall = this.shape.engine === 'InnoDB' && reading.sum.rows <= MOST_LOCKED_ROWS;
      const locked = isSmall ? await positions.underLock(chunks, range, suspects) : undefined;
      reading = locked ?? (await positions.onceReached(chunks, range, await positions.atOnce(chunks, range, suspects)));
      certain = locked !== undefined || reading.others.size === 0;
      states.add([reading.sum, ...reading.others.values()].map(({ sum }) => sum).join());
    }
    if (reading.others.size === 0) return;
    this.findings += 1;
    if (!certain && states.size > 1) return void this.unsettled.push(range);
    for (const { member } of reading.others.keys()) {
      const ranges = this.differing.get(member) ?? [];
      const before =
        ranges.at(-1)?.upTo && String(ranges.at(-1)?.upTo?.literals) === String(range.above?.literals)
          ? ranges.pop()
          : undefined;
      this.differing.set(member, [...ranges, { above: (before ?? range).above, upTo: range.upTo }]);
    }
  }
}
