/** Stepping a primary down, and keeping it from taking the role back while it is worked on. */

import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost, sentenceOf } from '../../../adapters/errors.js';
import { CODE, hasCode } from '../../../adapters/mongodb/connection.js';
import {
  freeze,
  readSetView,
  type Seat,
  type SetView,
  stepDown as sendStepDown,
} from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import type { Outcome, Recheck } from '../../kit/plan.js';
import { approve, type Steps } from '../../kit/steps.js';
import { pollUntil } from '../../kit/wait.js';
import { type MongoContext, mongoAction } from './engine.js';
import { awaitHealth, nameOfSeat, type Roster } from './health.js';

interface StepDownArgs {
  member: string;
  roster: Roster;
}

/** The freeze is a lease. If dbabot dies for good, the member can be elected again after this long. */
export const FREEZE_SECONDS = 600;
const RENEW_FREEZE_MS = 120_000;
/** How long one try may hold up writes while a secondary catches up. */
const CATCH_UP_SECONDS = 5;
const TRIES = 3;
/** Lets the writes through that the last try held up. */
const PAUSE_BETWEEN_TRIES_MS = 1000;
/** A primary hands over within a moment. If nobody has taken over by this time, the others cannot or will not. */
const HAND_OVER_MS = 3000;

export const successorsIn = (view: SetView): Seat[] =>
  view.seats.filter(({ state, priority }) => state === 'SECONDARY' && priority > 0);

/** Only ever sent to the member that the plan names, so that no repeat can demote its successor. */
export const stepDown = mongoAction('step-down', async (args: StepDownArgs, context) => {
  const connection = context.connections.of(args.member);
  const requireApproval = async ({ self }: SetView): Promise<void> => {
    if (self.state === 'PRIMARY' && Date.now() > context.approvedUntil)
      throw new Error(`The approval ran out before ${args.member} could step down, so it is still the primary.`);
  };
  for (let tries = 1; ; tries++) {
    if ((await readSetView(connection)).self.state !== 'PRIMARY') return awaitSuccessor(args, context);
    await awaitHealth(args, context, requireApproval);
    context.progress({ text: `asking ${args.member} to step down` });
    try {
      await sendStepDown(connection, FREEZE_SECONDS, CATCH_UP_SECONDS);
      return await awaitSuccessor(args, context);
    } catch (error) {
      const passing =
        error instanceof ConnectionLost ||
        hasCode(error, CODE.exceededTimeLimit, CODE.notPrimary, CODE.conflictingOperation);
      if (!passing) throw error;
      if (tries === TRIES && (await readSetView(connection)).self.state === 'PRIMARY')
        throw new Error(`${args.member} is still the primary after ${TRIES} tries. ${sentenceOf(error)}`);
    }
    await sleep(PAUSE_BETWEEN_TRIES_MS, undefined, { signal: context.signal });
  }
});

async function awaitSuccessor({ member, roster }: StepDownArgs, context: MongoContext): Promise<Outcome> {
  const connection = context.connections.of(member);
  const began = Date.now();
  let view = await readSetView(connection);
  const elected = async (): Promise<boolean> => {
    view = await readSetView(connection);
    return view.primary !== undefined;
  };
  if (!(await pollUntil(elected, HAND_OVER_MS, context.signal))) {
    // MongoDB lets a primary step down even when every secondary is frozen. Then only this member can serve.
    await freeze(connection, 0);
    context.progress({ text: `${roster.label} has no primary, so ${member} may stand again`, waiting: true });
    await pollUntil(elected, 3 * view.electionTimeoutMs, context.signal);
  }
  const waited = formatDuration(Date.now() - began);
  if (!view.primary) throw new Error(`${roster.label} has had no primary for ${waited}. Look at its members now.`);
  if (view.primary === view.self)
    throw new Error(`No other member took over, so ${member} is the primary again after ${waited}. Are they frozen?`);
  const successor = nameOfSeat(view.primary, roster);
  return {
    summary: `${member} stepped down, and ${successor} took over as the primary.`,
    figures: [{ label: `Primary of ${roster.label}`, text: `${member} stepped down, and ${successor} took over` }],
  };
}

/** Keeps a member frozen, except while its set has no primary: then it may be the only one that can be elected. */
export class FreezeLease {
  private last?: { seconds: number; at: number };

  constructor(
    private readonly member: string,
    private readonly context: MongoContext,
  ) {}

  async keep({ primary }: SetView): Promise<void> {
    const connection = this.context.connections.of(this.member);
    const seconds = primary ? FREEZE_SECONDS : 0;
    if (seconds === this.last?.seconds && Date.now() - this.last.at < RENEW_FREEZE_MS) return;
    await freeze(connection, seconds);
    this.last = { seconds, at: Date.now() };
  }
}

export const release = mongoAction('release', async ({ member }: { member: string }, context) => {
  try {
    await freeze(context.connections.of(member), 0);
    return { summary: `${member} can be elected again.` };
  } catch (error) {
    if (!(error instanceof ConnectionLost) || !context.resumed) throw error;
    const lapse = formatDuration(FREEZE_SECONDS * 1000);
    return { summary: `${sentenceOf(error)} Its freeze ends when it restarts, or within ${lapse}.` };
  }
});

export const describeWritePause = (set: string): string =>
  `Writes to ${set} pause for an election, and for up to ${CATCH_UP_SECONDS} s more if a secondary has to catch up.`;

/** It stands behind a gate of its own. `then` says what the member is stepped down for. */
export const stepDownSteps = (member: string, roster: Roster, then: string, recheck: Recheck): Steps => [
  approve({
    title: `Step ${member} down and ${then} it`,
    confirm: describeWritePause(roster.label),
    recheck,
    onRefusal: 'partial',
  }),
  {
    ...stepDown.call(`Step ${member} down`, [member], { member, roster }),
    undo: release.call(`Let ${member} be elected again`, [member], { member }),
    undoneAs: 'it can be elected again',
    keepsGoing: true,
    promotes: [],
  },
];
