/** Migrations are applied in the order of their names. One that has been released is never edited. */

import { type Kysely, type Migration, sql } from 'kysely';
import type { AuditDatabase } from './backend.js';

export const sqliteMigrations: Record<string, Migration> = {
  '0001-records': {
    async up(db: Kysely<unknown>): Promise<void> {
      await db.schema
        .createTable('audit_records')
        .addColumn('seq', 'integer', (column) => column.primaryKey())
        .addColumn('record_key', 'text', (column) => column.notNull().unique())
        .addColumn('at', 'text', (column) => column.notNull())
        .addColumn('kind', 'text', (column) => column.notNull())
        .addColumn('run', 'text')
        .addColumn('cluster', 'text')
        .addColumn('runbook', 'text')
        .addColumn('actor_id', 'text')
        .addColumn('actor_name', 'text')
        .addColumn('summary', 'text', (column) => column.notNull())
        .addColumn('data', 'text', (column) => column.notNull())
        .addColumn('previous_hash', 'text', (column) => column.notNull())
        .addColumn('hash', 'text', (column) => column.notNull())
        .execute();
      for (const column of ['run', 'cluster', 'kind']) {
        const index = db.schema.createIndex(`audit_records_${column}`);
        await index.on('audit_records').columns([column, 'seq']).execute();
      }
      for (const change of ['update', 'delete']) {
        await sql`CREATE TRIGGER ${sql.id(`audit_records_no_${change}`)}
          BEFORE ${sql.raw(change)} ON audit_records
          BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END`.execute(db);
      }
    },
  },
};

/** Not a migration, because an older release refuses a file with one that it does not know, but can ignore an index. */
export const SQLITE_INDEXES = `
  CREATE INDEX IF NOT EXISTS audit_records_cluster_kind ON audit_records (cluster, kind, seq);
  CREATE INDEX IF NOT EXISTS audit_records_endings ON audit_records (kind, summary) WHERE kind = 'finished'`;

/** For the same reason. It only saves time, so an account that may not make it goes without. */
export async function ensureMysqlIndexes(db: AuditDatabase): Promise<void> {
  const { rows } = await sql`SHOW INDEX FROM audit_records WHERE key_name = 'audit_records_endings'`.execute(db);
  if (rows.length === 0)
    await sql`CREATE INDEX audit_records_endings ON audit_records (kind, summary(20))`
      .execute(db)
      .catch(() => undefined);
}

/** MySQL cannot roll DDL back, so each of these is one statement that is safe to repeat. */
export const mysqlMigrations: Record<string, Migration> = {
  '0001-records': {
    async up(db: Kysely<unknown>): Promise<void> {
      await sql`CREATE TABLE IF NOT EXISTS audit_records (
        seq BIGINT NOT NULL PRIMARY KEY,
        record_key VARCHAR(500) NOT NULL UNIQUE,
        at VARCHAR(40) NOT NULL,
        kind VARCHAR(40) NOT NULL,
        run VARCHAR(100),
        cluster VARCHAR(100),
        runbook VARCHAR(100),
        actor_id VARCHAR(200),
        actor_name TEXT,
        summary MEDIUMTEXT NOT NULL,
        data LONGTEXT NOT NULL,
        previous_hash CHAR(64) CHARACTER SET ascii NOT NULL,
        hash CHAR(64) CHARACTER SET ascii NOT NULL,
        KEY audit_records_run (run, seq),
        KEY audit_records_cluster (cluster, seq),
        KEY audit_records_kind (kind, seq),
        KEY audit_records_cluster_kind (cluster, kind, seq)
      ) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin`.execute(db);
    },
  },
};
