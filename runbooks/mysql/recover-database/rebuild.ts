/** The one step that needs a host's disk. It leaves a dump in the backups' storage, so any worker can go on from there. */

import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { Contents } from '../../../adapters/backups/contents.js';
import { bytesIn, dataBytes, type Manifest } from '../../../adapters/backups/manifest.js';
import { describeChanges } from '../../../adapters/mysql/binlog.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { startReplay } from '../../../adapters/mysql/scratch-replay.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { removeScratch } from '../../../adapters/scratch.js';
import { count, formatTime } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { checkScratchRoom } from '../../kit/backups/survey.js';
import { takeOnce } from '../../kit/backups/take.js';
import type { Figure } from '../../kit/plan.js';
import { linesIn, some } from '../../kit/words.js';
import { dumpCopy, isAmong, withBackupOnScratch } from '../lib/backups/on-scratch.js';
import { mysqlAction } from '../lib/engine.js';
import { describeBroughtBack } from './brought-back.js';
import type { Chart } from './chart.js';
import type { Reach } from './read-logs.js';
import { surveyLogs } from './read-logs.js';
import { awaitReplay } from './replay.js';

export interface RebuildArgs extends Reach {
  backup: string;
  overwrites: boolean;
  primary: string;
}

export const rebuild = mysqlAction('rebuild-database', async (args: RebuildArgs, context) => {
  const { cluster, readers, run } = context;
  const { db, table, backup, source } = args;
  const [{ catalogue, manifest }, rebuilt] = [
    await openSource(backup, context),
    await Catalogue.open(cluster, 'rebuilt'),
  ];
  await context.confirmCurrent();
  await removeScratch(cluster);
  await rebuilt.remove(run);

  const [executed, position] = [await readExecuted(await readers.of(source)), GtidSet.parse(manifest.position)];
  const [pending, contents] = [executed.minus(position), await catalogue.readContents(manifest)];
  const chart = await surveyLogs(args, { manifest, tables: contents?.tables }, pending, context);
  const { databases, tables, last } = chart;
  await requireRoom(chart, manifest, contents, cluster);
  const figures = describeChart(args, chart);
  await takeOnce(context, rebuilt, () =>
    withBackupOnScratch({ backup, databases, tables, like: source }, context, async (copy) => {
      const { server, scratch, differences } = copy;
      let applied = position;
      if (last) {
        const replay = { ...args, databases, tables, last: last.gtid, pending };
        await startReplay(server, scratch, cluster, {
          ...replay,
          done: position.minus(chart.earlier).plus(chart.passedOver),
        });
        await awaitReplay(server, replay, scratch.signal, context.progress);
        applied = (await readExecuted(server)).minus(chart.leftOut);
      }
      const files = await dumpCopy(copy, { databases: [db], table }, rebuilt, context);
      context.progress({ text: 'counting rows' });
      if (differences.length > 0) figures.push({ label: 'Differs from its source', text: some(differences, 10) });
      figures.unshift(...(await describeBroughtBack(args, server, { ...context, signal: scratch.signal })));
      const moment = { at: new Date().toISOString(), position: String(executed), applied: String(applied) };
      return { method: 'dump', member: manifest.member, ...moment, ...files };
    }),
  );
  return { summary: `${linesIn([db, table]).join('.')} is rebuilt, and the scratch server is gone.`, figures };
});

async function requireRoom(
  chart: Chart,
  manifest: Manifest,
  contents: Contents | undefined,
  cluster: MysqlCluster,
): Promise<void> {
  if (manifest.method === 'clone') return;
  // A table's size is recorded without its indexes.
  const narrow =
    chart.tables && contents ? 2 * bytesIn(contents.tables.filter(isAmong(chart.tables))) : Number.POSITIVE_INFINITY;
  const { status, expected, seen } = await checkScratchRoom(
    cluster,
    Math.min(narrow, dataBytes(manifest.databases, chart.databases)),
  );
  if (status === 'fail')
    throw new Refused(
      `There is too little scratch space for ${some(chart.databases)}: ${seen}, where it takes ${expected}.`,
    );
}

function describeChart({ db, skip }: RebuildArgs, { skipped, last, databases }: Chart): Figure[] {
  const helpers = databases.filter((name) => name !== db);
  const more = GtidSet.parse(skip).size - skipped.length;
  return [
    ...skipped.map(({ gtid, changes, unknown }) => ({
      label: 'Skipped',
      text: `${gtid}, ${unknown ?? describeChanges(changes)}`,
    })),
    ...(more > 0 ? [{ label: 'Also skipped', text: count(more, 'transaction') }] : []),
    {
      label: 'Last change applied',
      text: last ? `${last.gtid}, of ${formatTime(last.at, { milliseconds: true })}` : 'none since the backup',
    },
    ...(helpers.length > 0 ? [{ label: 'Needed on the scratch server, but not loaded', text: some(helpers) }] : []),
  ];
}
