/** Holds a bulk load back while a replica is behind. */
import { messageOf } from '../../../../adapters/errors.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { readChannels } from '../../../../adapters/mysql/replication.js';
import { readExecuted } from '../../../../adapters/mysql/transactions.js';
import { formatDuration } from '../../../../adapters/units.js';
import { pollUntil } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { describeThreads, isRunning } from '../set/checks.js';

export interface Paced {
  primary: string;
  /** Those that are waited for. */
  replicas: string[];
}

const SAMPLE_EVERY_MS = 250;
/** Long enough for a replica to be restarted. */
const BROKEN_LIMIT_MS = 10 * 60_000;

/** Lag is the age of the oldest of the primary's states that a replica has not reached, so no server's clock counts. */
export class Pacer {
  waitedMs = 0;
  private readonly samples: { at: number; executed: GtidSet }[] = [];
  private sampledAt = 0;
  private brokenSince?: number;
  private holding?: Promise<void>;

  constructor(
    private readonly members: Paced,
    private readonly context: MysqlContext,
  ) {}

  /** Cheap enough to ask at every block. */
  async isBehind(): Promise<boolean> {
    if (this.members.replicas.length === 0 || performance.now() - this.sampledAt < SAMPLE_EVERY_MS) return false;
    await this.sample();
    return (await this.whyWait(this.context.cluster.maxLagMs)) !== undefined;
  }

  /** For several connections at once: while one of them waits, so do the others. */
  hold(): Promise<void> {
    this.holding ??= this.isBehind()
      .then((behind) => (behind ? this.wait() : undefined))
      .finally(() => {
        this.holding = undefined;
      });
    return this.holding;
  }

  /** Until no replica is further behind than this. */
  async wait(limitMs: number = this.context.cluster.maxLagMs): Promise<void> {
    const began = performance.now();
    await this.sample();
    const isClear = async (): Promise<boolean> => {
      const text = await this.whyWait(limitMs);
      if (text) this.context.progress({ text, waiting: true });
      return !text;
    };
    await pollUntil(isClear, Number.POSITIVE_INFINITY, this.context.signal);
    this.waitedMs += performance.now() - began;
  }

  private async sample(): Promise<void> {
    const executed = await readExecuted(await this.context.readers.of(this.members.primary));
    this.sampledAt = performance.now();
    this.samples.push({ at: this.sampledAt, executed });
  }

  private async whyWait(limitMs: number): Promise<string | undefined> {
    const states = await Promise.all(this.members.replicas.map((name) => this.readReplica(name)));
    const now = performance.now();
    const broken = states.find(({ trouble }) => trouble)?.trouble;
    this.brokenSince = broken ? (this.brokenSince ?? now) : undefined;
    if (now - (this.brokenSince ?? now) > BROKEN_LIMIT_MS)
      throw new Error(`For ${formatDuration(BROKEN_LIMIT_MS)}, ${broken}`);

    const oldest = Math.min(...states.map(({ lacksSince }) => lacksSince));
    while ((this.samples[0]?.at ?? oldest) < oldest) this.samples.shift();
    if (now - oldest < limitMs) return undefined;
    const slowest = states.find(({ lacksSince }) => lacksSince === oldest)?.name;
    return (
      broken ??
      `${slowest} is ${formatDuration(Math.ceil((now - oldest) / 1000) * 1000)} behind ${this.members.primary}`
    );
  }

  private async readReplica(name: string): Promise<{ name: string; lacksSince: number; trouble?: string }> {
    try {
      const replica = await this.context.readers.of(name);
      const [executed, [channel]] = [await readExecuted(replica), await readChannels(replica)];
      const lacksSince =
        this.samples.find((sample) => !executed.contains(sample.executed))?.at ?? Number.POSITIVE_INFINITY;
      if (channel && isRunning(channel)) return { name, lacksSince };
      return {
        name,
        lacksSince,
        trouble: `${name} does not replicate: ${channel ? describeThreads(channel) : 'no channel'}`,
      };
    } catch (error) {
      return { name, lacksSince: this.samples[0]?.at ?? 0, trouble: `${name} does not answer: ${messageOf(error)}` };
    }
  }
}

export const awaitReplicas = mysqlAction('await-replicas', async (members: Paced, context) => {
  await new Pacer(members, context).wait(0);
  return { summary: `It has all reached ${list(members.replicas)}.` };
});
