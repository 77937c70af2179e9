import { messageOf } from '../../adapters/errors.js';
import type { Check, Facts } from './plan.js';

interface Finding {
  /** What is wrong, as a headline. The title says what should be true. */
  problem?: string;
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

export const problemOf = ({ problem, title }: Check): string => problem ?? `Not met: ${title}`;

export const headlineOf = (check: Check): string => `${check.member ? `${check.member}: ` : ''}${problemOf(check)}`;

/** For a line that has room for one check. */
export const inBrief = (check: Check): string =>
  `${headlineOf(check)}. ${check.detail ?? `Found: ${(check.seen ?? '').replace(/\.$/, '')}.`}`;

export const anyFailed = (checks: Check[]): boolean => checks.some(({ status }) => status === 'fail');

/** Checks fail closed: a probe that throws has failed. */
export async function probed(title: string, member: string, probe: () => Promise<Check[]>): Promise<Check[]> {
  try {
    return await probe();
  } catch (error) {
    const remedy = `Make sure that ${member} is up and that dbabot has its grants, then ask again.`;
    return [
      must(title, member, false, {
        problem: `"${title}" could not be checked`,
        expected: 'an answer',
        seen: messageOf(error),
        remedy,
      }),
    ];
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

export interface Findings {
  checks: Check[];
  facts: Facts;
}

export const together = (...found: Findings[]): Findings => ({
  checks: found.flatMap(({ checks }) => checks),
  facts: Object.assign({}, ...found.map(({ facts }) => facts)),
});
