import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionLost, NotRunning, Superseded, sentenceOf } from '../../../adapters/errors.js';
import {
  compact,
  countKills,
  killOperation,
  type RunningCompact,
  readRunningCompacts,
} from '../../../adapters/mongodb/compact.js';
import { CODE, hasCode, type MongoChanger } from '../../../adapters/mongodb/connection.js';
import { freeze, readSetView, type SetView } from '../../../adapters/mongodb/replica-set.js';
import { type Files, measure, nameOf } from '../../../adapters/mongodb/storage.js';
import { count, formatSize } from '../../../adapters/units.js';
import type { Outcome, Progress } from '../../kit/plan.js';
import { pollUntil } from '../../kit/wait.js';
import { type MongoContext, mongoAction } from '../lib/engine.js';
import { awaitHealth, type Roster, troublesOf } from '../lib/health.js';
import { canShrink, type Entry, reclaimableIn, sizeOf, sum, targetsIn } from '../lib/space.js';
import { FreezeLease } from '../lib/step-down.js';

export interface CompactArgs {
  member: string;
  version: string;
  roster: Roster;
  /** The digest of the plan's list of collections. */
  list: string;
  /** It has just stepped down, and must not be elected until this step ends. */
  frozen: boolean;
}

interface Job extends Entry {
  before?: number;
  files?: Files;
  lastFreed?: number;
}

/** A compact can answer ok and free nothing, and then work a little later. */
const PASSES = 3;
const PAUSE_BETWEEN_PASSES_MS = 1000;
/** Even an idle primary writes every 10 s. */
const LATER_WRITE_MS = 15_000;
const WATCH_MS = 500;
const KILL_LIMIT_MS = 120_000;

/** Some free space is always left between blocks, so a try that frees nothing after a good one is the last. */
function deservesAnotherTry({ files, before = 0, reclaimable, lastFreed }: Job): boolean {
  if (!files || !canShrink(files)) return false;
  return Boolean(lastFreed) || before - sizeOf(files) < reclaimable / 2;
}

const commentOf = ({ run }: MongoContext): string => `dbabot run ${run}`;

export const compactMember = mongoAction('compact', async (args: CompactArgs, context) => {
  const jobs = targetsIn(await context.attachment(args.list), args.member);
  return new Compaction(args, jobs, context).run();
});

class Compaction {
  private readonly connection: MongoChanger;
  private readonly lease?: FreezeLease;

  constructor(
    private readonly args: CompactArgs,
    private readonly jobs: Job[],
    private readonly context: MongoContext,
  ) {
    this.connection = context.connections.of(args.member);
    this.lease = args.frozen ? new FreezeLease(args.member, context) : undefined;
  }

  async run(): Promise<Outcome> {
    try {
      for (let pass = 1, left = this.jobs; pass <= PASSES && left.length > 0; pass++) {
        if (pass > 1 && left.some(({ lastFreed }) => !lastFreed)) await this.awaitLaterWrite();
        for (const job of left) await this.tryOnce(job, pass);
        left = left.filter(deservesAnotherTry);
      }
    } catch (error) {
      if (error instanceof ConnectionLost || error instanceof Superseded) throw error;
      const cause = this.context.signal.aborted ? 'The compact was stopped.' : sentenceOf(error);
      throw new Error(`${cause} ${this.args.member} had got back ${formatSize(this.freed)} by then.`);
    }
    if (this.lease) await freeze(this.connection, 0);
    return this.outcome();
  }

  private async tryOnce(job: Job, pass: number): Promise<void> {
    await this.awaitTurn();
    job.files = await measure(this.connection, job);
    if (!job.files) return;
    // What an earlier attempt found is lost with its worker, and the plan's figure is the nearest to it.
    job.before ??= Math.max(sizeOf(job.files), this.context.resumed ? job.bytes : 0);
    if (!canShrink(job.files)) return;
    const [found, kills] = [sizeOf(job.files), await countKills(this.connection)];
    try {
      const running = compact(this.connection, this.args.version, job, commentOf(this.context));
      await this.watch(running, this.describe(job, pass));
    } catch (error) {
      // The member went away or was elected, another compact came first, or the collection was dropped.
      const passing =
        hasCode(error, CODE.stateChanged, CODE.operationFailed, CODE.namespaceNotFound) ||
        // Under cache pressure, WiredTiger gives up with the code of a kill.
        (hasCode(error, CODE.interrupted) && (await countKills(this.connection)) === kills);
      if (!(error instanceof ConnectionLost || (passing && pass < PASSES))) throw error;
      await this.awaitTurn();
    }
    job.files = await measure(this.connection, job);
    job.lastFreed = Math.max(0, found - sizeOf(job.files ?? []));
  }

  /** Blocks can be moved only once a checkpoint has let go of them, and a checkpoint needs a newer write. */
  private async awaitLaterWrite(): Promise<void> {
    const { context } = this;
    const committedAt = async (): Promise<number> =>
      (await awaitHealth(this.args, context, (view) => this.holdRole(view))).committedAt;
    const since = await committedAt();
    context.progress({ text: 'nothing was freed, so it is tried again after the next write', waiting: true });
    await pollUntil(async () => (await committedAt()) > since, LATER_WRITE_MS, context.signal);
    await sleep(PAUSE_BETWEEN_PASSES_MS, undefined, { signal: context.signal });
  }

  /** A compact outlives its client, so one that an earlier attempt began is waited for, like anyone else's. */
  private async awaitTurn(): Promise<void> {
    for (;;) {
      await awaitHealth(this.args, this.context, (view) => this.holdRole(view));
      const [running] = await readRunningCompacts(this.connection);
      if (!running) return;
      const name = nameOf(running.target);
      this.context.progress(
        running.comment === commentOf(this.context)
          ? { text: `${name}, begun before the worker changed` }
          : { text: `someone else is compacting ${name} on ${this.args.member}`, waiting: true },
      );
      await sleep(WATCH_MS, undefined, { signal: this.context.signal });
    }
  }

  private async holdRole(view: SetView): Promise<void> {
    if (view.self.state === 'PRIMARY')
      throw new Error(`${this.args.member} has become the primary, and a primary is never compacted.`);
    await this.lease?.keep(view);
  }

  /** The command reports no progress, so the card shows what is known: the collection, and the set's health. */
  private async watch(running: Promise<unknown>, progress: Progress): Promise<void> {
    const { context } = this;
    const ended = running.then(() => true);
    context.progress(progress);
    while (!(await Promise.race([ended, sleep(WATCH_MS, false)]))) {
      context.signal.throwIfAborted();
      const view = await readSetView(this.connection);
      await this.holdRole(view);
      const troubles = troublesOf(view, this.args.roster, context.cluster.maxLagMs);
      context.progress({ ...progress, text: [progress.text, ...troubles].join('; ') });
    }
  }

  private describe(job: Job, pass: number): Progress {
    const position = `${this.jobs.indexOf(job) + 1} of ${this.jobs.length}${pass > 1 ? `, try ${pass}` : ''}`;
    return {
      text: `${nameOf(job)} (${position}), ${formatSize(this.freed)} freed so far`,
      fraction: this.freed / sum(this.jobs, ({ reclaimable }) => reclaimable),
    };
  }

  /** Collections that were dropped meanwhile count on neither side. */
  private get sizes(): { before: number; after: number } {
    const present = this.jobs.filter(({ files }) => files);
    return { before: sum(present, ({ before = 0 }) => before), after: sum(present, ({ files = [] }) => sizeOf(files)) };
  }

  private get freed(): number {
    const { before, after } = this.sizes;
    return Math.max(0, before - after);
  }

  private outcome(): Outcome {
    const { member } = this.args;
    const { before, after } = this.sizes;
    const stubborn = this.jobs.filter(({ files }) => files && canShrink(files));
    const remaining = formatSize(sum(stubborn, ({ files = [] }) => reclaimableIn(files)));
    const rest =
      stubborn.length > 0 ? `; ${remaining} in ${count(stubborn.length, 'collection')} could not be freed` : '';
    const text = `${formatSize(before)} → ${formatSize(after)}, ${formatSize(this.freed)} freed${rest}`;
    return { summary: `${member}: ${text}.`, figures: [{ label: member, text, value: this.freed, before, after }] };
  }
}

/** Only this run's compact, which its comment tells from anyone else's. */
export const stopCompact = mongoAction('stop-compact', async ({ member }: { member: string }, context) => {
  const connection = context.connections.of(member);
  const killed = new Set<number>();
  const ours = (): Promise<RunningCompact[]> =>
    readRunningCompacts(connection).then(
      (running) => running.filter(({ comment }) => comment === commentOf(context)),
      (error: unknown) => (error instanceof NotRunning ? [] : Promise.reject(error)),
    );
  const ended = async (): Promise<boolean> => {
    const running = await ours();
    for (const { opid } of running.filter((operation) => !killed.has(operation.opid))) {
      await killOperation(connection, opid);
      killed.add(opid);
    }
    return running.length === 0;
  };
  context.progress({ text: `the compact on ${member} has been told to stop`, waiting: true });
  if (!(await pollUntil(ended, KILL_LIMIT_MS, context.signal)))
    throw new Error(`The compact on ${member} was killed, but has not ended yet.`);
  return { summary: `No compact of this run is left on ${member}.` };
});
