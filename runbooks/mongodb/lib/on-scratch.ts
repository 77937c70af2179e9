/** An oplog can be replayed only under the original names, so that is done away from the cluster. */

import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { StoredFile } from '../../../adapters/backups/manifest.js';
import { dump, load, scratchMongo } from '../../../adapters/mongodb/dump.js';
import { removeScratch, type Scratch, withScratch } from '../../../adapters/scratch.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { dumpMeter, takeOnce } from '../../kit/backups/take.js';
import type { MongoContext } from './engine.js';

export async function withBackupOnScratch<Result>(
  backup: string,
  context: MongoContext,
  work: (scratch: Scratch) => Promise<Result>,
): Promise<Result> {
  const [{ cluster }, { catalogue, manifest }] = [context, await openSource(backup, context)];
  return withScratch(cluster, await scratchMongo(cluster), context.signal, async (_, scratch) => {
    const archive = catalogue.read(backup, manifest.data as StoredFile, (fraction) =>
      context.progress({ text: 'loading the scratch server', fraction }),
    );
    await load({ cluster, socket: scratch.socket }, 'all, with the oplog', archive, scratch.signal);
    return work(scratch);
  });
}

/** Leaves a dump of `db`, or of all, for a later step to load. `change` comes between the loading and that dump. */
export async function rebuildFrom(
  { backup, db }: { backup: string; db?: string },
  context: MongoContext,
  change?: (scratch: Scratch) => Promise<void>,
): Promise<void> {
  const { cluster, run } = context;
  const [{ manifest }, rebuilt] = [await openSource(backup, context), await Catalogue.open(cluster, 'rebuilt')];
  const { method, member, at, position, databases } = manifest;
  await takeOnce(context, rebuilt, async () => {
    await removeScratch(cluster);
    return withBackupOnScratch(backup, context, async (scratch) => {
      await change?.(scratch);
      const copy = dumpMeter(context)(dump({ cluster, socket: scratch.socket }, db ? { db } : 'all', scratch.signal));
      const data = await rebuilt.write(run, 'dump.archive', copy, manifest.bytes);
      return { method, member, at, position, databases, data };
    });
  });
}
