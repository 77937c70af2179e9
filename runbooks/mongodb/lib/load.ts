import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredFile } from '../../../adapters/backups/manifest.js';
import type { MongoChanger } from '../../../adapters/mongodb/connection.js';
import { isRestoring, load, readIndexBuilds } from '../../../adapters/mongodb/dump.js';
import { watched } from '../../../adapters/streams.js';
import { count, formatDuration } from '../../../adapters/units.js';
import { describeUnmarked, markerOf, type Target } from '../../kit/backups/names.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { logProgram } from '../../kit/backups/take.js';
import type { Steps } from '../../kit/steps.js';
import { harmless } from '../../kit/steps.js';
import { pollUntil } from '../../kit/wait.js';
import { list, some } from '../../kit/words.js';
import { type MongoContext, mongoAction } from './engine.js';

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

interface LoadArgs extends Target {
  primary: string;
  /** Absent for what this run has rebuilt. */
  backup?: string;
  /** A member is left out, so an index does not wait for every member's vote. */
  byMajority?: boolean;
}

export const loadDatabase = mongoAction(
  'load-database',
  async ({ primary, db, as, backup, byMajority }: LoadArgs, context) => {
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
    const loading = load({ cluster: context.cluster, member: primary }, { db, as }, confirmed, context.signal);
    await (byMajority ? loweringQuorums(loading, writer, as) : loading);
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

/** mongorestore has no option for it, so each index build is changed once it has begun. */
async function loweringQuorums(loading: Promise<void>, primary: MongoChanger, db: string): Promise<void> {
  const [done, lowered] = [loading.then(() => true), new Set<string>()];
  while (!(await Promise.race([done, sleep(CONFIRM_EVERY_MS, false)]))) {
    // A build may end, or not have begun, by the time that it is changed. If the server is lost, the load says so.
    for (const { collection, indexNames } of await readIndexBuilds(primary, db).catch(() => [])) {
      if (lowered.has(collection)) continue;
      await primary.change(db, { setIndexCommitQuorum: collection, indexNames, commitQuorum: 'majority' }).then(
        () => lowered.add(collection),
        () => undefined,
      );
    }
  }
}

export function loadSteps(
  targets: Target[],
  { primary, members, without, backup }: { primary: string; members: string[]; without: string[]; backup?: string },
): Steps {
  const [names, byMajority] = [targets.map(({ as }) => as), without.length > 0];
  return [
    targets.map(({ db, as }, index) => ({
      ...loadDatabase.call(`Load ${db} into ${as} on ${primary}`, [primary], { db, as, primary, backup, byMajority }),
      undo: dropLoaded.call(`Drop ${as}`, members, { primary, as }),
      checkpoint: index === targets.length - 1,
      lengthy: 'restarts',
    })),
    harmless(markLoaded.call(`Mark ${some(names)} as complete`, members, { primary, names }), {
      cancelLeaves: describeUnmarked(names),
    }),
  ];
}
