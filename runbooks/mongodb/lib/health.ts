/** Whether a replica set can spare a member's attention. Plans check this, and actions wait for it. */

import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost } from '../../../adapters/errors.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readSetView, type Seat, type SetView } from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import type { MongoContext } from './engine.js';

/** How to read a set's view in dbabot's terms. Steps carry it, so that they need to ask only one member. */
export interface Roster {
  label: string;
  /** The set's address of a member, in lower case, and dbabot's name for it. */
  names: [string, string][];
  without: string[];
}

/** An idle primary writes this rarely, so a delayed member can look that much further behind. */
const IDLE_WRITE_INTERVAL_MS = 10_000;
const POLL_MS = 250;

export const nameOfSeat = ({ host }: Seat, { names }: Roster): string =>
  names.find(([known]) => known === host.toLowerCase())?.[1] ?? host;

export const isServing = ({ state }: Seat): boolean => ['PRIMARY', 'SECONDARY', 'ARBITER'].includes(state);

/** The members that can acknowledge a majority write without delay. */
export const acknowledgers = ({ seats }: SetView): Seat[] =>
  seats.filter((seat) => isServing(seat) && !seat.arbiter && seat.votes > 0 && seat.delayMs === 0);

/** Lag is only a warning, since it passes and actions wait for that. */
export function checkHealth(view: SetView, roster: Roster, maxLagMs: number): Check[] {
  const { label, without } = roster;
  const able = acknowledgers(view).length;
  return [
    must(`${label} has a primary`, undefined, view.primary !== undefined, {
      problem: `${label} has no primary`,
      expected: 'one',
      seen: `${label} has no primary`,
      remedy: 'Wait for the election, or bring back a majority of its members.',
    }),
    must(`${label} can acknowledge majority writes`, undefined, able >= view.writeMajority, {
      problem: `${label} cannot acknowledge majority writes`,
      expected: `${view.writeMajority} healthy voters that hold data and are not delayed`,
      seen: `majority writes to ${label} need ${view.writeMajority} members, and only ${able} can answer`,
      remedy: 'Bring its members back first.',
    }),
    ...view.seats.flatMap((seat) => {
      const name = nameOfSeat(seat, roster);
      return without.includes(name) ? [] : checkSeat(seat, name, maxLagMs);
    }),
  ];
}

function checkSeat(seat: Seat, name: string, maxLagMs: number): Check[] {
  const { state, delayMs, lagMs = 0 } = seat;
  const healthy = must('Healthy', name, isServing(seat), {
    problem: 'It is not healthy',
    expected: 'PRIMARY, SECONDARY or ARBITER',
    seen: `${name} is ${state}`,
    remedy:
      name === seat.host
        ? `Repair it. To leave it out, first give ${name} in dbabot's config, as a member's address or replicationAddress.`
        : `Repair it, or leave it out with without=${name}.`,
  });
  if (state !== 'SECONDARY') return [healthy];
  const limitMs = maxLagMs + (delayMs > 0 ? delayMs + IDLE_WRITE_INTERVAL_MS : 0);
  return [
    healthy,
    should('Keeps up', name, lagMs <= limitMs, {
      problem: 'It lags',
      expected: `at most ${formatDuration(limitMs)}`,
      seen: `${name} is ${formatDuration(lagMs)} behind the primary`,
      remedy: 'A run waits until it has caught up.',
    }),
  ];
}

export const troublesOf = (view: SetView, roster: Roster, maxLagMs: number): string[] =>
  checkHealth(view, roster, maxLagMs).flatMap(({ status, seen = '' }) => (status === 'pass' ? [] : [seen]));

/** Waits without limit, saying why, until `member` sees a healthy set. `onView` may end the wait by throwing. */
export async function awaitHealth(
  { member, roster }: { member: string; roster: Roster },
  context: Pick<MongoContext, 'cluster' | 'progress' | 'signal'> & { connections: MongoConnections },
  onView?: (view: SetView) => Promise<void>,
): Promise<SetView> {
  for (;;) {
    let troubles: string[];
    try {
      const view = await readSetView(context.connections.of(member));
      await onView?.(view);
      troubles = troublesOf(view, roster, context.cluster.maxLagMs);
      if (troubles.length === 0) return view;
    } catch (error) {
      if (!(error instanceof ConnectionLost)) throw error;
      troubles = [error.message];
    }
    context.progress({ text: troubles.join('; '), waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}
