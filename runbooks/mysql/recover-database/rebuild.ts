/** The one step that needs a host's disk. It leaves a dump in the backups' storage, so any worker can go on from there. */
import { Catalogue } from '../../../adapters/backups/catalogue.js';
import { dataBytes, type Manifest, type StoredFile } from '../../../adapters/backups/manifest.js';
import { ConnectionLost, sentenceOf, ToolFailed } from '../../../adapters/errors.js';
import { describeChanges, readLog, type Transaction } from '../../../adapters/mysql/binlog.js';
import { type Connection, identifier } from '../../../adapters/mysql/connection.js';
import { readDatabases } from '../../../adapters/mysql/databases.js';
import { dump, load } from '../../../adapters/mysql/dump.js';
import { tablesOf } from '../../../adapters/mysql/dump-filter.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { scratchMysql, startReplay } from '../../../adapters/mysql/scratch-server.js';
import { foldsCase } from '../../../adapters/mysql/settings.js';
import { createMissing, listPrograms, readPrograms } from '../../../adapters/mysql/stored-programs.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { removeScratch, type Scratch, withScratch } from '../../../adapters/scratch.js';
import { bytesOf } from '../../../adapters/streams.js';
import { count, formatTime } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { checkScratchRoom } from '../../kit/backups/survey.js';
import { type Taken, takeOnce, withDumpProgress } from '../../kit/backups/take.js';
import type { Figure } from '../../kit/plan.js';
import { list, some } from '../../kit/words.js';
import { withDataReaders } from '../lib/data-account.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { programsOf } from '../lib/load/programs.js';
import { type Chart, chartLogs } from './chart.js';
import { compareRows } from './compare.js';
import { awaitReplay } from './replay.js';

export interface RebuildArgs {
  db: string;
  backup: string;
  skip: string;
  until?: number;
  overwrites: boolean;
  /** Whose binary logs are read. */
  source: string;
  primary: string;
}

export const rebuild = mysqlAction('rebuild-database', async (args: RebuildArgs, context) => {
  const { cluster, readers, run } = context;
  const [{ manifest }, rebuilt] = [await openSource(args.backup, context), await Catalogue.open(cluster, 'rebuilt')];
  await context.confirmCurrent();
  await removeScratch(cluster);
  await rebuilt.remove(run);

  const executed = await readExecuted(await readers.of(args.source));
  const pending = executed.minus(GtidSet.parse(manifest.position));
  const chart = await survey(args, manifest, pending, context);
  const figures = describeChart(args, chart);
  const server = await scratchMysql(cluster, await readers.of(args.source));
  await takeOnce(context, rebuilt, () =>
    withScratch(cluster, server, context.signal, async (connection, scratch) => {
      await loadBackup(args.backup, chart.databases, connection, scratch, context);
      if (chart.last) {
        const replay = { ...args, databases: chart.databases, last: chart.last.gtid, pending };
        await startReplay(connection, scratch, cluster, {
          ...replay,
          done: chart.passedOver.plus(GtidSet.parse(manifest.position)),
        });
        await awaitReplay(connection, replay, scratch.signal, context.progress);
      }
      const result = await dumpResult(args, rebuilt, connection, scratch, context);
      context.progress({ text: 'counting rows' });
      figures.push(
        ...(await withDataReaders(cluster, async (data) =>
          compareRows(args.db, connection, await data.of(args.primary), scratch.signal),
        )),
      );
      return {
        method: 'dump',
        member: args.source,
        at: new Date().toISOString(),
        position: executed.toString(),
        ...result,
      };
    }),
  );
  return { summary: `${args.db} is rebuilt, and the scratch server is gone.`, figures };
});

async function survey(args: RebuildArgs, manifest: Manifest, pending: GtidSet, context: MysqlContext): Promise<Chart> {
  const { cluster, signal } = context;
  const { db, source, until } = args;
  const options = {
    from: { after: GtidSet.parse(manifest.position) },
    countsRows: false,
    foldsCase: await foldsCase(await context.readers.of(source)),
  };
  const total = pending.size;
  let read = 0;
  async function* pendingOnly(): AsyncGenerator<Transaction> {
    if (total === 0) return;
    for await (const transaction of readLog({ cluster, member: source }, options, signal)) {
      if (!pending.has(transaction.gtid)) continue;
      yield transaction;
      if (++read === total) return;
      if (read % 1000 === 1) context.progress({ text: 'reading the binary logs', fraction: read / total });
    }
  }
  const skip = GtidSet.parse(args.skip);
  const chart = await chartLogs(pendingOnly(), { db, skip, until }, manifest.databases).catch((error: unknown) => {
    if (error instanceof ConnectionLost || signal.aborted || (error instanceof ToolFailed && !context.resumed))
      throw error;
    throw new Refused(
      `The binary logs of ${source} cannot be read in full, so there may be a gap. ${sentenceOf(error)}`,
    );
  });
  if (!chart.stopped && read < total)
    throw new Refused(
      `There is a gap in the binary logs of ${source}: they lack ${count(total - read, 'transaction')} since the backup.`,
    );
  if (chart.unknown.length > 0)
    throw new Refused(
      `dbabot cannot tell what ${list(chart.unknown.map(({ gtid, unknown }) => `${gtid} (${unknown} …)`))} did to ${db}. ` +
        'Read the binary log. If it did nothing there, add it to skip=. Otherwise stop before it with until=.',
    );
  if (!skip.isEmpty && chart.skipped.length === 0)
    throw new Refused(
      `No transaction in skip= changes ${db}${until ? ' before until=' : ''}. Look again with /dba find-transactions ${cluster.name}.`,
    );
  const { status, expected, seen } = await checkScratchRoom(cluster, dataBytes(manifest.databases, chart.databases));
  if (status === 'fail')
    throw new Refused(
      `There is too little scratch space for ${some(chart.databases)}: ${seen}, where it takes ${expected}.`,
    );
  return chart;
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

async function loadBackup(
  backup: string,
  wanted: string[],
  server: Connection,
  { socket, signal }: Scratch,
  context: MysqlContext,
): Promise<void> {
  const { catalogue, manifest } = await openSource(backup, context);
  const databases = manifest.databases.filter(({ name }) => wanted.includes(name));
  const names = databases.map(({ name }) => name);
  if (!names[0]) return;
  for (const { name, collation = '' } of databases)
    await server.change('CREATE DATABASE ? COLLATE ?', [identifier(name), collation]);
  const source = catalogue.read(backup, manifest.data as StoredFile, (fraction) =>
    context.progress({ text: 'loading the scratch server', fraction }),
  );
  await load({ cluster: context.cluster, socket }, names[0], tablesOf(source, names), signal);
  // Later statements may alter or drop them. No trigger fires for replicated rows, and no event runs.
  await createMissing(server, await programsOf(backup, names, context));
}

async function dumpResult(
  { db }: RebuildArgs,
  rebuilt: Catalogue,
  server: Connection,
  { socket, signal }: Scratch,
  context: MysqlContext,
): Promise<Pick<Taken, 'databases' | 'data' | 'programs'>> {
  const database = (await readDatabases(server)).find(({ name }) => name === db);
  if (!database)
    throw new Refused(`After the replay there is no database ${db}. If a transaction drops it, add that one to skip=.`);
  const stored = await readPrograms(server, await listPrograms(server, [db]));
  const except = stored.flatMap(({ type, name }) => (type === 'VIEW' ? `${db}.${name}` : []));
  const tables = withDumpProgress(
    dump({ cluster: context.cluster, socket }, { databases: [db], except }, signal),
    context,
  );
  return {
    databases: [database],
    data: await rebuilt.write(context.run, 'dump.sql', tables, database.bytes),
    programs: await rebuilt.write(context.run, 'programs.json', bytesOf(JSON.stringify(stored))),
  };
}
