/** MySQL Shell is never stopped halfway for a worker's sake. Its exit code proves little, so callers read the servers. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Statement } from '../../../../../adapters/cluster.js';
import { readSessions } from '../../../../../adapters/mysql/sessions.js';
import { startShell } from '../../../../../adapters/mysql/shell.js';
import { lastLine, type Program } from '../../../../../adapters/program.js';
import { pollUntil } from '../../../../kit/wait.js';
import type { MysqlContext } from '../../engine.js';

const PROGRESS_MS = 250;

/** A Shell that an earlier worker started may still be at work, on any host. Its connections show that. */
export async function awaitEarlierShell(via: string, context: MysqlContext): Promise<void> {
  const gone = async (): Promise<boolean> => {
    const sessions = await readSessions(await context.readers.of(via), context.cluster.shell.user);
    if (!sessions.some(({ shell }) => shell)) return true;
    context.progress({ text: `an earlier MySQL Shell is still at work on ${via}`, waiting: true });
    return false;
  };
  await pollUntil(gone, Number.POSITIVE_INFINITY, context.signal);
}

export interface Watch {
  everyMs: number;
  look(program: Program): Promise<void>;
}

/** Returns a sentence on how Shell ended, for when the servers show that it failed. */
export async function runShell(
  via: string,
  operation: string[],
  context: MysqlContext,
  watch?: Watch,
): Promise<string> {
  await context.confirmCurrent();
  context.signal.throwIfAborted();
  const statement: Statement = { member: via, sql: `mysqlsh -- ${operation.join(' ')}`, at: new Date().toISOString() };
  context.log(statement);
  const program = await startShell(context.cluster, via, operation);
  for (;;) {
    const ended = await Promise.race([program.ended, sleep(watch?.everyMs ?? PROGRESS_MS)]);
    if (ended) {
      Object.assign(statement, { output: ended.output, error: ended.ok ? undefined : ended.how });
      return `MySQL Shell ${ended.how}: ${(lastLine(ended.output) || 'it said nothing').replace(/\.?$/, '.')}`;
    }
    // Cancel waits, since the cluster's lock must not pass on while Shell is changing the set.
    if (!context.isCancelled() && !watch) context.signal.throwIfAborted();
    await watch?.look(program);
    context.progress({ text: `MySQL Shell: ${lastLine(await program.output()).replace(/^\W+/, '') || 'starting'}` });
  }
}
