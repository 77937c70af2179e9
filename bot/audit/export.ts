/** The audit trail as a file, a page at a time. */
import type { AuditFilter, AuditRecord, AuditStore } from '../../adapters/audit/store.js';
import { csvRows, toCsv } from '../render/csv.js';

export const FORMATS = ['jsonl', 'csv'] as const;
export type Format = (typeof FORMATS)[number];

/** What lets a file be checked on its own. It is not part of the record's hash. */
export interface Place {
  position: number;
  total: number;
  /** The export holds every record from its first to its last. */
  unbroken: boolean;
}

export type ExportedRecord = AuditRecord & { export?: Place };

export const COLUMNS = [
  ...['seq', 'key', 'at', 'kind', 'run', 'cluster', 'runbook', 'actorId', 'actorName'],
  ...['summary', 'data', 'previousHash', 'hash', 'exportPosition', 'exportTotal', 'exportUnbroken'],
];

function cellsOf({ actor, data, export: place, ...record }: ExportedRecord): (string | number)[] {
  const cells: Record<string, string | number | undefined> = {
    ...record,
    actorId: actor?.id,
    actorName: actor?.name,
    data: JSON.stringify(data),
    exportPosition: place?.position,
    exportTotal: place?.total,
    exportUnbroken: place?.unbroken ? 'yes' : 'no',
  };
  return COLUMNS.map((column) => cells[column] ?? '');
}

export interface Export {
  total: number;
  chunks(): AsyncGenerator<string>;
}

/**
 * A record that had to wait for the trail is older than its neighbours. So an export of a period takes everything
 * between its first and its last record, and each link of the chain in it can be checked.
 */
export async function prepareExport(audit: AuditStore, filter: AuditFilter, format: Format): Promise<Export> {
  const { since: _since, until: _until, before: _before, ...selecting } = filter;
  const unbroken = Object.values(selecting).every((value) => value === undefined);
  const { first, last, count } = await audit.measure(filter);
  const bounded = { ...(unbroken ? {} : filter), after: first - 1, before: last + 1 };
  const total = unbroken && count > 0 ? last - first + 1 : count;
  return {
    total,
    async *chunks() {
      if (format === 'csv') yield toCsv({ columns: COLUMNS, rows: [] });
      let position = 0;
      for await (const page of audit.scan(bounded)) {
        const placed = page.map((record) =>
          Object.assign(record, { export: { position: ++position, total, unbroken } }),
        );
        yield format === 'csv' ? csvRows(placed.map(cellsOf)) : placed.map((it) => `${JSON.stringify(it)}\n`).join('');
      }
    },
  };
}
