/** MySQL replicates to a later series, and not to an older one. So replicas are upgraded before their primary. */

import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { isMariadb } from '../../../adapters/mysql/version.js';
import { isOlder, seriesOf } from '../../../adapters/version.js';
import { must } from '../../kit/checks.js';
import type { Check, Facts } from '../../kit/plan.js';
import { checkUpgrade } from '../../kit/upgrade.js';
import { list } from '../../kit/words.js';
import { mysqlProbe } from '../lib/engine.js';
import type { ReplicaSet } from '../lib/set/set.js';
import { type SwitchoverArgs, surveySwitchover } from '../lib/switchover/survey.js';

/** The long-term ones. */
const SERIES = ['8.0', '8.4', '9.7'];

/** The old primary is not among `replicas`: its turn comes right after. */
function checkPrimaryLast(primaryVersion: string, replicas: Snapshot[]): Check {
  const older = replicas.filter(({ version }) => isOlder(seriesOf(version), seriesOf(primaryVersion)));
  return must('The primary is upgraded last', undefined, older.length === 0, {
    problem: 'The primary would be upgraded before its replicas',
    expected: `every replica on the series of ${primaryVersion} by then`,
    seen: list(older.map(({ name, version }) => `${name} on ${version}`)),
    remedy: 'Upgrade them first.',
  });
}

export function checkVersionOrder(due: Snapshot[], { replicas }: ReplicaSet, target?: string): Check[] {
  if (!target) return [];
  const left = replicas.filter(({ name }) => !due.some((member) => member.name === name));
  return [
    ...due.flatMap((member) => checkUpgrade(member, target, isMariadb(member.version) ? [] : SERIES)),
    ...(due.some(({ writable }) => writable) ? [checkPrimaryLast(target, left)] : []),
  ];
}

export const withoutVersions = (facts: Facts): Facts =>
  Object.fromEntries(Object.entries(facts).filter(([name]) => !name.endsWith(': version')));

/** By then the hooks may have upgraded the replicas. What counts is the order, and not that the versions are the same. */
export const handOverProbe = mysqlProbe('restart-switchover', async (args: SwitchoverArgs, readers) => {
  const { checks, facts, found } = await surveySwitchover(args, readers);
  const order = found && readers.cluster.hooks.stop ? [checkPrimaryLast(found.candidate.version, found.others)] : [];
  return { checks: [...checks, ...order], facts: withoutVersions(facts) };
});
