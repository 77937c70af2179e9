import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Name } from '../../../adapters/mysql/statement.js';
import { formatTime } from '../../../adapters/units.js';
import { chooseBackup, describeBackup } from '../../kit/backups/choose.js';
import { defineRestore, type RestoreRequest } from '../../kit/backups/define-restore.js';
import { scratchCleanUp, verifyStep } from '../../kit/backups/restore-actions.js';
import { must, together } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { didYouMean } from '../../kit/nearest.js';
import type { Check } from '../../kit/plan.js';
import { harmless } from '../../kit/steps.js';
import { namesOf, some } from '../../kit/words.js';
import { checkScratch, warnOfUnproven } from '../lib/backups/checks.js';
import { mysql, mysqlProbe } from '../lib/engine.js';
import { tablesOfTarget } from '../lib/load/prove.js';
import {
  adviseOnCopy,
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
import { unpack } from './unpack.js';

interface Restoration {
  load: Load;
  manifest: Manifest;
  databases: string[];
  /** It goes through a scratch server. */
  unpacks: boolean;
}

const restoreProbe = mysqlProbe('restore', async (args: LoadRequest & { backup: string }, readers) =>
  together(await chooseBackup(readers.cluster, args.backup), await surveyLoad(args, readers)),
);

export const mysqlRestore = defineRestore({
  engine: mysql,

  async survey(request: RestoreRequest, readers: Readers): Promise<Survey<Restoration>> {
    const { manifest, databases, table, catalogue } = request;
    const unpacks = manifest.method === 'clone' || (table !== undefined && !manifest.contents);
    const load = await planLoad(databases, request, readers, !manifest.contents && !unpacks);
    if (!('destination' in load)) return load;
    const { checks, facts } = together(catalogue, load);
    if (table) checks.push(...(await checkHoldsTable(manifest, { db: databases[0] ?? '', table }, readers.cluster)));
    if (unpacks) checks.push(...(await checkScratch(manifest, databases, load.destination.primary, readers)));
    return {
      checks: [...checks, warnOfUnproven(manifest), ...warnOfParents(load, manifest)],
      found: { load, manifest, databases, unpacks },
      recheck: restoreProbe.expects({ ...load.args, backup: manifest.name }, facts),
    };
  },

  describe: ({ load, manifest, unpacks }) => ({
    effects: [
      `From ${describeBackup(manifest)}${unpacks ? ", through a scratch server on the worker's host" : ''}.`,
      describeLoad(load, manifest),
    ],
    confirm: `${some(load.targets.map(({ as }) => as))} is created on ${load.destination.primary.name}, and replicated.`,
    risk: 'Every member needs room for the copy and for its binary logs, which dbabot cannot see. Loading slows down for replica lag.',
    reversal: describeReversal(load),
    ifStopped: adviseOnCopy(load),
  }),

  steps({ load, manifest: { name: backup, at }, databases, unpacks }, { table }) {
    const like = load.destination.primary.name;
    return [
      verifyStep(backup, { databases, table }),
      unpacks &&
        harmless(unpack.call('Take the tables out on a scratch server', [], { backup, databases, table, like }), {
          lengthy: 'restarts',
        }),
      loadSteps(load, {
        backup: unpacks ? undefined : backup,
        loses: `What was written after ${formatTime(at)} is then only there.`,
      }),
    ];
  },
  cleanUps: ({ unpacks }) => unpacks && scratchCleanUp,
  actions: [unpack],
  probes: [restoreProbe, loadProbe],
});

async function checkHoldsTable(
  manifest: Manifest,
  { db, table }: Required<Name>,
  cluster: MysqlCluster,
): Promise<Check[]> {
  const contents = await (await Catalogue.open(cluster)).readContents(manifest);
  if (!contents) return [];
  const held = namesOf(tablesOfTarget(contents, { db }));
  return [
    must('The backup holds the table', undefined, held.includes(table), {
      problem: 'The backup lacks the table',
      expected: `${db}.${table}`,
      seen: `${db} has ${some(held, 20) || 'none'}`,
      remedy: `Give the table's name alone, and its database in db=.${didYouMean(table, held)}`,
    }),
  ];
}
