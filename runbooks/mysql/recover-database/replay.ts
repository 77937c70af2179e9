/** Follows the scratch server while it applies the logs. */

import type { Reader } from '../../../adapters/mysql/connection.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readChannels } from '../../../adapters/mysql/replication.js';
import { readReplayFailure } from '../../../adapters/mysql/scratch-replay.js';
import { awaitApplied, readExecuted } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import { type ActionContext, Refused } from '../../kit/action.js';

const SLICE_MS = 250;
const SKIP_TOO = 'Add it to skip=, or stop before it with until=.';
const OVERWRITE = `${SKIP_TOO} With overwrite=yes, a later row wins and a missing one is passed over.`;
const CLASHES: Record<number, [what: string, remedy: string]> = {
  1007: ['creates a database that is still there', SKIP_TOO],
  1032: ['changes a row that is not there', OVERWRITE],
  1050: ['creates a table that is still there', SKIP_TOO],
  1062: ['writes a key that a recovered row has', OVERWRITE],
  1146: ['uses a table that is not there', SKIP_TOO],
  1451: ['removes a row that a recovered row refers to', SKIP_TOO],
  1452: ['refers to a row that is not there', SKIP_TOO],
};

/** `pending` is only for the progress bar. */
export async function awaitReplay(
  server: Reader,
  { last, pending }: { last: string; pending: GtidSet },
  signal: AbortSignal,
  progress: ActionContext['progress'],
): Promise<void> {
  const isDone = (): Promise<boolean> => awaitApplied(server, GtidSet.parse(last), SLICE_MS, 60_000);
  while (!(await isDone())) {
    signal.throwIfAborted();
    const [[channel], failure] = [await readChannels(server), await readReplayFailure(server)];
    if (failure) {
      const [what, remedy] = CLASHES[failure.errno] ?? ['fails', SKIP_TOO];
      throw new Refused(
        `On the scratch server, ${failure.gtid} ${what} (error ${failure.errno}). Nothing was changed. ${remedy}`,
      );
    }
    if ((channel?.receiver === 'stopped' || channel?.applier === 'stopped') && !(await isDone()))
      throw new Error(
        `The scratch server cannot replay the logs: ${channel.receiverError ?? 'its replication has stopped'}`,
      );
    const left = pending.minus(await readExecuted(server)).size;
    progress({
      text: `replaying the logs, at most ${count(left, 'transaction')} to go`,
      fraction: 1 - left / pending.size,
    });
  }
}
