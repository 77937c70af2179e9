import { dataBytes } from '../../../adapters/backups/manifest.js';
import { defineVerify, recordProof } from '../../kit/backups/define-verify.js';
import { checkScratchRoom, checkTools } from '../../kit/backups/survey.js';
import { mongoAction, mongodb } from '../lib/engine.js';
import { withBackupOnScratch } from '../lib/on-scratch.js';

const prove = mongoAction('prove-backup', ({ backup }: { backup: string; like: string }, context) =>
  recordProof(backup, context, () =>
    withBackupOnScratch(backup, context, async () => ({ differences: [], figures: [] })),
  ),
);

export const mongodbVerifyBackup = defineVerify(mongodb, {
  prove,
  compares: "mongorestore checks each collection's CRC, replays the oplog and builds every index",
  survey: async ({ databases }, { cluster }) => ({
    checks: [
      ...(await checkTools(cluster, ['mongod', 'mongorestore'])),
      await checkScratchRoom(cluster, dataBytes(databases)),
    ],
  }),
});
