/** Which backup a run uses. */

import type { Entry } from '../../../adapters/backups/catalogue.js';
import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { Manifest } from '../../../adapters/backups/manifest.js';
import { formatAge, formatTime } from '../../../adapters/units.js';
import type { Findings } from '../checks.js';
import { anyFailed, must, tried } from '../checks.js';
import type { Cluster } from '../cluster.js';
import { surveyCatalogue } from './survey.js';

export interface Wish {
  /** Completes the sentence "expected a complete backup ...". */
  what: string;
  suits(manifest: Manifest): boolean;
}

export const describeBackup = ({ name, at }: Manifest): string =>
  `backup ${name} of ${formatTime(at)} (${formatAge(at)} old)`;

/** The one that is named, or else the newest that suits. One that is named is judged by its runbook's own checks. */
export async function chooseBackup(
  cluster: Cluster,
  name?: string,
  wish?: Wish,
): Promise<Findings & { manifest?: Manifest }> {
  const { entries, checks, facts } = await surveyCatalogue(cluster);
  if (anyFailed(checks)) return { checks, facts };
  const isUsable = ({ state, manifest }: Entry): boolean => state === 'complete' && manifest?.engine === cluster.engine;
  const usable = entries.filter(isUsable);
  const entry = name
    ? entries.find((each) => each.name === name)
    : usable.find(({ manifest }) => wish?.suits(manifest as Manifest) ?? true);
  const manifest = entry && isUsable(entry) ? entry.manifest : undefined;
  const state = entry?.state === 'complete' ? `of a ${entry.manifest?.engine} cluster` : (entry?.state ?? 'not there');
  const found = must('There is a backup to use', undefined, manifest !== undefined, {
    problem: 'There is no backup to use',
    expected: `a complete backup${wish && !name ? ` ${wish.what}` : ''}`,
    seen: name ? `${name} is ${state}` : usable.length > 0 ? `none among ${usable.length}` : 'none',
    remedy: `See ${cluster.slashCommand} backups ${cluster.name}.`,
  });
  if (manifest?.recipients) {
    const finding = { expected: 'its key', remedy: "Give the worker's config that key as backups.identity." };
    checks.push(
      await tried('The backup can be decrypted', { problem: 'The backup cannot be decrypted', ...finding }, async () =>
        (await Catalogue.open(cluster)).requireKey(manifest),
      ),
    );
  }
  return {
    manifest: anyFailed(checks) ? undefined : manifest,
    checks: [...checks, found],
    facts: { ...facts, ...(manifest && { [`Backup ${manifest.name}`]: manifest.checksum }) },
  };
}
