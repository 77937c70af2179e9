import { setTimeout as sleep } from 'node:timers/promises';
import { Kysely, SqliteDialect } from 'kysely';
import Database from 'libsql';
import { type AuditDatabase, applyMigrations, type Backend, PATIENCE_MS } from './backend.js';
import { SQLITE_INDEXES, sqliteMigrations } from './migrations.js';

/** A file that any number of processes on one host may share. */
export function sqliteBackend(file: string): Backend {
  // SQLite's own waiting would block the event loop, and with it any write pause that this process is in.
  const database = new Database(file, { timeout: 0 });
  const db: AuditDatabase = new Kysely({ dialect: new SqliteDialect({ database }) });

  /**
   * The write lock is taken with `exec`. A prepared statement that finds the file busy stays open in libsql, and
   * would pin this connection to an old snapshot on which it can never write again.
   */
  async function extend(work: () => Promise<void>, deadline?: number): Promise<void> {
    await despiteContention(async () => database.exec('BEGIN IMMEDIATE'), deadline);
    try {
      await work();
      database.exec('COMMIT');
    } finally {
      if (database.inTransaction) database.exec('ROLLBACK');
    }
  }

  return {
    place: file,
    db,
    extend,
    read: despiteContention,
    async migrate() {
      await despiteContention(async () => database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL'));
      await extend(async () => {
        await applyMigrations(db, sqliteMigrations);
        database.exec(SQLITE_INDEXES);
      });
    },
  };
}

async function despiteContention<Result>(
  work: () => Promise<Result>,
  deadline = Date.now() + PATIENCE_MS,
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
