/** Whether a replica's rows are as they were before a transaction, or as they are after it. */

import { printLog } from '../../../adapters/mysql/binlog.js';
import { holding, type Image, parseRows, type RowChange, Unprovable } from '../../../adapters/mysql/binlog-rows.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Column } from '../../../adapters/mysql/columns.js';
import { quoted, type Reader } from '../../../adapters/mysql/connection.js';
import { readCascades } from '../../../adapters/mysql/databases.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readShapes, type TableShape } from '../../../adapters/mysql/table-shapes.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import { some } from '../../kit/words.js';
import { withDataReaders } from '../lib/data-account.js';

const MOST_ROWS = 1000;

export interface Failed {
  member: string;
  primary: string;
  gtid: string;
}

/** `applicable`: someone has mended the rows, so the transaction would go through now. */
export type Proof = { verdict: 'applied' | 'applicable'; rows: number } | { verdict: 'unproven'; why: string };

/** One key's row, before the transaction first touched it and after it last did. Absent where there is none. */
interface Fate {
  shape: TableShape;
  key: Image;
  before?: Image;
  after?: Image;
}

export function proveRows(
  { member, primary, gtid }: Failed,
  cluster: MysqlCluster,
  signal: AbortSignal,
): Promise<Proof> {
  return withDataReaders(cluster, async (readers): Promise<Proof> => {
    const after = (await readExecuted(await readers.of(primary))).minus(GtidSet.parse(gtid));
    const changes = await parseRows(
      printLog({ cluster, member: primary }, { from: { after }, countsRows: true }, signal),
      gtid,
      MOST_ROWS,
    );
    if (changes.length === 0) throw new Unprovable('it has no rows to compare');
    const reader = await readers.of(member);
    await reader.query("SET SESSION time_zone = '+00:00'");
    const fates = fatesOf(changes, await shapesOf(changes, reader));
    const differing = async (when: 'before' | 'after'): Promise<Fate[]> => {
      const found: Fate[] = [];
      for (const fate of fates) if (!(await isAs(reader, fate, fate[when]))) found.push(fate);
      return found;
    };
    const unlike = await differing('after');
    if (unlike.length === 0) return { verdict: 'applied', rows: fates.length };
    if ((await differing('before')).length === 0) return { verdict: 'applicable', rows: fates.length };
    throw new Unprovable(
      `${unlike.length} of its ${count(fates.length, 'row')} would differ from the primary's: ${some(unlike.map(describeKey), 3)}`,
    );
  }).catch((error: unknown) => {
    if (error instanceof Unprovable) return { verdict: 'unproven', why: error.message };
    throw error;
  });
}

async function shapesOf(changes: RowChange[], reader: Reader): Promise<TableShape[]> {
  const [cascades, shapes] = [await readCascades(reader), [] as TableShape[]];
  for (const { db, table, before } of changes) {
    // The log does not show what a cascade did, so nothing says that it happened here.
    if (before && cascades.some((parent) => parent.db === db && parent.table === table))
      throw new Unprovable(`a change of ${db}.${table} cascades to other tables`);
    if (shapes.some((shape) => shape.db === db && shape.name === table)) continue;
    const [shape] = await readShapes(reader, db, table);
    if (!shape?.key) throw new Unprovable(`${db}.${table} ${shape ? 'has no key to find its rows by' : 'is missing'}`);
    shapes.push(shape);
  }
  return shapes;
}

function fatesOf(changes: RowChange[], shapes: TableShape[]): Fate[] {
  const fates = new Map<string, Fate>();
  for (const { db, table, before, after } of changes) {
    const shape = shapes.find((each) => each.db === db && each.name === table) as TableShape;
    const positions = shape.key?.columns.map((column) => shape.columns.indexOf(column)) ?? [];
    function fateOf(image: Image, atFirst?: Image): Fate {
      if (!positions.every((position) => image.has(position)) || Math.max(...image.keys()) >= shape.columns.length)
        throw new Unprovable(`${db}.${table} has other columns here than in the log`);
      const key: Image = new Map(positions.map((position) => [position, image.get(position) as string]));
      const name = JSON.stringify([db, table, ...key]);
      if (!fates.has(name)) fates.set(name, { shape, key, before: atFirst });
      return fates.get(name) as Fate;
    }
    const old = before && fateOf(before, before);
    // With binlog_row_image=MINIMAL, an image has only what finds the row or what has changed.
    const row = after && new Map([...(old?.after ?? []), ...(before ?? []), ...after]);
    if (old) old.after = undefined;
    if (row) fateOf(row).after = row;
  }
  return [...fates.values()];
}

async function isAs(reader: Reader, { shape, key }: Fate, image?: Image): Promise<boolean> {
  const conditions = (values: Image, exactly: boolean): string =>
    [...values]
      .map(([position, value]): [Column, string] => [shape.columns[position] as Column, value])
      .flatMap(([column, value]) => (column.virtual && exactly ? [] : holding(column, value, exactly)))
      .join(' AND ') || 'TRUE';
  const [row] = await reader.query<{ same: number }>(
    `SELECT ${conditions(image ?? new Map(), true)} AS same FROM ${quoted(shape.db, shape.name)} WHERE ${conditions(key, false)}`,
  );
  return image ? row?.same === 1 : row === undefined;
}

const describeKey = ({ shape, key }: Fate): string =>
  `${shape.db}.${shape.name} (${Buffer.from([...key.values()].join(', '), 'latin1')
    .toString()
    .slice(0, 100)})`;
