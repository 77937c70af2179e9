import type { Kysely, Migration } from 'kysely';
import { Migrator } from 'kysely';
import type { AuditRow } from './record.js';

export type AuditDatabase = Kysely<{ audit_records: AuditRow }>;

/** What differs between the databases that can hold the trail. */
export interface Backend {
  /** For messages. It holds no secret. */
  place: string;
  db: AuditDatabase;
  migrate(): Promise<void>;
  /** Runs work that reads the chain's head and adds to it, so that no other writer's record comes in between. */
  extend(work: () => Promise<void>, deadline: number): Promise<void>;
  read<Result>(query: () => Promise<Result>): Promise<Result>;
}

/** How long a write or a read may wait for other writers, or for an answer. */
export const PATIENCE_MS = 3000;

export async function applyMigrations(db: AuditDatabase, migrations: Record<string, Migration>): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => migrations } }).migrateToLatest();
  if (error) throw error;
}
