/** A table's columns, as far as loading text into them goes. */
import type { Reader } from './connection.js';

export interface Column {
  name: string;
  /** Such as `decimal`. */
  type: string;
  /** Such as `decimal(8,2) unsigned`. */
  declared: string;
  /** The digits that it keeps after the point, if that is limited. */
  scale: number | null;
  collation: string | null;
  nullable: boolean;
  /** It gets a value by itself when it is left out. */
  optional: boolean;
  counts: boolean;
  generated: boolean;
  virtual: boolean;
  invisible: boolean;
}

export type ColumnRow = Record<string, string | number | null>;

export const COLUMN_FACTS = `column_name AS name, data_type AS type, column_type AS declared, is_nullable AS nullable,
  extra AS extra, collation_name AS collation, COALESCE(datetime_precision, numeric_scale) AS scale,
  column_default IS NOT NULL AS defaulted`;

export async function readColumns(reader: Reader, db: string, table: string): Promise<Column[]> {
  const sql = `SELECT ${COLUMN_FACTS} FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`;
  return (await reader.query<ColumnRow>(sql, [db, table])).map(toColumn);
}

export function toColumn({ name, type, declared, scale, collation, nullable, extra, defaulted }: ColumnRow): Column {
  const has = (pattern: RegExp): boolean => pattern.test(String(extra));
  const [counts, generated] = [has(/auto_increment/), has(/(VIRTUAL|STORED) GENERATED/)];
  return {
    name: String(name),
    type: String(type),
    declared: String(declared),
    scale: scale === null ? null : Number(scale),
    collation: collation === null ? null : String(collation),
    nullable: nullable === 'YES',
    optional: nullable === 'YES' || Boolean(defaulted) || counts || generated,
    counts,
    generated,
    virtual: has(/VIRTUAL GENERATED/),
    invisible: has(/INVISIBLE/),
  };
}

/** Nothing for a view, or for what does not exist. */
export async function readEngine(reader: Reader, db: string, table: string): Promise<string | undefined> {
  const [row] = await reader.query<{ engine: string | null }>(
    'SELECT engine AS engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?',
    [db, table],
  );
  return row?.engine ?? undefined;
}
