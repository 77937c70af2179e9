import { type Column, readColumns } from '../../../adapters/mysql/columns.js';
import { identifier, type Value } from '../../../adapters/mysql/connection.js';
import type { LockedMember } from '../../../adapters/mysql/member-locks.js';
import { readVariables, setNow } from '../../../adapters/mysql/settings.js';
import { count, formatDuration } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { logProgram } from '../../kit/backups/take.js';
import type { Figure } from '../../kit/plan.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { type Paced, Pacer } from '../lib/load/pacer.js';
import { batchesOf, findFile, type ImportFile, readText } from './file.js';
import { BadLine, Lanes } from './lanes.js';
import { isColumn, type Layout, scannerFor } from './layout.js';
import { Ledger } from './ledger.js';
import { Meter } from './meter.js';

export interface ImportArgs extends Paced {
  db: string;
  table: string;
  file: string;
  version: string;
  encoding?: string;
  layout: Layout;
  threads: number;
  /** local_infile is off, and is to be on meanwhile. */
  allowsLocal: boolean;
}

type LedgerArgs = Pick<ImportArgs, 'primary' | 'db' | 'threads'>;

/** Short, since lanes that wait for each other can be parted only by this. */
const LOCK_WAIT_SECONDS = 2;

/** Taking them all ends whatever an earlier attempt still has under way. */
async function takeLanes(
  { primary, threads }: LedgerArgs,
  context: MysqlContext,
): Promise<[LockedMember, ...LockedMember[]]> {
  const taken = await Promise.allSettled(Array.from({ length: threads }, (_, lane) => context.lockData(primary, lane)));
  return taken.map((each) => {
    if (each.status === 'rejected') throw each.reason;
    return each.value;
  }) as [LockedMember];
}

export const openLedger = mysqlAction('open-ledger', async (args: LedgerArgs & { firstLine: number }, context) => {
  await new Ledger(args.db, context.run).create(await context.lockData(args.primary), args.firstLine);
  return { summary: 'The import has a table for its progress.' };
});

export const importRows = mysqlAction('import-rows', async (args: ImportArgs, context) => {
  const { primary, db, table, layout } = args;
  const [connections, ledger] = [await takeLanes(args, context), new Ledger(db, context.run)];
  const [writer] = connections;
  const start = await ledger.read(writer);
  const columns = await readColumns(writer, db, table);
  await prepare(args, connections, context);
  logProgram(context, primary, `LOAD DATA LOCAL into ${db}.${table}, from line ${start.line} of ${args.file}`);

  const lanes = new Lanes(connections, statementOf(args, columns), ledger, context);
  const [pacer, began] = [new Pacer(args, context), performance.now()];
  const file = await unchangedFile(args, context);
  const meter = new Meter(file.bytes);
  const stop = (): void => {
    for (const connection of connections) connection.destroy();
  };
  context.signal.addEventListener('abort', stop);
  try {
    const { bytes } = await readText(file, args.encoding, (length) => meter.read(length));
    let fromLine = start.line;
    for await (const batch of batchesOf(bytes, scannerFor(layout, columns, { fromLine }))) {
      context.signal.throwIfAborted();
      if (await pacer.isBehind()) await lanes.drain().then(() => pacer.wait());
      if (batch.lines.length > 0) {
        await lanes.add({ ...batch, fromLine });
        fromLine = batch.nextLine;
      }
      if (batch.problem)
        await lanes.drain().then(() => Promise.reject(new BadLine(batch.nextLine, batch.problem as string)));
      context.progress(meter.describe(start.rows, lanes.rows, batch.lines.length === 0));
    }
    await lanes.drain();
  } catch (error) {
    stop();
    throw error instanceof BadLine ? explain(error, args.file, start.rows + lanes.rows) : error;
  } finally {
    context.signal.removeEventListener('abort', stop);
  }
  await unchangedFile(args, context);
  await ledger.finish(writer);
  return {
    summary: `Loaded ${count(start.rows + lanes.rows, 'row')}.`,
    figures: describeSpeed(lanes.rows, performance.now() - began, pacer.waitedMs),
  };
});

async function prepare(
  { primary, allowsLocal }: ImportArgs,
  connections: LockedMember[],
  context: MysqlContext,
): Promise<void> {
  const [member] = await context.lock(primary);
  const { local_infile: local, sql_mode: modes = '' } = await readVariables(member, ['local_infile', 'sql_mode']);
  if (allowsLocal && local !== 'ON') await setNow(member, 'local_infile', 'ON');
  // A zero in an AUTO_INCREMENT column stays a zero. Whether zero dates are allowed is the server's own choice.
  const mode = ['STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO', ...(modes.match(/NO_ZERO_\w+/g) ?? [])].join();
  const sql = `SET SESSION sql_mode = ?, sql_notes = 1, unique_checks = 1, foreign_key_checks = 1,
    innodb_lock_wait_timeout = ?, lock_wait_timeout = ?, wait_timeout = 31536000`;
  for (const connection of connections) await connection.query(sql, [mode, LOCK_WAIT_SECONDS, LOCK_WAIT_SECONDS]);
}

function statementOf({ db, table, layout }: ImportArgs, columns: Column[]): [string, Value[]] {
  const targets = layout.columns.map((name) => columns.find((column) => column.name === name));
  const missing = layout.columns.find((name, index) => !targets[index] && isColumn(name));
  if (missing) throw new Error(`${db}.${table} has no column ${missing} any more.`);
  // Text that goes straight into a BIT column is taken for its bytes.
  const direct = targets.map((column) => (column?.type === 'bit' ? undefined : column));
  const bits = targets.flatMap((column, index) => (column?.type === 'bit' ? { name: column.name, index } : []));
  const fields = direct.map((column, index) => (column ? '?' : `@field${index}`)).join(', ');
  const casts = bits.map(({ index }) => `? = CAST(@field${index} AS UNSIGNED)`).join(', ');
  return [
    `LOAD DATA LOCAL INFILE 'rows' INTO TABLE ? CHARACTER SET utf8mb4 (${fields})${casts && ` SET ${casts}`}`,
    [identifier(db, table), ...[...direct, ...bits].flatMap((column) => (column ? identifier(column.name) : []))],
  ];
}

async function unchangedFile({ file, version }: ImportArgs, { cluster }: MysqlContext): Promise<ImportFile> {
  const found = await findFile(cluster, file);
  if (found.version !== version) throw new Error(`${file} has changed since the plan was made.`);
  return found;
}

function explain({ line, message }: BadLine, file: string, rows: number): Error {
  const problem = `It stopped at line ${line} of ${file}: ${message}.`;
  if (rows === 0) return new Refused(`${problem} No row was loaded.`);
  return new Error(
    `${problem} The table has the ${count(rows, 'row')} before it. Correct the line, and go on with from-line=${line}.`,
  );
}

const describeSpeed = (rows: number, ms: number, waitedMs: number): Figure[] => [
  {
    label: 'Speed',
    text: `${count(Math.round(rows / (ms / 1000)), 'row')} a second`,
    value: Math.round(rows / (ms / 1000)),
  },
  { label: 'Loading took', text: formatDuration(ms), value: ms },
  ...(waitedMs > 0 ? [{ label: 'Waited for replicas', text: formatDuration(waitedMs), value: waitedMs }] : []),
];

export const reportImport = mysqlAction('report-import', async (args: LedgerArgs & { table: string }, context) => {
  const [[writer], ledger] = [await takeLanes(args, context), new Ledger(args.db, context.run)];
  const { rows, line, finished } = (await ledger.isThere(writer))
    ? await ledger.read(writer)
    : { rows: 0, line: 1, finished: false };
  const text = `${count(rows, 'row')} into ${args.db}.${args.table}`;
  const rest =
    finished || rows === 0
      ? []
      : [{ label: 'To load the rest', text: `ask again with from-line=${line}`, value: line }];
  return { summary: `Imported ${text}.`, figures: [{ label: 'Imported', text, value: rows }, ...rest] };
});

export const dropLedger = mysqlAction('drop-ledger', async ({ primary, db }: LedgerArgs, context) => {
  await new Ledger(db, context.run).drop(await context.lockData(primary));
  return { summary: "The import's own table is gone." };
});

export const forbidLocal = mysqlAction('forbid-local-infile', async ({ primary }: { primary: string }, context) => {
  const [member] = await context.lock(primary);
  await setNow(member, 'local_infile', 'OFF');
  return { summary: `local_infile is off on ${primary}.` };
});
