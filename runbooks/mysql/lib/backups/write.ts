/** Writes a server's tables and programs to the backups' storage, with what proves them. */

import type { Catalogue } from '../../../../adapters/backups/catalogue.js';
import { type Contents, type DumpedTable, type Piece, piecesOf } from '../../../../adapters/backups/contents.js';
import type { Database } from '../../../../adapters/backups/manifest.js';
import { onLanes } from '../../../../adapters/lanes.js';
import { readOddities, readSizedTables, type SizedTable } from '../../../../adapters/mysql/databases.js';
import { readDefinition } from '../../../../adapters/mysql/dump/definition.js';
import { readChecksum } from '../../../../adapters/mysql/dump/proof.js';
import { rangesOf } from '../../../../adapters/mysql/dump/ranges.js';
import { RowFormat, toLines } from '../../../../adapters/mysql/dump/rows.js';
import { scriptFor } from '../../../../adapters/mysql/dump/script.js';
import { type Lane, readRaw } from '../../../../adapters/mysql/dump/session.js';
import { readOffset, zoningOf } from '../../../../adapters/mysql/dump/zones.js';
import { listPrograms, readPrograms, type StoredProgram } from '../../../../adapters/mysql/stored-programs.js';
import { type Bytes, bytesOf, inBlocks, peek } from '../../../../adapters/streams.js';
import { dumpMeter, type Taken } from '../../../kit/backups/take.js';
import type { MysqlContext } from '../engine.js';

/** Their rows are in other tables, or on other servers. */
const HOLDS_NO_ROWS = /^(MRG_MYISAM|FEDERATED|BLACKHOLE)$/i;
/** Well within any server's max_allowed_packet. */
const STATEMENT_BYTES = 1024 ** 2;

export interface Writing extends Partial<Pick<Contents, 'differences' | 'unproven'>> {
  /** Each is prepared to read, and sees the same rows. */
  lanes: Lane[];
  databases: Database[];
  /** Only this table, and its triggers. */
  table?: string;
  /** For a physical backup, which has the rows already. */
  withoutRows?: boolean;
  /** Is called when a lane is done with a table. */
  release?(lane: Lane): Promise<unknown>;
  catalogue: Catalogue;
  signal: AbortSignal;
}

interface Planned {
  table: DumpedTable;
  format: RowFormat;
  ranges: string[];
}

export async function writeTables(
  writing: Writing,
  context: MysqlContext,
): Promise<Pick<Taken, 'contents' | 'programs' | 'script' | 'pieces'>> {
  const { lanes, databases, catalogue, signal, differences = [], unproven = [] } = writing;
  const [first, names] = [lanes[0] as Lane, databases.map(({ name }) => name)];
  const listed = (await readSizedTables(first, names)).filter(({ name }) => name === (writing.table ?? name));
  const offset = await readOffset(first, '@@global.time_zone');
  const inTurn = <Item, Result>(items: Item[], work: (item: Item, lane: Lane) => Promise<Result>): Promise<Result[]> =>
    onLanes(lanes, items, signal, async (item, lane) => {
      const result = await work(item, lane);
      await writing.release?.(lane);
      return result;
    });
  context.progress({ text: 'reading the definitions' });
  const planned = await inTurn(listed, (table, lane) => plan(table, offset, writing, lane));

  const writer = new PieceWriter(catalogue, context);
  // A checksum takes one lane for a whole table, so the largest begin first.
  const tasks = planned
    .filter(({ ranges }) => ranges.length > 0)
    .sort((a, b) => b.table.bytes - a.table.bytes)
    .flatMap((each) => [
      async (lane: Lane): Promise<void> => {
        each.table.checksum = await readChecksum(lane, each.table);
      },
      ...(writing.withoutRows ? [] : each.ranges).map((range) => (lane: Lane) => writer.write(each, range, lane)),
    ]);
  await inTurn(tasks, (task, lane) => task(lane));

  const contents: Contents = { tables: planned.map(({ table }) => table), differences, unproven };
  for (const { pieces } of contents.tables)
    pieces.sort((a, b) => a.file.localeCompare(b.file, 'en', { numeric: true }));
  const programs = await programsIn(names, writing.table, first);
  const write = (kind: string, text: string): ReturnType<Catalogue['write']> =>
    catalogue.write(context.run, kind, bytesOf(text));
  return {
    pieces: piecesOf(contents),
    contents: await write('contents.json', JSON.stringify(contents)),
    programs: await write('programs.json', JSON.stringify(programs)),
    script: writing.withoutRows ? undefined : await write('load.sql', scriptFor(databases, contents, programs)),
  };
}

async function plan(sized: SizedTable, offset: number, { withoutRows }: Writing, lane: Lane): Promise<Planned> {
  const { db, name, bytes, engine } = sized;
  const { columns, ...defined } = await readDefinition(lane, sized);
  const format = new RowFormat(sized, columns, zoningOf(defined.definition, columns, offset));
  const transactional = engine === 'InnoDB';
  const whole = HOLDS_NO_ROWS.test(engine) ? [] : ['TRUE'];
  return {
    table: { db, name, ...defined, transactional, bytes, fields: format.fields, pieces: [] },
    format,
    ranges: transactional && !withoutRows ? await rangesOf(lane, sized, { ...defined, columns }) : whole,
  };
}

async function programsIn(databases: string[], table: string | undefined, lane: Lane): Promise<StoredProgram[]> {
  const listed = (await listPrograms(lane, databases)).filter((each) => table === undefined || each.table === table);
  const { brokenViews } = await readOddities(lane);
  return (await readPrograms(lane, listed)).map((program) =>
    program.type === 'VIEW' && brokenViews.includes(`${program.db}.${program.name}`)
      ? { ...program, broken: true }
      : program,
  );
}

class PieceWriter {
  private written = 0;
  private readonly meter: (source: Bytes) => Bytes;

  constructor(
    private readonly catalogue: Catalogue,
    private readonly context: MysqlContext,
  ) {
    this.meter = dumpMeter(context);
  }

  async write({ table, format, ranges }: Planned, range: string, lane: Lane): Promise<void> {
    const waiting = new Map<string, { values: string[]; bytes: number }>();
    const flush = async (least: number): Promise<void> => {
      for (const [zone, { values, bytes }] of waiting)
        if (bytes >= least && waiting.delete(zone))
          await this.store(table, { kind: 'statement', zone }, bytesOf(format.insert(values)));
    };
    async function* lines(): Bytes {
      for await (const rows of readRaw(lane, `${format.select} WHERE ${range}`, format.zone)) {
        const fitting = [];
        for (const row of rows) {
          if (format.fitsLine(row)) fitting.push(row);
          else {
            const [zone, text] = [format.zoneOf(row), format.valuesOf(row)];
            const batch = waiting.get(zone) ?? { values: [], bytes: 0 };
            batch.values.push(text);
            batch.bytes += text.length;
            waiting.set(zone, batch);
            await flush(STATEMENT_BYTES);
          }
        }
        yield toLines(fitting, format.width);
      }
    }
    const { head, whole } = await peek(inBlocks(lines()), 1);
    if (head.length > 0)
      await this.store(table, { kind: 'lines', zone: format.zone }, whole, table.bytes / ranges.length);
    await flush(0);
  }

  private async store(
    table: DumpedTable,
    piece: Pick<Piece, 'kind' | 'zone'>,
    source: Bytes,
    expectedBytes = 0,
  ): Promise<void> {
    const label = `${++this.written}_${table.db}_${table.name}`.replace(/\W/g, '_').slice(0, 100);
    const name = `${label}.${piece.kind === 'lines' ? 'tsv' : 'sql'}`;
    const file = await this.catalogue.write(this.context.run, name, this.meter(source), expectedBytes);
    table.pieces.push({ ...file, ...piece });
  }
}
