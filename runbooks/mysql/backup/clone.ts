/** A physical backup. One scratch server clones the member into a folder, and another opens that copy to describe it. */

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Catalogue } from '../../../adapters/backups/catalogue.js';
import { dataBytes } from '../../../adapters/backups/manifest.js';
import { readCloneStatus, readCloneTraits, readUncloneableTables } from '../../../adapters/mysql/clone.js';
import { Connection, type Reader, type Readers } from '../../../adapters/mysql/connection.js';
import { readDatabases } from '../../../adapters/mysql/databases.js';
import { prepareToRead } from '../../../adapters/mysql/dump/session.js';
import { archiveOf, cloneInto, scratchMysql } from '../../../adapters/mysql/scratch-server.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readEncrypted, readOutsideDataFolder } from '../../../adapters/mysql/tablespaces.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { removeScratch, type Scratch, withScratch } from '../../../adapters/scratch.js';
import { Refused } from '../../kit/action.js';
import { checkScratchRoom, checkTools } from '../../kit/backups/survey.js';
import { dumpMeter, logProgram, type Taken, takeBackup } from '../../kit/backups/take.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { checkMysqldClones } from '../lib/backups/checks.js';
import { scratchLanes } from '../lib/backups/lanes.js';
import { writeTables } from '../lib/backups/write.js';
import { describeStages } from '../lib/clone/progress.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { readMoment } from './dump.js';

export async function checkCloneable({ name, version }: Snapshot, readers: Readers): Promise<Check[]> {
  const [{ cluster }, member] = [readers, await readers.of(name)];
  const none = ([title, problem]: [string, string], found: string[], expected: string): Check =>
    must(title, name, found.length === 0, { problem, expected, seen: some(found), remedy: 'Use method=dump.' });
  return [
    must('Has the clone plugin', name, (await readCloneTraits(member)).plugins.includes('clone'), {
      problem: 'The clone plugin is missing',
      expected: 'the plugin',
      seen: 'none',
      remedy: 'A backup changes nothing on its member. Add plugin-load-add=mysql_clone.so to its option file.',
    }),
    await checkMysqldClones(cluster, version),
    ...(await checkTools(cluster, ['tar'])),
    none(
      ['Only InnoDB tables', 'Some tables are not InnoDB'],
      await readUncloneableTables(member),
      'none that a clone would leave empty',
    ),
    none(
      ['No table is encrypted', 'Some tables are encrypted'],
      await readEncrypted(member),
      'none, since a scratch server has no keyring',
    ),
    none(
      ['Every table is in the data folder', 'Some tables are outside the data folder'],
      await readOutsideDataFolder(member),
      'none with a path of its own',
    ),
    await checkScratchRoom(cluster, dataBytes(await readDatabases(member))),
  ];
}

export const takeClone = mysqlAction('clone-backup', ({ member }: { member: string }, context) =>
  takeBackup(context, async (catalogue) => {
    const { cluster } = context;
    const donor = await context.readers.of(member);
    await removeScratch(cluster);
    const recipient = await scratchMysql(cluster, donor, { clones: true });
    return withScratch(cluster, recipient, context.signal, async (server, outer) => {
      const folder = join(outer.folder, 'copy');
      logProgram(context, member, 'CLONE INSTANCE, into a scratch server');
      await watching(cloneInto(server, folder, outer, cluster, member), outer, context);
      const reader = await context.readers.of(member);
      const [moment, copy] = [await readMoment(reader), await scratchMysql(cluster, reader, { folder })];
      const found = await withScratch(cluster, copy, outer.signal, (...opened) =>
        describe(...opened, catalogue, context),
      );
      const archive = dumpMeter(context)(await archiveOf(folder, cluster, outer.signal));
      const data = await catalogue.write(context.run, 'data.tar', archive, dataBytes(found.databases));
      return { method: 'clone', member, ...moment, ...found, data };
    });
  }),
);

async function watching(cloning: Promise<void>, { socket }: Scratch, context: MysqlContext): Promise<void> {
  const done = cloning.then(() => true);
  done.catch(() => undefined);
  const watcher: Reader = await Connection.local('The scratch server', socket);
  while (!(await Promise.race([done, sleep(1000, false)]))) {
    const status = await readCloneStatus(watcher);
    if (typeof status === 'object') context.progress(describeStages(status.stages));
  }
}

/** It leaves the copy shut down cleanly, so that a server starts from it at once. */
async function describe(
  server: Connection,
  scratch: Scratch,
  catalogue: Catalogue,
  context: MysqlContext,
): Promise<Pick<Taken, 'position' | 'databases' | 'contents' | 'programs'>> {
  // The copy of a replica has its channel, and that channel's password.
  await server.change('RESET REPLICA ALL');
  const [position, databases] = [String(await readExecuted(server)), await readDatabases(server)];
  if (databases.length === 0) throw new Refused('The member has no database to back up.');
  const lanes = await scratchLanes(scratch, context.cluster);
  await Promise.all(lanes.map(prepareToRead));
  const files = await writeTables({ lanes, databases, withoutRows: true, catalogue, signal: scratch.signal }, context);
  for (const lane of lanes) lane.close();
  await server.change('SHUTDOWN');
  server.close();
  await scratch.ended;
  return { position, databases, contents: files.contents, programs: files.programs };
}
