/** A switchover that goes wrong before or after its cut-over. */

import { expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { expectPrimary, holding, replicaStatus } from '../../support/mysql.js';
import { FENCE, PROMOTION } from '../../support/sql-proxy.js';
import { breakTrail } from '../../support/trail.js';

const world = useDirect({ proxied: true });
const { proxies } = world;

const awaitingApproval = async () => (await world.request('switchover orders to=db2')).reaches('awaiting-approval');

test('Cancel stops a step that shows what it is waiting for, and undoes the steps before it', async () => {
  const run = await awaitingApproval();
  const caught = proxies.db1.catch(/CHANGE REPLICATION SOURCE/);
  await run.approve();
  const link = await caught;
  const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders READ');
  await world.db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
  link.send();
  await run.shows(/✅ Prove.*\n▶️ Let db2 catch up.*\n\s+waiting: db2 is 1 transaction behind db1/);
  expect(await replicaStatus(world.db('db1'))).toBeDefined();

  await run.press('cancel');
  await run.reaches('cancelled');
  expect(run.text).toMatch(/Prove that db1 can replicate from db2 \(undone\)/);
  await blocker.end();
  await expectPrimary(world.set, 'db1');
});

test('a failed undo needs attention too, and Retry completes the rollback', async () => {
  const run = await awaitingApproval();
  const caught = proxies.db1.catch(/START REPLICA IO_THREAD/);
  await run.approve();
  await caught;
  proxies.db1.reset({ down: true });
  await run.reaches('needs-attention');
  expect(run.text).toContain('The undo of "Prove that db1 can replicate from db2" failed');
  proxies.db1.reset();
  await run.press('retry');
  await run.reaches('rolled-back');
  await expectPrimary(world.set, 'db1');
});

test("a replica that cannot be repointed needs attention, with each member's state, and Retry finishes the run", async () => {
  const { run, statement } = await world.switchoverStoppedAt('db2', PROMOTION);
  proxies.db3.reset({ down: true });
  statement.send();
  await run.reaches('needs-attention');
  expect(run.text).toMatch(
    /Cannot reach db3[\s\S]*db1 \(replica\): read-only, replicates from db2[\s\S]*db2 \(primary\): writable[\s\S]*db3 \(unknown\)/,
  );
  proxies.db3.reset();
  await run.press('retry');
  await run.reaches('succeeded');
  await expectPrimary(world.set, 'db2');
});

test.each([
  ['that has not fenced yet does not', 'db2', /GET_LOCK/, 'rolled-back', /Writes were not paused/, 'db1'],
  ['that has fenced is carried through', 'db1', FENCE, 'succeeded', /Write pause/, 'db2'],
])('while the audit trail cannot be written, a cut-over %s', async (_, member, pattern, state, said, primary) => {
  const { run, statement } = await world.switchoverStoppedAt(member, pattern);
  breakTrail(world);
  statement.send();
  await run.reaches(state);
  expect(run.text).toMatch(said);
  await expectPrimary(world.set, primary);
});
