/** Holds MySQL Shell to the allowed write pause. Its own timeout does not cover its global lock. */
import { Superseded } from '../../../adapters/errors.js';
import { kill, readSessions, type Session } from '../../../adapters/mysql/sessions.js';
import { readWriteMode } from '../../../adapters/mysql/write-mode.js';
import type { Program } from '../../../adapters/program.js';
import { formatDuration } from '../../../adapters/units.js';
import { pauseBudgetMs } from '../cut-over/args.js';
import type { MysqlContext } from '../define.js';
import type { SwitchArgs } from './switch.js';

const ANSWER_MS = 500;
/** A Shell that has kept writes stopped for this much longer is ended, and the switch is settled without it. */
const GRACE_MS = 2000;

export class Watchdog {
  readonly everyMs = 20;
  /** Why Shell was interfered with, if it was. */
  cause = '';
  private pausedAt?: number;
  private pausedMs?: number;

  constructor(
    private readonly args: SwitchArgs,
    private readonly context: MysqlContext,
  ) {}

  /** As far as this worker saw it. */
  get pauseMs(): number | undefined {
    return this.pausedAt === undefined ? this.pausedMs : (this.pausedMs ?? 0) + performance.now() - this.pausedAt;
  }

  async look(program?: Program): Promise<void> {
    const { from, to, maxPauseMs } = this.args;
    const [sessions, oldOpen, newOpen] = await Promise.all([this.sessionsOn(from), this.isOpen(from), this.isOpen(to)]);
    const held = sessions.some(({ locksAll, awaitsFlush }) => locksAll || awaitsFlush);
    if (newOpen || (oldOpen && !held)) {
      [this.pausedMs, this.pausedAt] = [this.pauseMs, undefined];
      return;
    }
    this.pausedAt ??= performance.now();
    const elapsed = performance.now() - this.pausedAt;
    if (elapsed < pauseBudgetMs(maxPauseMs)) return;
    const lastResort = elapsed > maxPauseMs + GRACE_MS;
    if (lastResort) program?.kill();
    await Promise.all(
      this.context.members.map((member) => this.quietly(() => this.endWaits(member, elapsed, lastResort))),
    );
  }

  private async endWaits(name: string, elapsed: number, lastResort: boolean): Promise<void> {
    const sessions = await this.sessionsOn(name);
    const shells = sessions.filter(({ shell, waitsToSwitch }) => shell && (waitsToSwitch || lastResort));
    // Once a flush has begun, clients of a table wait for whoever has it open, even after the flush itself is killed.
    const blockers = sessions.some(({ awaitsFlush }) => awaitsFlush)
      ? sessions.filter(
          (it) => it.usesTables && !it.shell && !it.awaitsFlush && it.seconds >= Math.floor(elapsed / 1000),
        )
      : [];
    if (shells.length + blockers.length === 0) return;
    const [member] = await this.context.lock(name);
    const killed = blockers.map(
      ({ id, user, host }) => ` The query of connection ${id} (${user}@${host}) on ${name} held it up, and was killed.`,
    );
    this.cause ||= `Shell would have paused writes for more than ${formatDuration(this.args.maxPauseMs)}, so its wait was ended.`;
    for (const { id } of shells) await kill(member, lastResort ? 'CONNECTION' : 'QUERY', id);
    for (const [index, { id }] of blockers.entries()) {
      await kill(member, 'QUERY', id);
      if (!this.cause.includes(killed[index] ?? '')) this.cause += killed[index];
    }
  }

  private async sessionsOn(member: string): Promise<Session[]> {
    const { readers, cluster } = this.context;
    return (
      (await this.quietly(async () => readSessions(await readers.of(member), cluster.shell.user, ANSWER_MS))) ?? []
    );
  }

  private isOpen(member: string): Promise<boolean | undefined> {
    return this.quietly(async () => (await readWriteMode(await this.context.readers.of(member), ANSWER_MS)).writable);
  }

  /** One member's trouble must not blind the watch on the others. */
  private quietly<Result>(work: () => Promise<Result>): Promise<Result | undefined> {
    return work().catch((error: unknown) => (error instanceof Superseded ? Promise.reject(error) : undefined));
  }
}
