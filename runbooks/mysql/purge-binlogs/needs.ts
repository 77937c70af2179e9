/** Who may still ask a member for its binary logs. */

import { messageOf } from '../../../adapters/errors.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readExecuted } from '../../../adapters/mysql/transactions.js';
import { surveyCatalogue } from '../../kit/backups/survey.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

export interface Need {
  who: string;
  /** It needs all the rest. */
  has: GtidSet;
}

/** A member goes by what it has applied, since a restart can discard what it has only received. */
export async function readNeeds(members: string[], readers: Readers): Promise<{ needs: Need[]; checks: Check[] }> {
  const [needs, checks] = [[] as Need[], [] as Check[]];
  async function add(who: string, read: () => Promise<GtidSet>, remedy: string): Promise<void> {
    const seen = await read().then((has) => void needs.push({ who, has }), messageOf);
    checks.push(
      must(`It is known what ${who} needs`, undefined, seen === undefined, {
        problem: `It is not known what ${who} needs`,
        expected: 'its GTID set',
        seen: seen ?? '',
        remedy,
      }),
    );
  }
  for (const name of members)
    await add(
      name,
      async () => readExecuted(await readers.of(name)),
      `Bring ${name} back. If it is gone for good, run remove-replica with member=${name}.`,
    );
  if (!readers.cluster.backups) return { needs, checks };

  const stored = await surveyCatalogue(readers.cluster);
  const newest = stored.entries.find(({ state }) => state === 'complete');
  if (newest)
    await add(
      `backup ${newest.name}`,
      async () => GtidSet.parse(newest.manifest?.position ?? ''),
      'Have the backup hook print a GTID set as its position.',
    );
  return { needs, checks: [...checks, ...stored.checks] };
}

export const whoNeeds = (gtids: GtidSet, needs: Need[]): string[] =>
  needs.flatMap(({ who, has }) => (has.contains(gtids) ? [] : who));
