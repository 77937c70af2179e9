import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Holder } from '../../../adapters/mysql/lock-holders.js';
import { readBackupLockHolders } from '../../../adapters/mysql/lock-holders.js';
import { formatDuration } from '../../../adapters/units.js';
import { probed, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

export const describeSessions = (sessions: Pick<Holder, 'id' | 'user' | 'host' | 'seconds'>[]): string =>
  sessions
    .map(
      ({ id, user, host, seconds }) =>
        `connection ${id} (${user}@${host}), for ${formatDuration(Math.max(1, seconds) * 1000)}`,
    )
    .join('; ');

/** For a member that is to be promoted. */
export const warnOfBackupLock = (readers: Readers, name: string): Promise<Check[]> =>
  probed('No backup lock', name, async () => {
    const holders = await readBackupLockHolders(await readers.of(name));
    return [
      should('No backup lock', name, holders.length === 0, {
        problem: 'A backup lock is held',
        expected: 'no session that holds LOCK INSTANCE FOR BACKUP',
        seen: describeSessions(holders),
        remedy: `Writes move to ${name} all the same. But its old channel cannot be removed until that ends, so the run will need attention.`,
      }),
    ];
  });
