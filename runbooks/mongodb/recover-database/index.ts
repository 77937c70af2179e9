import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { hasEntry } from '../../../adapters/mongodb/oplog.js';
import { INTERNAL_DATABASES } from '../../../adapters/mongodb/storage.js';
import { formatTime } from '../../../adapters/units.js';
import { chooseBackup, describeBackup } from '../../kit/backups/choose.js';
import { nameTargets, newName, type Target } from '../../kit/backups/names.js';
import { scratchCleanUp, verifyStep } from '../../kit/backups/restore-actions.js';
import { anyFailed, must } from '../../kit/checks.js';
import { defineRunbook, type Survey } from '../../kit/define.js';
import { didYouMean } from '../../kit/nearest.js';
import { param, type ValuesOf } from '../../kit/parameters.js';
import { approve, harmless } from '../../kit/steps.js';
import { namesOf } from '../../kit/words.js';
import { restoreProbe, surveyLoad } from '../lib/destination.js';
import { mongodb } from '../lib/engine.js';
import { loadSteps } from '../lib/load.js';
import { rebuild } from './rebuild.js';

const params = {
  db: param.string('The database to recover.'),
  until: param.time('Apply only what was written before this time.'),
  as: newName('The new name. Default: the old one with _restored.').optional(),
  backup: param.string('The backup to start from. Default: the newest that is early enough.').optional(),
  without: param.members('Members not to wait for, separated by commas.'),
};

interface Recovery {
  manifest: Manifest;
  target: Target;
  primary: string;
  members: string[];
}

export const mongodbRecoverDatabase = defineRunbook({
  name: 'recover-database',
  engine: mongodb,
  causes: ['lag'],
  summary:
    'Point-in-time recovery (PITR): rebuild one database as it was at a time, from a backup and the oplog, and load it under a new name.',
  single: true,
  params,
  survey,
  title: ({ db }, { name }) => `Recover ${db} in ${name}`,

  describe: ({ manifest, target: { as }, primary }, { db, until }) => ({
    effects: [
      `A scratch server on the worker's host loads ${describeBackup(manifest)}, and replays the oplog of ${primary} up to ${formatTime(until, { milliseconds: true })}.`,
      `After a second approval, ${primary} (primary) gets ${db} as ${as}. The others follow through replication.`,
    ],
    firstGate: `Rebuild ${db} on a scratch server`,
    confirm: `${db} is rebuilt as it was then. The cluster is only read, until the next approval.`,
    risk: 'Every member needs room for the copy, and the load shortens the oplog window. A TTL index deletes what has expired by now.',
    reversal: 'On a failure or Cancel, what is half loaded is dropped. The scratch server is always removed.',
  }),

  steps: ({ manifest: { name: backup }, target, primary, members }, { db, until, without }) => [
    verifyStep(backup),
    harmless(rebuild.call(`Rebuild ${db} on a scratch server`, [], { db, backup, until, source: primary }), {
      lengthy: 'restarts',
    }),
    approve({
      title: `Load the rebuilt ${db} into the cluster, as ${target.as}`,
      confirm: `${target.as} is created on ${primary}, and replicated. ${db} stays as it is: copy what you need back from ${target.as}.`,
    }),
    loadSteps([target], { primary, members, without }),
  ],
  cleanUps: () => scratchCleanUp,
  actions: [rebuild],
  probes: [restoreProbe],
});

async function survey(given: ValuesOf<typeof params>, readers: MongoConnections): Promise<Survey<Recovery>> {
  const { db, until, as, without } = given;
  const wish = {
    what: `that is a dump, from before ${formatTime(until)}`,
    suits: ({ method, at }: Manifest) => method === 'dump' && Date.parse(at) <= until,
  };
  const { manifest, ...chosen } = await chooseBackup(readers.cluster, given.backup, wish);
  if (!manifest) return chosen;
  const args = { backup: manifest.name, free: as ? [as] : [], without, replays: true };
  const { checks, facts, primary, members, taken } = await surveyLoad(args, readers);
  if (!primary) return { checks };
  const known = [...namesOf(manifest.databases), ...taken].filter((name) => !INTERNAL_DATABASES.includes(name));
  checks.push(
    must('The backup is early enough', undefined, wish.suits(manifest), {
      problem: 'The backup is too recent',
      expected: `a backup ${wish.what}`,
      seen: describeBackup(manifest),
      remedy: 'Name another, or leave backup= out.',
    }),
    must('The database is known', undefined, known.includes(db), {
      problem: 'The database is unknown',
      expected: 'one of yours that is in the backup or on the primary',
      seen: `not ${db}`,
      remedy: `Correct db=.${didYouMean(db, known)}`,
    }),
  );
  if (anyFailed(checks)) return { checks };
  const reaches = must('The oplog has no gap', primary, await hasEntry(readers.of(primary), manifest.position), {
    problem: 'The oplog has a gap',
    expected: 'every entry since the backup',
    seen: `none at ${manifest.position}, where the backup ends`,
    remedy:
      'The backup alone can still be restored, with restore. Keep the oplog for longer than the time between backups.',
  });
  const target = nameTargets([db], as, taken)[0] as Target;
  return {
    checks: [...checks, reaches],
    found: { manifest, target, primary, members },
    recheck: restoreProbe.expects({ ...args, free: [target.as] }, facts),
  };
}
