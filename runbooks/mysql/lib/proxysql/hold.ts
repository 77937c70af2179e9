/** New writes wait in the proxies while the writer changes. Without proxies, none of this does anything. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Superseded, sentenceOf } from '../../../../adapters/errors.js';
import { type Editor, LOAD } from '../../../../adapters/proxysql/editor.js';
import { readErrorCounts, readHostgroupUse, readProxySessions } from '../../../../adapters/proxysql/stats.js';
import { within } from '../../../../adapters/timeout.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Figure, Outcome } from '../../../kit/plan.js';
import { pollUntil } from '../../../kit/wait.js';
import { list, some } from '../../../kit/words.js';
import { writableBeside } from '../actions/roles.js';
import { keepSettling, type Pair } from '../cut-over/keep-settling.js';
import type { MysqlContext } from '../engine.js';
import { drainLimitMs, type HoldArgs } from './hold-args.js';
import { type Change, Proxies } from './proxies.js';
import { proxysqlOf } from './routes.js';
import { describeStraggler } from './stragglers.js';

const WRITES_HELD = 'Writes held';

/** As long as ProxySQL waits for a Galera node's answer by default, so that no check is still on its way. */
const MONITOR_MS = 800;
/** Every write waits meanwhile, so it looks often. */
const LOOK_MS = 1;
const FORWARD_LIMIT_MS = 3000;

export class Hold {
  readonly proxies: Proxies;
  /** On the `performance.now()` clock. */
  beganAt?: number;
  private endedAt?: number;
  private editors: Editor[] = [];
  /** For each proxy, the end of what it has been asked to do. */
  private queues: Promise<unknown>[] = [];
  private readiedFor?: string;
  private errorsBefore?: Map<number, number>[];
  private readonly cutOff: string[] = [];
  /** A proxy may be other than it was. */
  private touched: boolean;

  constructor(
    private readonly args: HoldArgs & Pair,
    private readonly context: MysqlContext,
  ) {
    this.proxies = new Proxies(args.proxies ?? [], context, args.maxPauseMs);
    this.touched = context.resumed;
  }

  get isOn(): boolean {
    return this.beganAt !== undefined && this.endedAt === undefined;
  }

  /** For the announcement. */
  get upcoming(): { member: string; sql: string }[] {
    return this.proxies.names.map((member) => ({ member, sql: LOAD }));
  }

  private get writers(): number {
    return proxysqlOf(this.context.cluster).writers;
  }

  /** Runs the cut-over. However it ends, the proxies then send writes to the member that takes them, if one does. */
  async around(cutOver: () => Promise<Outcome>): Promise<Outcome> {
    if (this.proxies.names.length === 0) return cutOver();
    try {
      const outcome = await cutOver().catch((error: unknown) => this.giveUp(error));
      return { ...outcome, figures: [...(outcome.figures ?? []), ...(await this.finish())] };
    } finally {
      await this.idle();
      await this.proxies.close();
    }
  }

  /** Waits for other clusters' runs, while writes still flow. */
  async lock(): Promise<void> {
    this.editors = await this.proxies.lock();
    const { beforeHold } = this.proxies.routing;
    if (!beforeHold || this.editors.length === 0) return;
    this.touched = true;
    await Promise.all(this.enqueue((editor) => editor.publish(this.proxies.editOf(beforeHold))));
    await sleep(MONITOR_MS);
  }

  /** Leaves one statement to send. */
  async stage(): Promise<void> {
    this.errorsBefore = await Promise.all(this.enqueue(({ admin }) => readErrorCounts(admin, this.writers)));
    // If the connection is lost now, the hold stays in the memory copy, for anyone's next LOAD to publish.
    this.touched = true;
    await Promise.all(this.enqueue((editor) => editor.stage(this.proxies.editOf((routes, { hold }) => hold(routes)))));
  }

  /** Holds new writes, and returns once no client has a connection to the writer. */
  async begin(left: () => number): Promise<void> {
    if (this.editors.length === 0) return;
    this.beganAt = performance.now();
    const limitMs = drainLimitMs(this.args.maxPauseMs);
    const emptying = this.enqueue(async (editor) => {
      await editor.load();
      await editor.putBack();
      if (!(await this.awaitUnused(editor, limitMs))) await this.dealWithStragglers(editor, left);
    });
    await within(left(), Promise.all(emptying), `${list(this.proxies.names)} did not hold writes in time.`);
  }

  /** Does all of the release but its last statement, beside the work on the servers. */
  ready(writer: string): void {
    if (this.readiedFor === writer) return;
    this.readiedFor = writer;
    this.enqueue((editor) => editor.stage(this.proxies.editOf(this.towards(writer))));
  }

  /** It never fails: a proxy that it misses is seen to afterwards. */
  async release(writer: string): Promise<void> {
    if (!this.isOn) return;
    this.ready(writer);
    const staged = this.queues;
    const loading = this.enqueue((editor, index) => (staged[index] as Promise<unknown>).then(() => editor.load()));
    if ((await Promise.allSettled(loading)).every(({ status }) => status === 'fulfilled'))
      this.endedAt = performance.now();
  }

  private towards(writer: string): Change {
    return (routes, routing) => routing[writer === this.args.to ? 'route' : 'release'](routes, writer);
  }

  /** A proxy's work runs in order, whatever became of the earlier. */
  private enqueue<Result>(work: (editor: Editor, index: number) => Promise<Result>): Promise<Result>[] {
    const queues = this.editors.map((editor, index) =>
      Promise.allSettled([this.queues[index]]).then(() => work(editor, index)),
    );
    void Promise.allSettled(queues);
    this.queues = queues;
    return queues;
  }

  private idle(): Promise<unknown> {
    return Promise.allSettled(this.queues);
  }

  private async awaitUnused({ admin }: Editor, limitMs: number): Promise<boolean> {
    for (; ; await sleep(LOOK_MS)) {
      const { used, online } = await readHostgroupUse(admin, this.writers);
      if (online > 0) throw new Error(`Something else has ended the hold on ${admin.name}.`);
      if (used === 0) return true;
      // Once the cut-over is given up, the release is waiting behind this.
      if (this.readiedFor) throw new Error('The hold was given up.');
      if (performance.now() - (this.beganAt ?? 0) > limitMs) return false;
    }
  }

  private async dealWithStragglers(editor: Editor, left: () => number): Promise<void> {
    const [{ admin }, { from, stragglers, maxPauseMs }] = [editor, this.args];
    const sessions = await readProxySessions(admin, this.writers);
    const named = sessions.map((it) =>
      describeStraggler(admin.name, it, 'an open transaction or an AUTO_INCREMENT insert'),
    );
    if (sessions.length > 0 && stragglers !== 'fail')
      throw new Error(`After ${formatDuration(drainLimitMs(maxPauseMs))}, ${from} was still pinned: ${some(named)}.`);
    for (const { id } of sessions) await admin.change(`KILL CONNECTION ${id}`).catch(() => undefined);
    this.cutOff.push(...named);
    if (!(await this.awaitUnused(editor, performance.now() - (this.beganAt ?? 0) + left())))
      throw new Error(`${admin.name} did not let go of ${from} in time.`);
  }

  /** Unlike `release`, it connects and locks again where it has to, and saves a change of writer. */
  private async settle(writer: string): Promise<void> {
    await this.release(writer);
    await this.idle();
    const edit = this.proxies.editOf(this.towards(writer));
    await this.proxies.each(async (editor) => {
      await editor.publish(edit);
      if (writer === this.args.to) await editor.save(edit);
    });
    this.endedAt ??= performance.now();
    this.editors = [];
  }

  private async giveUp(error: unknown): Promise<never> {
    if (error instanceof Superseded || !this.touched) throw error;
    if (error instanceof Reverted) {
      await keepSettling(this.args, this.context, () => this.settle(this.args.from));
      // It has said already how long writes were paused.
      const said = (await this.figures()).slice(1).map(({ label, text }) => `${label}: ${text}.`);
      throw new Reverted([sentenceOf(error), `The proxies send writes to ${this.args.from}.`, ...said].join(' '));
    }
    const [writer, another] = this.proxies.routing.beforeHold ? [] : await writableBeside('', this.context.readers);
    if (writer && !another) await this.settle(writer).catch(() => undefined);
    throw error;
  }

  /** The replicas are not kept waiting for a proxy that is gone. A later step insists on it. */
  private async finish(): Promise<Figure[]> {
    let failure: unknown;
    const settled = (): Promise<boolean> =>
      this.settle(this.args.to).then(
        () => true,
        (error: unknown) => {
          failure = error;
          return error instanceof Superseded ? Promise.reject(error) : false;
        },
      );
    if (await pollUntil(settled, FORWARD_LIMIT_MS)) return this.figures();
    return [{ label: WRITES_HELD, text: `not released on every proxy at first. ${sentenceOf(failure)}` }];
  }

  private async figures(): Promise<Figure[]> {
    if (this.beganAt === undefined)
      return this.context.resumed ? [{ label: WRITES_HELD, text: 'unknown, since the worker changed' }] : [];
    const ms = (this.endedAt ?? performance.now()) - this.beganAt;
    return [
      { label: WRITES_HELD, text: `${formatDuration(ms)}, on ${list(this.proxies.names)}`, value: ms },
      { label: 'Errors that the proxies counted', ...(await this.countErrors().catch(() => ({ text: 'unknown' }))) },
      ...(this.cutOff.length > 0 ? [{ label: 'Cut off', text: some(this.cutOff), value: this.cutOff.length }] : []),
    ];
  }

  private async countErrors(): Promise<Omit<Figure, 'label'>> {
    const grown = new Map<number, number>();
    for (const [index, name] of this.proxies.names.entries())
      for (const [errno, amount] of await readErrorCounts((await this.proxies.connect(name)).admin, this.writers)) {
        const more = amount - (this.errorsBefore?.[index]?.get(errno) ?? 0);
        if (more > 0) grown.set(errno, (grown.get(errno) ?? 0) + more);
      }
    const kinds = [...grown].map(([errno, amount]) => `${count(amount, 'time')} error ${errno}`);
    return { text: list(kinds) || 'none', value: [...grown.values()].reduce((sum, each) => sum + each, 0) };
  }
}
