/** What does not depend on how fast the machine is. The rest is in test/bench/workloads.test.ts. */

import { expect, onTestFinished, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { settingOf, statusOf } from '../../support/mysql.js';

const world = useDirect({ proxied: true });

test('leaves an idle server unchanged', async () => {
  const run = await (await world.request('tune-flushing orders')).reaches('unchanged');
  expect(run.text).toContain('db1 is idle');
});

test('lowers a needless I/O capacity, and takes back a move after which writes fell', async () => {
  const primary = world.db('db1');
  await primary.sql('SET GLOBAL innodb_redo_log_capacity = ?', [512 * 1024 ** 2]);
  await expect.poll(() => statusOf(primary, 'Innodb_redo_log_capacity_resized')).toBe(String(512 * 1024 ** 2));
  await primary.sql('CREATE TABLE shop.busy (id INT AUTO_INCREMENT PRIMARY KEY, filler TEXT)');
  // Each of dbabot's readings brings writes with it, so their rate follows the readings however slow the machine is.
  let rows = 1;
  const insert = () =>
    `INSERT INTO shop.busy (filler) VALUES ${Array(rows).fill(`(REPEAT('x', ${Math.round(20_000 / rows)}))`)}`;
  const writes = [];
  world.proxies.db1.onPacket = () => rows > 0 && writes.push(primary.sql(insert()));
  onTestFinished(() => {
    world.proxies.db1.onPacket = undefined;
  });

  const run = await world.planned('tune-flushing orders sample=2s');
  const moves = [15_000, 11_250].map((to) =>
    world.proxies.db1.catch(new RegExp(`GLOBAL .innodb_io_capacity_max. = ${to}`)),
  );
  await run.approve();
  for (const [index, move] of moves.entries()) {
    const statement = await move;
    rows = [10, 0][index];
    statement.send();
  }
  await run.reaches('succeeded');
  await Promise.all(writes);
  expect(run.text).toMatch(/at most 11250.*taken back, since writes fell/);
  expect(await settingOf(primary, 'innodb_io_capacity')).toEqual(['7500', '7500']);
  expect(await settingOf(primary, 'innodb_io_capacity_max')).toEqual(['15000', '15000']);
});
