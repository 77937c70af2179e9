import { pipeline } from 'node:stream/promises';
import { type AuditFilter, AuditStore } from '../../adapters/audit/store.js';
import { count } from '../../adapters/units.js';
import { type Format, prepareExport } from '../../bot/audit/export.js';
import { describePeriod, FILTERS, readFilter, readHead, type TypedFilter } from '../../bot/audit/filter.js';
import { describeVerification, renderAudit, renderUnreviewed } from '../../bot/render/audit.js';
import { sections, text } from '../../bot/render/blocks.js';
import { findUnreviewed } from '../../workflows/policy/reviews.js';
import { type Config, loadConfig } from '../config/load.js';
import { openExistingAudit, openLocalTrail } from '../trail.js';
import { type Options, print, scopeOf } from './read-commands.js';
import { type ExportVerification, verifyExport } from './verify-export.js';

export interface AuditOptions extends Options, TypedFilter {
  cluster?: string;
  limit: number;
  unreviewed?: boolean;
  format: Format;
  head?: string[];
}

async function withFilter(
  typed: string | undefined,
  options: AuditOptions,
  use: (audit: AuditStore, filter: AuditFilter) => Promise<void>,
): Promise<void> {
  if (typed !== undefined && options.cluster !== undefined) throw new Error('The cluster is given twice.');
  const config = loadConfig(options.config, []);
  const audit = await openExistingAudit(config);
  try {
    const clusters = await clustersFor(typed ?? options.cluster, config, audit);
    const filter = await readFilter(audit, config.registry, options, 'UTC');
    // Standard output may be an export.
    if (filter.since ?? filter.until) console.error(describePeriod(filter, 'UTC'));
    await use(audit, { ...filter, clusters });
  } finally {
    await audit.close();
  }
}

/** The trail outlives a cluster's place in the config. */
async function clustersFor(
  typed: string | undefined,
  config: Config,
  audit: AuditStore,
): Promise<string[] | undefined> {
  try {
    return scopeOf(config, typed, 'audit [export] [cluster]');
  } catch (error) {
    const clusters = [typed ?? ''];
    if ((await audit.find({ clusters, limit: 1 })).length > 0) return clusters;
    throw error;
  }
}

export const listAudit = (cluster: string | undefined, options: AuditOptions): Promise<void> =>
  withFilter(cluster, options, async (audit, filter) => {
    const { limit } = options;
    const unreviewed = await findUnreviewed(audit, filter.clusters);
    if (options.unreviewed) {
      const matching = new Set((await audit.find({ ...filter, kinds: ['break-glass'] })).map(({ seq }) => seq));
      const due = unreviewed.filter(({ seq }) => matching.has(seq));
      return print(
        options,
        due,
        due.length > 0 ? renderUnreviewed(due) : sections(['No break-glass run awaits its review.']),
      );
    }
    const records = await audit.find({ ...filter, limit });
    print(options, records, [...renderAudit(records), ...renderUnreviewed(unreviewed)]);
    if (records.length === limit) console.error(`There may be older records: add --before ${records[0]?.seq}.`);
  });

export const exportAudit = (cluster: string | undefined, options: AuditOptions): Promise<void> =>
  withFilter(cluster, options, async (audit, filter) => {
    if (options.unreviewed) throw new Error('An export does not take --unreviewed.');
    const { total, chunks } = await prepareExport(audit, filter, options.format);
    if (total === 0) console.error('No record matches.');
    await pipeline(chunks, process.stdout, { end: false });
  });

export async function verifyAudit(file: string | undefined, options: AuditOptions): Promise<void> {
  const stray = [...FILTERS, 'cluster' as const].find((name) => options[name] !== undefined);
  if (stray)
    throw new Error(`audit verify checks everything, so it takes no --${stray}. Export with it, and verify that file.`);
  const heads = (options.head ?? []).map(readHead);
  if (file !== undefined) {
    const result = await verifyExport(file, heads);
    print(options, result, sections([text(describeExport(result, heads.length))]));
    if (!result.intact) process.exitCode = 1;
    return;
  }
  const audit = await openExistingAudit(loadConfig(options.config, []));
  const result = await audit.verify(heads).finally(() => audit.close());
  print(options, result, sections([text(describeVerification(result, heads.length))]));
  if (!result.intact) process.exitCode = 1;
}

function describeExport(result: ExportVerification, receipts: number): string {
  const { intact, problem, records, first, last, head, unbroken, counted } = result;
  if (!intact) return `The export is broken. ${problem}`;
  return [
    `The export is intact: ${count(records, 'record')}, ${unbroken ? 'all' : 'a selection'} from ${first} to ${last}, head ${last}:${head}.`,
    receipts > 0 && `It agrees with ${count(receipts, 'receipt')}.`,
    !unbroken && 'Where its filter left records out, the links of the chain cannot be checked.',
    !counted && 'It does not say how many records it was written with, so its ends may have been cut off.',
  ]
    .filter(Boolean)
    .join(' ');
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
    const words = `${done}. The trail there is intact: ${count(records, 'record')}, head ${records}:${head}.`;
    console.log(options.json ? JSON.stringify({ copied, records, head }, null, 2) : words);
  } finally {
    await Promise.all([local.close(), shared.close()]);
  }
}
