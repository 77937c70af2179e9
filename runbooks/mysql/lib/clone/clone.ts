/**
 * The wipe and the copy. A clone outlives its client and restarts its server, so it is watched, not awaited.
 * No idle connection is kept to that server, whose restart would wait two seconds for it.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../../../adapters/address.js';
import { memberOf } from '../../../../adapters/cluster.js';
import { ConnectionLost, Superseded, sentenceOf } from '../../../../adapters/errors.js';
import {
  type CloneSettings,
  type CloneStatus,
  cloneFrom,
  ensureCloneCertificate,
  ensureClonePlugin,
  readCloneStatus,
} from '../../../../adapters/mysql/clone.js';
import { Readers, readUuid } from '../../../../adapters/mysql/connection.js';
import { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { readTableHolders } from '../../../../adapters/mysql/lock-holders.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import { kill } from '../../../../adapters/mysql/sessions.js';
import { readLogged, readReceived } from '../../../../adapters/mysql/transactions.js';
import { ensureFenced, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { formatSize } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Outcome } from '../../../kit/plan.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { describeStages, isCopying } from './progress.js';
import { withSeed } from './seed.js';

interface CloneArgs {
  member: string;
  uuid: string;
  /** A member, or else what to call the backup. */
  donor: string;
  backup?: string;
  primary: string;
  /** The errant transactions whose loss was approved. */
  errant: string;
  previousClone: string;
  /** Set if the plan could not see the previous clone for want of the plugin: when it looked, by the member's clock. */
  lookedAt?: number;
  settings: CloneSettings;
}

const POLL_MS = 100;
/** The card is redrawn no faster than this, and looking costs both servers something. */
const COPY_POLL_MS = 1000;
/** A supervisor has the server back well within this time, unless recovery is long. */
const ASK_FOR_START_AFTER_MS = 10_000;

export const clone = mysqlAction('clone', async (args: CloneArgs, context) => {
  try {
    const last = await awaitStatus(args, context);
    const ours = context.resumed && last && isSincePlan(last, args) ? last : undefined;
    // A clone that failed is started again only by a person's Retry, never because a worker was replaced.
    const starting = !ours || (ours.state === 'failed' && context.retry === 'asked');
    if (!starting) return await watch(args, context, args.previousClone);
    const { backup, primary } = args;
    if (backup) return await fromBackup({ backup, primary }, args, context, last?.began);
    const donor = memberOf(context.cluster, args.donor).replicationAddress;
    return await watch(args, context, last?.began, await start(args, donor, context, last?.began));
  } catch (error) {
    if (context.isCancelled()) await stop(args, context);
    throw error;
  }
});

async function fromBackup(
  seed: { backup: string; primary: string },
  args: CloneArgs,
  context: MysqlContext,
  lastBegan?: string,
): Promise<Outcome> {
  // Unpacking can take hours, which do not count against the time by which the clone has to begin.
  const spareMs = context.startBy - Date.now();
  let isOpen = false;
  try {
    return await withSeed(seed, context, async (donor) => {
      isOpen = true;
      const statement = await start(args, donor, { ...context, startBy: Date.now() + spareMs }, lastBegan);
      return watch(args, context, lastBegan, statement);
    });
  } catch (error) {
    const passes = error instanceof ConnectionLost || error instanceof Superseded || context.signal.aborted;
    throw isOpen || passes ? error : beforeWipe(error, args, context);
  }
}

const isSincePlan = ({ began }: CloneStatus, { previousClone, lookedAt = 0 }: CloneArgs): boolean =>
  began !== previousClone && Number(began) >= lookedAt;

/** Whether a clone has ever begun, and how it stands. Waits for as long as the server is away. */
async function awaitStatus({ member }: CloneArgs, context: MysqlContext): Promise<CloneStatus | undefined> {
  const awaySince = Date.now();
  for (;;) {
    try {
      const status = await Readers.use(context.cluster, (readers) => readers.of(member).then(readCloneStatus));
      if (status !== 'no-plugin') return status === 'never' ? undefined : status;
      // The list of installed plugins is cloned too, and the donor may load this one through my.cnf instead.
      await ensureClonePlugin((await context.lock(member))[0], true);
    } catch (error) {
      if (!(error instanceof ConnectionLost)) throw error;
      const text =
        Date.now() - awaySince < ASK_FOR_START_AFTER_MS
          ? `${member} is restarting`
          : `${member} has not come back. If mysqld is not running on its host, start it; the run then goes on by itself`;
      context.progress({ text, waiting: true });
      await sleep(POLL_MS, undefined, { signal: context.signal });
    }
  }
}

interface SentClone {
  /** Set if the server refused or failed the statement. */
  error?: unknown;
  /** Until the server answers, or the connection is lost. */
  pending?: Promise<void>;
}

/** Returns nothing if it finds a clone under way after all. */
async function start(
  args: CloneArgs,
  donor: Address,
  context: MysqlContext,
  lastBegan?: string,
): Promise<SentClone | undefined> {
  const { cluster } = context;
  const [member] = await context.lock(args.member);
  // An earlier attempt may have begun one just before it lost the lock.
  if ((await awaitStatus(args, context))?.began !== lastBegan) return undefined;
  try {
    if (cluster.client) await ensureCloneCertificate(member, cluster.replication?.certificate);
    await confirmDisposable(member, args, context);
    await context.announce([{ member: args.member, sql: `CLONE INSTANCE FROM ${args.donor}` }]);
    // The wipe would wait for a report, whose connection the restart ends in any case. One that may not be killed is waited for.
    for (const { id } of await readTableHolders(member)) await kill(member, 'CONNECTION', id).catch(() => undefined);
  } catch (error) {
    throw error instanceof ConnectionLost ? error : beforeWipe(error, args, context);
  }
  const statement: SentClone = {};
  const options = { tls: cluster.tls !== 'off', settings: args.settings };
  statement.pending = cloneFrom(member, donor, cluster, options)
    .catch((error: unknown) => {
      statement.error = error;
    })
    .finally(() => {
      statement.pending = undefined;
      member.destroy();
    });
  return statement;
}

/** The last look before the wipe, under the member's lock. */
async function confirmDisposable(member: LockedMember, args: CloneArgs, context: MysqlContext): Promise<void> {
  if ((await readUuid(member)) !== args.uuid) throw new Error(`${args.member} is another server than in the plan.`);
  if ((await readWriteMode(member)).writable) throw new Error(`Something made ${args.member} writable again.`);
  const primary = await context.readers.of(args.primary);
  if (!(await readWriteMode(primary)).writable) throw new Error(`${args.primary} is no longer the primary.`);
  const unapproved = (await readReceived(member)).minus(await readLogged(primary)).minus(GtidSet.parse(args.errant));
  if (!unapproved.isEmpty)
    throw new Error(`${args.member} has transactions whose loss was not approved: ${unapproved}.`);
  if (Date.now() > context.startBy) throw new Error('The clone could not begin soon enough after it was due.');
}

/** After a Retry, an earlier clone may have wiped the member even though this one did not. */
function beforeWipe(error: unknown, { member }: CloneArgs, context: MysqlContext): Error {
  return context.retry ? new Error(sentenceOf(error)) : new Reverted(`${sentenceOf(error)} ${member} was not wiped.`);
}

async function watch(
  args: CloneArgs,
  context: MysqlContext,
  earlier?: string,
  statement?: SentClone,
): Promise<Outcome> {
  for (;;) {
    // Read first, so that a statement that failed is known to have left its status by then.
    const refusal = statement?.error;
    const status = await awaitStatus(args, context);
    if (status && status.began !== earlier) {
      if (status.state === 'completed') return completed(args, status);
      if (status.state === 'failed') throw await failed(args, status, context);
      const copying = isCopying(status.stages);
      const silent = copying && !args.backup && !(await answers(args.donor, context));
      const text = `the donor ${args.donor} does not answer. MySQL tries it again for some minutes`;
      context.progress({ ...describeStages(status.stages), ...(silent && { text, waiting: true }) });
      if (copying || statement?.pending) {
        const pause = sleep(COPY_POLL_MS - POLL_MS, undefined, { signal: context.signal });
        await Promise.race([pause, statement?.pending ?? pause]);
      }
    } else if (refusal) {
      throw refusal instanceof ConnectionLost ? refusal : beforeWipe(refusal, args, context);
    }
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}

const answers = (member: string, { readers }: MysqlContext): Promise<boolean> =>
  readers
    .of(member)
    .then(readWriteMode)
    .then(Boolean, () => false);

function completed({ member, donor }: CloneArgs, { stages }: CloneStatus): Outcome {
  const bytes = stages.reduce((sum, stage) => sum + Number(stage.bytes), 0);
  return {
    summary: `${member} is a copy of ${donor}.`,
    figures: [{ label: 'Copied', text: `${formatSize(bytes)} from ${donor}`, value: bytes }],
  };
}

async function failed(args: CloneArgs, { wiped, error }: CloneStatus, context: MysqlContext): Promise<Error> {
  await ensureFenced((await context.lock(args.member))[0]);
  const cause = `The clone from ${args.donor} failed: ${error}.`;
  return wiped
    ? new Error(`${cause} ${args.member} is empty and read-only. Retry clones it again.`)
    : beforeWipe(cause, args, context);
}

/** Cancel, and nothing else, ends a clone. */
async function stop({ member }: CloneArgs, context: MysqlContext): Promise<void> {
  try {
    await ensureFenced(await context.lockEndingClone(member));
  } catch (error) {
    // A member that is restarting has its whole copy, and comes back read-only.
    if (!(error instanceof ConnectionLost)) throw error;
    return;
  }
  throw new Error(
    `The clone was cancelled. ${member} is read-only. If the wipe had begun it is empty and needs a rebuild, so keep readers off it. Retry clones it again.`,
  );
}
