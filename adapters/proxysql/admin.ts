/** ProxySQL's admin interface. It speaks MySQL's protocol, but what answers is SQLite, a statement at a time. */

import type { Statement } from '../cluster.js';
import { messageOf } from '../errors.js';
import { Connection } from '../mysql/connection.js';
import type { Proxysql } from './proxysql.js';

export type Cell = string | number | null;

/** SQLite knows no backslash, which the driver would escape with. */
export const literal = (value: Cell): string =>
  typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value ?? 'NULL');

/** It answers from memory, and writes may be waiting for it. */
const PATIENCE_MS = 3000;

export class Admin {
  private constructor(
    readonly name: string,
    private readonly connection: Connection,
    private readonly log?: (statement: Statement) => void,
  ) {}

  static async open(proxysql: Proxysql, name: string, log?: (statement: Statement) => void): Promise<Admin> {
    const { address } = proxysql.admins.find((admin) => admin.name === name) ?? {};
    if (!address) throw new Error(`${name} is not a proxy of this cluster in this worker's config.`);
    return new Admin(name, await Connection.logIn(address, proxysql, name, { patienceMs: PATIENCE_MS }), log);
  }

  static async use<Result>(proxysql: Proxysql, name: string, work: (admin: Admin) => Promise<Result>): Promise<Result> {
    const admin = await Admin.open(proxysql, name);
    return work(admin).finally(() => admin.close());
  }

  get isOpen(): boolean {
    return this.connection.isOpen;
  }

  /** Every value comes as text. */
  query<Column extends string>(sql: string): Promise<Record<Column, string | null>[]> {
    return this.connection.query(sql);
  }

  /** Returns the number of rows that it changed. Only a change of routing is `logged`, and not the lock around it. */
  async change(sql: string, { logged = true } = {}): Promise<number> {
    const statement: Statement = { member: this.name, sql, at: new Date().toISOString() };
    if (logged) this.log?.(statement);
    try {
      return ((await this.connection.query(sql)) as unknown as { affectedRows: number }).affectedRows;
    } catch (error) {
      statement.error = messageOf(error);
      throw error;
    }
  }

  close(): void {
    this.connection.close();
  }
}
