/** Loads one database's tables from a dump, under a name that was free. */

import type { Database, StoredFile } from '../../../../adapters/backups/manifest.js';
import { identifier, NO_TIMEOUT } from '../../../../adapters/mysql/connection.js';
import { readTableNames } from '../../../../adapters/mysql/databases.js';
import { withParentsIn } from '../../../../adapters/mysql/dump/definition.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { markerOf, type Target } from '../../../kit/backups/names.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import { logProgram } from '../../../kit/backups/take.js';
import { list } from '../../../kit/words.js';
import { fillTables } from '../backups/fill.js';
import { clearLanes, takeLanes } from '../backups/lanes.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { Marker } from './marker.js';
import { type Paced, Pacer } from './pacer.js';
import { tablesOfTarget } from './prove.js';
import { loadReleased } from './released.js';

export interface LoadArgs extends Paced, Target {
  /** Absent for what this run has rebuilt. */
  backup?: string;
}

async function takeOver(primary: string, context: MysqlContext): Promise<LockedMember> {
  const writer = await clearLanes(primary, context);
  await writer.query('SET SESSION foreign_key_checks = 0, wait_timeout = 31536000');
  return writer;
}

export const loadDatabase = mysqlAction('load-database', async (args: LoadArgs, context) => {
  const { primary, db, as, table } = args;
  const { catalogue, manifest } = await openSource(args.backup, context);
  const database = manifest.databases.find(({ name }) => name === db) as Database;
  const [contents, writer] = [await catalogue.readContents(manifest), await takeOver(primary, context)];
  const marker = new Marker(writer, as, context);
  await marker.beginOrResume(database.collation ?? 'utf8mb4_0900_ai_ci');

  const [pacer, began] = [new Pacer(args, context), performance.now()];
  async function pace(fraction: number): Promise<void> {
    await pacer.hold();
    context.progress({ text: `loading ${as}`, fraction });
  }
  logProgram(context, primary, `The ${table ? `table ${table}` : 'tables'} of ${db}, loaded into ${as}`);
  const read = catalogue.read.bind(catalogue, manifest.name);
  if (contents) {
    const tables = tablesOfTarget(contents, args).map((each) =>
      table ? { ...each, definition: withParentsIn(db, each) } : each,
    );
    await marker.allowLocalInfile();
    const lanes = await takeLanes(primary, context);
    await fillTables({ lanes, tables, as, read, pace, ledger: marker.ledger, signal: context.signal });
    await marker.putLocalInfileBack();
  } else await loadReleased(read(manifest.data as StoredFile, pace), args, marker.statementsDone, writer, context);

  const [loaded, tables] = [(await readTableNames(writer, as)).length - 1, table ? 1 : database.tables];
  if (loaded !== tables) throw new Error(`${as} has ${count(loaded, 'table')}, where ${tables} were dumped.`);
  const text = `${count(tables, 'table')} as ${as}, in ${formatDuration(performance.now() - began)}`;
  return { summary: `Loaded ${text}.`, figures: [{ label: 'Loaded', text, value: tables }] };
});

export const dropLoaded = mysqlAction(
  'drop-loaded',
  async ({ primary, as }: { primary: string; as: string }, context) => {
    const dropped = await new Marker(await takeOver(primary, context), as, context).dropIfOurs();
    return { summary: dropped ? `${as} is gone.` : `${as} is not this run's, and stays.` };
  },
);

export const markLoaded = mysqlAction(
  'mark-loaded',
  async ({ primary, names }: { primary: string; names: string[] }, context) => {
    const writer = await context.lockData(primary);
    for (const name of names)
      await writer.change('DROP TABLE IF EXISTS ?', [identifier(name, markerOf(context.run))], NO_TIMEOUT);
    return { summary: `${primary} has all of ${list(names)}.` };
  },
);
