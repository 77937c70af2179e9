/** The table that marks a database as a run's own and unfinished. Its rows say how far the load has come. */

import { identifier, NO_TIMEOUT, type Value } from '../../../../adapters/mysql/connection.js';
import { isEmptyDatabase, readTableNames } from '../../../../adapters/mysql/databases.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { readVariables, setNow } from '../../../../adapters/mysql/settings.js';
import { markerOf } from '../../../kit/backups/names.js';
import type { Ledger } from '../backups/fill.js';
import type { MysqlContext } from '../engine.js';

/** The row that is there while the run has local_infile on, the one of a dump of format 1, and the first piece's. */
const [LOCAL_INFILE, STATEMENTS, FIRST_PIECE] = [0, 1, 2];

export class Marker {
  private readonly table: Value;
  private rows = new Map<number, number>();

  constructor(
    private readonly writer: LockedMember,
    private readonly db: string,
    private readonly context: MysqlContext,
  ) {
    this.table = identifier(db, markerOf(context.run));
  }

  get statementsDone(): number {
    return this.rows.get(STATEMENTS) ?? 0;
  }

  get ledger(): Ledger {
    const sql = 'INSERT INTO ? VALUES (?, ?) ON DUPLICATE KEY UPDATE statements = ?';
    return {
      done: new Map([...this.rows].map(([id, bytes]) => [id - FIRST_PIECE, bytes])),
      note: (lane, piece, bytes) => lane.write(sql, [this.table, piece + FIRST_PIECE, bytes, bytes]),
    };
  }

  async beginOrResume(collation: string): Promise<void> {
    const { writer, db, table } = this;
    if (this.context.resumed) {
      if ((await this.read()) && this.rows.has(STATEMENTS)) return;
      await this.dropIfOurs();
    }
    await writer.change('CREATE DATABASE ? COLLATE ?', [identifier(db), collation]);
    await writer.change('CREATE TABLE ? (id INT PRIMARY KEY, statements BIGINT NOT NULL) ENGINE = InnoDB', [table]);
    await writer.change('INSERT INTO ? VALUES (?, 0)', [table, STATEMENTS]);
  }

  /** One that is empty counts too, since a worker can die between creating it and marking it. */
  async dropIfOurs(): Promise<boolean> {
    const ours = (await this.read()) || (await isEmptyDatabase(this.writer, this.db));
    await this.putLocalInfileBack();
    if (ours) await this.writer.change('DROP DATABASE IF EXISTS ?', [identifier(this.db)], NO_TIMEOUT);
    return ours;
  }

  /** Noted first, so that whoever ends the load knows that it was off. */
  async allowLocalInfile(): Promise<void> {
    if ((await readVariables(this.writer, ['local_infile'])).local_infile === 'ON') return;
    await this.writer.change('INSERT IGNORE INTO ? VALUES (?, 0)', [this.table, LOCAL_INFILE]);
    this.rows.set(LOCAL_INFILE, 0);
    await this.setLocalInfile('ON');
  }

  async putLocalInfileBack(): Promise<void> {
    if (this.rows.has(LOCAL_INFILE)) await this.setLocalInfile('OFF');
  }

  private async setLocalInfile(value: string): Promise<void> {
    const [member] = await this.context.lock(this.writer.member);
    await setNow(member, 'local_infile', value);
  }

  private async read(): Promise<boolean> {
    const isThere = (await readTableNames(this.writer, this.db)).includes(markerOf(this.context.run));
    const rows = isThere ? await this.writer.query<Record<string, number>>('SELECT * FROM ?', [this.table]) : [];
    // The marker of an earlier release has no such column.
    const counted = rows.filter(({ statements }) => statements !== undefined);
    this.rows = new Map(counted.map(({ id, statements }) => [Number(id), Number(statements)]));
    return isThere;
  }
}
