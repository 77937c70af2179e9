import type { LiveSession } from '../../../adapters/live-session.js';
import { count, formatSeconds } from '../../../adapters/units.js';
import type { NextStep } from '../plan.js';
import { linesIn, some } from '../words.js';

const OWNERS = { replication: 'replication', server: 'the server', dbabot: 'dbabot' };

export function describeOwner({ owner, user, host, id }: LiveSession): string {
  if (owner === 'client') return host ? `${user}@${host}` : user;
  return id === '0' ? user : OWNERS[owner];
}

/** What it is doing, without its statement. */
export function describeActivity({ running, seconds, transaction, wait, state, plan, tables }: LiveSession): string {
  const doing = wait
    ? `waiting ${formatSeconds(wait.seconds)} for ${wait.for}${wait.on ? ` on ${wait.on}` : ''}`
    : `${running ? 'running' : 'idle'} for ${formatSeconds(seconds)}${running && state ? ` (${state})` : ''}`;
  return linesIn([
    doing,
    transaction?.explicit && `in a transaction of ${formatSeconds(transaction.seconds)}`,
    Boolean(transaction?.rowsChanged) && `${count(transaction?.rowsChanged ?? 0, 'row')} changed`,
    !running && tables.length > 0 && `with locks on ${some(tables, 3)}`,
    plan && `plan ${plan}`,
  ]).join(', ');
}

export const describeSession = (session: LiveSession): string =>
  `${session.id} (${describeOwner(session)}), ${describeActivity(session)}`;

/** Ending only the statement would leave the locks of a transaction, or of LOCK TABLES, in place. */
export function killStep(member: string, session: LiveSession, blocks: boolean): NextStep | undefined {
  const { id, owner, running, transaction } = session;
  const what = running && !transaction?.explicit && !blocks ? 'query' : 'connection';
  const reason = blocks ? 'it blocks others' : 'seen among the sessions';
  return owner === 'client'
    ? { label: `Kill ${id.slice(0, 12)}`, runbook: 'kill', params: { member, id, what, reason } }
    : undefined;
}
