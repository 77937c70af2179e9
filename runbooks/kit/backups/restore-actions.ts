/** The steps of getting data back that are the same for both engines. */
import { Catalogue, ChecksumMismatch } from '../../../adapters/backups/catalogue.js';
import { filesOf, type Manifest } from '../../../adapters/backups/manifest.js';
import { removeScratch } from '../../../adapters/scratch.js';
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

export const verifyBackup = defineAction('restore.verify', async ({ backup }: { backup: string }, context) => {
  const { catalogue, manifest } = await openSource(backup, context);
  try {
    for (const file of filesOf(manifest)) {
      await catalogue.verify(backup, file, (fraction) => {
        context.signal.throwIfAborted();
        context.progress({ text: 'reading it', fraction });
      });
    }
  } catch (error) {
    if (!(error instanceof ChecksumMismatch)) throw error;
    throw new Refused(`${error.message}. Nothing was changed. Name another backup with backup=.`);
  }
  return { summary: `Backup ${backup} has the checksum that was recorded.` };
});

export const verifyStep = (backup: string): Step => ({
  ...verifyBackup.call(`Verify the checksum of backup ${backup}`, [], { backup }),
  undo: 'not-needed',
  lengthy: 'restarts',
});

export const removeRebuilt = defineAction('restore.remove-scratch', async (_: object, context) => {
  await context.confirmCurrent();
  await removeScratch(context.cluster);
  await (await Catalogue.open(context.cluster, 'rebuilt')).remove(context.run);
  return { summary: 'The scratch server and its files are gone.' };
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
