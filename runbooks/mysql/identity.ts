import { readUuid } from '../../adapters/mysql/connection.js';
import type { Snapshot } from '../../adapters/mysql/snapshot.js';
import type { Gate } from '../../workflows/contract.js';
import { must } from '../checks.js';
import { mysqlProbe } from './define.js';

/**
 * The check behind Retry. People may have repaired a lot by hand, which actions allow for, but the names must still
 * mean the same servers. A member that is down is no obstacle here: a step that needs it fails by itself.
 */
export const sameServers = mysqlProbe('same-servers', async (uuids: Record<string, string>, readers) => {
  const checks = await Promise.all(
    Object.entries(uuids).map(async ([name, expected]) => {
      const seen = await readers
        .of(name)
        .then(readUuid)
        .catch(() => undefined);
      const remedy = 'It is another server now. Abandon this run and ask for a new plan.';
      return seen ? [must('Same server as in the plan', name, seen === expected, { expected, seen, remedy })] : [];
    }),
  );
  return { checks: checks.flat(), facts: {} };
});

export const retryGate = (members: Pick<Snapshot, 'name' | 'uuid'>[]): Gate => ({
  title: 'Try the failed step again',
  confirm: 'The step looks at the servers first and does only what is still missing.',
  probe: sameServers.name,
  args: Object.fromEntries(members.map(({ name, uuid }) => [name, uuid])),
  facts: {},
  onRefusal: 'undo',
});
