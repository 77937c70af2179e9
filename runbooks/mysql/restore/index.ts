import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { formatTime } from '../../../adapters/units.js';
import { chooseBackup, describeBackup } from '../../kit/backups/choose.js';
import { defineRestore, type RestoreRequest } from '../../kit/backups/define-restore.js';
import { verifyStep } from '../../kit/backups/restore-actions.js';
import { together } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { some } from '../../kit/words.js';
import { mysql, mysqlProbe } from '../lib/engine.js';
import {
  describeLoad,
  describeReversal,
  type Load,
  type LoadRequest,
  loadProbe,
  loadSteps,
  planLoad,
  surveyLoad,
  warnOfParents,
} from '../lib/load/restoration.js';

const restoreProbe = mysqlProbe('restore', async (args: LoadRequest & { backup: string }, readers) =>
  together(await chooseBackup(readers.cluster, args.backup), await surveyLoad(args, readers)),
);

export const mysqlRestore = defineRestore({
  engine: mysql,

  async survey(request: RestoreRequest, readers: Readers): Promise<Survey<{ load: Load; manifest: Manifest }>> {
    const { manifest, databases, catalogue } = request;
    const load = await planLoad(databases, request, readers);
    if (!('destination' in load)) return load;
    const { checks, facts } = together(catalogue, load);
    return {
      checks: [...checks, ...warnOfParents(load, manifest)],
      found: { load, manifest },
      recheck: restoreProbe.expects({ ...load.args, backup: manifest.name }, facts),
    };
  },

  describe: ({ load, manifest }) => ({
    effects: [`From ${describeBackup(manifest)}.`, describeLoad(load, manifest)],
    confirm: `${some(load.targets.map(({ as }) => as))} is created on ${load.destination.primary.name}, and replicated.`,
    risk: 'Every member needs room for the copy and for its binary logs, which dbabot cannot see. Loading slows down for replica lag.',
    reversal: describeReversal(load),
  }),

  steps: ({ load, manifest: { name: backup, at } }) => [
    verifyStep(backup),
    loadSteps(load, { backup, loses: `What was written after ${formatTime(at)} is then only there.` }),
  ],
  probes: [restoreProbe, loadProbe],
});
