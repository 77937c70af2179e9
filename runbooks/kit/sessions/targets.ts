/** The sessions that a plan lists for killing, and how each is known again. */

import type { LiveSession } from '../../../adapters/live-session.js';
import type { Table } from '../plan.js';
import { describeActivity } from './words.js';

export type What = 'query' | 'connection';

export type Target = Pick<LiveSession, 'id' | 'user' | 'running' | 'work'>;

/** Open runs read it back, so columns may be added only at the end. */
export const toTargetTable = (sessions: LiveSession[]): Table => ({
  columns: ['id', 'user', 'host', 'database', 'activity', 'statement', 'running', 'statement mark', 'transaction mark'],
  rows: sessions.map((session) => {
    const { id, user, host, db = '', statement = '', running, work } = session;
    return [
      id,
      user,
      host,
      db,
      describeActivity(session),
      statement,
      running ? 'yes' : 'no',
      work.statement ?? '',
      work.transaction ?? '',
    ];
  }),
});

export const fromTargetTable = ({ rows }: Table): Target[] =>
  (rows as string[][]).map(([id = '', user = '', , , , , running, statement, transaction]) => ({
    ...{ id, user, running: running === 'yes' },
    work: { statement: statement || undefined, transaction: transaction || undefined },
  }));

/** A connection's work is its transaction, if it has one, however many statements that has run since. */
export function isAtSameWork(now: LiveSession, then: Target, what: What): boolean {
  const isSame = (part: keyof Target['work']): boolean =>
    then.work[part] !== undefined && now.work[part] === then.work[part];
  if (now.owner !== 'client' || now.user !== then.user) return false;
  return (isSame('statement') && now.running === then.running) || (what === 'connection' && isSame('transaction'));
}
