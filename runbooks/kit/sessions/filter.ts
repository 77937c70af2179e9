/** Which sessions are meant, for `sessions` and for `kill`. */

import type { LiveSession } from '../../../adapters/live-session.js';
import { param, type ValuesOf } from '../parameters.js';

export const filterParams = {
  user: param.string('Only the sessions of this database user.').optional(),
  db: param.string('Only those that use this database, or hold a lock in it.').optional(),
  older: param
    .duration('Only those whose statement, transaction or idleness has lasted this long.', { min: '1s' })
    .optional(),
};

export type Filter = ValuesOf<typeof filterParams>;

export const ageOf = ({ seconds, transaction }: LiveSession): number => Math.max(seconds, transaction?.seconds ?? 0);

export const passes = (session: LiveSession, { user, db, older = 0 }: Filter): boolean =>
  session.user === (user ?? session.user) &&
  (db === undefined || session.db === db || session.tables.some((table) => table.startsWith(`${db}.`))) &&
  ageOf(session) * 1000 >= older;
