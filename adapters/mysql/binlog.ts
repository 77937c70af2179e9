/** The transactions in a member's binary logs, read through mysqlbinlog. No value of a row is kept. */

import { type Bytes, wholeLines } from '../streams.js';
import { outputOf } from '../tools.js';
import { count } from '../units.js';
import { client, type Server } from './clients.js';
import type { Reader } from './connection.js';
import { readBinlogFiles } from './files.js';
import type { GtidSet } from './gtid-set.js';
import {
  isAboutServer,
  type Kind,
  type Meaning,
  type Name,
  nameHarmless,
  nameUnknown,
  readStatement,
} from './statement.js';

export interface Change extends Name {
  kind: Kind;
  /** Absent for a statement, and unless rows were to be counted. */
  rows?: number;
}

export interface Transaction {
  gtid: string;
  /** When it was committed on the server where it began, in epoch milliseconds. */
  at: number;
  changes: Change[];
  /** Set when it is a statement rather than rows. */
  statement?: Meaning | 'about-server';
  /** The keywords of a statement in it that may have changed anything, for all that dbabot can tell. */
  unknown?: string;
  /** The first word of a statement in it that changes no row and no definition, such as FLUSH. */
  harmless?: string;
  /** Set for either half of a two-phase XA transaction. */
  xa?: { id: string; phase: 'prepare' | 'commit' | 'rollback' };
}

export interface LogOptions {
  from: { file: string } | { after: GtidSet };
  /** Takes several times as long. */
  countsRows: boolean;
  /** The server has lower_case_table_names, so statements may spell names in any case. */
  foldsCase: boolean;
}

const END_OF_STATEMENT = '/*!*/;';
const EVENT = /^#\d{6} .*?\t(\w+)(.*)/s;
const ROW_EVENTS: Record<string, Kind> = {
  Write_rows: 'insert',
  Update_rows: 'update',
  Update_rows_partial: 'update',
  Delete_rows: 'delete',
};
const XA = /^XA (START|COMMIT|ROLLBACK) (\S+)/;
const ONE_PHASE = /^XA COMMIT \S+ ONE PHASE/;
const PHASES = { START: 'prepare', COMMIT: 'commit', ROLLBACK: 'rollback' } as const;
export const ROW = /^### (INSERT INTO|UPDATE|DELETE FROM) `((?:[^`]|``)*)`\.`((?:[^`]|``)*)`$/;
/** As mysqlbinlog says of a geometry. */
export const UNPRINTABLE = /^### {3}@\d+=!!/;
/** Names are near the start. The rest could be a statement's worth of data. */
const LONGEST_STATEMENT = 256 * 1024;

export const unquote = (name = ''): string => name.replaceAll('``', '`');

const SHOWN_CHANGES = 4;

export function describeChanges(changes: Change[]): string {
  const shown = changes.slice(0, SHOWN_CHANGES).map(({ kind, db, table, rows }) => {
    const name = table === undefined ? `database ${db}` : `${db}.${table}`;
    return `${kind} ${name}${rows === undefined ? '' : ` (${count(rows, 'row')})`}`;
  });
  return [...shown, ...(changes.length > SHOWN_CHANGES ? [`${changes.length - SHOWN_CHANGES} more`] : [])].join(', ');
}

export function describeTransaction({ changes, unknown, statement, harmless, xa }: Transaction): string {
  if (changes.length > 0) return describeChanges(changes);
  if (statement === 'about-server') return 'a change of accounts, or of the server';
  return unknown ?? (xa && 'an XA transaction') ?? harmless ?? 'empty';
}

/** The oldest first. */
export const listLogs = async (reader: Reader): Promise<string[]> =>
  (await readBinlogFiles(reader)).map(({ name }) => name);

/** What mysqlbinlog prints. */
export async function* printLog(
  server: Server,
  { from, countsRows }: Omit<LogOptions, 'foldsCase'>,
  signal: AbortSignal,
): Bytes {
  const range =
    'file' in from
      ? ['--read-from-remote-source=BINLOG-DUMP-NON-GTIDS', '--', from.file]
      : ['--read-from-remote-source=BINLOG-DUMP-GTIDS', `--exclude-gtids=${from.after}`, '--to-last-log', ''];
  const args = [
    '--base64-output=DECODE-ROWS',
    '--verify-binlog-checksum',
    ...(countsRows ? ['--verbose'] : []),
    ...range,
  ];
  yield* outputOf(await client('mysqlbinlog', server, args), signal);
}

export const readLog = (server: Server, options: LogOptions, signal: AbortSignal): AsyncGenerator<Transaction> =>
  parseLog(printLog(server, options, signal), options);

/** These transactions alone, of a server that has `executed` and has purged none of them. */
export async function* readTransactions(
  server: Server,
  { wanted, executed, foldsCase }: { wanted: GtidSet; executed: GtidSet; foldsCase: boolean },
  signal: AbortSignal,
): AsyncGenerator<Transaction> {
  let left = wanted.size;
  if (left === 0) return;
  for await (const each of readLog(
    server,
    { from: { after: executed.minus(wanted) }, countsRows: true, foldsCase },
    signal,
  )) {
    if (!wanted.has(each.gtid)) continue;
    yield each;
    if (--left === 0) return;
  }
}

export async function* parseLog(
  output: Bytes,
  options: Pick<LogOptions, 'countsRows' | 'foldsCase'>,
): AsyncGenerator<Transaction> {
  const parser = new LogParser(options);
  for await (const block of wholeLines(output)) {
    for (const line of block.toString().slice(0, -1).split('\n')) parser.take(line);
    yield* parser.finished.splice(0);
  }
  parser.finish();
  yield* parser.finished;
}

class LogParser {
  readonly finished: Transaction[] = [];
  private current?: Transaction;
  private committedAt = 0;
  private defaultDb = '';
  private readonly tables = new Map<string, Name>();
  private counting?: Change;
  /** Set inside a query event, where a line can look like anything. */
  private sql?: string;

  constructor(private readonly options: Pick<LogOptions, 'countsRows' | 'foldsCase'>) {}

  take(line: string): void {
    if (this.sql !== undefined) this.takeQuery(line, this.sql);
    else if (line.startsWith('###')) this.takeRow(line);
    else if (line.startsWith('# original_commit_timestamp='))
      this.committedAt = Math.floor(Number.parseInt(line.slice(line.indexOf('=') + 1), 10) / 1000);
    else if (line.startsWith('SET @@SESSION.GTID_NEXT=')) this.begin(line.split("'")[1] ?? '');
    else if (ONE_PHASE.test(line)) delete this.current?.xa;
    else this.takeEvent(line);
  }

  finish(): void {
    if (this.current) this.finished.push(this.current);
    this.current = undefined;
  }

  private begin(gtid: string): void {
    this.finish();
    this.tables.clear();
    // The others are AUTOMATIC and ANONYMOUS.
    if (gtid.includes(':')) this.current = { gtid, at: this.committedAt, changes: [] };
  }

  /** The rows of all of a statement's tables are printed after its last event, so each has to say whose it is. */
  private takeRow(line: string): void {
    const [, verb = '', db, table] = ROW.exec(line) ?? [];
    if (verb) this.counting = this.changeOf(verb.slice(0, 6).toLowerCase(), { db: unquote(db), table: unquote(table) });
    if (verb && this.counting?.rows !== undefined) this.counting.rows += 1;
    // It then prints no more of the event's rows.
    else if (this.counting && UNPRINTABLE.test(line)) this.counting.rows = undefined;
  }

  private changeOf(kind: string, { db, table }: Name): Change | undefined {
    return this.current?.changes.find((it) => it.kind === kind && it.db === db && it.table === table);
  }

  private takeEvent(line: string): void {
    const [, event = '', rest = ''] = EVENT.exec(line) ?? [];
    if (event === 'Query') this.sql = '';
    if (event === 'Execute_load_query' && this.current) this.current.unknown = 'LOAD DATA';
    if (event === 'Table_map') {
      const [, db, table, id = ''] = /^: `((?:[^`]|``)*)`\.`((?:[^`]|``)*)` mapped to number (\d+)/.exec(rest) ?? [];
      this.tables.set(id, { db: unquote(db), table: unquote(table) });
    }
    const [kind, name] = [ROW_EVENTS[event], this.tables.get(/table id (\d+)/.exec(rest)?.[1] ?? '')];
    if (kind && name && !this.changeOf(kind, name))
      this.current?.changes.push({ kind, ...name, rows: this.options.countsRows ? 0 : undefined });
  }

  private takeQuery(line: string, sql: string): void {
    if (line === END_OF_STATEMENT) {
      this.sql = undefined;
      if (sql !== 'BEGIN\n') this.takeStatement(sql);
    } else if (sql === '' && line.endsWith(END_OF_STATEMENT)) {
      const [, db] = /^use `(.*)`\/\*!\*\/;$/.exec(line) ?? [];
      if (db !== undefined) this.defaultDb = unquote(db);
    } else if (sql.length < LONGEST_STATEMENT) this.sql = `${sql}${line.slice(0, LONGEST_STATEMENT)}\n`;
  }

  private takeStatement(sql: string): void {
    const meaning = readStatement(this.options.foldsCase ? sql.toLowerCase() : sql, this.defaultDb);
    if (!this.current) return;
    const [, verb, id = ''] = XA.exec(sql) ?? [];
    if (verb) this.current.xa = { id, phase: PHASES[verb as keyof typeof PHASES] };
    this.current.statement ??= isAboutServer(sql) ? 'about-server' : meaning;
    if (!meaning?.targets.length && !isAboutServer(sql)) this.current.unknown ??= nameUnknown(sql);
    if (!meaning && !this.current.unknown && !isAboutServer(sql)) this.current.harmless ??= nameHarmless(sql);
    this.current.changes.push(...(meaning?.targets.map((name) => ({ kind: meaning.kind, ...name })) ?? []));
  }
}
