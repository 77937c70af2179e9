/** mysqldump, and the program that loads what it wrote. */
import { type Bytes, watched } from '../streams.js';
import { feed, outputOf } from '../tools.js';
import { client, type Server } from './clients.js';
import type { Changer } from './connection.js';
import { GtidSet } from './gtid-set.js';
import { NO_READ_LIMITS } from './limits.js';
import { kill } from './sessions.js';

const LARGEST_ROW = '--max-allowed-packet=1G';
const UTF8 = '--default-character-set=utf8mb4';
/** An older mysqldump passes over the option that lifts the server's limits on reads. */
export const OLDEST_TO_LIFT_LIMITS = '8.4.0';
const OPTIONS = [
  `--loose-init-command=SET SESSION ${NO_READ_LIMITS}`,
  '--single-transaction',
  '--hex-blob',
  '--no-tablespaces',
  '--column-statistics=0',
  UTF8,
  LARGEST_ROW,
];
/** `--source-data` makes every version read the GTID set under the lock with which it opens its snapshot. */
const UNDER_GLOBAL_LOCK = ['--source-data=2', '--set-gtid-purged=ON'];
/** Asked for no position, it neither flushes tables nor locks. */
const WITHOUT_LOCK = ['--set-gtid-purged=OFF'];
const PROGRAMS = ['--routines', '--events', '--triggers'];
const ONLY_TABLES = [...WITHOUT_LOCK, '--skip-triggers'];
const HEADER_END = '\n-- Current Database: ';

export interface DumpOptions {
  databases: string[];
  /** As `db.table`. */
  except: string[];
  /** Makes it a backup, and is told its position as soon as that is known. */
  onPosition?(gtids: GtidSet): unknown;
  /** The position of a server that commits nothing until `onPosition` is called. */
  standsAt?: GtidSet;
}

export async function* dump(server: Server, options: DumpOptions, signal: AbortSignal): Bytes {
  const { databases, except, onPosition, standsAt } = options;
  const ignored = except.map((name) => `--ignore-table=${name}`);
  const asBackup = [...(standsAt ? WITHOUT_LOCK : UNDER_GLOBAL_LOCK), ...PROGRAMS];
  const args = [...OPTIONS, ...(onPosition ? asBackup : ONLY_TABLES), ...ignored, '--databases', '--', ...databases];
  // As mysqldump would have written it, for whoever loads the file by hand.
  let header: string | undefined = standsAt
    ? `SET @@SESSION.SQL_LOG_BIN= 0;\nSET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '${standsAt}';\n`
    : '';
  if (header) yield Buffer.from(header);
  let tail = Buffer.alloc(0);
  yield* watched(outputOf(await client('mysqldump', server, args), signal), async (block) => {
    tail = Buffer.concat([tail, block.subarray(-100)]).subarray(-100);
    if (header === undefined) return;
    header += block.toString('latin1');
    if (!header.includes(HEADER_END)) return;
    const [, gtids] = /^SET @@GLOBAL\.GTID_PURGED=(?:\/\*.*?\*\/)? *'([^']*)';$/m.exec(header) ?? [];
    header = undefined;
    if (onPosition && gtids === undefined) throw new Error('mysqldump did not write a GTID set.');
    await onPosition?.(GtidSet.parse(gtids ?? ''));
  });
  if (header !== undefined || !tail.includes('-- Dump completed')) throw new Error('mysqldump did not finish.');
}

/** A dump whose worker is gone may still hold its snapshot, or wait for the lock that stops every write. */
export async function endDumps(member: Changer): Promise<void> {
  const rows = await member.query<{ id: number }>(
    `SELECT processlist_id AS id FROM performance_schema.session_account_connect_attrs
     WHERE attr_name = 'program_name' AND attr_value = 'mysqldump'`,
  );
  for (const { id } of rows) await kill(member, 'CONNECTION', Number(id));
}

/** As mysqldump's own header has it, but with the binary log left on: that header would keep the rows from replicas. */
const SESSION = `SET NAMES utf8mb4;
SET time_zone = '+00:00', unique_checks = 0, foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO', autocommit = 1;
SET wait_timeout = 31536000;
`;

/** `--binary-mode` also turns off the client's own commands, such as the one that runs a shell. */
export async function load(server: Server, db: string, statements: Bytes, signal: AbortSignal): Promise<void> {
  const args = ['--binary-mode', '--skip-reconnect', '--batch', UTF8, LARGEST_ROW, `--database=${db}`];
  async function* script(): Bytes {
    yield Buffer.from(SESSION);
    yield* statements;
  }
  await feed(await client('mysql', server, args), script(), signal);
}
