/** What each collection of a member could give back. */

import { compactsTimeSeries } from '../../../adapters/mongodb/compact.js';
import type { MongoReader } from '../../../adapters/mongodb/connection.js';
import { Privileges } from '../../../adapters/mongodb/privileges.js';
import type { Collection } from '../../../adapters/mongodb/storage.js';
import { listCollections, listDatabases, measure, nameOf } from '../../../adapters/mongodb/storage.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import type { DataMember } from './set.js';
import type { Entry } from './space.js';
import { reasonToSkip, reclaimableIn, sizeOf } from './space.js';

export const ROLE_REMEDY = 'Give its account the role in infra/mongodb-role.json.';

export interface Scope {
  db?: string;
  collection?: string;
  minReclaim: number;
  signal?: AbortSignal;
}

export interface Stock {
  entries: Entry[];
  checks: Check[];
  /** Every name that `db=` or `collection=` could have meant. */
  names: string[];
}

/** One collection at a time, since this runs against servers in use. */
export async function takeStock({ name, version }: DataMember, scope: Scope, reader: MongoReader): Promise<Stock> {
  const databases = await listDatabases(reader);
  const collections: Collection[] = [];
  for (const db of databases.filter((each) => each === (scope.db ?? each)))
    collections.push(...(await listCollections(reader, db)));

  const privileges = await Privileges.read(reader);
  const entries: Entry[] = [];
  const forbidden: string[] = [];
  for (const target of collections.filter(({ collection }) => collection === (scope.collection ?? collection))) {
    scope.signal?.throwIfAborted();
    const files = await measure(reader, target);
    if (!files) continue;
    const tooOld = target.timeSeries && !compactsTimeSeries(version);
    const skip = tooOld ? 'a time series needs MongoDB 7.0' : reasonToSkip(files, scope.minReclaim);
    const { db, collection } = target;
    entries.push({ member: name, db, collection, bytes: sizeOf(files), reclaimable: reclaimableIn(files), skip });
    if (!skip && !privileges.onCollection('compact', target)) forbidden.push(nameOf(target));
  }
  const allowed = must('May compact', name, forbidden.length === 0, {
    problem: 'dbabot may not compact there',
    expected: 'the compact privilege',
    seen: `none on ${forbidden.slice(0, 5).join(', ')}${forbidden.length > 5 ? ' and more' : ''}`,
    remedy: ROLE_REMEDY,
  });
  const names = collections.length > 0 ? collections.map(({ collection }) => collection) : databases;
  return { entries, checks: [allowed], names };
}
