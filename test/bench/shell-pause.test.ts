/** The write pause of a switch through MySQL Shell: as a writer sees it, and as the receipt gives it. */

import { expect, test } from 'vitest';
import { useDirect } from '../support/direct.js';
import { expectNoLoss } from '../support/mysql.js';
import { startBlankForShell } from '../support/mysqlsh.js';

let set;
let shell;
const world = useDirect({
  mysql: false,
  async setUp(site) {
    ({ set, shell } = await startBlankForShell(site));
  },
});

async function measure(to, meanwhile) {
  const writer = await world.writer(set.accounts.app, { members: set.members.slice(0, 2) }, 2);
  const run = await world.planned(`switchover orders to=${to} max-pause=5s`);
  const ready = meanwhile?.();
  await run.approve();
  await ready;
  await expectNoLoss(writer, set.member(to));
  set.member('db3').process.signal('SIGCONT');
  await run.shows(/Succeeded|Needs attention/);
  if (run.state === 'needs-attention') await run.press('retry');
  await run.reaches('succeeded');
  const [seen, said] = [writer.longestGapMs(), (await run.figure('Write pause')).value];
  console.log(`  To ${to}: a writer saw ${Math.round(seen)} ms, and the receipt says ${Math.round(said)} ms`);
  expect(seen).toBeLessThanOrEqual(5000);
  // The receipt also counts the time in which only a writer behind Router fails.
  expect(said).toBeGreaterThanOrEqual(0.9 * seen);
}

test('it is within max-pause and on the receipt, also when a third member hangs while it is repointed', async () => {
  const created = await world.approved('create-replicaset orders kind=innodb');
  await (await created.approveAt('Restart')).reaches('succeeded');
  await measure('db2');
  await measure('db1', async () => {
    const signal = await shell.freezeAt(`source of ${set.member('db3').address}`);
    set.member('db3').process.signal('SIGSTOP');
    signal('SIGCONT');
  });
});
