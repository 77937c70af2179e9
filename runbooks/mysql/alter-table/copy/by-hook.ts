/** A copy by the team's own tool, such as gh-ost. It runs beside dbabot, and the hook is asked what it is doing. */

import { setTimeout as sleep } from 'node:timers/promises';
import { withoutValues } from '../../../../adapters/errors.js';
import { nameOfTable } from '../../../../adapters/mysql/schema/indexes.js';
import { lastLine } from '../../../../adapters/program.js';
import { Reverted } from '../../../kit/action.js';
import { hookOutput, readHook } from '../../../kit/hooks.js';
import { describeShare } from '../../../kit/schema.js';
import { findPrimary } from '../../lib/actions/roles.js';
import { LockGuard } from '../../lib/ddl/lock-guard.js';
import { requirePrimary } from '../../lib/ddl/send.js';
import { type MysqlContext, mysqlAction } from '../../lib/engine.js';
import { hasChange, type Marks } from '../alter.js';
import type { CopyArgs } from './fill.js';
import { Throttle } from './throttle.js';

export type HookArgs = CopyArgs & Marks;

const ASK_MS = 500;

const variablesOf = ({ db, table, change }: HookArgs, action: string): Record<string, string> => ({
  ACTION: action,
  DATABASE: db,
  TABLE: table,
  CHANGE: change,
});

const tell = (action: string, args: HookArgs, context: MysqlContext): Promise<string> =>
  hookOutput({ hook: 'copyTable', member: args.member, variables: variablesOf(args, action) }, context);

interface Status {
  state: 'copying' | 'ready' | 'gone';
  /** For `copying` the percentage, and for `gone` why. */
  detail: string;
}

async function ask(args: HookArgs, context: MysqlContext, isHeld = false): Promise<Status> {
  const variables = { ...variablesOf(args, 'status'), THROTTLE: isHeld ? 'yes' : 'no' };
  const output = await readHook('copyTable', args.member, context.cluster, { variables, run: context.run });
  const [answer, state, detail = ''] =
    /^(?:(copying(?= [\d.]+$)|ready|gone)\b)? ?(.*)/.exec(lastLine(withoutValues(output))) ?? [];
  if (state) return { state: state as Status['state'], detail };
  throw new Error(`The copyTable hook's status is "${answer}". It has to be ready, gone, or copying and a percentage.`);
}

export const fillByHook = mysqlAction('fill-copy-by-hook', async (args: HookArgs, context) => {
  await requirePrimary(await context.readers.of(args.member));
  if ((await ask(args, context)).state === 'gone') await tell('start', args, context);
  const throttle = new Throttle(args, context);
  for (let status = await ask(args, context); status.state !== 'ready'; status = await ask(args, context)) {
    if (status.state === 'gone')
      throw new Error(`The hook's tool stopped before the copy was ready. ${status.detail}`.trim());
    const fraction = Number(status.detail) / 100;
    context.progress({ text: describeShare(fraction, throttle.workedMs), fraction });
    await sleep(ASK_MS, undefined, { signal: context.signal });
    if (await throttle.isDue()) await ask(args, context, true).then(() => throttle.wait());
  }
  return { summary: 'The hook says that the copy is ready.' };
});

export const swapByHook = mysqlAction('swap-copy-by-hook', async (args: HookArgs, context) => {
  const guard = await LockGuard.open(args, context);
  if (!(await hasChange(args, context))) {
    // An earlier attempt may have told the tool to swap, and that stands.
    const failure = (error: unknown): Promise<never> =>
      Promise.reject(context.resumed && error instanceof Reverted ? new Error(error.message) : error);
    await guard.awaitClear().catch(failure);
    await requirePrimary(guard.lane).catch(failure);
    if ((await ask(args, context)).state === 'ready') await tell('swap', args, context);
    else if (!context.resumed) throw new Reverted('The copyTable hook no longer has a copy that is ready.');
    if (!(await hasChange(args, context))) throw new Error(`The copyTable hook has not changed ${nameOfTable(args)}.`);
  }
  return { summary: `The copy is now ${nameOfTable(args)}.` };
});

export const removeByHook = mysqlAction('remove-copy-by-hook', async (args: HookArgs, context) => {
  await tell('remove', { ...args, member: await findPrimary(context) }, context);
  return { summary: 'The hook has removed what was left.' };
});
