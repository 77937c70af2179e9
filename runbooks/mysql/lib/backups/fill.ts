/** Creates dumped tables and loads their rows, over several connections. It can go on where an earlier attempt stopped. */

import { buffer } from 'node:stream/consumers';
import { type DumpedTable, type Piece, piecesOf } from '../../../../adapters/backups/contents.js';
import { bytesIn } from '../../../../adapters/backups/manifest.js';
import { withoutValues } from '../../../../adapters/errors.js';
import { onLanes } from '../../../../adapters/lanes.js';
import { ERRNO, hasErrno, quoted, ServerError } from '../../../../adapters/mysql/connection.js';
import { readTableNames } from '../../../../adapters/mysql/databases.js';
import { parentsOf } from '../../../../adapters/mysql/dump/definition.js';
import { loadStatement } from '../../../../adapters/mysql/dump/script.js';
import { type Lane, prepareToLoad, UTC } from '../../../../adapters/mysql/dump/session.js';
import { type Bytes, wholeLines } from '../../../../adapters/streams.js';

/** A replica applies a transaction of this size in a fraction of a second. */
const TRANSACTION_BYTES = 2 * 1024 ** 2;
export const WHOLE = -1;

/** How many bytes of each piece are in, by the piece's number, or `WHOLE`. */
export interface Ledger {
  done: Map<number, number>;
  /** Is called in the transaction that loads them. */
  note(lane: Lane, piece: number, bytes: number): Promise<unknown>;
}

export interface Filling {
  lanes: Lane[];
  tables: DumpedTable[];
  as: string;
  read(piece: Piece, onFraction: (fraction: number) => void): Bytes;
  ledger?: Ledger;
  /** Is awaited before each transaction. */
  pace(fraction: number): unknown;
  signal: AbortSignal;
}

export async function fillTables(filling: Filling): Promise<void> {
  const { lanes, tables, as, signal } = filling;
  await Promise.all(lanes.map((lane) => prepareToLoad(lane).then(() => lane.query(`USE ${quoted(as)}`))));
  const present = new Set(await readTableNames(lanes[0] as Lane, as));
  const missing = tables.filter(({ name }) => !present.has(name));
  const [filler, related] = [new Filler(filling), relatedAmong(tables)];
  const createOn = (creators: Lane[], some: DumpedTable[]): Promise<unknown> =>
    onLanes(creators, some, signal, async (table, lane) => {
      await filling.pace(0);
      await lane.write(table.definition, []);
    });
  try {
    await createOn(
      lanes,
      missing.filter(({ name }) => !related.has(name.toLowerCase())),
    );
    // One at a time, since tables that refer to each other would deadlock.
    await createOn(
      lanes.slice(0, 1),
      missing.filter(({ name }) => related.has(name.toLowerCase())),
    );
    await onLanes(lanes, filler.tasks, signal, (task, lane) => task(lane));
  } catch (error) {
    throw error instanceof ServerError ? new ServerError(withoutValues(error.message), error.errno) : error;
  }
}

/** The names at either end of a foreign key, in lower case. */
const relatedAmong = (tables: DumpedTable[]): Set<string> =>
  new Set(
    tables
      .flatMap((child) => parentsOf(child).flatMap(({ table }) => [child.name, table]))
      .map((name) => name.toLowerCase()),
  );

class Filler {
  private readonly numbers: Map<Piece, number>;
  private readonly totalBytes: number;
  /** Each lane begins in UTC. */
  private readonly zones = new Map<Lane, string>();
  private readBytes = 0;

  constructor(private readonly filling: Filling) {
    const pieces = piecesOf(filling);
    this.numbers = new Map(pieces.map((piece, index) => [piece, index]));
    this.totalBytes = bytesIn(pieces);
    this.readBytes = bytesIn(pieces.filter((piece) => this.doneOf(piece) === WHOLE));
  }

  get tasks(): ((lane: Lane) => Promise<void>)[] {
    return this.filling.tables.flatMap((table) => {
      const left = table.pieces.filter((piece) => this.doneOf(piece) !== WHOLE);
      if (table.transactional) return left.map((piece) => (lane: Lane) => this.load(table, piece, lane));
      return left.length > 0 ? (lane: Lane) => this.loadAfresh(table, lane) : [];
    });
  }

  private doneOf(piece: Piece): number {
    return this.filling.ledger?.done.get(this.numbers.get(piece) as number) ?? 0;
  }

  private async setZone(lane: Lane, zone: string): Promise<void> {
    if ((this.zones.get(lane) ?? UTC) !== zone) await lane.query('SET SESSION time_zone = ?', [zone]);
    this.zones.set(lane, zone);
  }

  private async note(lane: Lane, piece: Piece, bytes: number): Promise<void> {
    await this.filling.ledger?.note(lane, this.numbers.get(piece) as number, bytes);
  }

  private async load(table: DumpedTable, piece: Piece, lane: Lane): Promise<void> {
    for await (const { rows, reached } of this.batchesOf(piece, this.doneOf(piece), lane)) {
      for (let tries = 1; ; tries++) {
        try {
          await lane.write('BEGIN', []);
          await this.send(table, piece, rows, lane);
          await this.note(lane, piece, reached);
          await lane.write('COMMIT', []);
          break;
        } catch (error) {
          if (!hasErrno(error, ERRNO.deadlock) || tries === 10) throw error;
        }
      }
    }
  }

  /** Without transactions, nothing says how much of it an earlier attempt has loaded. */
  private async loadAfresh(table: DumpedTable, lane: Lane): Promise<void> {
    if ((await lane.query(`SELECT 1 FROM ${quoted(table.name)} LIMIT 1`)).length > 0) {
      await lane.write(`DROP TABLE ${quoted(table.name)}`, []);
      await this.setZone(lane, UTC);
      await lane.write(table.definition, []);
    }
    for (const piece of table.pieces)
      for await (const { rows } of this.batchesOf(piece, 0, lane)) await this.send(table, piece, rows, lane);
    for (const piece of table.pieces) await this.note(lane, piece, WHOLE);
  }

  private async send(table: DumpedTable, { kind }: Piece, rows: Buffer, lane: Lane): Promise<void> {
    if (kind === 'statement') await lane.write(rows.toString(), []);
    else if (rows.length > 0) await lane.write(loadStatement(table, 'rows'), [], rows);
  }

  /** The last comes only once the file's checksum has been found right. */
  private async *batchesOf(piece: Piece, from: number, lane: Lane): AsyncGenerator<{ rows: Buffer; reached: number }> {
    await this.setZone(lane, piece.zone);
    let seen = 0;
    const source = this.filling.read(piece, (fraction) => {
      this.readBytes += (fraction - seen) * piece.bytes;
      seen = fraction;
    });
    const pace = (): unknown => this.filling.pace(this.readBytes / this.totalBytes);
    const held: Buffer[] = piece.kind === 'statement' ? [await buffer(source)] : [];
    let [reached, sent] = [0, from];
    for await (const block of piece.kind === 'lines' ? wholeLines(source) : []) {
      if (reached - sent >= TRANSACTION_BYTES) {
        await pace();
        yield { rows: Buffer.concat(held.splice(0)), reached };
        sent = reached;
      }
      if (reached + block.length > from) held.push(block.subarray(Math.max(0, from - reached)));
      reached += block.length;
    }
    await pace();
    yield { rows: Buffer.concat(held), reached: WHOLE };
  }
}
