/** Kills what a plan has listed, and watches it end. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { LiveSession } from '../../../adapters/live-session.js';
import { count, formatDuration } from '../../../adapters/units.js';
import type { ActionContext } from '../action.js';
import type { Figure, Outcome } from '../plan.js';
import { some } from '../words.js';
import { fromTargetTable, isAtSameWork, type Target, type What } from './targets.js';

export interface KillArgs {
  member: string;
  what: What;
  /** The digest of the plan's list. */
  list: string;
}

interface Means {
  readAll(): Promise<LiveSession[]>;
  /** As it is at this moment. */
  find(target: Target): Promise<LiveSession | undefined>;
  /** Returns false if dbabot may not. */
  kill(session: LiveSession): Promise<boolean>;
}

const LOOK_MS = 250;

export const rowsIn = (sessions: LiveSession[]): number =>
  sessions.reduce((sum, { transaction }) => sum + (transaction?.rowsChanged ?? 0), 0);

export async function killListed(
  { member, what, list }: KillArgs,
  means: Means,
  context: ActionContext,
): Promise<Outcome> {
  const killed: LiveSession[] = [];
  const others: Record<string, string[]> = {
    'Gone already': [],
    'Spared, since it had moved on': [],
    'Not allowed': [],
  };
  const [gone = [], spared = [], denied = []] = Object.values(others);
  // Those that wait go first, or they would get their lock and go on.
  for (const target of fromTargetTable(await context.attachment(list)).toReversed()) {
    context.signal.throwIfAborted();
    const now = await means.find(target);
    if (!now) gone.push(target.id);
    else if (!isAtSameWork(now, target, what)) spared.push(target.id);
    else if (await means.kill(now)) killed.push(now);
    else denied.push(target.id);
  }
  const { rows, ms } = await awaitEnd(killed, what, means, context);
  const noun = what === 'query' ? 'statement' : 'session';
  const figures: Figure[] = [
    ...(killed.length > 0
      ? [
          {
            label: 'Killed',
            text: `${count(killed.length, noun)}: ${some(killed.map(({ id }) => id))}`,
            value: killed.length,
          },
        ]
      : []),
    ...Object.entries(others).flatMap(([label, ids]) =>
      ids.length > 0 ? { label, text: some(ids), value: ids.length } : [],
    ),
    ...(rows > 0 ? [{ label: 'Rollback', text: `done after ${formatDuration(ms)}`, value: ms }] : []),
  ];
  if (denied.length > 0) {
    const summary = `dbabot's account may not kill ${some(denied)} on ${member}. dbabot doctor prints the grant for that.`;
    return { summary, figures, endsAs: 'partial' };
  }
  // An earlier attempt may have done it all.
  if (killed.length === 0 && !context.resumed)
    return {
      summary: 'None was still at the work that the plan listed, so nothing was killed.',
      figures,
      endsAs: 'unchanged',
    };
  return { summary: `What the plan listed has ended on ${member}.`, figures };
}

async function awaitEnd(
  killed: LiveSession[],
  what: What,
  means: Means,
  context: ActionContext,
): Promise<{ rows: number; ms: number }> {
  const [targets, began] = [new Map(killed.map((session) => [session.id, session])), performance.now()];
  function isLeft(now: LiveSession): boolean {
    const then = targets.get(now.id);
    if (!then || what === 'query') return then !== undefined && isAtSameWork(now, then, what);
    // MongoDB's drivers use a session again.
    return (now.work.transaction ?? then.work.transaction) === then.work.transaction;
  }
  for (let rows = 0; ; await sleep(LOOK_MS, undefined, { signal: context.signal })) {
    const left = targets.size > 0 ? (await means.readAll()).filter(isLeft) : [];
    if (left.length === 0) return { rows, ms: performance.now() - began };
    rows = Math.max(rows, rowsIn(left));
    context.progress(
      rowsIn(left) > 0
        ? { text: `rolling back, with ${count(rowsIn(left), 'row')} to go`, fraction: 1 - rowsIn(left) / rows }
        : { text: `${some(left.map(({ id }) => id))} did not end yet`, waiting: true },
    );
  }
}
