import { createHash } from 'node:crypto';

export interface AuditEntry {
  /** Appending the same key again changes nothing, so writers may retry freely. */
  key: string;
  at: string;
  kind: string;
  run?: string;
  cluster?: string;
  runbook?: string;
  actor?: { id: string; name: string };
  summary: string;
  data: unknown;
}

export interface AuditRecord extends AuditEntry {
  seq: number;
  previousHash: string;
  hash: string;
}

export interface AuditRow {
  seq: number;
  record_key: string;
  at: string;
  kind: string;
  run: string | null;
  cluster: string | null;
  runbook: string | null;
  actor_id: string | null;
  actor_name: string | null;
  summary: string;
  data: string;
  previous_hash: string;
  hash: string;
}

export const FIRST_PREVIOUS_HASH = '0'.repeat(64);

/** Stored trails depend on exactly this list, in this order. */
export function hashRow(row: Omit<AuditRow, 'hash'>): string {
  const fields = [
    row.previous_hash,
    row.seq,
    row.record_key,
    row.at,
    row.kind,
    row.run,
    row.cluster,
    row.runbook,
    row.actor_id,
    row.actor_name,
    row.summary,
    row.data,
  ];
  return createHash('sha256').update(JSON.stringify(fields)).digest('hex');
}

/** A database would store half a surrogate pair, or a NUL, as something else, and the hash would no longer match. */
const storable = (text: string): string => Buffer.from(text).toString().replaceAll('\0', '\uFFFD');
const optional = (text?: string): string | null => (text === undefined ? null : storable(text));

export function toRow(entry: AuditEntry, head?: Pick<AuditRow, 'seq' | 'hash'>): AuditRow {
  const row = {
    seq: (head?.seq ?? 0) + 1,
    record_key: storable(entry.key),
    at: entry.at,
    kind: entry.kind,
    run: optional(entry.run),
    cluster: optional(entry.cluster),
    runbook: optional(entry.runbook),
    actor_id: optional(entry.actor?.id),
    actor_name: optional(entry.actor?.name),
    summary: storable(entry.summary),
    data: JSON.stringify(entry.data ?? null),
    previous_hash: head?.hash ?? FIRST_PREVIOUS_HASH,
  };
  return { ...row, hash: hashRow(row) };
}

/** The row that a record was read from, for checking an export. */
export const rowOf = ({ seq, previousHash, hash, ...entry }: AuditRecord): AuditRow => ({
  ...toRow(entry, { seq: seq - 1, hash: previousHash }),
  hash,
});

export function toRecord(row: AuditRow): AuditRecord {
  return {
    seq: row.seq,
    key: row.record_key,
    at: row.at,
    kind: row.kind,
    run: row.run ?? undefined,
    cluster: row.cluster ?? undefined,
    runbook: row.runbook ?? undefined,
    actor: row.actor_id === null ? undefined : { id: row.actor_id, name: row.actor_name ?? '' },
    summary: row.summary,
    data: JSON.parse(row.data),
    previousHash: row.previous_hash,
    hash: row.hash,
  };
}
