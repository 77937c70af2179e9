import { messageOf } from '../adapters/errors.js';
import type { Check } from '../workflows/contract.js';

interface Finding {
  expected: string;
  seen: string;
  remedy: string;
}

const judge =
  (otherwise: 'fail' | 'warn') =>
  (title: string, member: string | undefined, holds: boolean, finding: Finding): Check =>
    holds ? { title, member, status: 'pass' } : { title, member, status: otherwise, ...finding };

/** A check that refuses the run unless it holds. */
export const must = judge('fail');

/** A check that the approver is warned of unless it holds. */
export const should = judge('warn');

export const anyFailed = (checks: Check[]): boolean => checks.some(({ status }) => status === 'fail');

/** Checks fail closed: a probe that throws has failed. */
export async function probed(title: string, member: string, probe: () => Promise<Check[]>): Promise<Check[]> {
  try {
    return await probe();
  } catch (error) {
    const remedy = `Make sure that ${member} is up and that dbabot has its grants, then ask again.`;
    return [must(title, member, false, { expected: 'an answer', seen: messageOf(error), remedy })];
  }
}

/** For what the worker needs of its own: a program, a folder, a bucket. It has failed if `attempt` throws. */
export async function tried(
  title: string,
  finding: Omit<Finding, 'seen'>,
  attempt: () => Promise<unknown>,
): Promise<Check> {
  const seen = await attempt().then(() => undefined, messageOf);
  return must(title, undefined, seen === undefined, { ...finding, seen: seen ?? '' });
}

/** The first few, and how many more there are. */
export const some = (items: string[], shown = 5): string =>
  list(items.length > shown + 1 ? [...items.slice(0, shown), `${items.length - shown} more`] : items);

export const list = (items: string[]): string => new Intl.ListFormat('en-GB').format(items);
