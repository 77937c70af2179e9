/** Stopping and starting a replica through the hooks, which can patch its host in between. */

import { Readers } from '../../../adapters/mysql/connection.js';
import { readBoot } from '../../../adapters/mysql/settings.js';
import { formatDuration } from '../../../adapters/units.js';
import { invokeHook } from '../../kit/hooks.js';
import { hookVersion } from '../../kit/upgrade.js';
import { pollUntil } from '../../kit/wait.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { isSilence } from '../lib/set/unreadable.js';
import { prepareToStop, type RestartArgs } from './actions.js';

/** Once the hook has ended. A server turns clients away as soon as its shutdown begins. */
const STOP_LIMIT_MS = 60_000;
/** A first start after an upgrade rewrites the dictionary. */
const START_LIMIT_MS = 30 * 60_000;

/** Nothing while it does not answer. No connection is kept open, since a shutdown would wait for it. */
const bootOf = (member: string, { cluster }: MysqlContext): Promise<number | undefined> =>
  Readers.use(cluster, async (readers) => (await readBoot(await readers.of(member))).bootedAt).catch(
    (error: unknown) => (isSilence(error) ? undefined : Promise.reject(error)),
  );

export const stopByHook = mysqlAction('stop-by-hook', async (args: RestartArgs, context) => {
  const { member } = args;
  // An earlier attempt may have been cut off in the hook, which then has to run again to its end.
  const bootedAt = await bootOf(member, context);
  if (bootedAt !== undefined || !context.resumed) {
    await prepareToStop(args, context);
    (await context.lock(member))[0].destroy();
  }
  await invokeHook({ hook: 'stop', member, ...hookVersion(args.versions?.wanted) }, context);
  context.progress({ text: `${member} is still running`, waiting: true });
  // A hook that reboots the host may have brought it back already. A boot's time is known to within a second.
  const hasStopped = async (): Promise<boolean> =>
    ((await bootOf(member, context)) ?? Number.POSITIVE_INFINITY) > (bootedAt ?? 0) + 1;
  if (!(await pollUntil(hasStopped, STOP_LIMIT_MS, context.signal)))
    throw new Error(`The stop hook succeeded, but ${member} is still running.`);
  return { summary: `${member} has stopped.` };
});

export const startByHook = mysqlAction('start-by-hook', async ({ member, versions }: RestartArgs, context) => {
  const answers = async (): Promise<boolean> => (await bootOf(member, context)) !== undefined;
  if (!(await answers())) await invokeHook({ hook: 'start', member, ...hookVersion(versions?.wanted) }, context);
  context.progress({ text: `${member} does not answer yet`, waiting: true });
  if (!(await pollUntil(answers, START_LIMIT_MS, context.signal)))
    throw new Error(`The start hook succeeded, but after ${formatDuration(START_LIMIT_MS)} ${member} does not answer.`);
  return { summary: `${member} is running.` };
});
