/**
 * How far an import has come: one row beside the table, changed in the same transaction as the rows that it counts. So
 * whatever dies, and whenever, the two agree.
 */
import { identifier, queryOne, type Value } from '../../../adapters/mysql/connection.js';
import { readTableNames } from '../../../adapters/mysql/databases.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';

export interface Mark {
  /** Every row that begins before this line is in the table. */
  line: number;
  rows: number;
  /** The whole file is. */
  finished: boolean;
}

export class Ledger {
  private readonly name: string;
  private readonly table: Value;

  constructor(
    private readonly db: string,
    run: string,
  ) {
    this.name = `_dbabot_import_${run}`;
    this.table = identifier(db, this.name);
  }

  async create(writer: LockedMember, firstLine: number): Promise<void> {
    const columns = 'id INT PRIMARY KEY, line BIGINT NOT NULL, loaded BIGINT NOT NULL, finished BOOL NOT NULL';
    await writer.change(`CREATE TABLE IF NOT EXISTS ? (${columns}) ENGINE = InnoDB`, [this.table]);
    await writer.change('INSERT IGNORE INTO ? VALUES (1, ?, 0, FALSE)', [this.table, firstLine]);
  }

  async isThere(writer: LockedMember): Promise<boolean> {
    if (!(await readTableNames(writer, this.db)).includes(this.name)) return false;
    return (await writer.query('SELECT 1 FROM ?', [this.table])).length > 0;
  }

  async read(writer: LockedMember): Promise<Mark> {
    const sql = 'SELECT line, loaded, finished FROM ?';
    const { line, loaded, finished } = await queryOne<Record<string, number>>(writer, sql, [this.table]);
    return { line: Number(line), rows: Number(loaded), finished: Boolean(finished) };
  }

  /** Only from where the caller believes it to be, so that no row can be counted, or committed, twice. */
  async advance(lane: LockedMember, from: number, to: number, rows: number): Promise<void> {
    const sql = 'UPDATE ? SET line = ?, loaded = loaded + ? WHERE id = 1 AND line = ?';
    if ((await lane.write(sql, [this.table, to, rows, from])).rows !== 1)
      throw new Error(`Something else has changed ${this.name}.`);
  }

  finish(writer: LockedMember): Promise<void> {
    return writer.change('UPDATE ? SET finished = TRUE WHERE id = 1', [this.table]);
  }

  drop(writer: LockedMember): Promise<void> {
    return writer.change('DROP TABLE IF EXISTS ?', [this.table], 60_000);
  }
}
