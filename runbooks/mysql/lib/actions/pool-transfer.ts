/** Waiting for a server to write the list of the pages in its buffer pool, or to load them. */

import type { Changer } from '../../../../adapters/mysql/connection.js';
import { readTransfer, startTransfer, type Transfer } from '../../../../adapters/mysql/warm-up.js';
import { pollUntil } from '../../../kit/wait.js';
import type { MysqlContext } from '../engine.js';

/** The status names a dump by its second, so one that ends in the same second as the last shows no change. */
const SAME_SECOND_MS = 1200;

/** Returns its last state, which is unfinished if the time ran out. */
export async function awaitTransfer(
  member: Changer,
  what: 'dump' | 'load',
  context: MysqlContext,
  { earlier, limitMs = Number.POSITIVE_INFINITY }: { earlier?: Transfer; limitMs?: number } = {},
): Promise<Transfer> {
  const began = Date.now();
  let transfer = await readTransfer(member, what);
  const ended = async (): Promise<boolean> => {
    transfer = await readTransfer(member, what);
    context.progress({ text: `${member.member}: ${transfer.text}` });
    const fresh = transfer.text !== earlier?.text || Date.now() - began > SAME_SECOND_MS;
    return fresh && (transfer.state === 'completed' || transfer.state === 'failed');
  };
  await pollUntil(ended, limitMs, context.signal);
  return transfer;
}

export async function dumpPool(member: Changer, context: MysqlContext, limitMs?: number): Promise<Transfer> {
  const earlier = await readTransfer(member, 'dump');
  await startTransfer(member, 'dump');
  return awaitTransfer(member, 'dump', context, { earlier, limitMs });
}
