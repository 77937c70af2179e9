/** Stopping a member that the set can spare, and starting it again, through the hooks. */

import { ConnectionLost } from '../../../adapters/errors.js';
import type { SetView } from '../../../adapters/mongodb/replica-set.js';
import { readServer, readSetView } from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import { must } from '../../kit/checks.js';
import { invokeHook } from '../../kit/hooks.js';
import type { Check } from '../../kit/plan.js';
import { hookVersion } from '../../kit/upgrade.js';
import { pollUntil } from '../../kit/wait.js';
import type { MongoContext } from './engine.js';
import { mongoAction } from './engine.js';
import type { Roster } from './health.js';
import { acknowledgers, isServing, nameOfSeat } from './health.js';

export interface OutageArgs {
  member: string;
  roster: Roster;
  witnesses: string[];
  /** The version that it has, and the one that the hooks are to install. */
  versions?: { was: string; wanted?: string };
}

/** How long a member may take to stop once its hook has ended. */
const STOP_LIMIT_MS = 60_000;
/** It does not listen until it has opened its files, of which it may have very many. */
const START_LIMIT_MS = 30 * 60_000;

export async function viewOfOthers({ witnesses }: OutageArgs, context: MongoContext): Promise<SetView> {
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

export async function requireDispensable(args: OutageArgs, context: MongoContext): Promise<SetView> {
  const view = await viewOfOthers(args, context);
  const failed = checkDispensable(args.member, view, args.roster).find(({ status }) => status === 'fail');
  if (failed) throw new Error(`The set cannot spare ${args.member}: ${failed.seen}.`);
  return view;
}

/** Any answer counts, even a refused login: an empty member has no accounts. */
const answers = (member: string, context: MongoContext): Promise<boolean> =>
  readServer(context.connections.of(member)).then(Boolean, (error: unknown) => !(error instanceof ConnectionLost));

/** By the worker and by the set, so that a member which only the worker has lost is not taken for stopped. */
export async function isStopped(args: OutageArgs, context: MongoContext): Promise<boolean> {
  const { seats } = await viewOfOthers(args, context);
  const down = seats.some((seat) => nameOfSeat(seat, args.roster) === args.member && seat.state === 'DOWN');
  return down && !(await answers(args.member, context));
}

export const stopMember = mongoAction('stop-member', async (args: OutageArgs, context) => {
  const { member } = args;
  await requireDispensable(args, context);
  await invokeHook({ hook: 'stop', member, ...hookVersion(args.versions?.wanted) }, context);
  context.progress({ text: `${member} is still running`, waiting: true });
  if (!(await pollUntil(() => isStopped(args, context), STOP_LIMIT_MS, context.signal)))
    throw new Error(`The stop hook succeeded, but ${member} is still running.`);
  return { summary: `${member} has stopped.` };
});

export const startMember = mongoAction('start-member', async ({ member, versions }: OutageArgs, context) => {
  if (!(await answers(member, context)))
    await invokeHook({ hook: 'start', member, ...hookVersion(versions?.wanted) }, context);
  context.progress({ text: `${member} does not answer yet. It may still be opening its files`, waiting: true });
  if (!(await pollUntil(() => answers(member, context), START_LIMIT_MS, context.signal)))
    throw new Error(`The start hook succeeded, but after ${formatDuration(START_LIMIT_MS)} ${member} does not answer.`);
  return { summary: `${member} is running.` };
});

/** Checked for the plan, before the stop, and again before the wipe. */
export function checkDispensable(member: string, view: SetView, roster: Roster): Check[] {
  const seat = view.seats.find((candidate) => nameOfSeat(candidate, roster) === member);
  if (!seat || seat.arbiter || seat === view.primary) {
    const seen = seat
      ? `${member} is ${seat.arbiter ? 'an arbiter' : 'the primary'}`
      : `${member} is not in the config of ${view.name}`;
    const remedy = seat
      ? 'The primary and arbiters are never resynced.'
      : 'List it by the address that the set knows it by.';
    return [
      must('A secondary', member, false, {
        problem: 'It is not a secondary',
        expected: 'a secondary of the set',
        seen,
        remedy,
      }),
    ];
  }
  const writers = acknowledgers(view).filter((other) => other !== seat).length;
  const voters = view.seats.filter((other) => other !== seat && isServing(other) && other.votes > 0).length;
  return [
    must(
      'A healthy majority without it',
      member,
      Boolean(view.primary) && writers >= view.writeMajority && voters >= view.voteMajority,
      {
        problem: 'The set cannot spare it',
        expected: `a primary, ${view.voteMajority} voters, and ${view.writeMajority} that can acknowledge writes`,
        seen: `without ${member}, ${voters} vote and ${writers} can acknowledge`,
        remedy: 'Majority writes would stop until the sync ends. Add or repair a member first.',
      },
    ),
  ];
}
