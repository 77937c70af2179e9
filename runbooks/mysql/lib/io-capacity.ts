/**
 * MySQL keeps innodb_io_capacity at or below its maximum, also while it boots. It applies persisted values in the order
 * in which they were persisted, so the first of the two is clamped to the other's value in the option file. One of the
 * two orders always works, but the server shows neither the order nor, once it is overridden, the option file's value.
 */

import { should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

export const IO_CAPACITIES = ['innodb_io_capacity', 'innodb_io_capacity_max'];

/** The order in which a server that has `now` takes the wanted values as they are. */
export function inSafeOrder<Value>(wanted: Record<string, Value>, now: Record<string, string>): [string, Value][] {
  const maximumFirst = Number(wanted.innodb_io_capacity_max) >= Number(now.innodb_io_capacity);
  const rank = ([name]: [string, Value]): number => (name === 'innodb_io_capacity_max' ? (maximumFirst ? -1 : 1) : 0);
  return Object.entries(wanted).sort((a, b) => rank(a) - rank(b));
}

export const warnOfClamping = (member: string, mayBeClamped: boolean): Check =>
  should('The I/O capacities survive a restart', member, !mayBeClamped, {
    problem: 'The I/O capacities may not survive a restart',
    expected: 'values that MySQL takes in any order',
    seen: "earlier persisted ones, which hide the option file's; a restart may clamp one to those",
    remedy: 'Put the new values in the option file too. The checkup finds one that was clamped, and mends it.',
  });
