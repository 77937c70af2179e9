import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BufferPool,
  forgetPoolSize,
  persistPoolSize,
  readBufferPool,
  readPoolCounters,
  startResize,
} from '../../../adapters/mysql/buffer-pool.js';
import type { Reader } from '../../../adapters/mysql/connection.js';
import { readLockingTransactions } from '../../../adapters/mysql/transactions.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import type { Figure, Progress } from '../../kit/plan.js';
import { pollUntil } from '../../kit/wait.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { growthStep } from '../lib/pool-sizing.js';

interface ResizeArgs {
  member: string;
  from: number;
  to: number;
  /** The size after a restart. Absent to leave that to my.cnf, as an undo does where nothing was persisted before. */
  persist?: number;
}

/** Transactions younger than this come and go, and are not what a shrink waits for. */
const BLOCKER_AGE_SECONDS = 2;
const SAMPLE_MS = 2000;
/** Between two steps of growth, for the queries that have queued. */
const REST_MS = 1000;

export const resize = mysqlAction(
  'resize-buffer-pool',
  async ({ member: name, from, to, persist }: ResizeArgs, context) => {
    const [member] = await context.lock(name);
    // A resize cannot be stopped, and a second is ignored, so one that is under way has to end first.
    let pool = await awaitResize(member, context);
    while (pool.size !== to) {
      const next = Math.min(to, pool.size + growthStep(pool));
      await startResize(member, next);
      pool = await awaitResize(member, context);
      // A resize that failed leaves the variable at the size that the server could get.
      if (pool.size !== next) {
        throw new Error(
          `The pool of ${name} did not reach ${formatSize(to)}: it is ${formatSize(pool.size)}. ${pool.resize.text}`.trim(),
        );
      }
      if (next === to) break;
      context.progress({ text: `${name}: ${formatSize(next)} so far`, fraction: (next - from) / (to - from) });
      await sleep(REST_MS, undefined, { signal: context.signal });
    }
    // Only now, so that a size that kills the server is not also the one that it restarts with.
    if (persist !== undefined) await persistPoolSize(member, persist);
    else if (pool.persistedSize !== undefined) await forgetPoolSize(member);

    const text = `${formatSize(from)} → ${formatSize(to)}`;
    return {
      summary: `The pool of ${name} is ${formatSize(to)}.`,
      figures: [{ label: `Buffer pool of ${name}`, text, value: to }],
    };
  },
);

async function awaitResize(member: Reader, context: MysqlContext): Promise<BufferPool> {
  let pool = await readBufferPool(member);
  const ended = async (): Promise<boolean> => {
    pool = await readBufferPool(member);
    if (pool.resize.state === 'idle' || pool.resize.state === 'failed') return true;
    context.progress(await describeResize(member, pool));
    return false;
  };
  await pollUntil(ended, Number.POSITIVE_INFINITY, context.signal);
  return pool;
}

async function describeResize(member: Reader, { resize: status }: BufferPool): Promise<Progress> {
  const blockers = status.state === 'withdrawing' ? await readLockingTransactions(member, BLOCKER_AGE_SECONDS) : [];
  if (blockers.length === 0) return { text: `${member.member}: ${status.text}`, fraction: status.fraction };
  const named = blockers.map(
    ({ id, user, host, seconds }) => `connection ${id} (${user}@${host}), open for ${formatDuration(seconds * 1000)}`,
  );
  return {
    text: `${member.member} cannot shrink while a transaction holds its pages: ${named.join('; ')}`,
    waiting: true,
  };
}

export const measureReads = mysqlAction(
  'measure-pool-reads',
  async ({ members, moment }: { members: string[]; moment: string }, context) => {
    const figures = await Promise.all(
      members.map(async (name): Promise<Figure> => {
        // A figure that cannot be taken is no reason to undo a resize that worked.
        const measured = await sample(name, context).catch(() => ({ text: 'not measured' }));
        return { label: `Disk reads of ${name} ${moment}`, ...measured };
      }),
    );
    context.signal.throwIfAborted();
    return { summary: `Sampled for ${formatDuration(SAMPLE_MS)}.`, figures };
  },
);

async function sample(name: string, { readers, signal }: MysqlContext): Promise<Omit<Figure, 'label'>> {
  const reader = await readers.of(name);
  const first = await readPoolCounters(reader);
  const began = performance.now();
  await sleep(SAMPLE_MS, undefined, { signal });
  const last = await readPoolCounters(reader);
  const seconds = (performance.now() - began) / 1000;
  const rate = (counter: 'diskReads' | 'readRequests'): number =>
    Math.round((last[counter] - first[counter]) / seconds);
  const [reads, requests] = [rate('diskReads'), rate('readRequests')].map((value) => value.toLocaleString('en-US'));
  return {
    text: `${reads} of ${requests} page reads a second, pool ${Math.round(last.fill * 100)}% full`,
    value: rate('diskReads'),
  };
}
