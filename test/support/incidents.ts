import { expect } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { holding, locally } from './mysql.js';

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

/** A pile-up, a duplicate key and an errant transaction, each cleared by the button that `status` offers. */
export async function clearIncidents(world, set) {
  const [primary, second, third] = set.members;
  const statusShows = (pattern) => expect.poll(() => world.ask('status orders'), SLOWLY).toMatch(pattern);
  const press = async (label) =>
    (await world.approved(await buttonIn(world, 'status orders', label))).reaches('succeeded');

  const { root, blocked } = await pileUp(primary, set.accounts.app, 3);
  await statusShows(/sessions blocked on db1/);
  expect(await world.ask('sessions orders')).toMatch(new RegExp(`${root.threadId} .*[\\s\\S]*${blocked[0].id} `));
  expect(await world.ask('queries orders member=db1 for=1s')).toMatch(/UPDATE .?shop/);
  await press(`Kill ${root.threadId}`);
  expect(await Promise.all(blocked.map(({ ended }) => ended))).toEqual(['ok', 'ok', 'ok']);

  const insert = "INSERT INTO shop.orders VALUES ('twice', 1)";
  await locally(second, insert);
  await primary.sql(insert);
  await statusShows(/stopped on db2\n.*shop.orders.*\nThe key is twice-1/);
  await press('Repair db2');

  await third.sql('FLUSH SLOW LOGS');
  await press('Repair db3');
  await statusShows(/All is well/);
}
