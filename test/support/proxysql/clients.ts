import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../run.js';

/** It has no key that a write which is sent twice would run into. A client that named `@@port` itself would be pinned. */
export const TICKS = `CREATE TABLE IF NOT EXISTS shop.ticks (id BINARY(16) PRIMARY KEY, client CHAR(36), n INT, port INT, at DOUBLE);
  CREATE TRIGGER IF NOT EXISTS shop.ticks_port BEFORE INSERT ON shop.ticks FOR EACH ROW SET NEW.port = @@port`;
const INSERT = "INSERT INTO shop.ticks VALUES (UNHEX(REPLACE(UUID(), '-', '')), ?, ?, 0, UNIX_TIMESTAMP(SYSDATE(6)))";

/** Applications behind the proxies, half of them in autocommit and half in short transactions. They never try a write again. */
export class Clients {
  errors = [];
  /** When each acknowledged write was sent, and how long it took. */
  writes = [];
  isRunning = true;

  static async start(proxies, { amount = 8, pauseMs = 10 } = {}) {
    const clients = Object.assign(new Clients(), { pauseMs, ids: Array.from({ length: amount }, () => randomUUID()) });
    clients.loops = clients.ids.map((id, index) =>
      clients.write(id, proxies[Math.floor(index / 2) % proxies.length], index % 2),
    );
    await clients.flowing();
    return clients;
  }

  /** Until each has written again. */
  flowing() {
    const seen = this.writes.length;
    return until(
      () => `writes. The errors: ${this.errors}`,
      () => new Set(this.writes.slice(seen).map(({ id }) => id)).size === this.ids.length,
    );
  }

  async write(id, proxy, inTransaction) {
    let connection;
    for (let n = 0; this.isRunning; n++, await sleep(this.pauseMs)) {
      const at = performance.now();
      try {
        connection ??= await proxy.connect();
        if (inTransaction) await connection.query('BEGIN');
        await connection.query(INSERT, [id, n]);
        if (inTransaction) await connection.query('COMMIT');
        this.writes.push({ id, n, at, ms: performance.now() - at });
      } catch (error) {
        this.errors.push(error.message);
        connection?.destroy();
        connection = undefined;
      }
    }
    connection?.destroy();
  }

  longestStallMs(since = 0, till = Infinity) {
    return this.writes.reduce(
      (longest, { at, ms }) => (at + ms >= since && at <= till ? Math.max(longest, ms) : longest),
      0,
    );
  }

  async stop() {
    this.isRunning = false;
    await Promise.race([Promise.all(this.loops), sleep(5000, undefined, { ref: false })]);
  }

  /** Stops, and counts what went wrong by the rows that the member has. */
  async tally(member) {
    await this.flowing();
    await this.stop();
    const rows = await member.sql('SELECT client, n FROM shop.ticks WHERE client IN (?)', [this.ids]);
    const present = new Set(rows.map(({ client, n }) => `${client} ${n}`));
    const lost = this.writes.filter(({ id, n }) => !present.has(`${id} ${n}`)).length;
    return { errors: this.errors, lost, doubled: rows.length - present.size };
  }
}

export const FLAWLESS = { errors: [], lost: 0, doubled: 0 };
