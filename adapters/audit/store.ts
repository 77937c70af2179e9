import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SelectQueryBuilder } from 'kysely';
import { ConnectionLost, messageOf } from '../errors.js';
import { within } from '../timeout.js';
import { type Backend, PATIENCE_MS } from './backend.js';
import { type AuditServer, mysqlBackend } from './mysql.js';
import {
  type AuditEntry,
  type AuditRecord,
  type AuditRow,
  FIRST_PREVIOUS_HASH,
  hashRow,
  toRecord,
  toRow,
} from './record.js';
import { sqliteBackend } from './sqlite.js';

export type { AuditEntry, AuditRecord, AuditServer };

export interface AuditFilter {
  run?: string;
  clusters?: string[];
  kinds?: string[];
  /** Only records with a lower sequence number. */
  before?: number;
}

export interface Verification {
  intact: boolean;
  /** How many records were found sound. */
  records: number;
  head: string;
  problem?: string;
}

type Head = Pick<AuditRow, 'seq' | 'hash'>;
type Selection = SelectQueryBuilder<{ audit_records: AuditRow }, 'audit_records', object>;

const PAGE = 500;

/** The append-only, hash-chained trail, in a SQLite file or a MySQL database. */
export class AuditStore {
  /** Since this process opened it. */
  failedWrites = 0;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private migrated?: Promise<void>;

  private constructor(private readonly backend: Backend) {}

  /** With `whenDown`, a server that does not answer is reported to it, and tried again at every use. */
  static async open(place: string | AuditServer, whenDown?: (error: Error) => void): Promise<AuditStore> {
    let store: AuditStore | undefined;
    try {
      store = new AuditStore(typeof place === 'string' ? sqliteBackend(place) : mysqlBackend(place));
      await store.ready();
      return store;
    } catch (error) {
      const failure = new Error(`Cannot open the audit trail ${store?.place ?? place}: ${messageOf(error)}`);
      if (store && whenDown && error instanceof ConnectionLost) {
        whenDown(failure);
        return store;
      }
      await store?.close();
      throw failure;
    }
  }

  get place(): string {
    return this.backend.place;
  }

  append(entry: AuditEntry): Promise<void> {
    return this.extend(async () => {
      const row = toRow(entry, await this.readHead());
      const known = await this.records().select('seq').where('record_key', '=', row.record_key).executeTakeFirst();
      if (!known) await this.insert([row]);
    });
  }

  /** The newest records that match, oldest first. */
  async find({ limit, ...filter }: AuditFilter & { limit?: number }): Promise<AuditRecord[]> {
    const query = this.matching(filter).selectAll().orderBy('seq', 'desc');
    const rows = await this.read(() => (limit === undefined ? query : query.limit(limit)).execute());
    return rows.reverse().map(toRecord);
  }

  /** Every record that matches, oldest first, with one page in memory at a time. */
  async *scan(filter: AuditFilter = {}): AsyncGenerator<AuditRecord[]> {
    for await (const rows of this.pages(filter)) yield rows.map(toRecord);
  }

  head(): Promise<Head | undefined> {
    return this.read(() => this.readHead());
  }

  /** Whether this trail begins with all that the other one holds. */
  async continues(other: AuditStore): Promise<boolean> {
    const head = await other.head();
    if (!head) return true;
    const query = this.records().select('hash').where('seq', '=', head.seq);
    return (await this.read(() => query.executeTakeFirst()))?.hash === head.hash;
  }

  /** Copies the records that follow this trail's last one, unchanged. Returns how many. */
  async takeOver(source: AuditStore): Promise<number> {
    if (await this.continues(source)) return 0;
    if (!(await source.continues(this)))
      throw new Error(`${this.place} holds another trail already, and two chains cannot be joined.`);
    let copied = 0;
    for await (const rows of source.pages({}, (await this.head())?.seq)) {
      for (const batch of inBatches(rows)) await this.extend(() => this.insert(batch));
      copied += rows.length;
    }
    return copied;
  }

  async verify(): Promise<Verification> {
    const sound = { records: 0, head: FIRST_PREVIOUS_HASH };
    for await (const rows of this.pages({})) {
      for (const row of rows) {
        const problem = findBreak(row, sound.records + 1, sound.head);
        if (problem) return { intact: false, ...sound, problem };
        Object.assign(sound, { records: row.seq, head: row.hash });
      }
    }
    return { intact: true, ...sound };
  }

  async close(): Promise<void> {
    await within(PATIENCE_MS, this.backend.db.destroy()).catch(() => undefined);
  }

  private records(): Selection {
    return this.backend.db.selectFrom('audit_records');
  }

  private matching({ run, clusters, kinds, before }: AuditFilter): Selection {
    let query = this.records();
    if (run !== undefined) query = query.where('run', '=', run);
    if (clusters) query = query.where('cluster', 'in', clusters);
    if (kinds) query = query.where('kind', 'in', kinds);
    return before === undefined ? query : query.where('seq', '<', before);
  }

  private async *pages(filter: AuditFilter, after?: number): AsyncGenerator<AuditRow[]> {
    const page = this.matching(filter).selectAll().orderBy('seq').limit(PAGE);
    for (let last = after; ; ) {
      const query = last === undefined ? page : page.where('seq', '>', last);
      const rows = await this.read(() => query.execute());
      if (rows.length === 0) return;
      yield rows;
      last = rows.at(-1)?.seq;
      // SQLite answers at once, and its statements are freed only when the event loop turns.
      await nextTurn();
    }
  }

  private readHead(): Promise<Head | undefined> {
    return this.records().select(['seq', 'hash']).orderBy('seq', 'desc').limit(1).executeTakeFirst();
  }

  private async insert(rows: AuditRow[]): Promise<void> {
    await this.backend.db.insertInto('audit_records').values(rows).execute();
  }

  private ready(): Promise<void> {
    this.migrated ??= this.backend.migrate().catch((error: unknown) => {
      this.migrated = undefined;
      throw error;
    });
    return this.migrated;
  }

  private read<Result>(query: () => Promise<Result>): Promise<Result> {
    return within(
      PATIENCE_MS,
      this.ready().then(() => this.backend.read(query)),
    );
  }

  /** This process's writes go one at a time, so they contend only with other processes. */
  private extend(work: () => Promise<void>): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    const write = this.lastWrite.then(() => this.ready()).then(() => this.backend.extend(work, deadline));
    this.lastWrite = write.catch(() => {
      this.failedWrites += 1;
    });
    return write;
  }
}

const BATCH_CHARACTERS = 1_000_000;

/** A page of long plans would not fit into one statement. */
function inBatches(rows: AuditRow[]): AuditRow[][] {
  const batches: AuditRow[][] = [];
  let room = 0;
  for (const row of rows) {
    if (room < row.data.length) {
      batches.push([]);
      room = BATCH_CHARACTERS;
    }
    batches.at(-1)?.push(row);
    room -= row.data.length;
  }
  return batches;
}

function findBreak(row: AuditRow, expectedSeq: number, previousHash: string): string | undefined {
  if (row.seq !== expectedSeq) return `Record ${expectedSeq} is missing.`;
  if (row.hash !== hashRow(row)) return `Record ${row.seq} was changed after it was written.`;
  return row.previous_hash === previousHash ? undefined : `Record ${row.seq} does not follow the record before it.`;
}
