import { formatSize } from '../../../adapters/units.js';
import { describeBackup } from '../../kit/backups/choose.js';
import { defineRestore } from '../../kit/backups/define-restore.js';
import { openSource, scratchCleanUp, verifyStep } from '../../kit/backups/restore-actions.js';
import { harmless } from '../../kit/steps.js';
import { some } from '../../kit/words.js';
import { restoreProbe } from '../lib/destination.js';
import { mongoAction, mongodb } from '../lib/engine.js';
import { dropLoaded, loadDatabase, loadSteps, markLoaded } from '../lib/load.js';
import { rebuildFrom } from '../lib/on-scratch.js';
import { survey } from './survey.js';

const makeConsistent = mongoAction('replay-oplog', async (args: { backup: string; db?: string }, context) => {
  await rebuildFrom(args, context);
  const { manifest } = await openSource(args.backup, context);
  return { summary: `The copy is consistent as of oplog position ${manifest.position}.` };
});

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

  steps({ manifest: { name: backup }, targets, primary, members, replays }, { without }) {
    const only = targets.length === 1 ? targets[0]?.db : undefined;
    return [
      verifyStep(backup),
      replays &&
        harmless(makeConsistent.call('Replay the oplog on a scratch server', [], { backup, db: only }), {
          lengthy: 'restarts',
        }),
      loadSteps(targets, { primary, members, without, backup: replays ? undefined : backup }),
    ];
  },
  cleanUps: ({ replays }) => replays && scratchCleanUp,
  actions: [makeConsistent, loadDatabase, dropLoaded, markLoaded],
  probes: [restoreProbe],
});
