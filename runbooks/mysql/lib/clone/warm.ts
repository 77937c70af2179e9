/**
 * A member that is given traffic with an empty buffer pool is slow until that has filled. A clone brings the donor's
 * list of its pages along, which is exact. What is still missing after that is read by scanning indexes.
 */

import { ConnectionLost, messageOf } from '../../../../adapters/errors.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { Connection, type Reader } from '../../../../adapters/mysql/connection.js';
import { setNow } from '../../../../adapters/mysql/settings.js';
import { readCachedIndexes, readPool, readTransfer, scanIndex } from '../../../../adapters/mysql/warm-up.js';
import { formatDuration, formatSize } from '../../../../adapters/units.js';
import type { Step } from '../../../kit/plan.js';
import { harmless } from '../../../kit/steps.js';
import { pollUntil } from '../../../kit/wait.js';
import { namesOf } from '../../../kit/words.js';
import { dumpPool } from '../actions/pool-transfer.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import type { Side } from './judge.js';

const SHARE = 'innodb_buffer_pool_dump_pct';
const LISTING_LIMIT_MS = 60_000;
/** An index that has this much of what the other member has is left alone, and so is a pool that is this full. */
const ENOUGH = 0.9;

export const listPages = mysqlAction('list-pages', async (args: { donor: string; share: string }, context) => {
  const [donor] = await context.lock(args.donor);
  await setNow(donor, SHARE, '100');
  const { text } = await dumpPool(donor, context, LISTING_LIMIT_MS);
  await setNow(donor, SHARE, args.share);
  return { summary: `${args.donor}: ${text}` };
});

export const putShareBack = mysqlAction('put-share-back', async (args: { donor: string; share: string }, context) => {
  try {
    await setNow((await context.lock(args.donor))[0], SHARE, args.share);
  } catch (error) {
    // A restart puts it back too, and a donor that has died must not hold up the undo.
    if (!(error instanceof ConnectionLost) || !context.resumed) throw error;
    return { summary: `${args.donor} does not answer. If it is still up, set ${SHARE} to ${args.share} there.` };
  }
  return { summary: `${args.donor} has its ${SHARE} again.` };
});

export function listPagesStep({ name: donor, traits }: Side): Step {
  const args = { donor, share: traits.dumpShare };
  return {
    ...listPages.call(`Have ${donor} list the pages in its buffer pool`, [donor], args),
    undo: putShareBack.call(`Put ${SHARE} back on ${donor}`, [donor], args),
    stands: false,
  };
}

interface WarmArgs {
  member: string;
  /** The members that may serve reads. The one whose pool is fullest is followed. */
  like: string[];
  limitMs: number;
}

/** It never fails the run: a cold member is better than none. */
export const warmUp = mysqlAction('warm-up', async (args: WarmArgs, context) => {
  const { member, limitMs } = args;
  const began = Date.now();
  const explain = (error: unknown): string => {
    context.signal.throwIfAborted();
    return messageOf(error);
  };
  const [label, trouble] = [`Buffer pool of ${member}`, await warm(args, began + limitMs, context).catch(explain)];
  const pool = await context.readers.of(member).then(readPool).catch(explain);
  if (typeof pool === 'string')
    return { summary: `It may be cold: ${pool}`, figures: [{ label, text: `may be cold: ${pool}` }] };
  const text = `${formatSize(pool.usedBytes)} of ${formatSize(pool.bytes)} filled, after ${formatDuration(Date.now() - began)}${trouble ? `: ${trouble}` : ''}`;
  return { summary: `Buffer pool: ${text}.`, figures: [{ label, text, value: pool.usedBytes }] };
});

/** Says why it stopped early, if it did. */
async function warm({ member, like }: WarmArgs, deadline: number, context: MysqlContext): Promise<string | undefined> {
  const { cluster, readers, signal } = context;
  const cold = await readers.of(member);
  const isLoaded = async (): Promise<boolean> => {
    const { state, text } = await readTransfer(cold, 'load');
    context.progress({ text });
    return state !== 'under-way';
  };
  if (!(await pollUntil(isLoaded, deadline - Date.now(), signal))) return 'the time is up, and it goes on loading';

  const others = await Promise.allSettled(like.map(async (name) => readCachedIndexes(await readers.of(name))));
  const pagesIn = (indexes: { pages: number }[]): number => indexes.reduce((sum, { pages }) => sum + pages, 0);
  const [wanted = []] = others
    .flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []))
    .sort((a, b) => pagesIn(b) - pagesIn(a));
  const present = new Map((await readCachedIndexes(cold)).map(({ key, pages }) => [key, pages]));
  const lacking = wanted.filter(({ key, pages }) => (present.get(key) ?? 0) < ENOUGH * pages);
  if (lacking.length === 0) return undefined;

  const scanner = await Connection.open(cluster, member, { account: cluster.data, readsOnly: true });
  const stop = (): void => scanner.destroy();
  signal.addEventListener('abort', stop);
  try {
    for (const [done, index] of lacking.entries()) {
      if (Date.now() >= deadline) return 'the time is up';
      if (await isFull(cold)) break;
      context.progress({ text: `reading ${index.db}.${index.table}`, fraction: done / lacking.length });
      await scanIndex(scanner, index, deadline - Date.now());
    }
    return undefined;
  } finally {
    signal.removeEventListener('abort', stop);
    scanner.close();
  }
}

async function isFull(member: Reader): Promise<boolean> {
  const { usedBytes, bytes } = await readPool(member);
  return usedBytes >= ENOUGH * bytes;
}

export function warmStep(member: string, primary: string, limitMs: number, { members }: MysqlCluster): Step {
  const replicas = namesOf(members).filter((name) => name !== member && name !== primary);
  const args = { member, like: replicas.length > 0 ? replicas : [primary], limitMs };
  return harmless(warmUp.call(`Warm the buffer pool of ${member}, for at most ${formatDuration(limitMs)}`, [], args));
}
