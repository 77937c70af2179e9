import { z } from 'zod';
import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { Manifest } from '../../../adapters/backups/manifest.js';
import { refusalOf } from '../../../adapters/storage/store.js';
import { count } from '../../../adapters/units.js';
import { defineAction } from '../action.js';
import { hookOutput } from '../hooks.js';
import { some } from '../words.js';
import { expired } from './retention.js';
import { takeBackup } from './take.js';

const report = z.object({
  position: z.string(),
  checksum: z.string().min(1),
  location: z.string().min(1),
  bytes: z.number().nonnegative().default(0),
});

function readReport(output: string): z.output<typeof report> {
  try {
    return report.parse(JSON.parse(output.split('\n').findLast((line) => line.startsWith('{')) ?? ''));
  } catch {
    throw new Error('The backup hook has to print a line of JSON with position, checksum and location, and did not.');
  }
}

export const hookVariables = ({ name, location = '', position, checksum }: Manifest): Record<string, string> => ({
  BACKUP: name,
  BACKUP_LOCATION: location,
  BACKUP_POSITION: position,
  BACKUP_CHECKSUM: checksum,
});

export const backUpByHook = defineAction('backup.by-hook', ({ member }: { member: string }, context) =>
  takeBackup(context, async () => {
    const output = await hookOutput({ hook: 'backup', member, variables: { BACKUP: context.run } }, context);
    return { ...readReport(output), method: 'hook', member, at: new Date().toISOString(), databases: [] };
  }),
);

/** Removes no more than the plan named, and of those only what the rules still let go. */
export const prune = defineAction(
  'backup.prune',
  async ({ names, member }: { names: string[]; member: string }, context) => {
    const { cluster } = context;
    const catalogue = await Catalogue.open(cluster);
    await catalogue.require(context.run);
    const due = expired(await catalogue.list(), cluster.backups ?? {}, Date.now()).filter(({ name }) =>
      names.includes(name),
    );
    const [removed, kept] = [[] as string[], [] as string[]];
    for (const { name, manifest } of due.toReversed()) {
      await context.confirmCurrent();
      context.signal.throwIfAborted();
      if (manifest?.method === 'hook')
        await hookOutput({ hook: 'deleteBackup', member, variables: hookVariables(manifest) }, context);
      const refusal = await refusalOf(catalogue.remove(name));
      if (refusal) kept.push(`${name} (${refusal})`);
      else removed.unshift(name);
    }
    const done = `Removed ${count(removed.length, 'old backup')}${removed.length > 0 ? `: ${removed.join(', ')}` : ''}.`;
    return {
      summary: kept.length > 0 ? `The new backup is complete. ${done} Could not remove ${some(kept, 3)}.` : done,
      figures: removed.length > 0 ? [{ label: 'Removed', text: some(removed) }] : [],
      endsAs: kept.length > 0 ? 'partial' : undefined,
    };
  },
);

export const tidy = defineAction('backup.tidy', async (_: object, context) => {
  const refusal = await refusalOf((await Catalogue.open(context.cluster)).tidy(context.run));
  return { summary: refusal ? `Files that are no part of the backup stay. ${refusal}` : 'No unfinished file is left.' };
});
