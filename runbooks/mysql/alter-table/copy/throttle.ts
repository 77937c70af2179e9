import { pollUntil } from '../../../kit/wait.js';
import type { DdlTarget } from '../../lib/ddl/lock-guard.js';
import type { MysqlContext } from '../../lib/engine.js';
import { Pacer } from '../../lib/load/pacer.js';

/** Holds long work back while the run is paused, or a replica is behind. */
export class Throttle {
  private readonly pacer: Pacer;
  private readonly began = performance.now();
  private pausedMs = 0;

  constructor(
    { member, replicas }: Pick<DdlTarget, 'member' | 'replicas'>,
    private readonly context: MysqlContext,
  ) {
    this.pacer = new Pacer({ primary: member, replicas }, context);
  }

  /** Waits for replicas count, since the rest of the work will have as many. */
  get workedMs(): number {
    return performance.now() - this.began - this.pausedMs;
  }

  async isDue(): Promise<boolean> {
    return (await this.context.isPaused()) || this.pacer.isBehind();
  }

  async wait(): Promise<void> {
    const [{ context }, began] = [this, performance.now()];
    if (await context.isPaused()) context.progress({ text: 'until the run is resumed', waiting: true });
    await pollUntil(async () => !(await context.isPaused()), Infinity, context.signal);
    this.pausedMs += performance.now() - began;
    await this.pacer.wait();
  }
}
