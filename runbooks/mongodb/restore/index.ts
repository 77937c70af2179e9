import { formatSize } from '../../../adapters/units.js';
import { describeBackup } from '../../kit/backups/choose.js';
import { defineRestore } from '../../kit/backups/define-restore.js';
import { describeUnmarked } from '../../kit/backups/names.js';
import { scratchCleanUp, verifyStep } from '../../kit/backups/restore-actions.js';
import { harmless } from '../../kit/steps.js';
import { some } from '../../kit/words.js';
import { mongodb } from '../lib/engine.js';
import { dropLoaded, loadDatabase, markLoaded, replayOplog } from './actions.js';
import { restoreProbe, survey } from './survey.js';

export const mongodbRestore = defineRestore({
  engine: mongodb,
  survey,

  describe({ manifest, targets, primary, replays }) {
    const size = (db: string): string => formatSize(manifest.databases.find(({ name }) => name === db)?.bytes ?? 0);
    const loaded = targets.map(({ db, as }) => `${db} (about ${size(db)}) as ${as}`);
    return {
      effects: [
        `From ${describeBackup(manifest)}.`,
        replays &&
          "It was written to during the dump, so a scratch server on the worker's host makes it consistent first.",
        `${primary} (primary): gets ${some(loaded, 10)}, with indexes and views. The others follow through replication.`,
      ],
      confirm: `${some(targets.map(({ as }) => as))} is created on ${primary}, and replicated.`,
      risk: 'Every member needs room for the copy, and the load shortens the oplog window. A TTL index deletes what has expired by now.',
      reversal: 'On a failure or Cancel, what is half loaded is dropped.',
    };
  },

  steps({ manifest: { name: backup }, targets, primary, members, replays }) {
    const [names, only] = [targets.map(({ as }) => as), targets.length === 1 ? targets[0]?.db : undefined];
    return [
      verifyStep(backup),
      replays &&
        harmless(replayOplog.call('Replay the oplog on a scratch server', [], { backup, db: only }), {
          lengthy: 'restarts',
        }),
      targets.map(({ db, as }, index) => ({
        ...loadDatabase.call(`Load ${db} into ${as} on ${primary}`, [primary], {
          db,
          as,
          primary,
          backup: replays ? undefined : backup,
        }),
        undo: dropLoaded.call(`Drop ${as}`, members, { primary, as }),
        checkpoint: index === targets.length - 1,
        lengthy: 'restarts',
      })),
      harmless(markLoaded.call(`Mark ${some(names)} as complete`, members, { primary, names }), {
        cancelLeaves: describeUnmarked(names),
      }),
    ];
  },
  cleanUps: ({ replays }) => replays && scratchCleanUp,
  actions: [replayOplog, loadDatabase, dropLoaded, markLoaded],
  probes: [restoreProbe],
});
