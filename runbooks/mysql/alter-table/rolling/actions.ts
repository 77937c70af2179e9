/** Changes one replica's table outside the binary log. read_only stays on, so only administrators could write meanwhile. */

import { ConnectionLost } from '../../../../adapters/errors.js';
import { queryOne } from '../../../../adapters/mysql/connection.js';
import { type LockedMember, MEMBER_LOCK } from '../../../../adapters/mysql/member-locks.js';
import { limitLockWaits, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { Reverted } from '../../../kit/action.js';
import { allDespiteFailures } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { sendDdl } from '../../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../../lib/engine.js';
import { type AlterArgs, hasChange } from '../alter.js';

const FENCE_WAIT_MS = 5000;

export interface ReplicaArgs extends AlterArgs {
  fenced: boolean;
}

export const alterOnReplica = mysqlAction('alter-replica', async (args: ReplicaArgs, context) => {
  const { member, sql, fenced } = args;
  async function around(lane: LockedMember, send: () => Promise<void>): Promise<void> {
    const [admin] = await context.lock(member);
    if ((await readWriteMode(admin)).writable) throw new Reverted(`${member} is no longer a replica.`);
    await lane.change('SET SESSION sql_log_bin = 0');
    if (fenced) await admin.change('SET GLOBAL super_read_only = OFF');
    await takeMemberLock(lane, admin);
    // After any other error the statement may still be running, and is left to the next attempt.
    const refusal = await send().catch((error: unknown) => (error instanceof Reverted ? error : Promise.reject(error)));
    await lane.query('DO RELEASE_LOCK(?)', [MEMBER_LOCK]);
    if (fenced) await fenceAgain(member, context);
    if (refusal) throw refusal;
  }
  await sendDdl(args, { sql, isDone: () => hasChange(args, context), around }, context);
  if (fenced) await fenceAgain(member, context);
  if (!(await hasChange(args, context))) throw new Error(`The statement has left the table on ${member} as it was.`);
  return { summary: `The table is changed on ${member}.` };
});

/** No fence gets past a running ALTER. Whoever takes the member's lock, as a failover does, so ends it. */
async function takeMemberLock(lane: LockedMember, holder: LockedMember): Promise<void> {
  await holder.query('DO RELEASE_LOCK(?)', [MEMBER_LOCK]);
  holder.destroy();
  const { unfenced, locked } = await queryOne<Record<string, number>>(
    lane,
    'SELECT GET_LOCK(?, 0) AS locked, @@read_only AND NOT @@super_read_only AS unfenced',
    [MEMBER_LOCK],
  );
  if (!locked || !unfenced) throw new ConnectionLost(`Something else took ${lane.member} in hand.`);
}

/** A member that has become the primary is left as it is. */
async function fenceAgain(name: string, context: MysqlContext): Promise<void> {
  const [member] = await context.lock(name);
  const { writable, fenced } = await readWriteMode(member);
  if (writable || fenced) return;
  await limitLockWaits(member, FENCE_WAIT_MS);
  await member.change('SET GLOBAL super_read_only = ON', [], 3 * FENCE_WAIT_MS);
}

export const fenceReplicas = mysqlAction('fence-replicas', async (_: object, context) => {
  await allDespiteFailures(context.members.map((name) => fenceAgain(name, context)));
  return { summary: `Of ${list(context.members)}, each that is a replica has super_read_only on.` };
});
