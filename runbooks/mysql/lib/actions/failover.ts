import { ConnectionLost, Superseded, sentenceOf } from '../../../../adapters/errors.js';
import { type Changer, readUuid } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { readChannels, startApplier, stopReceiver } from '../../../../adapters/mysql/replication.js';
import { readSemiSync, setSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { awaitApplied, readExecuted, readReceived } from '../../../../adapters/mysql/transactions.js';
import { ensureFenced, openWrites, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { count } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Outcome } from '../../../kit/plan.js';
import { allDespiteFailures } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { describeThreads } from '../set/checks.js';
import { isSilence } from '../set/unreadable.js';
import { aimReceiver } from './replication.js';
import type { Promoting } from './roles.js';
import { finishPromotion } from './roles.js';

const SLICE_MS = 500;

export const stopReceivers = mysqlAction('stop-receivers', async ({ dead }: { dead: string }, context) => {
  for (const member of await context.lock(...context.members)) {
    const [channel] = await readChannels(member);
    if (channel?.receiver === 'running') throw new Error(`${member.member} reaches ${dead} again.`);
    if (channel) await stopReceiver(member, channel.name);
  }
  return { summary: `${list(context.members)} can get nothing more from ${dead}.` };
});

export const resumeReceivers = mysqlAction('resume-receivers', async ({ dead }: { dead: string }, context) => {
  await allDespiteFailures(
    context.members.map(async (name) => aimReceiver((await context.lock(name))[0], dead, context)),
  );
  return { summary: `${list(context.members)} look for ${dead} again.` };
});

async function apply(member: Changer, target: GtidSet, context: MysqlContext, fetching = false): Promise<void> {
  const [own] = await readChannels(member);
  if (own?.applier === 'stopped') await startApplier(member, own.name);
  while (!(await awaitApplied(member, target, SLICE_MS))) {
    context.signal.throwIfAborted();
    const [channel] = await readChannels(member);
    if (channel?.applier !== 'running' || (fetching && channel.receiverError))
      throw new Error(`${member.member} cannot catch up: ${channel ? describeThreads(channel) : 'no channel'}.`);
    const left = count(target.minus(await readExecuted(member)).size, 'transaction');
    context.progress({ text: `${member.member} has ${left} left to apply`, waiting: true });
  }
}

/** Only those that the successor's data comes from are waited for. The others catch up afterwards. */
export const gather = mysqlAction('gather', async ({ to, donors }: { to: string; donors: string[] }, context) => {
  const [successor, ...others] = await context.lock(to, ...donors);
  for (const member of [successor, ...others]) await apply(member, await readReceived(member), context);
  for (const donor of others) {
    const channel = await aimReceiver(successor, donor.member, context);
    await apply(successor, await readExecuted(donor), context, true);
    await stopReceiver(successor, channel);
  }
  return { summary: `${to} has applied all that ${list([to, ...donors])} had received.` };
});

export interface PromoteArgs extends Promoting {
  dead: string;
  to: string;
  others: string[];
}

/** The last look. Until the successor has been opened, a first attempt that fails here has changed nothing. */
export async function confirmSafe({ dead, to, others }: PromoteArgs, context: MysqlContext): Promise<void> {
  try {
    const [successor, ...rest] = await context.lock(to, ...others);
    const executed = await readExecuted(successor);
    for (const member of [successor, ...rest]) {
      if ((await readWriteMode(member)).writable) throw new Error(`Something made ${member.member} writable.`);
      const lacking = (await readReceived(member)).minus(executed);
      if (!lacking.isEmpty) throw new Error(`${to} lacks transactions that ${member.member} has: ${lacking}.`);
      await ensureFenced(member);
    }
    const answers = await context.readers.of(dead).then(Boolean, (error: unknown) => !isSilence(error));
    if (answers) throw new Error(`${dead} answers again.`);
    if (Date.now() > context.approvedUntil) throw new Error('The approval ran out.');
  } catch (error) {
    if (error instanceof Superseded || error instanceof ConnectionLost) throw error;
    throw new (context.resumed ? Error : Reverted)(`${sentenceOf(error)} ${to} was not promoted.`);
  }
}

/** With nobody connected yet, the successor's first commit would wait for an acknowledgement. */
export async function dropSemiSync(successor: Changer): Promise<void> {
  if ((await readSemiSync(successor)).source) await setSemiSync(successor, { source: false });
}

export async function openSuccessor(
  successor: Changer,
  { dead, to, finishedLater }: PromoteArgs,
  context: MysqlContext,
): Promise<Outcome> {
  await openWrites(successor);
  await context.recordMembership(dead, false);
  if (!finishedLater) await finishPromotion(successor, context);
  const kept = (await readExecuted(successor)).notFrom(await readUuid(successor));
  return {
    summary: `${to} is the primary.`,
    figures: [
      {
        label: `Kept on ${to}`,
        text: `${kept.toString() || 'nothing'}. Anything else that ${dead} committed is on ${dead} alone`,
      },
    ],
  };
}

export const promote = mysqlAction('promote', async (args: PromoteArgs, context) => {
  const [successor] = await context.lock(args.to);
  if (!context.resumed || !(await readWriteMode(successor)).writable) {
    await confirmSafe(args, context);
    await dropSemiSync(successor);
  }
  return openSuccessor(successor, args, context);
});
