/** The write pause. It holds nothing but SQL, on connections that are already open and locked. */
import { sentenceOf } from '../../../../adapters/errors.js';
import { type Changer, ERRNO, hasErrno, type Reader } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { countAcknowledgers } from '../../../../adapters/mysql/semi-sync.js';
import { awaitApplied, countPreparedXa, readExecuted } from '../../../../adapters/mysql/transactions.js';
import { FENCE, OPEN_WRITES, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { formatDuration } from '../../../../adapters/units.js';
import { pollUntil } from '../../../kit/wait.js';
import { aimReceiver } from '../actions/replication.js';
import type { MysqlContext } from '../engine.js';
import { type CutOverArgs, countdown, pauseBudgetMs } from './args.js';
import type { Stage } from './stage.js';

export interface PauseResult {
  promotion: 'confirmed' | 'unknown' | 'never-sent';
  /** Why the cut-over did not go through, in case it turns out not to have. */
  cause: string;
  /** Absent when this attempt did not see the pause end. */
  pauseMs?: number;
}

type TimeLeft = () => number;

/** How long after its own timeout a candidate may answer before it counts as stalled. */
const ANSWER_MARGIN_MS = 25;
const PROMOTION_MIN_WAIT_MS = 250;

export async function pauseWrites(args: CutOverArgs, stage: Stage, context: MysqlContext): Promise<PauseResult> {
  const began = performance.now();
  const elapsed = (): number => performance.now() - began;
  const budgetMs = pauseBudgetMs(args.maxPauseMs);
  const left = countdown(args.maxPauseMs);

  try {
    await stage.hold.begin(left);
  } catch (error) {
    await stage.hold.release(args.from);
    return { promotion: 'never-sent', cause: sentenceOf(error), pauseMs: elapsed() };
  }

  let moved: Stage['movers'] = [];
  try {
    stage.hold.ready(args.to);
    await fence(stage, left, args);
    const fencedAt = await readExecuted(stage.old);
    await drain(stage, fencedAt, left, args);
    moved = stage.movers;
    if (args.semiSync) await attachAcknowledgers(stage, args, left, context);
    await confirmStandstill(stage, fencedAt, left);
    if (elapsed() > budgetMs) throw new Error(`The pause would have exceeded ${formatDuration(args.maxPauseMs)}.`);
  } catch (error) {
    // Acknowledgers that were moved have to return first, and may be in mid-statement, so that is left to settling.
    for (const mover of moved) mover.destroy();
    const reopened = moved.length === 0 && (await giveWritesBack(stage));
    if (reopened) await stage.hold.release(args.from);
    return { promotion: 'never-sent', cause: sentenceOf(error), pauseMs: reopened ? elapsed() : undefined };
  }

  // The candidate's channel and its persisted fence go after the pause. Its source is fenced, so nothing more can
  // arrive, and the promotion stays one statement that either happened or did not.
  try {
    await stage.next.change(OPEN_WRITES, [], Math.max(left(), PROMOTION_MIN_WAIT_MS));
    await stage.hold.release(args.to);
    return { promotion: 'confirmed', cause: '', pauseMs: elapsed() };
  } catch (error) {
    return { promotion: 'unknown', cause: `The promotion did not take effect. ${sentenceOf(error)}` };
  }
}

async function fence({ old, watchdog }: Stage, left: TimeLeft, { maxPauseMs }: CutOverArgs): Promise<void> {
  let killing: Promise<void> | undefined;
  const timer = setTimeout(() => {
    killing = watchdog.change('KILL QUERY ?', [old.id], 1000).catch(() => undefined);
  }, left());
  try {
    await old.change(FENCE, [], maxPauseMs + 1000);
  } catch (error) {
    if (!hasErrno(error, ERRNO.interrupted, ERRNO.lockWaitTimeout)) throw error;
    throw new Error(`A long write or a table lock kept ${old.member} from being fenced in time.`);
  } finally {
    clearTimeout(timer);
    // A kill that is still on its way could otherwise hit the statement that gives writes back.
    await killing;
  }
}

async function drain({ old, next }: Stage, fencedAt: GtidSet, left: TimeLeft, args: CutOverArgs): Promise<void> {
  const applying = awaitApplied(next, fencedAt, left(), ANSWER_MARGIN_MS).catch(() => false);
  // XA COMMIT passes the fence, so a prepared transaction could be acknowledged on the old primary later.
  if ((await countPreparedXa(old)) > 0) throw new Error(`An XA transaction is prepared on ${old.member}.`);
  if (!(await applying)) {
    const limit = formatDuration(args.maxPauseMs);
    throw new Error(`${next.member} did not apply the last transactions in time for a pause of at most ${limit}.`);
  }
}

export async function attachAcknowledgers(
  { next, movers, enableSemiSync }: Pick<Stage, 'next' | 'movers' | 'enableSemiSync'>,
  { semiSync }: CutOverArgs,
  left: TimeLeft,
  context: MysqlContext,
): Promise<void> {
  const needed = semiSync?.acknowledgements ?? 0;
  const moving = Promise.all([
    enableSemiSync?.(left()),
    ...movers.map((mover) => aimReceiver(mover, next.member, context)),
  ]);
  let moved = false;
  let failure: unknown;
  moving.then(
    () => (moved = true),
    (error: unknown) => (failure = error),
  );
  const attached = async (): Promise<boolean> => {
    const connected = await countAcknowledgers(next, left() + ANSWER_MARGIN_MS);
    if (failure) throw failure;
    return moved && connected >= needed;
  };
  if (!(await pollUntil(attached, left()))) {
    throw new Error(`Too few semi-sync acknowledgers reached ${next.member} in time; it needs ${needed}.`);
  }
}

/** The last look before the promotion: both members are closed, and hold exactly the same transactions. */
async function confirmStandstill({ old, next }: Stage, fencedAt: GtidSet, left: TimeLeft): Promise<void> {
  const [oldMode, nextMode] = await Promise.all([readWriteMode(old), readWriteMode(next, left() + ANSWER_MARGIN_MS)]);
  if (!oldMode.fenced || !fencedAt.contains(oldMode.executed)) {
    throw new Error(`Something else made ${old.member} writable during the pause.`);
  }
  if (!nextMode.fenced) throw new Error(`Something else made ${next.member} writable during the pause.`);
  const errant = nextMode.executed.minus(fencedAt);
  if (!errant.isEmpty) throw new Error(`${next.member} has errant transactions: ${errant}.`);
}

/** Safe without asking Temporal, because the promotion was never sent and the old primary's lock is still held. */
async function giveWritesBack({ old, next }: { old: Changer; next: Reader }): Promise<boolean> {
  const candidate = await readWriteMode(next, ANSWER_MARGIN_MS * 2).catch(() => undefined);
  if (candidate?.writable) return false;
  return old.change(OPEN_WRITES).then(
    () => true,
    () => false,
  );
}
