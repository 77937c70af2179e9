import { z } from 'zod';
import { sentenceOf } from '../../adapters/errors.js';
import {
  type Change,
  describeChanges,
  describeTransaction,
  listLogs,
  readLog,
  readTransactions,
  type Transaction,
} from '../../adapters/mysql/binlog.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { foldsCase } from '../../adapters/mysql/settings.js';
import { KINDS } from '../../adapters/mysql/statement.js';
import { count, formatDuration, formatTime } from '../../adapters/units.js';
import { ofEngine } from '../kit/cluster.js';
import { defineLookup } from '../kit/define.js';
import { param, type ValuesOf } from '../kit/parameters.js';
import type { Item, Listing } from '../kit/runbook.js';
import { linesIn, namesOf } from '../kit/words.js';
import { readMembers, readSet } from '../mysql/lib/set/read.js';

const DEFAULT_LIMIT = 20;
const DEFAULT_REACH_MS = 86_400_000;
/** Someone is waiting for the answer. */
const LONGEST_SEARCH_MS = 75_000;

const params = {
  gtid: param
    .custom(
      { kind: 'name', description: 'Only these, as a GTID set, of any age and on whichever member has them.' },
      'a GTID set such as uuid:41-43',
      parseGtids,
    )
    .optional(),
  db: param.string('Only changes to this database.').optional(),
  table: param.string('Only changes to this table, with or without its database.').optional(),
  kind: param
    .custom(
      { kind: 'name', description: `Only these, separated by commas: ${KINDS.join(', ')}.` },
      `one or more of ${KINDS.join(', ')}`,
      (text) =>
        z
          .array(z.enum(KINDS))
          .min(1)
          .safeParse(text.toLowerCase().match(/[^\s,]+/g)).data,
    )
    .optional(),
  since: param.time('The earliest commit. Default: a day before until=.').optional(),
  until: param.time('Only commits before this. Default: now.').optional(),
  'min-rows': param
    .integer('Only changes of at least so many rows. DROP, TRUNCATE and the like always count.', { min: 1, max: 1e12 })
    .optional(),
  member: param.member("Whose logs to read. Default: the primary's.").optional(),
  limit: param.integer(`How many to list. Default: ${DEFAULT_LIMIT}.`, { min: 1, max: 100 }).optional(),
};

function parseGtids(text: string): GtidSet | undefined {
  try {
    const set = GtidSet.parse(text);
    return set.isEmpty ? undefined : set;
  } catch {
    return undefined;
  }
}

type Search = ValuesOf<typeof params>;

export const findTransactions = defineLookup({
  name: 'find-transactions',
  engine: 'mysql',
  summary: 'Search its binary logs. It shows GTIDs, times, tables and row counts, and never rows.',
  example: 'db=shop kind=delete,drop since=2h',
  params,
  refine: ({ since = 0, until = Number.POSITIVE_INFINITY }, refuse) =>
    since < until ? undefined : refuse('since', 'a time before until='),
  look: (search, cluster) =>
    search.gtid
      ? lookUpGtids(search.gtid, search, ofEngine('mysql', cluster))
      : look(search, ofEngine('mysql', cluster)),
});

const isNamed = (wanted: string | undefined, ...names: (string | undefined)[]): boolean =>
  wanted === undefined || names.some((name) => name?.toLowerCase() === wanted.toLowerCase());

/** Imports and restores keep their progress in such tables. Leaving out a change to one recovers nothing. */
const isBookkeeping = (table?: string): boolean => table?.startsWith('_dbabot_') ?? false;

const matches = (search: Search, { db, table, kind, rows = Number.POSITIVE_INFINITY }: Change): boolean =>
  isNamed(search.db, db) &&
  (search.table !== undefined || !isBookkeeping(table)) &&
  // Dropping a database drops every table in it.
  (isNamed(search.table, table, `${db}.${table}`) || (table === undefined && kind === 'drop')) &&
  (search.kind?.includes(kind) ?? true) &&
  rows >= (search['min-rows'] ?? 0);

async function look(search: Search, cluster: MysqlCluster): Promise<Listing> {
  const {
    until = Number.POSITIVE_INFINITY,
    since = Math.min(until, Date.now()) - DEFAULT_REACH_MS,
    limit = DEFAULT_LIMIT,
  } = search;
  const { member, files, folds } = await Readers.use(cluster, async (readers) => {
    const name = search.member ?? (await readSet(readers)).primary?.name;
    if (!name) throw new Error(`${cluster.name} has no single primary. Say whose logs to read with member=.`);
    const reader = await readers.of(name);
    return { member: name, files: await listLogs(reader), folds: await foldsCase(reader) };
  });

  const signal = AbortSignal.timeout(LONGEST_SEARCH_MS);
  const found: Transaction[] = [];
  /** Everything from this time on has been read. */
  let reached = Number.POSITIVE_INFINITY;
  // The newest file first, since that is where a recent mistake is.
  for (const file of files.toReversed()) {
    const inFile: Transaction[] = [];
    let first = reached;
    try {
      for await (const each of readLog(
        { cluster, member },
        { from: { file }, countsRows: true, foldsCase: folds },
        signal,
      )) {
        first = Math.min(first, each.at);
        if (each.at >= until) break;
        if (each.at >= since && each.changes.some((change) => matches(search, change)) && inFile.push(each) > limit + 1)
          inFile.shift();
      }
      reached = first;
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    found.push(...inFile.toReversed());
    if (signal.aborted || found.length > limit || reached < since) break;
  }

  const shown = found.slice(0, limit);
  const [newest, oldest] = [shown[0], shown.at(-1)];
  const db = newest?.changes.find((change) => matches(search, change))?.db;
  const time = (at: number): string => formatTime(at, { milliseconds: true });
  const notes = [
    found.length > limit && oldest
      ? `There are older ones. Narrow the search, or go on with until="${time(oldest.at)}".`
      : !signal.aborted &&
        `${count(shown.length, 'transaction')} found in the logs of ${member}, since ${formatTime(since)}.`,
    signal.aborted &&
      `The search stopped after ${formatDuration(LONGEST_SEARCH_MS)}, so it is not complete${reached < until ? ` before ${time(reached)}` : ''}.`,
    !signal.aborted &&
      found.length <= limit &&
      reached >= since &&
      Number.isFinite(reached) &&
      `The logs begin at ${formatTime(reached)}.`,
    newest &&
      `To rebuild ${db} without the first of these: ${cluster.slashCommand} recover-database ${cluster.name} db=${db} skip=${newest.gtid}`,
  ];
  return {
    title: `Transactions in ${cluster.name}`,
    items: shown.map(({ gtid, at, changes }) => {
      const ordered = changes
        .filter((change) => !isBookkeeping(change.table) || matches(search, change))
        .toSorted((a, b) => Number(matches(search, b)) - Number(matches(search, a)))
        .slice(0, 50);
      return {
        key: gtid,
        text: `${time(at)} · ${describeChanges(ordered)}`,
        data: { gtid, at: new Date(at).toISOString(), changes: ordered },
      };
    }),
    notes: notes.filter((note) => typeof note === 'string'),
  };
}

/** An errant transaction is on one replica alone, so each member is asked for what the earlier ones did not have. */
async function lookUpGtids(wanted: GtidSet, search: Search, cluster: MysqlCluster): Promise<Listing> {
  const { member: only, limit = DEFAULT_LIMIT, since = 0, until = Number.POSITIVE_INFINITY } = search;
  const isFiltered = (search.db ?? search.table ?? search.kind ?? search['min-rows']) !== undefined;
  const [items, signal] = [[] as Item[], AbortSignal.timeout(LONGEST_SEARCH_MS)];
  let left = wanted;
  const { members, unreadable } = await Readers.use(cluster, async (readers) => {
    const all = await readMembers(readers, {
      without: only ? namesOf(cluster.members).filter((name) => name !== only) : [],
    });
    for (const { name: member, executed, purged } of all.members.toSorted(
      (a, b) => Number(b.writable) - Number(a.writable),
    )) {
      const lacking = left.minus(executed.minus(purged));
      const among = { wanted: left.minus(lacking), executed, foldsCase: await foldsCase(await readers.of(member)) };
      left = lacking;
      if (items.length > limit) continue;
      for await (const each of readTransactions({ cluster, member }, among, signal)) {
        const { gtid, at, changes } = each;
        if (at < since || at >= until || (isFiltered && !changes.some((change) => matches(search, change)))) continue;
        const text = `${formatTime(at, { milliseconds: true })} · on ${member} · ${describeTransaction(each)}`;
        const data = {
          gtid,
          at: new Date(at).toISOString(),
          member,
          changes: changes.slice(0, 50),
          summary: describeTransaction(each),
        };
        if (items.push({ key: gtid, text, data }) > limit) break;
      }
    }
    return all;
  });
  const unknown = members.reduce((rest, { executed }) => rest.minus(executed), left);
  return {
    title: `Transactions in ${cluster.name}`,
    items: items.slice(0, limit),
    notes: linesIn([
      items.length > limit && 'There are more. Narrow gtid=, or raise limit=.',
      !unknown.contains(left) && `The logs of ${left.minus(unknown)} are purged.`,
      !unknown.isEmpty && `${only ? `${only} does not have` : 'No member that answers has'} ${unknown}.`,
      unreadable.map(({ name, error }) => `${name} was not searched. ${sentenceOf(error)}`),
    ]),
  };
}
