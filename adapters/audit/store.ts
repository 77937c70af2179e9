import { setTimeout as sleep } from 'node:timers/promises';
import { Kysely, Migrator, SqliteDialect } from 'kysely';
import Database from 'libsql';
import { messageOf } from '../errors.js';
import { migrations } from './migrations.js';
import {
  type AuditEntry,
  type AuditRecord,
  type AuditRow,
  FIRST_PREVIOUS_HASH,
  hashRow,
  toRecord,
  toRow,
} from './record.js';

export type { AuditEntry, AuditRecord };

export interface AuditFilter {
  run?: string;
  clusters?: string[];
  kinds?: string[];
  /** Only records with a lower sequence number. */
  before?: number;
  limit?: number;
}

export interface Verification {
  intact: boolean;
  /** How many records were found sound. */
  records: number;
  head: string;
  problem?: string;
}

const CONTENTION_LIMIT_MS = 3000;
const VERIFY_PAGE = 1000;

/** The append-only, hash-chained trail. Any number of processes on one host may share the file. */
export class AuditStore {
  private readonly db: Kysely<{ audit_records: AuditRow }>;
  private lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(private readonly database: Database.Database) {
    this.db = new Kysely({ dialect: new SqliteDialect({ database }) });
  }

  static async open(file: string): Promise<AuditStore> {
    try {
      // SQLite's own waiting would block the event loop, and with it any write pause that this process is in.
      const store = new AuditStore(new Database(file, { timeout: 0 }));
      await store.migrate();
      return store;
    } catch (error) {
      throw new Error(`Cannot open the audit trail ${file}: ${messageOf(error)}`);
    }
  }

  append(entry: AuditEntry): Promise<void> {
    return this.exclusively(async () => {
      const head = await this.records().select(['seq', 'hash']).orderBy('seq', 'desc').limit(1).executeTakeFirst();
      const row = toRow(entry, head);
      const known = await this.records().select('seq').where('record_key', '=', row.record_key).executeTakeFirst();
      if (!known) await this.db.insertInto('audit_records').values(row).execute();
    });
  }

  /** The newest records that match, oldest first. */
  async find({ run, clusters, kinds, before, limit }: AuditFilter): Promise<AuditRecord[]> {
    let query = this.records().selectAll().orderBy('seq', 'desc');
    if (run !== undefined) query = query.where('run', '=', run);
    if (clusters) query = query.where('cluster', 'in', clusters);
    if (kinds) query = query.where('kind', 'in', kinds);
    if (before !== undefined) query = query.where('seq', '<', before);
    if (limit !== undefined) query = query.limit(limit);
    return (await despiteContention(() => query.execute())).reverse().map(toRecord);
  }

  async verify(): Promise<Verification> {
    const sound = { records: 0, head: FIRST_PREVIOUS_HASH };
    for (;;) {
      const page = this.records().selectAll().orderBy('seq').limit(VERIFY_PAGE);
      const rows = await (sound.records > 0 ? page.where('seq', '>', sound.records) : page).execute();
      if (rows.length === 0) return { intact: true, ...sound };
      for (const row of rows) {
        const problem = findBreak(row, sound.records + 1, sound.head);
        if (problem) return { intact: false, ...sound, problem };
        Object.assign(sound, { records: row.seq, head: row.hash });
      }
    }
  }

  close(): Promise<void> {
    return this.db.destroy();
  }

  private records() {
    return this.db.selectFrom('audit_records');
  }

  private async migrate(): Promise<void> {
    await despiteContention(async () => this.database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL'));
    const migrator = new Migrator({ db: this.db, provider: { getMigrations: async () => migrations } });
    await this.exclusively(async () => {
      const { error } = await migrator.migrateToLatest();
      if (error) throw error;
    });
  }

  /**
   * The write lock is taken with `exec`. A prepared statement that finds the file busy stays open in libsql, and
   * would pin this connection to an old snapshot on which it can never write again.
   */
  private exclusively(work: () => Promise<void>): Promise<void> {
    const deadline = Date.now() + CONTENTION_LIMIT_MS;
    const write = this.lastWrite.then(async () => {
      await despiteContention(async () => this.database.exec('BEGIN IMMEDIATE'), deadline);
      try {
        await work();
        this.database.exec('COMMIT');
      } finally {
        if (this.database.inTransaction) this.database.exec('ROLLBACK');
      }
    });
    this.lastWrite = write.catch(() => undefined);
    return write;
  }
}

function findBreak(row: AuditRow, expectedSeq: number, previousHash: string): string | undefined {
  if (row.seq !== expectedSeq) return `Record ${expectedSeq} is missing.`;
  if (row.hash !== hashRow(row)) return `Record ${row.seq} was changed after it was written.`;
  return row.previous_hash === previousHash ? undefined : `Record ${row.seq} does not follow the record before it.`;
}

async function despiteContention<Result>(
  work: () => Promise<Result>,
  deadline = Date.now() + CONTENTION_LIMIT_MS,
): Promise<Result> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      const busy = String((error as { code?: string }).code).startsWith('SQLITE_BUSY');
      if (!busy || Date.now() > deadline) throw error;
      await sleep(1 + Math.random() * 10);
    }
  }
}
