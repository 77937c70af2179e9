/** Compares a table with the copy that its triggers keep current. One statement sees both at the same moment. */

import { Chunks, type Range } from '../chunks.js';
import type { Column } from '../columns.js';
import { NO_TIMEOUT, queryOne, quoted, type Reader } from '../connection.js';
import type { TableShape } from '../table-shapes.js';

export interface Pair {
  old: Column;
  copied: Column;
}

export interface Differences {
  rows: number;
  missing: number;
  /** For each pair, the rows in which the copy has another value. */
  changed: number[];
}

const asText = (column: string): string => `CAST(CONVERT(${column} USING utf8mb4) AS BINARY)`;

/** By its bytes, since a collation takes different texts for equal, and so does a comparison with a number. */
function isSame({ old, copied }: Pair): string {
  const both = [`o.${quoted(old.name)}`, `n.${quoted(copied.name)}`];
  if (old.collation === copied.collation && old.collation)
    return both.map((it) => `CAST(${it} AS BINARY)`).join(' <=> ');
  return (old.collation || copied.collation ? both.map(asText) : both).join(' <=> ');
}

/** In the copy's own collation, or its index would not be used. */
function matches({ old, copied: { name, collation } }: Pair): string {
  const value = `o.${quoted(old.name)}`;
  const converted = collation ? `CONVERT(${value} USING ${collation.split('_')[0]}) COLLATE ${collation}` : value;
  return `n.${quoted(name)} = ${converted}`;
}

export class CopyComparison {
  readonly chunks: Chunks;
  private readonly key: Pair[];

  constructor(
    private readonly table: TableShape,
    private readonly copy: string,
    private readonly pairs: Pair[],
  ) {
    this.chunks = new Chunks(table);
    this.key = pairs.filter(({ old }) => table.key?.columns.some(({ name }) => name === old.name));
  }

  async compare(reader: Reader, range: Range): Promise<Differences> {
    const { pairs, key } = this;
    const isThere = `n.${quoted(key[0]?.copied.name ?? '')} IS NOT NULL`;
    const changes = pairs.map((pair, index) => `SUM(${isThere} AND NOT (${isSame(pair)})) AS changed${index}`);
    const own = this.chunks.rowsIn(
      range,
      pairs.map(({ old }) => old.name),
    );
    const row = await queryOne<Record<string, number | null>>(
      reader,
      `SELECT COUNT(*) AS total, SUM(NOT (${isThere})) AS missing, ${changes}
       FROM ${own} o LEFT JOIN ${quoted(this.table.db, this.copy)} n ON ${key.map(matches).join(' AND ')}`,
      [],
      NO_TIMEOUT,
    );
    return {
      rows: Number(row.total),
      missing: Number(row.missing),
      changed: pairs.map((_, index) => Number(row[`changed${index}`])),
    };
  }

  /** How many more rows the copy has. A delete that fires no trigger leaves some. */
  async countSurplus(reader: Reader): Promise<number> {
    const [own, copy] = [this.table.name, this.copy].map(
      (name) => `(SELECT COUNT(*) FROM ${quoted(this.table.db, name)})`,
    );
    return Number((await queryOne<{ more: number }>(reader, `SELECT ${copy} - ${own} AS more`, [], NO_TIMEOUT)).more);
  }
}
