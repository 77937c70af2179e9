/** Ways to break the lab's MySQL set as production breaks. Each can be cleared from Slack by buttons alone. */

import { randomUUID } from 'node:crypto';
import type { MysqlServer } from './mysql-server.js';
import type { MysqlSet } from './mysql-set.js';

const WAITERS = 20;

async function rolesIn(set: MysqlSet): Promise<{ primary: MysqlServer; replicas: MysqlServer[] }> {
  const modes = await Promise.all(set.members.map((member) => member.value('@@read_only')));
  const primary = set.members[modes.indexOf(0)];
  if (!primary) throw new Error('The set has no primary just now.');
  return { primary, replicas: set.members.filter((member) => member !== primary) };
}

/** Someone changes a row and goes to lunch. */
async function pileUpLocks(set: MysqlSet): Promise<void> {
  const [{ primary }, row] = [await rolesIn(set), randomUUID()];
  await primary.sql('INSERT INTO shop.orders VALUES (?, 0)', [row]);
  const change = 'UPDATE shop.orders SET n = n + 1 WHERE writer = ?';
  const culprit = await primary.connect(set.accounts.app);
  await culprit.query('BEGIN');
  await culprit.query(change, [row]);
  for (let waiter = 0; waiter < WAITERS; waiter++) {
    const connection = await primary.connect(set.accounts.app);
    await connection.query('SET SESSION innodb_lock_wait_timeout = 3600');
    connection
      .query(change, [row])
      .finally(() => connection.destroy())
      .catch(() => undefined);
  }
}

/** Someone adds a missing row to a replica by hand, just before it arrives. */
async function breakReplica(set: MysqlSet): Promise<void> {
  const [{ primary, replicas }, row] = [await rolesIn(set), randomUUID()];
  const insert = 'INSERT INTO shop.orders VALUES (?, 0)';
  await replicas[0]?.sql(
    `SET GLOBAL super_read_only = OFF; SET sql_log_bin = 0; ${insert}; SET sql_log_bin = 1; SET GLOBAL super_read_only = ON`,
    [row],
  );
  await primary.sql(insert, [row]);
}

/** As a careless logrotate does. */
async function plantErrant(set: MysqlSet): Promise<void> {
  await (await rolesIn(set)).replicas.at(-1)?.sql('FLUSH SLOW LOGS');
}

export const incidentsOf = (set: MysqlSet): Record<string, () => Promise<void>> => ({
  'a lock pile-up': () => pileUpLocks(set),
  'a broken replica': () => breakReplica(set),
  'an errant transaction': () => plantErrant(set),
});
