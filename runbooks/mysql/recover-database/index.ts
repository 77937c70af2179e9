import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { count, formatTime } from '../../../adapters/units.js';
import { describeBackup } from '../../kit/backups/choose.js';
import { compareParam } from '../../kit/backups/define-restore.js';
import { newName } from '../../kit/backups/names.js';
import { removeRebuilt, scratchCleanUp, verifyBackup, verifyStep } from '../../kit/backups/restore-actions.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { approve, harmless } from '../../kit/steps.js';
import { linesIn } from '../../kit/words.js';
import { mysql } from '../lib/engine.js';
import { adviseOnCopy, describeLoad, describeReversal, loadProbe, loadSteps } from '../lib/load/restoration.js';
import { rebuild } from './rebuild.js';
import { recoveryProbe, survey } from './survey.js';

export const recoverDatabase = defineRunbook({
  name: 'recover-database',
  engine: mysql,
  causes: ['lag'],
  summary:
    'Point-in-time recovery (PITR): rebuild one database from a backup and the logs since, without a mistake, and load it under a new name.',
  single: true,
  example: 'db=shop skip=3e11fa47-71ca-11e1-9e33-c80aa9429562:23',
  params: {
    db: param.string('The database to recover.'),
    table: param.string('Just this table of it.').optional(),
    skip: param
      .custom(
        {
          kind: 'name',
          description: 'The transactions to leave out, as a GTID set. The command find-transactions finds them.',
        },
        'a GTID set, such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:23',
        parseGtids,
      )
      .optional(),
    until: param.time('Apply only what was committed before this time.').optional(),
    as: newName('The new name. Default: the old one with _restored.').optional(),
    replace: param.boolean("After one more approval, swap it for the original's tables, which are kept.").optional(),
    backup: param.string('The backup to start from. Default: the newest that is early enough.').optional(),
    overwrite: param
      .boolean('Where a later change clashes with a recovered row, let the later one win. Default: stop.')
      .optional(),
    compare: compareParam,
    without: param.members('Members not to wait for, separated by commas.'),
  },
  refine: ({ skip, until }, refuse) =>
    (skip ?? until) === undefined ? refuse('skip', 'the transactions to leave out, or else until=') : undefined,
  survey,
  title: ({ db, table }, { name }) => `Recover ${linesIn([db, table]).join('.')} in ${name}`,

  describe({ load, manifest, replay: { db, table, skip, until, source } }, { overwrite }) {
    const reach = `up to ${stopAt(until) ?? 'now'}${skip && `, without ${count(GtidSet.parse(skip).size, 'transaction')}`}`;
    return {
      effects: [
        `A scratch server on the worker's host loads ${describeBackup(manifest)}, and applies the logs of ${source} ${reach}.`,
        'What that has brought back is shown by table, for a second approval.',
        describeLoad(load, manifest),
        load.displaced &&
          until === undefined &&
          `Writes to ${linesIn([db, table]).join('.')} have to stop before this is approved. One that comes after the rebuild would be lost by the swap, which is then refused.`,
      ],
      firstGate: `Rebuild ${db} on a scratch server`,
      confirm: `${db} is rebuilt ${reach}. The cluster is only read, until the next approval.`,
      risk: `Later changes are applied as they were logged, even those that were computed from the mistake.${overwrite ? ' Where one clashes with a recovered row, that row is overwritten.' : ''} Every member needs room for the copy.`,
      reversal: `${describeReversal(load)} The scratch server is always removed.`,
      ifStopped: adviseOnCopy(load),
    };
  },

  steps({ load, replay }, { db, table, until, overwrite: overwrites = false }) {
    const [primary, as, stop] = [load.destination.primary.name, load.targets[0]?.as, stopAt(until)];
    return [
      verifyStep(replay.backup, { databases: [db], table }),
      harmless(rebuild.call(`Rebuild ${db} on a scratch server`, [], { ...replay, overwrites, primary }), {
        lengthy: 'restarts',
      }),
      approve({
        title: `Load the rebuilt ${db} into the cluster, as ${as}`,
        confirm: `${as} is created on ${primary}, and replicated. ${db} stays as it is${load.displaced ? ', until one more approval swaps them' : `: copy what you need back from ${as}`}.`,
        recheck: loadProbe.expects(load.args, load.facts),
      }),
      loadSteps(load, { loses: stop && `What was written from ${stop} on is then only there.` }),
    ];
  },
  cleanUps: () => scratchCleanUp,
  actions: [verifyBackup, rebuild, removeRebuilt],
  probes: [recoveryProbe, loadProbe],
});

const stopAt = (until?: number): string | undefined =>
  until === undefined ? undefined : formatTime(until, { milliseconds: true });

function parseGtids(text: string): string | undefined {
  try {
    // Several that were pasted one after the other have spaces between them.
    return GtidSet.parse(text.replace(/\s+(?=[0-9a-f]{8}-[0-9a-f]{4}-)/gi, ',')).toString() || undefined;
  } catch {
    return undefined;
  }
}
