import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { StoredFile } from '../../../adapters/backups/manifest.js';
import type { MongoChanger } from '../../../adapters/mongodb/connection.js';
import { dump, isRestoring, load, scratchMongo } from '../../../adapters/mongodb/dump.js';
import { withScratch } from '../../../adapters/scratch.js';
import { watched } from '../../../adapters/streams.js';
import { count, formatDuration } from '../../../adapters/units.js';
import { markerOf, type Target } from '../../kit/backups/names.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { logProgram, takeOnce, withDumpProgress } from '../../kit/backups/take.js';
import { pollUntil } from '../../kit/wait.js';
import { list } from '../../kit/words.js';
import { type MongoContext, mongoAction } from '../lib/engine.js';

const AS_DATA_ACCOUNT = { account: 'data' } as const;
const MAJORITY = { writeConcern: { w: 'majority' } };
const DROP_TIMEOUT_MS = 10 * 60_000;
/** A mongorestore whose worker has died writes what it has read, and then ends. */
const STRAGGLER_WAIT_MS = 10_000;
const CONFIRM_EVERY_MS = 1000;

async function collectionsOf(primary: MongoChanger, db: string): Promise<string[]> {
  const found = await primary.readAll<{ name: string }>(db, { listCollections: 1, nameOnly: true });
  return found.map(({ name }) => name);
}

/** Says whether the name is free now. */
async function dropIfOurs(primary: MongoChanger, db: string, run: string): Promise<boolean> {
  await pollUntil(async () => !(await isRestoring(primary)), STRAGGLER_WAIT_MS);
  const names = await collectionsOf(primary, db);
  if (!names.includes(markerOf(run))) return names.length === 0;
  await primary.change(db, { dropDatabase: 1, ...MAJORITY }, DROP_TIMEOUT_MS);
  return true;
}

/** An oplog can be replayed only under the original names, so that is done away from the cluster. */
export const replayOplog = mongoAction(
  'replay-oplog',
  async ({ backup, db }: { backup: string; db?: string }, context) => {
    const { cluster, run } = context;
    const [{ catalogue, manifest }, rebuilt] = [
      await openSource(backup, context),
      await Catalogue.open(cluster, 'rebuilt'),
    ];
    await takeOnce(context, rebuilt, async () =>
      withScratch(cluster, await scratchMongo(cluster), context.signal, async (_, { socket, signal }) => {
        const archive = catalogue.read(backup, manifest.data as StoredFile, (fraction) =>
          context.progress({ text: 'loading the scratch server', fraction }),
        );
        await load({ cluster, socket }, 'all, with the oplog', archive, signal);
        const copy = withDumpProgress(dump({ cluster, socket }, db ? { db } : 'all', signal), context);
        const { method, member, at, position, databases } = manifest;
        return {
          method,
          member,
          at,
          position,
          databases,
          data: await rebuilt.write(run, 'dump.archive', copy, manifest.bytes),
        };
      }),
    );
    return { summary: `The copy is consistent as of oplog position ${manifest.position}.` };
  },
);

export const loadDatabase = mongoAction(
  'load-database',
  async ({ primary, db, as, backup }: Target & { primary: string; backup?: string }, context) => {
    const [writer, began] = [context.connections.of(primary), performance.now()];
    const { catalogue, manifest } = await openSource(backup, context);
    if (!(await dropIfOurs(writer, as, context.run)))
      throw new Error(`${as} exists on ${primary} now, and is not this run's.`);
    await writer.change(as, { create: markerOf(context.run), ...MAJORITY }, DROP_TIMEOUT_MS);

    const archive = catalogue.read(manifest.name, manifest.data as StoredFile, (fraction) =>
      context.progress(fraction < 1 ? { text: `loading ${as}`, fraction } : { text: `building the indexes of ${as}` }),
    );
    // A worker that was frozen must not go on feeding its program once another has taken over.
    let confirmedAt = 0;
    const confirmed = watched(archive, async () => {
      if (Date.now() - confirmedAt < CONFIRM_EVERY_MS) return;
      await context.confirmCurrent();
      confirmedAt = Date.now();
    });
    logProgram(context, primary, `mongorestore: the collections of ${db}, into ${as}`);
    await load({ cluster: context.cluster, member: primary }, { db, as }, confirmed, context.signal);
    const loaded = (await collectionsOf(writer, as)).filter((name) => !name.startsWith('system.')).length - 1;
    const text = `${count(loaded, 'collection')} as ${as}, in ${formatDuration(performance.now() - began)}`;
    return { summary: `Loaded ${text}.`, figures: [{ label: 'Loaded', text, value: loaded }] };
  },
  AS_DATA_ACCOUNT,
);

export const dropLoaded = mongoAction(
  'drop-loaded',
  async ({ as, primary }: { as: string; primary: string }, context) => {
    // The load may have failed because another member was elected.
    const now = (await primaryAmong(context.members, context)) ?? primary;
    const dropped = await dropIfOurs(context.connections.of(now), as, context.run);
    return { summary: dropped ? `${as} is gone.` : `${as} is not this run's, and stays.` };
  },
  AS_DATA_ACCOUNT,
);

export const markLoaded = mongoAction(
  'mark-loaded',
  async ({ primary, names }: { primary: string; names: string[] }, context) => {
    const [writer, marker] = [
      context.connections.of((await primaryAmong(context.members, context)) ?? primary),
      markerOf(context.run),
    ];
    for (const name of names)
      if ((await collectionsOf(writer, name)).includes(marker))
        await writer.change(name, { drop: marker, ...MAJORITY }, DROP_TIMEOUT_MS);
    return { summary: `A majority of the members has all of ${list(names)}.` };
  },
  AS_DATA_ACCOUNT,
);

function primaryAmong(members: string[], { connections }: MongoContext): Promise<string | undefined> {
  const asking = members.map(async (name) => {
    const { isWritablePrimary } = await connections
      .of(name)
      .read<{ isWritablePrimary: boolean }>('admin', { hello: 1 });
    return isWritablePrimary ? name : Promise.reject();
  });
  return Promise.any(asking).catch(() => undefined);
}
