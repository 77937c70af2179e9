/** Waits for DDL to reach the replicas. */

import { readProcesslist } from '../../../../adapters/mysql/processlist.js';
import { readChannels } from '../../../../adapters/mysql/replication.js';
import type { Table } from '../../../../adapters/mysql/schema/indexes.js';
import { awaitApplied, readExecuted } from '../../../../adapters/mysql/transactions.js';
import type { MysqlContext } from '../engine.js';
import type { Paced } from '../load/pacer.js';
import { describeThreads } from '../set/checks.js';
import { describeBlockers } from './lock-guard.js';

const SLICE_MS = 500;

/** A replica's applier waits for its metadata lock without limit, so whoever holds that is named. */
export async function awaitArrival(args: Paced & Table, context: MysqlContext): Promise<void> {
  const position = await readExecuted(await context.readers.of(args.primary));
  for (const member of args.replicas) {
    const replica = await context.readers.of(member);
    while (!(await awaitApplied(replica, position, SLICE_MS))) {
      context.signal.throwIfAborted();
      const [channel] = await readChannels(replica);
      if (channel?.applier !== 'running' || channel.receiver === 'stopped')
        throw new Error(`${member} does not replicate: ${channel ? describeThreads(channel) : 'no channel'}.`);
      const sessions = await readProcesslist(replica, context.cluster);
      const ids = sessions.flatMap(({ owner, wait }) => (owner === 'replication' && wait?.blockers) || []);
      const blockers = sessions.filter(({ id, owner }) => ids.includes(id) && owner !== 'replication');
      context.progress(
        blockers.length > 0
          ? describeBlockers(
              args,
              blockers.map((session) => ({ member, session })),
            )
          : { text: `${member} has not applied it yet`, waiting: true },
      );
    }
  }
}
