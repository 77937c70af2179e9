/** Reads the binary logs once before any replay, to learn what the replay needs and where it ends. */

import type { DumpedTable } from '../../../adapters/backups/contents.js';
import type { Database } from '../../../adapters/backups/manifest.js';
import type { Transaction } from '../../../adapters/mysql/binlog.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import type { Name } from '../../../adapters/mysql/statement.js';
import { alsoChanged } from '../../../adapters/mysql/statement.js';
import { TableLinks } from './narrow.js';
import { XaPairs } from './xa.js';

export interface Goal {
  db: string;
  table?: string;
  skip: GtidSet;
  /** Nothing that was committed from this time on is applied. */
  until?: number;
}

export interface Chart {
  /** The database itself, and those without which its changes would fail or come out differently. */
  databases: string[];
  /** For the recovery of one table: those that it takes, unless it takes all. */
  tables?: Name[];
  /** What the scratch server must not apply, beside what its table filter keeps out. */
  passedOver: GtidSet;
  /** The first few of those to skip that change one of the databases. */
  skipped: Transaction[];
  /** The first few that are not skipped, and whose effect dbabot cannot tell. */
  unknown: Transaction[];
  /** XA commits that are not skipped, and whose changes were not seen. */
  loneCommits: Transaction[];
  /** Those to skip, with the other half of each XA transaction among them. */
  leftOut: GtidSet;
  last?: Pick<Transaction, 'gtid' | 'at'>;
}

const SKIPPED_SHOWN = 10;

/** A cascade is not in the log, so a parent's rows are needed. So is whatever a view or a statement names. */
export function closureOf(db: string, links: Map<string, Set<string>>): string[] {
  const found = new Set([db]);
  for (const each of found) for (const other of links.get(each) ?? []) found.add(other);
  return [...found];
}

export const linksOf = (databases: Database[]): Map<string, Set<string>> =>
  new Map(databases.map(({ name, parents = [], reads = [] }) => [name, new Set([...parents, ...reads])]));

export async function chartLogs(
  log: AsyncIterable<Transaction>,
  { db, table, skip, until }: Goal,
  backedUp: Database[],
  tables?: DumpedTable[],
): Promise<Chart> {
  const links = linksOf(backedUp);
  const lastIn = new Map<string, { gtid: string; at: number; order: number }>();
  const skippedIn = new Map<string, Transaction[]>();
  /** A table filter does not hold these back. Those about the server itself are under the empty name. */
  const unfiltered = new Map<string, string[]>();
  const add = <Item>(lists: Map<string, Item[]>, name: string, item: Item, most = Number.POSITIVE_INFINITY): void => {
    const items = lists.get(name) ?? [];
    if (items.length < most) items.push(item);
    lists.set(name, items);
  };
  const unknown: Transaction[] = [];
  const [xa, skippedHalves] = [new XaPairs(), [] as string[]];
  const tableLinks = table !== undefined && tables ? new TableLinks(tables) : undefined;
  let order = 0;
  for await (const logged of log) {
    if (until !== undefined && logged.at >= until) break;
    const transaction = xa.join(logged);
    if (!transaction) continue;
    const { gtid, gtids, at, changes, statement } = transaction;
    const joined = typeof statement === 'object' ? alsoChanged(statement).filter((name) => links.has(name)) : [];
    const touched = [...new Set([...changes.map((change) => change.db), ...joined])];
    if (gtids.some((half) => skip.has(half))) {
      skippedHalves.push(...gtids);
      for (const name of transaction.unknown ? [db] : touched) add(skippedIn, name, transaction, SKIPPED_SHOWN);
      continue;
    }
    tableLinks?.see(transaction);
    if (transaction.unknown && unknown.length < SKIPPED_SHOWN) unknown.push(transaction);
    if (statement === 'about-server') add(unfiltered, '', gtid);
    else if (statement?.object === 'program') add(unfiltered, touched[0] ?? '', gtid);
    const needs = typeof statement === 'object' ? [...touched, ...statement.needs] : [];
    for (const name of touched) {
      lastIn.set(name, { gtid, at, order: order++ });
      if (!links.has(name) || needs.length > 0) links.set(name, new Set([...(links.get(name) ?? []), ...needs]));
    }
  }

  const databases = closureOf(db, links).filter((name) => links.has(name));
  const foreign = [...unfiltered].flatMap(([name, gtids]) => (databases.includes(name) ? [] : gtids));
  const leftOut = skip.plus(GtidSet.parse(skippedHalves.join()));
  return {
    databases,
    tables: tableLinks?.closureOf({ db, table }, databases),
    unknown,
    loneCommits: xa.loneCommits.filter(({ gtid }) => !skip.has(gtid)).slice(0, SKIPPED_SHOWN),
    leftOut,
    passedOver: leftOut.plus(GtidSet.parse([...foreign, ...xa.uncommitted].join())),
    skipped: [...new Set(closureOf(db, links).flatMap((name) => skippedIn.get(name) ?? []))].slice(0, SKIPPED_SHOWN),
    last: databases.flatMap((name) => lastIn.get(name) ?? []).sort((a, b) => b.order - a.order)[0],
  };
}
