/** The commands that go through the whole audit trail, a page at a time. */
import { pipeline } from 'node:stream/promises';
import { type AuditRecord, AuditStore } from '../../adapters/audit/store.js';
import { count } from '../../adapters/units.js';
import { csvRows, toCsv } from '../../bot/render/csv.js';
import { pickCluster } from '../../runbooks/registry.js';
import { loadConfig } from '../config/load.js';
import { openExistingAudit, openLocalTrail } from '../trail.js';
import type { AuditOptions, Options } from './read-commands.js';

export interface ExportOptions extends Options, AuditOptions {
  format: 'jsonl' | 'csv';
}

const COLUMNS = [
  ...['seq', 'key', 'at', 'kind', 'run', 'cluster', 'runbook', 'actorId', 'actorName'],
  ...['summary', 'data', 'previousHash', 'hash'],
];

function cellsOf({ actor, data, ...record }: AuditRecord): (string | number)[] {
  const cells: Record<string, string | number | undefined> = {
    ...record,
    actorId: actor?.id,
    actorName: actor?.name,
    data: JSON.stringify(data),
  };
  return COLUMNS.map((column) => cells[column] ?? '');
}

export async function exportAudit(cluster: string | undefined, options: ExportOptions): Promise<void> {
  const config = loadConfig(options.config, []);
  const clusters =
    cluster === undefined ? undefined : [pickCluster(cluster, config.policies, 'audit export [cluster]').name];
  const audit = await openExistingAudit(config);
  const { format, run, before } = options;
  async function* chunks(): AsyncGenerator<string> {
    if (format === 'csv') yield toCsv({ columns: COLUMNS, rows: [] });
    for await (const page of audit.scan({ clusters, run, before }))
      yield format === 'csv' ? csvRows(page.map(cellsOf)) : page.map((it) => `${JSON.stringify(it)}\n`).join('');
  }
  await pipeline(chunks, process.stdout, { end: false }).finally(() => audit.close());
}

export async function migrateAudit(options: Options): Promise<void> {
  const config = loadConfig(options.config, []);
  if (!config.audit) throw new Error('Set audit.url first. This copies the trail in dataDir to that database.');
  const local = await openLocalTrail(config);
  const shared = await AuditStore.open(config.audit);
  try {
    const copied = await shared.takeOver(local);
    const { intact, problem, records, head } = await shared.verify();
    const done = `Copied ${count(copied, 'record')} to ${shared.place}`;
    if (!intact) throw new Error(`${done}, but the trail is broken. ${problem}`);
    const words = `${done}. The trail there is intact: ${count(records, 'record')}, head ${head}.`;
    console.log(options.json ? JSON.stringify({ copied, records, head }, null, 2) : words);
  } finally {
    await Promise.all([local.close(), shared.close()]);
  }
}
