/**
 * Loads chunks over several connections at once, but commits them in the file's order. What is in the table is therefore
 * always the file up to some line, and that line is all that has to be remembered.
 */
import { isUtf8 } from 'node:buffer';
import type { Batch } from '../../../adapters/csv/scanner.js';
import { withoutValues } from '../../../adapters/errors.js';
import { ERRNO, hasErrno, ServerError, type Value } from '../../../adapters/mysql/connection.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';
import type { ActionContext } from '../../kit/action.js';
import type { Ledger } from './ledger.js';

/** The rows of the lines from `fromLine` up to `nextLine`. */
export type Chunk = Pick<Batch, 'data' | 'ends' | 'lines' | 'nextLine'> & { fromLine: number };

export class BadLine extends Error {
  constructor(
    readonly line: number,
    problem: string,
  ) {
    super(problem);
  }
}

/** Why a chunk did not go in. One that is `blocked` may go in later as it is. */
interface Complaint {
  text: string;
  blocked?: boolean;
}

/** Disk full, no such table, no privilege, read-only (twice), no LOAD DATA LOCAL. */
const NOT_ABOUT_ROWS = [1114, ERRNO.noSuchTable, ERRNO.tableAccessDenied, 1290, 1836, 3948];

export class Lanes {
  /** Committed by this attempt. */
  rows = 0;
  private readonly window: { chunk: Chunk; committed: Promise<boolean> }[] = [];
  private turn = 0;

  constructor(
    private readonly lanes: LockedMember[],
    private readonly statement: [sql: string, values: Value[]],
    private readonly ledger: Ledger,
    private readonly context: Pick<ActionContext, 'signal' | 'progress'>,
  ) {}

  /** Returns as soon as a lane has taken it. */
  async add(chunk: Chunk): Promise<void> {
    if (this.window.length === this.lanes.length) await this.settleOldest();
    const lane = this.lanes[this.turn++ % this.lanes.length] as LockedMember;
    const committed = this.loadInTurn(lane, chunk, this.window.at(-1)?.committed);
    // It is awaited when its turn comes.
    committed.catch(() => undefined);
    this.window.push({ chunk, committed });
  }

  async drain(): Promise<void> {
    while (this.window.length > 0) await this.settleOldest();
  }

  private async settleOldest(): Promise<void> {
    if (await this.window[0]?.committed) return void this.window.shift();
    // The trouble may only be that lanes were in each other's way, as with a row that refers to one in another chunk.
    const failed = this.window.splice(0);
    for (const { committed } of failed) await committed;
    for (const { chunk } of failed) await this.loadAlone(chunk);
  }

  private async loadInTurn(lane: LockedMember, chunk: Chunk, earlier?: Promise<boolean>): Promise<boolean> {
    if (await this.send(lane, chunk)) return false;
    if ((await earlier) === false) {
      await lane.write('ROLLBACK', []);
      return false;
    }
    await this.commit(lane, chunk);
    return true;
  }

  /** Halves what the server complains of, until one row is left. All that comes before that row is committed. */
  private async loadAlone(chunk: Chunk): Promise<void> {
    const lane = this.lanes[0] as LockedMember;
    for (;;) {
      this.context.signal.throwIfAborted();
      const complaint = await this.send(lane, chunk);
      if (!complaint) return this.commit(lane, chunk);
      if (complaint.blocked)
        this.context.progress({ text: 'another transaction holds a lock on the table', waiting: true });
      else if (chunk.lines.length === 1) throw new BadLine(chunk.lines[0] as number, complaint.text);
      else break;
    }
    for (const half of halvesOf(chunk)) await this.loadAlone(half);
  }

  /** Leaves the transaction open, unless it has a complaint. */
  private async send(lane: LockedMember, { data, lines }: Chunk): Promise<Complaint | undefined> {
    if (!isUtf8(data)) return { text: 'it is not UTF-8. Name the encoding, as in encoding=windows-1252' };
    await lane.write('BEGIN', []);
    let complaint: Complaint;
    try {
      // With LOCAL, what would be an error is a warning, and the row is changed or passed over.
      const { rows, warnings } = await lane.write(...this.statement, data);
      if (warnings === 0 && rows === lines.length) return undefined;
      const [first] = await lane.query<{ Message: string; Code: number }>('SHOW WARNINGS LIMIT 1');
      complaint = { text: first ? `${first.Message} (error ${first.Code})` : 'the server passed it over' };
    } catch (error) {
      if (!(error instanceof ServerError) || hasErrno(error, ...NOT_ABOUT_ROWS)) throw error;
      complaint = { text: error.message, blocked: hasErrno(error, ERRNO.lockWaitTimeout, ERRNO.deadlock) };
    }
    await lane.write('ROLLBACK', []);
    return { ...complaint, text: withoutValues(complaint.text).replace(/ at row \d+/, '') };
  }

  private async commit(lane: LockedMember, { fromLine, nextLine, lines }: Chunk): Promise<void> {
    await this.ledger.advance(lane, fromLine, nextLine, lines.length);
    await lane.write('COMMIT', []);
    this.rows += lines.length;
  }
}

function halvesOf({ data, ends, lines, fromLine, nextLine }: Chunk): Chunk[] {
  const middle = Math.floor(lines.length / 2);
  const [cut, line] = [ends[middle - 1] as number, lines[middle] as number];
  return [
    {
      data: data.subarray(0, cut),
      ends: ends.slice(0, middle),
      lines: lines.slice(0, middle),
      fromLine,
      nextLine: line,
    },
    {
      data: data.subarray(cut),
      ends: ends.slice(middle).map((end) => end - cut),
      lines: lines.slice(middle),
      fromLine: line,
      nextLine,
    },
  ];
}
