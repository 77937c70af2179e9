/** Which tables a recovery of one table has to rebuild. The others cost neither loading nor replay. */

import type { DumpedTable } from '../../../adapters/backups/contents.js';
import type { Transaction } from '../../../adapters/mysql/binlog.js';
import { parentsOf } from '../../../adapters/mysql/dump/definition.js';
import { isWrite, type Name } from '../../../adapters/mysql/statement.js';

const keyOf = ({ db, table }: Name): string => JSON.stringify([db, table]);

export class TableLinks {
  /** By each table that is known, what it may need. */
  private readonly links = new Map<string, Set<string>>();
  /** The databases in which a statement did something that cannot be put down to tables. */
  private readonly opaque = new Set<string>();

  constructor(backedUp: DumpedTable[]) {
    for (const table of backedUp) this.link({ db: table.db, table: table.name }, parentsOf(table));
  }

  see({ changes, statement }: Transaction): void {
    const meaning = typeof statement === 'object' ? statement : undefined;
    if (meaning?.object === 'program') return;
    if (meaning && (meaning.object === 'database' || isWrite(meaning)))
      for (const db of [...changes.map((change) => change.db), ...meaning.needs]) this.opaque.add(db);
    // Any name in a statement may be a table that it renames, copies or refers to.
    const databases = meaning ? new Set([...changes.map(({ db }) => db), ...meaning.needs]) : [];
    const named = [...databases].flatMap((db) => meaning?.names.map((table) => ({ db, table })) ?? []);
    for (const change of changes) this.link(change, named);
  }

  /** Nothing, if it takes all of these databases. */
  closureOf(wanted: Name, databases: string[]): Name[] | undefined {
    if (databases.some((db) => this.opaque.has(db))) return undefined;
    const found = new Set([keyOf(wanted)]);
    for (const key of found) for (const other of this.links.get(key) ?? []) if (this.links.has(other)) found.add(other);
    return [...found].map((key) => JSON.parse(key) as [string, string]).map(([db, table]) => ({ db, table }));
  }

  private link(from: Name, to: Name[]): void {
    const links = this.links.get(keyOf(from)) ?? new Set();
    for (const name of to) links.add(keyOf(name));
    this.links.set(keyOf(from), links);
  }
}
