/** pt-online-schema-change makes the copy and its triggers, and fills it. dbabot decides when it may work. */

import { setTimeout as sleep } from 'node:timers/promises';
import { ToolFailed } from '../../../../adapters/errors.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { queryOne } from '../../../../adapters/mysql/connection.js';
import { dataLock } from '../../../../adapters/mysql/member-locks.js';
import { causeIn, PT_OSC, readShareCopied, startCopy } from '../../../../adapters/mysql/schema/pt-osc.js';
import { readStatus } from '../../../../adapters/mysql/settings.js';
import type { Program } from '../../../../adapters/program.js';
import { findTool } from '../../../../adapters/tools.js';
import { tried } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { describeShare } from '../../../kit/schema.js';
import { type DdlTarget, LANES, LOOK_MS, LockGuard } from '../../lib/ddl/lock-guard.js';
import { requirePrimary } from '../../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../../lib/engine.js';
import { copyOf } from './names.js';
import { removeCopy } from './remove.js';
import { Throttle } from './throttle.js';

export interface CopyArgs extends DdlTarget {
  change: string;
}

const WATCH_MS = 250;
/** The tool's own default, for a server that is busier than that at the best of times. */
const LEAST_THREADS = 25;

export const checkCopyTool = (cluster: MysqlCluster): Promise<Check> =>
  tried(
    `${PT_OSC} can be run`,
    {
      problem: `${PT_OSC} cannot be run`,
      expected: PT_OSC,
      remedy: "Install percona-toolkit on the worker's host, or add a copyTable hook.",
    },
    () => findTool(cluster, PT_OSC),
  );

export const fillCopy = mysqlAction('fill-copy', async (args: CopyArgs, context) => {
  const { member, db, table, change } = args;
  // The tool cannot go on from where it was.
  await removeCopy(args, context);
  const guard = await LockGuard.open(args, context);
  await guard.awaitClear();
  await requirePrimary(guard.lane);
  const running = Number((await readStatus(await context.readers.of(member))).Threads_running);
  const job = {
    ...{ member, db, table, change, copy: copyOf(args).table },
    lock: dataLock(LANES.tool),
    owner: { lock: dataLock(LANES.guard), id: guard.lane.id },
    mostThreads: Math.max(LEAST_THREADS, 2 * running),
  };
  context.log({ member, sql: `${PT_OSC} --alter: ${change}`, at: new Date().toISOString() });
  const tool = await startCopy(context.cluster, job);
  try {
    await oversee(tool, guard, args, context);
  } finally {
    tool.kill();
  }
  const { ok, how, output } = await tool.ended;
  if (!ok) throw new ToolFailed(`${PT_OSC} ${how}: ${causeIn(output)}`);
  return { summary: `${job.copy} has every row, and triggers keep it current.` };
});

async function oversee(tool: Program, guard: LockGuard, args: CopyArgs, context: MysqlContext): Promise<void> {
  let hasEnded = false;
  tool.ended.then(() => (hasEnded = true));
  const rest = (ms: number): Promise<unknown> =>
    Promise.race([tool.ended, sleep(ms, undefined, { signal: context.signal })]);

  for (let shownAt = 0; !hasEnded && readShareCopied(await tool.output()) === undefined; await rest(LOOK_MS)) {
    const { id } = await queryOne<{ id: number | null }>(guard.lane, 'SELECT IS_USED_LOCK(?) AS id', [
      dataLock(LANES.tool),
    ]);
    // Each of its triggers needs the table's metadata lock.
    const isBusy = id !== null && (await guard.look(id));
    if (isBusy || performance.now() - shownAt < 2 * WATCH_MS) continue;
    shownAt = performance.now();
    await tool.heldDuring(() => guard.reportIfBlocked());
  }

  const throttle = new Throttle(args, context);
  for (let fraction = 0; !hasEnded; await rest(WATCH_MS)) {
    await requirePrimary(guard.lane);
    if (await throttle.isDue()) await tool.heldDuring(() => throttle.wait());
    fraction = readShareCopied(await tool.output()) ?? fraction;
    context.progress({ text: describeShare(fraction, throttle.workedMs), fraction });
  }
}
