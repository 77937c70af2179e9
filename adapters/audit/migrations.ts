import { type Kysely, type Migration, sql } from 'kysely';

/** Applied in the order of their names. One that has been released is never edited. */
export const migrations: Record<string, Migration> = {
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
