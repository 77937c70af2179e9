/** What a rolling restart has to mind when its hooks change a member's version. */

import { isOlder } from '../../adapters/version.js';
import { must } from './checks.js';
import { param } from './parameters.js';
import type { Check } from './plan.js';

export const restartParams = {
  member: param.member('The one member to restart. Default: all.').optional(),
  version: param
    .custom(
      { kind: 'name', description: 'The version that the hooks install. Members that have it are not restarted.' },
      'a version such as 8.4.2',
      (text) => /^v?(\d{1,2}\.\d{1,2}\.\d{1,3})$/i.exec(text)?.[1],
    )
    .optional(),
};

export interface Turns {
  member?: string;
  version?: string;
}

/** A server may add to it, as in 8.0.36-28. */
export const hasVersion = (running: string, wanted: string): boolean =>
  !isOlder(running, wanted) && !isOlder(wanted, running);

export const isDue = ({ name, version }: { name: string; version: string }, turns: Turns): boolean =>
  name === (turns.member ?? name) && !(turns.version && hasVersion(version, turns.version));

/** `series` are those that an upgrade has to stop at, the oldest first. */
export function checkUpgrade(
  { name, version }: { name: string; version: string },
  target: string,
  series: string[],
): Check[] {
  const stop = series.find((each) => isOlder(version, `${each}.0`) && isOlder(`${each}.999`, target));
  return [
    must('It is no downgrade', name, !isOlder(target, version), {
      problem: 'That would be a downgrade',
      expected: `${version} or later`,
      seen: target,
      remedy: 'A server may not open the files of a later one. Rebuild it on the older version instead.',
    }),
    must('The upgrade skips no series', name, stop === undefined, {
      problem: 'The upgrade would skip a series',
      expected: `${stop} first`,
      seen: `from ${version} to ${target}`,
      remedy: `Upgrade every member to ${stop}, and then go on.`,
    }),
  ];
}

/** Once a member is back. The next one must not follow it down the wrong way. */
export function requireVersion(
  member: string,
  running: string,
  { was, wanted }: { was?: string; wanted?: string },
): void {
  if (wanted && !hasVersion(running, wanted))
    throw new Error(`${member} came back as version ${running}, not ${wanted}.`);
  if (was && isOlder(running, was))
    throw new Error(`${member} came back as version ${running}, which is older than its ${was}.`);
}

export const hookVersion = (version?: string): { variables?: Record<string, string> } =>
  version ? { variables: { VERSION: version } } : {};
