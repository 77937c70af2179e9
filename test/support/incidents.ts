import { expect } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { holding } from './mysql.js';

/** The command of the button with this label, in the answer to a command. */
export async function buttonIn(world, command, label) {
  const buttons = buttonsOf(await world.blocksFor(command));
  expect(buttons.map(({ text }) => text.text)).toContain(label);
  return buttons.find(({ text }) => text.text === label).value;
}

/** Sends a statement that is not waited for. `ended` gives its error code, or `ok`. */
export async function running(member, login, sql, ...before) {
  const connection = await holding(member, login, ...before);
  const ended = connection.query(sql).then(
    () => 'ok',
    ({ code }) => code,
  );
  const isAtWork = `EXISTS (SELECT 1 FROM performance_schema.threads WHERE processlist_id = ${connection.threadId} AND processlist_command = 'Query')`;
  await expect.poll(() => member.value(isAtWork), { interval: 5 }).toBe(1);
  return { id: connection.threadId, connection, ended };
}

/** An idle transaction that holds a row, and sessions that wait for it. */
export async function pileUp(member, login, waiters) {
  await member.sql("INSERT INTO shop.orders VALUES ('secret', 1)");
  const change = "UPDATE shop.orders SET n = n + 1 WHERE writer = 'secret'";
  const root = await holding(member, login, 'BEGIN', change);
  const blocked = [];
  for (let n = 0; n < waiters; n++)
    blocked.push(await running(member, login, change, 'SET innodb_lock_wait_timeout = 600'));
  return { root, blocked };
}

/** More rarely than InnoDB renews its list of transactions. */
export const SLOWLY = { interval: 250 };
