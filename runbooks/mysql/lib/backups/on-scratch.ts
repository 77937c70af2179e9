/** Gets a backup of any kind onto a scratch server that is like the cluster, and checks what arrived. */

import type { Catalogue } from '../../../../adapters/backups/catalogue.js';
import type { Contents, DumpedTable } from '../../../../adapters/backups/contents.js';
import type { Manifest, StoredFile } from '../../../../adapters/backups/manifest.js';
import { readEngine } from '../../../../adapters/mysql/columns.js';
import { type Connection, identifier, type Reader } from '../../../../adapters/mysql/connection.js';
import { readDatabases } from '../../../../adapters/mysql/databases.js';
import { tablespacesOf, withoutDataDirectory } from '../../../../adapters/mysql/dump/definition.js';
import { describeDifference, findDifferences } from '../../../../adapters/mysql/dump/proof.js';
import { load } from '../../../../adapters/mysql/dump/released.js';
import { tablesOf } from '../../../../adapters/mysql/dump/released-filter.js';
import { prepareToRead } from '../../../../adapters/mysql/dump/session.js';
import { makeLike, scratchMysql } from '../../../../adapters/mysql/scratch-server.js';
import type { Name } from '../../../../adapters/mysql/statement.js';
import { createMissing, describeProgram, findAltered } from '../../../../adapters/mysql/stored-programs.js';
import { createTablespaces, readGeneralTablespaces } from '../../../../adapters/mysql/tablespaces.js';
import { type Scratch, withScratch } from '../../../../adapters/scratch.js';
import { Refused } from '../../../kit/action.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import type { Taken } from '../../../kit/backups/take.js';
import { withDataReaders } from '../data-account.js';
import type { MysqlContext } from '../engine.js';
import { programsOf } from '../load/programs.js';
import { fillTables } from './fill.js';
import { scratchLanes } from './lanes.js';
import { writeTables } from './write.js';

export interface Wanted {
  backup: string;
  databases: string[];
  /** Only these need their rows. */
  tables?: Name[];
  /** The member whose settings the scratch server gets. */
  like: string;
}

export interface ScratchCopy extends Pick<Contents, 'differences' | 'unproven'> {
  server: Connection;
  scratch: Scratch;
  /** How many tables were compared. */
  compared: number;
}

export const describeUnproven = ({ name }: Manifest): string =>
  `backup ${name} has no checksums of its tables, and may have rounded a FLOAT or a number in JSON, or left a stored column to be computed in another time zone`;

/** No names stand for all. */
export const isAmong =
  (names?: Name[]) =>
  ({ db, name }: DumpedTable): boolean =>
    names?.some((each) => each.db === db && each.table === name) ?? true;

export async function withBackupOnScratch<Result>(
  wanted: Wanted,
  context: MysqlContext,
  work: (copy: ScratchCopy) => Promise<Result>,
): Promise<Result> {
  const { cluster } = context;
  const [{ catalogue, manifest }, like] = [
    await openSource(wanted.backup, context),
    await context.readers.of(wanted.like),
  ];
  const isPhysical = manifest.method === 'clone';
  const onFraction = (fraction: number): void => context.progress({ text: 'unpacking the backup', fraction });
  const archive = isPhysical ? () => catalogue.read(manifest.name, manifest.data as StoredFile, onFraction) : undefined;
  const contents = await catalogue.readContents(manifest);
  const all = contents?.tables.filter(({ db }) => wanted.databases.includes(db));
  const isNeeded = isAmong(wanted.tables);
  const tablespaces = await readGeneralTablespaces(like);

  return withScratch(
    cluster,
    await scratchMysql(cluster, like, { archive }),
    context.signal,
    async (server, scratch) => {
      await withDataReaders(cluster, async (data) => makeLike(server, (await data.of(wanted.like)) as Connection));
      const named = (all ?? []).flatMap(({ definition }) => tablespacesOf(definition)).map((name) => ({ name }));
      await createTablespaces(server, [...tablespaces, ...named]);
      const tables = all?.map((table) => (isNeeded(table) ? table : { ...table, pieces: [] }));
      if (!isPhysical) await loadDump({ catalogue, manifest, tables, server, scratch }, wanted.databases, context);

      const [lanes, differences] = [await scratchLanes(scratch, cluster), [] as string[]];
      const needed = all?.filter(isNeeded) ?? [];
      for (const db of wanted.databases) {
        const own = needed.filter((table) => table.db === db);
        const report = (fraction: number): void => context.progress({ text: `comparing ${db}`, fraction });
        const found = await findDifferences(lanes, own, db, { signal: scratch.signal, onFraction: report });
        differences.push(...found.map(describeDifference));
      }
      differences.push(...(await completePrograms(server, wanted, context)));
      const unproven = contents ? doubtsOf(needed) : [describeUnproven(manifest)];
      return work({ server, scratch, differences, unproven, compared: needed.length });
    },
  );
}

export const doubtsOf = (tables: DumpedTable[]): string[] =>
  tables.flatMap(({ db, name, doubts }) => doubts.map((doubt) => `in ${db}.${name}, ${doubt}`));

interface Dump extends Pick<ScratchCopy, 'server' | 'scratch'> {
  catalogue: Catalogue;
  manifest: Manifest;
  /** Absent for a backup of format 1. */
  tables?: DumpedTable[];
}

async function loadDump(dump: Dump, wanted: string[], context: MysqlContext): Promise<void> {
  const { catalogue, manifest, tables, server, scratch } = dump;
  const [{ cluster }, { signal, socket }] = [context, scratch];
  const databases = manifest.databases.filter(({ name }) => wanted.includes(name));
  const [names, lanes] = [databases.map(({ name }) => name), await scratchLanes(scratch, cluster)];
  const pace = (fraction: number): void => context.progress({ text: 'loading the scratch server', fraction });
  for (const { name, collation = '' } of databases) {
    await server.change('CREATE DATABASE ? COLLATE ?', [identifier(name), collation]);
    const own = (tables ?? [])
      .filter(({ db }) => db === name)
      .map((table) => ({ ...table, definition: withoutDataDirectory(table.definition) }));
    const read = catalogue.read.bind(catalogue, manifest.name);
    await fillTables({ lanes, tables: own, as: name, read, pace, signal });
  }
  if (tables || !names[0]) return;
  const source = catalogue.read(manifest.name, manifest.data as StoredFile, pace);
  await load({ cluster, socket }, names[0], tablesOf(source, names), signal);
}

/** Later statements may alter or drop them. No trigger fires for replicated rows, and no event runs. */
async function completePrograms(server: Reader, wanted: Wanted, context: MysqlContext): Promise<string[]> {
  const programs = await programsOf(wanted.backup, wanted.databases, context);
  await createMissing(server, programs);
  return (await findAltered(server, programs)).map((program) => `${describeProgram(program)} is not as it was`);
}

/** What a later step loads into the cluster. */
export async function dumpCopy(
  { server, scratch, differences, unproven }: ScratchCopy,
  { databases: names, table }: { databases: string[]; table?: string },
  catalogue: Catalogue,
  context: MysqlContext,
): Promise<Pick<Taken, 'databases' | 'contents' | 'programs' | 'script' | 'pieces'>> {
  const databases = (await readDatabases(server)).filter(({ name }) => names.includes(name));
  const lacking = table ? !(await readEngine(server, names[0] ?? '', table)) : databases.length < names.length;
  if (lacking)
    throw new Refused(
      `On the scratch server there is no ${table ? `table ${names}.${table}` : `database ${names}`}. If a transaction drops it, add that one to skip=.`,
    );
  const lanes = await scratchLanes(scratch, context.cluster);
  await Promise.all(lanes.map(prepareToRead));
  const writing = { lanes, databases, table, catalogue, differences, unproven, signal: scratch.signal };
  return { databases, ...(await writeTables(writing, context)) };
}
