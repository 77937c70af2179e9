import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost, Superseded, sentenceOf } from '../../../adapters/errors.js';
import { readInitialSync, readServer, readSetView, type SetView } from '../../../adapters/mongodb/replica-set.js';
import { readDataBytes } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { invokeHook } from '../../hooks.js';
import { Reverted } from '../../runbook.js';
import { pollUntil } from '../../wait.js';
import { type MongoContext, mongoAction } from '../define.js';
import { nameOfSeat, type Roster, troublesOf } from '../health.js';
import { checkDispensable } from './survey.js';

export interface ResyncArgs {
  member: string;
  roster: Roster;
  witnesses: string[];
}

/** How long a member may take to stop or to start once its hook has ended. */
const HOOK_EFFECT_MS = 60_000;
const POLL_MS = 500;

export async function viewOfOthers({ witnesses }: ResyncArgs, context: MongoContext): Promise<SetView> {
  let failure: unknown;
  for (const name of witnesses) {
    try {
      return await readSetView(context.connections.of(name));
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

async function requireDispensable(args: ResyncArgs, context: MongoContext): Promise<SetView> {
  const view = await viewOfOthers(args, context);
  const failed = checkDispensable(args.member, view, args.roster).find(({ status }) => status === 'fail');
  if (failed) throw new Error(`The set cannot spare ${args.member}: ${failed.seen}.`);
  return view;
}

/** Any answer counts, even a refused login: an empty member has no accounts. */
const answers = (member: string, context: MongoContext): Promise<boolean> =>
  readServer(context.connections.of(member)).then(Boolean, (error: unknown) => !(error instanceof ConnectionLost));

/** By the worker and by the set, so that a member which only the worker has lost is not taken for stopped. */
async function isStopped(args: ResyncArgs, context: MongoContext): Promise<boolean> {
  const { seats } = await viewOfOthers(args, context);
  const down = seats.some((seat) => nameOfSeat(seat, args.roster) === args.member && seat.state === 'DOWN');
  return down && !(await answers(args.member, context));
}

export const stopMember = mongoAction('stop-member', async (args: ResyncArgs, context) => {
  const { member } = args;
  await requireDispensable(args, context);
  await invokeHook({ hook: 'stop', member }, context);
  context.progress({ text: `${member} is still running`, waiting: true });
  if (!(await pollUntil(() => isStopped(args, context), HOOK_EFFECT_MS, context.signal)))
    throw new Error(`The stop hook succeeded, but ${member} is still running.`);
  return { summary: `${member} has stopped.` };
});

export const wipeMember = mongoAction('wipe-member', async (args: ResyncArgs, context) => {
  const { member } = args;
  try {
    await requireDispensable(args, context);
    if (!(await isStopped(args, context))) throw new Error(`Something has started ${member} again.`);
  } catch (error) {
    if (context.resumed || error instanceof Superseded) throw error;
    throw new Reverted(`${sentenceOf(error)} It was not wiped.`);
  }
  return invokeHook({ hook: 'wipe', member }, context);
});

export const startMember = mongoAction('start-member', async ({ member }: ResyncArgs, context) => {
  if (!(await answers(member, context))) await invokeHook({ hook: 'start', member }, context);
  context.progress({ text: `${member} does not answer yet`, waiting: true });
  if (!(await pollUntil(() => answers(member, context), HOOK_EFFECT_MS, context.signal)))
    throw new Error(`The start hook succeeded, but ${member} does not answer.`);
  return { summary: `${member} is running.` };
});

export const awaitSync = mongoAction('await-sync', async (args: ResyncArgs, context) => {
  const { member, roster } = args;
  const connection = context.connections.of(member);
  const began = Date.now();
  for (; ; await sleep(POLL_MS, undefined, { signal: context.signal })) {
    // Until it has copied the accounts, it lets nobody in.
    const sync = await readInitialSync(connection).catch(() => undefined);
    if (sync?.state === 'SECONDARY') {
      if (!sync.completed)
        throw new Error(`${member} came back without an initial sync, so the wipe hook did not empty its data folder.`);
      const view = await readSetView(connection);
      const troubles = troublesOf(view, roster, context.cluster.maxLagMs).filter((text) =>
        text.startsWith(`${member} `),
      );
      if (view.primary && troubles.length === 0) break;
      context.progress({ text: troubles.join('; ') || `${roster.label} has no primary`, waiting: true });
    } else if (sync?.state === 'PRIMARY') {
      break;
    } else if (sync?.total) {
      context.progress({
        text: `copied ${formatSize(sync.copied)} of ${formatSize(sync.total)}`,
        fraction: sync.copied / sync.total,
      });
    } else {
      const seat = (await viewOfOthers(args, context)).seats.find(
        (candidate) => nameOfSeat(candidate, roster) === member,
      );
      context.progress({ text: `${member} is ${seat?.state}`, waiting: true });
    }
  }
  const text = `a secondary again, with ${formatSize(await readDataBytes(connection))} on disk, after ${formatDuration(Date.now() - began)}`;
  return { summary: `${member} is ${text}.`, figures: [{ label: member, text }] };
});
