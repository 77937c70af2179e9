import { Catalogue } from '../../../adapters/backups/catalogue.js';
import type { ClusterBase } from '../../../adapters/cluster.js';
import { messageOf } from '../../../adapters/errors.js';
import { formatAge } from '../../../adapters/units.js';
import { should } from '../checks.js';
import type { Check } from '../plan.js';

const RECENT_MS = 2 * 86_400_000;
const ATTEST = 'approving says that there is a recent one.';

/** For the approver of a run that should not go ahead without one. */
export async function describeLastBackup(cluster: ClusterBase): Promise<{ text: string; checks: Check[] }> {
  if (!cluster.backups) return { text: `dbabot cannot see your backups: ${ATTEST}`, checks: [] };
  const found = (recent: boolean, seen: string, text: string): { text: string; checks: Check[] } => {
    const finding = {
      expected: 'one from the last two days',
      seen,
      remedy: `Take one with ${cluster.slashCommand} backup ${cluster.name}.`,
    };
    return {
      text,
      checks: [
        should('There is a recent backup', undefined, recent, { problem: 'There is no recent backup', ...finding }),
      ],
    };
  };
  try {
    const last = (await (await Catalogue.open(cluster)).list()).find(({ state }) => state === 'complete');
    if (!last) return found(false, 'none', `dbabot knows of no backup: ${ATTEST}`);
    const age = `${formatAge(last.at)} old`;
    return found(
      Date.now() - Date.parse(last.at) < RECENT_MS,
      `one that is ${age}`,
      `The last backup, ${last.name}, is ${age}.`,
    );
  } catch (error) {
    return found(false, messageOf(error), `dbabot cannot read its backups: ${ATTEST}`);
  }
}
