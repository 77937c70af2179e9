import { Catalogue } from '../../../adapters/backups/catalogue.js';
import { removeScratch } from '../../../adapters/scratch.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { takeOnce } from '../../kit/backups/take.js';
import { dumpCopy, withBackupOnScratch } from '../lib/backups/on-scratch.js';
import { mysqlAction } from '../lib/engine.js';

interface UnpackArgs {
  backup: string;
  databases: string[];
  table?: string;
  like: string;
}

/** For a backup from which the tables cannot be loaded as they are: it becomes a dump of just those. */
export const unpack = mysqlAction('unpack-backup', async (args: UnpackArgs, context) => {
  const { cluster } = context;
  const [{ manifest }, rebuilt] = [await openSource(args.backup, context), await Catalogue.open(cluster, 'rebuilt')];
  const { member, at, position } = manifest;
  const tables = args.table === undefined ? undefined : args.databases.map((db) => ({ db, table: args.table }));
  await takeOnce(context, rebuilt, async () => {
    await removeScratch(cluster);
    const files = await withBackupOnScratch({ ...args, tables }, context, (copy) =>
      dumpCopy(copy, args, rebuilt, context),
    );
    return { method: 'dump', member, at, position, ...files };
  });
  return { summary: 'The tables are ready to be loaded, and the scratch server is gone.' };
});
