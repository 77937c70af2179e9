/** A relay log can hold the only copy of an acknowledged write, and MySQL discards it without a word. */

import type { Changer } from '../../../../adapters/mysql/connection.js';
import { ERRNO, hasErrno } from '../../../../adapters/mysql/connection.js';
import { readBackupLockHolders } from '../../../../adapters/mysql/lock-holders.js';
import {
  readChannels,
  removeChannel,
  startApplier,
  stopChannel,
  stopReceiver,
} from '../../../../adapters/mysql/replication.js';
import { readExecuted, readLogged, readReceived } from '../../../../adapters/mysql/transactions.js';
import type { MysqlContext } from '../engine.js';
import { describeSessions } from '../sessions.js';

/** Fails unless what the member has received and not applied is on another. The receiver has to be stopped. */
export async function requireCopies(
  member: Changer,
  { cluster, readers }: MysqlContext,
  likeliest?: string,
): Promise<void> {
  let onlyHere = (await readReceived(member)).minus(await readExecuted(member));
  const others = cluster.members.map(({ name }) => name).filter((name) => name !== member.member);
  for (const name of new Set([likeliest ?? [], others].flat())) {
    if (onlyHere.isEmpty) return;
    const logged = await readers
      .of(name)
      .then(readLogged)
      .catch(() => undefined);
    if (logged) onlyHere = onlyHere.minus(logged);
  }
  if (onlyHere.isEmpty) return;
  throw new Error(
    `Only the relay log of ${member.member} has ${onlyHere}, so its channel was not changed. Let it apply them, with START REPLICA SQL_THREAD.`,
  );
}

export async function removeChannels(member: Changer, context: MysqlContext): Promise<void> {
  for (const { name, applier } of await readChannels(member)) {
    // Never the receiver first: it can stop inside a transaction, and the applier then waits a minute for the rest.
    await stopChannel(member, name).catch(async (error: unknown) => {
      if (!hasErrno(error, ERRNO.backupLockHeld)) throw error;
      await stopReceiver(member, name);
      const holders = describeSessions(await readBackupLockHolders(member));
      throw new Error(
        `The channel of ${member.member} cannot be removed under a backup lock, which is held by ${holders}.`,
      );
    });
    await requireCopies(member, context).catch(async (error: unknown) => {
      if (applier === 'running') await startApplier(member, name);
      throw error;
    });
    await removeChannel(member, name);
  }
}
