/** Puts what is wrong with a MySQL set into a headline and a next step. */

import type { Readers } from '../../../adapters/mysql/connection.js';
import { readProcesslist } from '../../../adapters/mysql/processlist.js';
import { readConnections } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { HAS_DATA } from '../../mysql/lib/set/checks.js';
import type { ReplicaSet } from '../../mysql/lib/set/set.js';
import { isSilence } from '../../mysql/lib/set/unreadable.js';
import { HAS_WRITER, IN_PRIMARY, KEEPS_UP, SYNCED } from '../../mysql/lib/topology/galera/checks.js';
import type { Trouble } from '../types.js';
import { judgeBlocked } from './blocked.js';
import { judgeLag } from './mysql-lag.js';
import { asSetup, fix, judgeConnections, showSessions, unexamined } from './trouble.js';

export function troubleOf(check: Check, set: ReplicaSet): Trouble {
  const { member = '', title } = check;
  const as = (kind: Trouble['kind'], headline: string, ...next: Trouble['next']): Trouble => ({
    ...check,
    kind,
    headline,
    next,
  });
  const repair = fix(`Repair ${member}`, 'repair-replica', { member });
  const unread = set.unreadable.find(({ name }) => name === member);
  if (title === 'Below max_connections') return as('connections', `${member} has no connection to spare`);
  if (unread && !isSilence(unread.error)) return as('unreachable', `${member} cannot be read`);
  if (unread) {
    const isLastHope = !set.members.some(({ writable, galera }) => writable || galera) && set.members.length > 0;
    return as('unreachable', `${member} does not answer`, ...(isLastHope ? [fix('Plan a failover', 'failover')] : []));
  }
  switch (title) {
    case 'One writable primary': {
      const writers = namesOf(set.members.filter(({ writable }) => writable));
      if (writers.length === 0) return as('no-primary', 'No member takes writes', fix('Reopen', 'reopen'));
      const fences = whomToFence(set).map((name) => fix(`Fence ${name}`, 'fence', { member: name }));
      return as('second-writer', `Split brain: ${list(writers)} are writable`, ...fences);
    }
    case 'Replication is running': {
      const rowKey = set.members.find(({ name }) => name === member)?.channels[0]?.applierFailure?.key;
      return { ...as('replication', `Replication has stopped on ${member}`, repair), remedy: undefined, rowKey };
    }
    case HAS_DATA:
      return as(
        'replication',
        `${member} is empty, and needs a rebuild`,
        fix(`Rebuild ${member}`, 'rebuild-replica', { member }),
      );
    case 'Replicates from the primary':
      return as(
        'replication',
        `${member} does not follow the primary`,
        fix(`Rejoin ${member}`, 'rejoin-replica', { member }),
      );
    case 'No errant transactions':
      return {
        ...as('errant-gtids', `${member} has errant GTIDs`, repair),
        remedy: 'They stand in the way of a switchover.',
      };
    case IN_PRIMARY:
      return as('no-primary', `${member} is outside the primary component`);
    case HAS_WRITER:
      return as('no-primary', 'No node takes writes');
    case SYNCED:
      return { ...as('replication', `${member} cannot take writes`), remedy: undefined };
    case KEEPS_UP:
      return as('lag', `${member} is holding the cluster back`, showSessions(member));
    default:
      return asSetup(check);
  }
}

/** Only one that is plainly not the primary gets a button. */
function whomToFence({ members, former }: ReplicaSet): string[] {
  const writers = members.filter(({ writable }) => writable);
  const replicas = writers.filter(({ channels }) => channels.length > 0);
  if (former.length > 0) return former;
  return replicas.length < writers.length ? namesOf(replicas) : [];
}

/** What only its sessions show. */
export async function examine(member: Snapshot, { primary }: ReplicaSet, readers: Readers): Promise<Trouble[]> {
  const [{ name }, { cluster }] = [member, readers];
  try {
    const reader = await readers.of(name);
    const [sessions, { open, limit }] = [await readProcesslist(reader, cluster), await readConnections(reader)];
    return [
      ...judgeBlocked(name, sessions, cluster.maxLockWaitMs),
      ...judgeConnections(name, open, limit, sessions),
      ...(primary && !member.writable ? await judgeLag(member, primary, sessions, readers) : []),
    ];
  } catch (error) {
    return [unexamined(name, error)];
  }
}
