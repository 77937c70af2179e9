/** The steps of getting data back that are the same for both engines. */

import { Catalogue, ChecksumMismatch } from '../../../adapters/backups/catalogue.js';
import { piecesOf } from '../../../adapters/backups/contents.js';
import type { StoredFile } from '../../../adapters/backups/manifest.js';
import { filesOf, type Manifest } from '../../../adapters/backups/manifest.js';
import { removeScratch } from '../../../adapters/scratch.js';
import { refusalOf } from '../../../adapters/storage/store.js';
import { type ActionContext, defineAction, Refused } from '../action.js';
import { invokeHook } from '../hooks.js';
import type { Step } from '../plan.js';
import { hookVariables } from './backup-actions.js';

/** The named backup, or else what this run has rebuilt. */
export async function openSource(
  backup: string | undefined,
  { cluster, run }: ActionContext,
): Promise<{ catalogue: Catalogue; manifest: Manifest }> {
  const catalogue = await Catalogue.open(cluster, backup ? 'backups' : 'rebuilt');
  return { catalogue, manifest: await catalogue.require(backup ?? run) };
}

/** Without `databases` or `table`, every file is read. */
interface VerifyArgs {
  backup: string;
  databases?: string[];
  table?: string;
}

export const verifyBackup = defineAction(
  'restore.verify',
  async ({ backup, databases, table }: VerifyArgs, context) => {
    const { catalogue, manifest } = await openSource(backup, context);
    const verify = (files: StoredFile[]): Promise<void> =>
      catalogue.verify(backup, files, (fraction) => {
        context.signal.throwIfAborted();
        context.progress({ text: 'reading it', fraction });
      });
    try {
      await verify(filesOf(manifest));
      const all = (await catalogue.readContents(manifest))?.tables ?? [];
      const tables = all.filter(({ db, name }) => (databases?.includes(db) ?? true) && name === (table ?? name));
      await verify(piecesOf({ tables }));
    } catch (error) {
      if (!(error instanceof ChecksumMismatch)) throw error;
      const marked = await catalogue.record(backup, { at: new Date().toISOString(), result: 'damaged' }).then(
        () => 'The backup is marked as damaged, and is not chosen again.',
        () => 'Name another backup with backup=.',
      );
      throw new Refused(`${error.message}. Nothing was changed. ${marked}`);
    }
    return { summary: `Backup ${backup} has the checksum that was recorded.` };
  },
);

export const verifyStep = (backup: string, only?: Omit<VerifyArgs, 'backup'>): Step => ({
  ...verifyBackup.call(`Verify the checksum of backup ${backup}`, [], { backup, ...only }),
  undo: 'not-needed',
  lengthy: 'restarts',
});

export const removeRebuilt = defineAction('restore.remove-scratch', async (_: object, context) => {
  await context.confirmCurrent();
  await removeScratch(context.cluster);
  const refusal = await refusalOf((await Catalogue.open(context.cluster, 'rebuilt')).remove(context.run));
  if (!refusal) return { summary: 'The scratch server and its files are gone.' };
  const text = `_rebuilt/${context.cluster.name}/${context.run}. ${refusal}`;
  return { summary: 'The scratch server is gone.', figures: [{ label: 'Left beside the backups', text }] };
});

export const scratchCleanUp: Step = {
  ...removeRebuilt.call('Remove the scratch server and its files', [], {}),
  undo: 'not-needed',
};

export const restoreByHook = defineAction(
  'restore.by-hook',
  async (
    { backup, member, variables }: { backup: string; member: string; variables: Record<string, string> },
    context,
  ) => {
    const { manifest } = await openSource(backup, context);
    return invokeHook(
      { hook: 'restoreBackup', member, variables: { ...hookVariables(manifest), ...variables } },
      context,
    );
  },
);
