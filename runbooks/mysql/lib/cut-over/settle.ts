/** Brings a cut-over to one of its two ends, judging by what the servers show and not by what was sent to them. */

import type { Reader } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { readChannels, stopReceiver } from '../../../../adapters/mysql/replication.js';
import { prepareSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { awaitApplied, readExecuted, readLogged } from '../../../../adapters/mysql/transactions.js';
import {
  ensureFenced,
  OPEN_WRITES,
  readModeAgeMs,
  readPersistedMode,
  readWriteMode,
  unpersistWriteMode,
  wasOpenedByOwnAccount,
} from '../../../../adapters/mysql/write-mode.js';
import { within } from '../../../../adapters/timeout.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Outcome } from '../../../kit/plan.js';
import { WRITE_PAUSE } from '../../../kit/switchover.js';
import { aimReceiver } from '../actions/replication.js';
import { finishPromotion } from '../actions/roles.js';
import type { MysqlContext } from '../engine.js';
import { type CutOverArgs, NeedsPerson } from './args.js';
import { keepSettling, type Pair } from './keep-settling.js';
import { attachAcknowledgers, type PauseResult } from './pause.js';

const FORWARD_WAIT_MS = 5000;
/** How long traffic waits for the old primary to answer, once the promotion is certain. */
export const OLD_PRIMARY_WAIT_MS = 1000;

export const settle = (args: CutOverArgs, context: MysqlContext, pause: PauseResult): Promise<Outcome> =>
  keepSettling(args, context, () => (pause.promotion === 'never-sent' ? turnBack : decide)(args, context, pause));

/** The promotion was never sent, so the old primary may reopen even if the candidate is gone. */
async function turnBack(args: CutOverArgs, context: MysqlContext, pause: PauseResult): Promise<Outcome> {
  if (pause.pauseMs !== undefined) return reverted(args, context, pause);
  const [old] = await context.lock(args.from);
  // Its applier is off until it follows another primary, so a person or a rescue may have finished the switch.
  if ((await readChannels(old)).some(({ applier }) => applier === 'running')) return decide(args, context, pause);
  const candidate = await context
    .lock(args.to)
    .then(([next]) => readWriteMode(next))
    .catch(() => undefined);
  if (candidate?.writable) {
    throw new NeedsPerson(
      `Something else made ${args.to} writable during the pause, so ${args.from} was not reopened.`,
    );
  }
  return reverted(args, context, { ...pause, pauseMs: await reopen(old, args, context) });
}

/**
 * dbabot opens the candidate only once the old primary is persistently fenced and the candidate has all that it has. So
 * an old primary that hangs now cannot change the result, and traffic does not wait for it.
 */
async function ifPromoted(
  next: LockedMember,
  args: CutOverArgs,
  context: MysqlContext,
  pause: PauseResult,
): Promise<Outcome | undefined> {
  if (!(await wasOpenedByOwnAccount(next))) return undefined;
  const looking = context.readers
    .of(args.from)
    .then(async (reader) => ({ ...(await readWriteMode(reader)), fencedSince: await readFencedSince(reader) }));
  const old = await within(OLD_PRIMARY_WAIT_MS, looking).catch(() => undefined);
  if (old && !(old.fenced && (await readExecuted(next)).contains(old.executed))) return undefined;
  if (!args.finishedLater) await finishPromotion(next, context);
  const pauseMs = pause.pauseMs ?? (await estimatePause(next, old?.fencedSince));
  return committed(args, old?.executed, pauseMs, pause.pauseMs === undefined);
}

async function decide(args: CutOverArgs, context: MysqlContext, pause: PauseResult): Promise<Outcome> {
  const [next] = await context.lock(args.to);
  const certain = await ifPromoted(next, args, context, pause);
  if (certain) return certain;

  // With both locks held, no earlier connection is left that could still deliver a fence or a promotion.
  const [old] = await context.lock(args.from);
  const opened = (await readWriteMode(next)).writable || (await readPersistedMode(next)) === 'writable';
  if (!opened) await ensureFenced(next);
  const ownWrites = (await readExecuted(next)).minus(await readLogged(old));
  const detached = (await readChannels(next)).length === 0;
  if (!opened && ownWrites.isEmpty && !detached && pause.promotion !== 'confirmed') {
    return reverted(args, context, { ...pause, pauseMs: await reopen(old, args, context) });
  }

  if ((await readWriteMode(old)).writable) {
    if (!(await readWriteMode(next)).writable) {
      const writes = ownWrites.isEmpty ? '' : `, and has transactions that ${args.from} lacks: ${ownWrites}`;
      throw new NeedsPerson(`${args.from} is writable, but ${args.to} may have been promoted before${writes}.`);
    }
    await ensureFenced(old);
    await stopReceiver(next, args.channel).catch(() => undefined);
    const strays = (await readExecuted(old)).minus(await readExecuted(next));
    throw new NeedsPerson(
      `Something made ${args.from} writable after ${args.to} was promoted; it is read-only again. ` +
        (strays.isEmpty ? `${args.to} has all of its transactions.` : `${args.to} lacks its transactions ${strays}.`),
    );
  }
  return goForward(old, next, args, context, pause);
}

/** Returns how long the member had been fenced, if it was. */
async function reopen(old: LockedMember, args: CutOverArgs, context: MysqlContext): Promise<number | undefined> {
  if ((await readWriteMode(old)).writable) return undefined;
  // A write that reached an acknowledger by way of the candidate would never be acknowledged, and would hang. One that
  // cannot be moved does not keep writes closed, though: it is tried again afterwards.
  await returnMovers(args, context).catch(() => undefined);
  const fencedForMs = await readModeAgeMs(old);
  await old.change(OPEN_WRITES);
  return fencedForMs;
}

async function returnMovers({ from, semiSync }: CutOverArgs, context: MysqlContext): Promise<void> {
  for (const mover of await context.lock(...(semiSync?.movers ?? []))) await aimReceiver(mover, from, context);
}

async function reverted(args: CutOverArgs, context: MysqlContext, { cause, pauseMs }: PauseResult): Promise<never> {
  await unpersistWriteMode((await context.lock(args.from))[0]);
  await returnMovers(args, context);
  const pause = pauseMs === undefined ? '' : ` Writes were paused for ${formatDuration(pauseMs)}.`;
  throw new Reverted(`${cause} ${args.from} is still the primary, and writable.${pause}`);
}

async function goForward(
  old: LockedMember,
  next: LockedMember,
  args: CutOverArgs,
  context: MysqlContext,
  pause: PauseResult,
): Promise<Outcome> {
  const fencedSince = await readFencedSince(old);
  await ensureFenced(old);
  const final = await readExecuted(old);
  if (!(await awaitApplied(next, final, FORWARD_WAIT_MS))) {
    throw new NeedsPerson(
      `${args.to} lacks transactions that ${args.from} has: ${final.minus(await readExecuted(next))}.`,
    );
  }
  if (!(await readWriteMode(next)).writable) {
    if (args.semiSync) {
      const movers = await context.lock(...args.semiSync.movers);
      const enableSemiSync = await prepareSemiSync(next, { source: true });
      await attachAcknowledgers({ next, movers, enableSemiSync }, args, () => FORWARD_WAIT_MS, context);
    }
    await next.change(OPEN_WRITES);
  }
  if (!args.finishedLater) await finishPromotion(next, context);
  return committed(args, final, pause.pauseMs ?? (await estimatePause(next, fencedSince)), pause.pauseMs === undefined);
}

/** On the `performance.now()` clock. */
async function readFencedSince(old: Reader): Promise<number | undefined> {
  const fencedForMs = await readModeAgeMs(old);
  return fencedForMs === undefined ? undefined : performance.now() - fencedForMs;
}

/** Each server says how long ago its mode changed, so their clocks need not agree. */
async function estimatePause(next: LockedMember, fencedSince?: number): Promise<number | undefined> {
  const openForMs = await readModeAgeMs(next);
  if (openForMs === undefined || fencedSince === undefined) return undefined;
  return Math.max(0, performance.now() - openForMs - fencedSince);
}

/** `final` is absent if the old primary does not answer. */
export function committed(
  { from, to }: Pair,
  final: GtidSet | undefined,
  pauseMs: number | undefined,
  estimated: boolean,
): Outcome {
  const measured = pauseMs === undefined ? 'unknown' : `${estimated ? 'about ' : ''}${formatDuration(pauseMs)}`;
  return {
    summary: `${to} is the primary.`,
    figures: [
      { label: WRITE_PAUSE, text: measured, value: pauseMs },
      ...(final
        ? [
            {
              label: 'Transactions lost',
              text: `none, ${to} has all ${count(final.size, 'transaction')} of ${from}`,
              value: 0,
            },
            { label: `Final GTID set of ${from}, contained in that of ${to}`, text: final.toString() || 'empty' },
          ]
        : [
            {
              label: from,
              text: `did not answer after the promotion. It was fenced, and ${to} had caught up, before it`,
            },
          ]),
    ],
  };
}
