/** What every way of taking a backup has in common. A backup has its run's ID as its name. */

import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { StoredFile } from '../../../adapters/backups/manifest.js';
import { bytesIn, filesOf, type Manifest } from '../../../adapters/backups/manifest.js';
import { type Bytes, watched } from '../../../adapters/streams.js';
import { formatDuration, formatSize, formatTime } from '../../../adapters/units.js';
import type { ActionContext } from '../action.js';
import type { Findings } from '../checks.js';
import { should } from '../checks.js';
import type { Check, Outcome } from '../plan.js';

/** The member that a backup is taken from. */
export interface Source extends Findings {
  member?: string;
  isPrimary?: boolean;
  /** MySQL: the dump gets its position by that, and takes no global lock. */
  pausesApplier?: boolean;
}

export const warnOfLag = (member: string, lagMs: number, maxLagMs: number): Check =>
  should('It is up to date', member, lagMs <= maxLagMs, {
    problem: 'The backup would be of a member that lags',
    expected: `at most ${formatDuration(maxLagMs)} behind`,
    seen: `${formatDuration(lagMs)} behind`,
    remedy: 'The backup will be older by as much.',
  });

export interface SourceArgs {
  /** As it was asked for, or as the plan chose it. */
  member?: string;
  method: Manifest['method'];
}

export type Taken = Omit<Manifest, 'format' | 'name' | 'cluster' | 'engine' | 'checksum' | 'bytes' | 'pieces'> &
  Partial<Pick<Manifest, 'checksum' | 'bytes'>> & { pieces?: StoredFile[] };

/** Does nothing if an earlier attempt has finished. What `take` wrote is read back before it counts. */
export async function takeOnce(
  context: ActionContext,
  catalogue: Catalogue,
  take: () => Promise<Taken>,
): Promise<Manifest> {
  const { run: name, cluster, signal } = context;
  const earlier = await catalogue.find(name);
  if (earlier?.state === 'complete') return earlier.manifest as Manifest;
  await context.confirmCurrent();
  await catalogue.begin(name);
  const { pieces = [], ...taken } = await take();
  const files = [...filesOf(taken), ...pieces];
  await catalogue.verify(name, files, (fraction) => {
    signal.throwIfAborted();
    context.progress({ text: 'reading it back', fraction });
  });
  await context.confirmCurrent();
  signal.throwIfAborted();
  const [main, recipients] = [taken.data ?? taken.contents, files.length > 0 ? catalogue.recipients : undefined];
  return catalogue.complete({
    format: (taken.contents ?? recipients) ? 2 : 1,
    name,
    cluster: cluster.name,
    engine: cluster.engine,
    checksum: main ? `sha256:${main.sha256}` : '',
    bytes: bytesIn(files),
    pieces: pieces.length > 0 ? { count: pieces.length, bytes: bytesIn(pieces) } : undefined,
    recipients,
    ...taken,
  });
}

export async function takeBackup(
  context: ActionContext,
  take: (catalogue: Catalogue) => Promise<Taken>,
): Promise<Outcome> {
  const catalogue = await Catalogue.open(context.cluster);
  const { name, member, at, position, checksum, bytes } = await takeOnce(context, catalogue, () => take(catalogue));
  return {
    summary: `Backup ${name} is complete.`,
    figures: [
      { label: 'Backup', text: `${name}, of ${member} as of ${formatTime(at)}` },
      { label: 'Size', text: formatSize(bytes), value: bytes },
      { label: 'Position', text: position.slice(0, 2000) || 'before any transaction' },
      { label: 'Checksum', text: checksum },
    ],
  };
}

/** Reports on all the streams that pass through it. A dump's size is not known beforehand, so there is no bar. */
export function dumpMeter(context: ActionContext): (source: Bytes) => Bytes {
  const began = performance.now();
  let bytes = 0;
  return (source) =>
    watched(source, ({ length }) => {
      bytes += length;
      const rate = bytes / Math.max(1, (performance.now() - began) / 1000);
      context.progress({ text: `${formatSize(bytes)} dumped, ${formatSize(rate)} a second` });
    });
}

/** The audit trail shows that a program was run, as it shows a statement. */
export const logProgram = ({ log }: ActionContext, member: string, sql: string): void =>
  log({ member, sql, at: new Date().toISOString() });
