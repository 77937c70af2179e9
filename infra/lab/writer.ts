import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from 'mysql2/promise';
import type { Login, MysqlServer } from './mysql-server.js';

/** An application that writes to whichever member lets it, and remembers every write that was acknowledged. */
export class Writer {
  readonly acknowledged: { n: number; member: string; at: number }[] = [];
  private readonly id = randomUUID();
  private readonly connections = new Map<MysqlServer, Connection>();
  private running = true;
  private finished: Promise<void> = Promise.resolve();

  private constructor(
    private readonly members: MysqlServer[],
    private readonly login: Login,
  ) {}

  /** Connects to every member first, so that a gap between writes never includes a login. */
  static async start(members: MysqlServer[], login: Login, intervalMs = 2): Promise<Writer> {
    const writer = new Writer(members, login);
    await Promise.allSettled(members.map((member) => writer.connectionTo(member)));
    writer.finished = writer.write(intervalMs);
    return writer;
  }

  /** The longest time without an acknowledged write, among those that ended after `since` on the `performance.now()` clock. */
  longestGapMs(since = 0): number {
    const gaps = this.acknowledged.map(({ at }, index, all) => (at < since ? 0 : at - (all[index - 1]?.at ?? at)));
    return gaps.reduce((longest, gap) => Math.max(longest, gap), 0);
  }

  /** The acknowledged writes that the member does not have. */
  async missingOn(member: MysqlServer): Promise<number[]> {
    const expected = this.acknowledged.map(({ n }) => n);
    const rows = await member.sql<{ n: number }>('SELECT n FROM shop.orders WHERE writer = ?', [this.id]);
    const present = new Set(rows.map(({ n }) => n));
    return expected.filter((n) => !present.has(n));
  }

  async stop(): Promise<void> {
    this.running = false;
    // A write that hangs on a stalled member must not keep the lab from stopping.
    await Promise.race([this.finished, sleep(2000, undefined, { ref: false })]);
    for (const connection of this.connections.values()) connection.destroy();
  }

  private async write(intervalMs: number): Promise<void> {
    let index = 0;
    for (let n = 1; this.running; n++) {
      const member = this.members[index % this.members.length] as MysqlServer;
      try {
        await (await this.connectionTo(member)).query('INSERT INTO shop.orders VALUES (?, ?)', [this.id, n]);
        this.acknowledged.push({ n, member: member.name, at: performance.now() });
      } catch (error) {
        if (!(error as { sqlMessage?: string }).sqlMessage) this.connections.delete(member);
        index += 1;
        if (index % this.members.length !== 0) continue;
      }
      await sleep(intervalMs);
    }
  }

  private async connectionTo(member: MysqlServer): Promise<Connection> {
    const connection = this.connections.get(member) ?? (await member.connect(this.login));
    this.connections.set(member, connection);
    return connection;
  }
}
