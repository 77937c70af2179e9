/** A change of primary through MySQL Shell. It ends committed or reverted, as read from the servers. */

import { setTimeout as sleep } from 'node:timers/promises';
import { sentenceOf } from '../../../../../adapters/errors.js';
import { readUuid } from '../../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../../adapters/mysql/gtid-set.js';
import type { LockedMember } from '../../../../../adapters/mysql/member-locks.js';
import { readChannels, startApplier, startReceiver } from '../../../../../adapters/mysql/replication.js';
import { readSessions } from '../../../../../adapters/mysql/sessions.js';
import { primaryIn, readShellMetadata } from '../../../../../adapters/mysql/shell-metadata.js';
import { awaitApplied, countPreparedXa, readExecuted, readLogged } from '../../../../../adapters/mysql/transactions.js';
import { ensureFenced, ensureOpen, openWrites, readWriteMode } from '../../../../../adapters/mysql/write-mode.js';
import { within } from '../../../../../adapters/timeout.js';
import { formatDuration } from '../../../../../adapters/units.js';
import { Reverted } from '../../../../kit/action.js';
import type { Outcome } from '../../../../kit/plan.js';
import { chase } from '../../actions/catch-up.js';
import { finishPromotion } from '../../actions/roles.js';
import { countdown, NeedsPerson } from '../../cut-over/args.js';
import { keepSettling, notBegun } from '../../cut-over/keep-settling.js';
import { committed, OLD_PRIMARY_WAIT_MS } from '../../cut-over/settle.js';
import { closeEnoughMs } from '../../cut-over/stage.js';
import { type MysqlContext, mysqlAction } from '../../engine.js';
import { Hold } from '../../proxysql/hold.js';
import { describeSessions } from '../../sessions.js';
import { longQueries } from './checks.js';
import { runShell } from './run.js';
import { type SwitchArgs, Watchdog } from './watchdog.js';

const CHASE_LIMIT_MS = 5000;
const FORWARD_WAIT_MS = 5000;

/** Only a first attempt starts Shell. Run again, it would say that all is well and repair nothing. */
export const shellSwitch = mysqlAction('shell-switch', (args: SwitchArgs, context) => {
  const hold = new Hold(args, context);
  return hold.around(() => switchUnder(hold, args, context));
});

async function switchUnder(hold: Hold, args: SwitchArgs, context: MysqlContext): Promise<Outcome> {
  const watchdog = new Watchdog(args, hold, context);
  let ending = 'The worker changed during the switch.';
  if (!context.resumed) {
    const operation = ['rs', 'set-primary-instance', args.address, `--timeout=${Math.ceil(args.maxPauseMs / 1000)}`];
    await stage(args, operation, hold, context).catch(notBegun(args));
    await hold.begin(countdown(args.maxPauseMs)).catch((error: unknown) => {
      throw new Reverted(`${sentenceOf(error)} ${args.from} is still the primary.`);
    });
    ending = await runShell(args.from, operation, context, watchdog);
  }
  return keepSettling(args, context, async () => {
    if (await isPromotedWithoutOld(args, context)) {
      await watchdog.look();
      return receipt(args, undefined, context, watchdog);
    }
    while (await isShellConnected(args, context)) {
      context.progress({ text: 'MySQL Shell is still at work', waiting: true });
      await watchdog.look();
      await sleep(watchdog.everyMs, undefined, { signal: context.signal });
    }
    await watchdog.look();
    return settle(args, context, watchdog, ending);
  });
}

async function stage(
  { from, to, maxPauseMs }: SwitchArgs,
  operation: string[],
  hold: Hold,
  context: MysqlContext,
): Promise<void> {
  const members = await context.lock(...context.members);
  const [old] = await context.lock(from);
  await hold.lock();
  for (const member of members) {
    if ((await readWriteMode(member)).writable !== (member === old))
      throw new Error(`Something else changed the role of ${member.member}.`);
    if (member !== old)
      await chase(member, old, { closeMs: closeEnoughMs(maxPauseMs), limitMs: CHASE_LIMIT_MS }, context);
  }
  for (const member of members) {
    const long = longQueries(await readSessions(member, context.cluster.shell.user));
    if (long.length > 0)
      throw new Error(`A long query on ${member.member} would stall Shell's global lock: ${describeSessions(long)}.`);
  }
  if ((await countPreparedXa(old)) > 0) throw new Error(`An XA transaction is prepared on ${from}.`);
  await context.announce([...hold.upcoming, { member: to, sql: `mysqlsh -- ${operation.join(' ')}` }]);
  await hold.stage();
  if (Date.now() > context.startBy) throw new Error('The switch could not begin soon enough after it was due.');
}

/** Shell opens the new primary only once it has fenced the old one and drained it, so a silent old one changes nothing. */
async function isPromotedWithoutOld(
  { from, to, finishedLater }: SwitchArgs,
  { readers, cluster }: MysqlContext,
): Promise<boolean> {
  if (!finishedLater) return false;
  if (await within(OLD_PRIMARY_WAIT_MS, readers.of(from).then(readWriteMode)).catch(() => false)) return false;
  const next = await readers.of(to);
  return (
    (await readWriteMode(next)).writable &&
    primaryIn(await readShellMetadata(next))?.uuid === (await readUuid(next)) &&
    !(await readSessions(next, cluster.shell.user)).some(({ shell }) => shell)
  );
}

async function isShellConnected({ from, to }: SwitchArgs, { readers, cluster }: MysqlContext): Promise<boolean> {
  const sessions = await Promise.all(
    [from, to].map(async (name) => readSessions(await readers.of(name), cluster.shell.user)),
  );
  return sessions.flat().some(({ shell }) => shell);
}

async function settle(args: SwitchArgs, context: MysqlContext, watchdog: Watchdog, ending: string): Promise<Outcome> {
  const { from, to } = args;
  const [old, next] = await context.lock(from, to);
  // Shell records the switch on the old primary first, and takes it back there, so a replica's copy may be behind.
  const recorded = primaryIn(await readShellMetadata(old))?.uuid;
  if (recorded === (await readUuid(next))) return goForward(old, next, args, context, watchdog);
  if (recorded !== (await readUuid(old)))
    throw new NeedsPerson(`MySQL Shell's metadata names neither ${from} nor ${to} as the primary.`);

  const mode = await readWriteMode(next);
  if (mode.writable || !(await readLogged(old)).contains(mode.executed))
    throw new NeedsPerson(`MySQL Shell's metadata names ${from} as the primary, but ${to} has been opened for writes.`);
  await ensureOpen(old);
  const { cause, killed, pauseMs } = watchdog;
  const pause = pauseMs === undefined ? '' : ` Writes were paused for about ${formatDuration(pauseMs)}.`;
  throw new Reverted(
    [cause, ...killed, ending, `${from} is still the primary, and writable.${pause}`].join(' ').trim(),
  );
}

/** Router already sends writes to the new primary, and Shell will not go back, so whatever is missing is finished. */
async function goForward(
  old: LockedMember,
  next: LockedMember,
  args: SwitchArgs,
  context: MysqlContext,
  watchdog: Watchdog,
): Promise<Outcome> {
  await ensureFenced(old);
  await watchdog.look();
  const final = await readExecuted(old);
  const [channel] = await readChannels(next);
  if (channel && !(await readExecuted(next)).contains(final)) {
    await startReceiver(next, channel.name);
    await startApplier(next, channel.name);
  }
  if (!(await awaitApplied(next, final, FORWARD_WAIT_MS))) {
    const lacking = final.minus(await readExecuted(next));
    // With a channel it may yet catch up, so settling goes on.
    throw new (channel ? Error : NeedsPerson)(`${next.member} lacks transactions that ${old.member} has: ${lacking}.`);
  }
  await openWrites(next);
  await watchdog.look();
  if (!args.finishedLater) await finishPromotion(next, context);
  return receipt(args, final, context, watchdog);
}

function receipt(args: SwitchArgs, final: GtidSet | undefined, { resumed }: MysqlContext, watchdog: Watchdog): Outcome {
  const { figures = [], ...outcome } = committed(args, final, resumed ? undefined : watchdog.pauseMs, true);
  return { ...outcome, figures: [...figures, ...[...watchdog.killed].map((text) => ({ label: 'Killed', text }))] };
}
