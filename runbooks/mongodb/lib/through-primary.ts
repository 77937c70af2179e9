/** A change that the data account sends to the primary of one replica set. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Document } from 'mongodb';
import { CODE, hasCode, type MongoConnections } from '../../../adapters/mongodb/connection.js';
import { type Index, readIndexes } from '../../../adapters/mongodb/indexes.js';
import { takesWrites } from '../../../adapters/mongodb/replica-set.js';
import { listCollections, type Namespace, nameOf } from '../../../adapters/mongodb/storage.js';
import { formatDuration } from '../../../adapters/units.js';
import { Reverted, Withdrawn } from '../../kit/action.js';
import { anyFailed, type Findings, must } from '../../kit/checks.js';
import { didYouMean } from '../../kit/nearest.js';
import type { Check } from '../../kit/plan.js';
import { pollUntil } from '../../kit/wait.js';
import { list, namesOf } from '../../kit/words.js';
import { checkDataAccount, checkUnsharded, withDataReaders } from './data-account.js';
import type { MongoContext } from './engine.js';
import { checkSet, type DataMember, factsOf, isPrimary, readSet } from './set.js';

export interface Through {
  primary: DataMember;
  members: DataMember[];
  /** The secondaries that are not delayed. */
  prompt: DataMember[];
}

/** Long enough for an election. */
const NO_PRIMARY_MS = 30_000;
/** While a command waits for a collection's lock, every later operation on it waits too. */
const TRY_MS = 700;

export async function surveyThrough(
  without: string[],
  privileges: string[],
  readers: MongoConnections,
): Promise<Findings & { through?: Through }> {
  const { cluster } = readers;
  const unsharded = checkUnsharded(cluster, 'There it has to go through mongos, which dbabot does not use.');
  if (unsharded.status === 'fail') return { checks: [unsharded], facts: {} };
  const set = await readSet(readers, cluster.name, without);
  const [{ members }, checks] = [set, checkSet(set, cluster.maxLagMs)];
  const primary = members.find(isPrimary);
  if (primary) checks.push(...(await checkDataAccount(cluster, primary.name, privileges)));
  else if (!anyFailed(checks)) {
    const finding = { expected: 'one that dbabot can reach', seen: 'one that is left out, or not in its config' };
    checks.push(
      must('A primary', undefined, false, {
        problem: 'The primary does not take part',
        ...finding,
        remedy: 'Do not leave the primary out.',
      }),
    );
  }
  const prompt = members.filter((member) => member !== primary && member.view.self.delayMs === 0);
  return {
    checks,
    facts: factsOf(set),
    through: primary && !anyFailed(checks) ? { primary, members, prompt } : undefined,
  };
}

export const buildsIndexes = ({ view }: DataMember): boolean => view.self.buildsIndexes !== false;

export const surveyCollection = (
  of: Namespace,
  member: string,
  { cluster }: MongoConnections,
): Promise<{ check: Check; indexes?: Index[] }> =>
  withDataReaders(cluster, async (data) => {
    const all = /^(admin|config|local)$/.test(of.db) ? [] : await listCollections(data.of(member), of.db);
    const names = all.flatMap(({ collection, timeSeries }) => (timeSeries ? [] : collection));
    const exists = names.includes(of.collection);
    const check = must('The collection exists', member, exists, {
      problem: 'The collection does not exist',
      expected: 'a collection of an application, and no view or time series',
      seen: `no such ${nameOf(of)}`,
      remedy: `Correct collection=.${didYouMean(of.collection, names)}`,
    });
    return { check, indexes: exists ? await readIndexes(data.of(member), of) : undefined };
  });

/** For a step that may come after an election. */
export async function findPrimary({ connections, members, signal }: MongoContext): Promise<string> {
  const known = members.filter((name) => namesOf(connections.cluster.members).includes(name));
  let primary: string | undefined;
  const isFound = async (): Promise<boolean> => {
    const asked = known.map(async (name) => ((await takesWrites(connections.of(name))) ? name : Promise.reject()));
    primary = await Promise.any(asked).catch(() => undefined);
    return primary !== undefined;
  };
  if (!(await pollUntil(isFound, NO_PRIMARY_MS, signal))) throw new Error(`None of ${list(members)} is the primary.`);
  return primary as string;
}

/** For a command that needs its collection to itself. `isDone` is asked before each try, and after the last. */
export async function sendBriefly(
  { db, collection, waitMs = Infinity }: Namespace & { waitMs?: number },
  command: Document,
  isDone: (primary: string) => Promise<boolean>,
  context: MongoContext,
): Promise<void> {
  const [began, waiting] = [
    performance.now(),
    `for the lock of ${nameOf({ db, collection })}, which a transaction or a long operation holds`,
  ];
  for (let tries = 0; ; tries++) {
    const primary = await findPrimary(context);
    if (await isDone(primary)) return;
    if (context.isCancelled()) throw new Withdrawn('It was stopped before it took effect.');
    if (performance.now() - began > waitMs)
      throw new Reverted(`It gave up after waiting ${formatDuration(waitMs)} ${waiting}.`);
    try {
      // The time limit is for the lock. Whoever needs the secondaries waits for those.
      await context.connections.of(primary).change(db, { ...command, maxTimeMS: TRY_MS, writeConcern: { w: 1 } });
    } catch (error) {
      if (context.isCancelled() || hasCode(error, CODE.notPrimary, CODE.stateChanged)) continue;
      if (!hasCode(error, CODE.maxTimeExpired, CODE.exceededTimeLimit, CODE.indexNotFound)) throw error;
      const next = [{ label: 'Sessions', runbook: 'sessions', params: { member: primary } }];
      context.progress({ text: waiting, waiting: true, next });
      await sleep(Math.min(5000, 1000 * (tries + 1)), undefined, { signal: context.signal }).catch((stop: unknown) =>
        context.isCancelled() ? undefined : Promise.reject(stop),
      );
    }
  }
}

/** Waits without limit, naming who is behind. */
export async function awaitEach(
  members: string[],
  holds: (member: string) => Promise<boolean>,
  context: MongoContext,
): Promise<void> {
  for (const member of members) {
    const look = async (): Promise<boolean> => {
      if (await holds(member)) return true;
      context.progress({ text: `${member} has not applied it yet`, waiting: true });
      return false;
    };
    await pollUntil(look, Infinity, context.signal);
  }
}
