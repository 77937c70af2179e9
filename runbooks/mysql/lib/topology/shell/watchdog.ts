import { readUuid } from '../../../../../adapters/mysql/connection.js';
import { kill, readSessions } from '../../../../../adapters/mysql/sessions.js';
import { primaryIn, readShellMetadata } from '../../../../../adapters/mysql/shell-metadata.js';
import { readWriteMode } from '../../../../../adapters/mysql/write-mode.js';
import type { Program } from '../../../../../adapters/program.js';
import { within } from '../../../../../adapters/timeout.js';
import { formatDuration } from '../../../../../adapters/units.js';
import type { Promoting } from '../../actions/roles.js';
import { pauseBudgetMs } from '../../cut-over/args.js';
import type { MysqlContext } from '../../engine.js';
import type { Hold } from '../../proxysql/hold.js';
import type { HoldArgs } from '../../proxysql/hold-args.js';

export interface SwitchArgs extends Promoting, HoldArgs {
  from: string;
  to: string;
  /** Of `to`, as the metadata has it. */
  address: string;
}

const ANSWER_MS = 500;
/** After this share of the allowed pause, Shell's waits are ended. The rest is for it to turn back in. */
const PATIENCE = 0.6;

export class Watchdog {
  readonly everyMs = 20;
  /** Why Shell was interfered with, if it was. */
  cause = '';
  /** A sentence for each query of an application that was killed. */
  readonly killed = new Set<string>();
  private pausedAt?: number;
  private pausedMs?: number;
  /** The members on which waits are being ended. */
  private readonly ending = new Set<string>();

  constructor(
    private readonly args: SwitchArgs,
    private readonly hold: Hold,
    private readonly context: MysqlContext,
  ) {}

  /** As far as this worker saw it. */
  get pauseMs(): number | undefined {
    return this.pausedAt === undefined ? this.pausedMs : (this.pausedMs ?? 0) + performance.now() - this.pausedAt;
  }

  async look(program?: Program): Promise<void> {
    const [{ from, to, maxPauseMs }, began] = [this.args, performance.now()];
    const [old, next] = await Promise.all([this.takesWrites(from), this.takesWrites(to)]);
    if (next) await this.hold.release(to);
    if (next || (old && !this.hold.isOn)) {
      [this.pausedMs, this.pausedAt] = [this.pauseMs, undefined];
      return;
    }
    // A member that does not answer the watch may be taking writes all the same, but that is not to be counted on.
    this.pausedAt ??= (this.hold.isOn && this.hold.beganAt) || began;
    const elapsed = performance.now() - this.pausedAt;
    if (elapsed < PATIENCE * maxPauseMs) return;

    // Shell's locks go with it, and the switch is then settled without it.
    const lastResort = elapsed >= pauseBudgetMs(maxPauseMs);
    if (lastResort) program?.kill();
    if (lastResort && program) return;
    // Not awaited: a member that hangs must not delay the next look.
    for (const member of this.context.members.filter((name) => !this.ending.has(name))) {
      this.ending.add(member);
      this.endWaits(member, lastResort)
        .catch(() => undefined)
        .finally(() => this.ending.delete(member));
    }
  }

  /** Shell holds a global lock on the new primary long after it has opened it, and Router goes by the metadata. */
  private async takesWrites(name: string): Promise<boolean> {
    const looking = this.context.readers.of(name).then(async (reader) => {
      if (!(await readWriteMode(reader)).writable) return false;
      const sessions = await readSessions(reader, this.context.cluster.shell.user);
      if (sessions.some(({ locksAll, awaitsFlush }) => locksAll || awaitsFlush)) return false;
      return primaryIn(await readShellMetadata(reader))?.uuid === (await readUuid(reader));
    });
    return within(ANSWER_MS, looking).catch(() => false);
  }

  private async endWaits(name: string, lastResort: boolean): Promise<void> {
    const { readers, cluster } = this.context;
    const sessions = await readSessions(await readers.of(name), cluster.shell.user, ANSWER_MS);
    // A flush is left to finish once its blockers are gone. Killed, it keeps its global lock, and Shell cannot turn back.
    const shells = sessions.filter((it) => it.shell && (lastResort || (it.waitsToSwitch && !it.awaitsFlush)));
    const flushing = sessions.filter(({ awaitsFlush }) => awaitsFlush).map(({ seconds }) => seconds);
    const blockers = sessions.filter(
      (it) =>
        flushing.length > 0 && it.usesTables && !it.shell && !it.awaitsFlush && it.seconds >= Math.max(...flushing),
    );
    if (shells.length + blockers.length === 0) return;
    const [member] = await this.context.lock(name);
    if (shells.length > 0)
      this.cause ||= `Shell would have paused writes for more than ${formatDuration(this.args.maxPauseMs)}, so its wait was ended.`;
    for (const { id } of shells) await kill(member, lastResort ? 'CONNECTION' : 'QUERY', id);
    for (const { id, user, host } of blockers) {
      this.killed.add(`The query of connection ${id} (${user}@${host}) on ${name} held Shell up, and was killed.`);
      await kill(member, 'QUERY', id);
    }
  }
}
