/** A switchover that goes wrong before or after its cut-over. */

import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { diagnose } from '../../../runbooks/mysql/rescue/index.js';
import { switchover } from '../../../runbooks/mysql/switchover/index.js';
import { useDirect } from '../../support/direct.js';
import { ScriptedHooks } from '../../support/hooks.js';
import {
  awaitReplicating,
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  expectSwitched,
  holding,
  replicaStatus,
  statusOf,
} from '../../support/mysql.js';
import { FENCE, PROMOTION } from '../../support/sql-proxy.js';
import { breakTrail } from '../../support/trail.js';

let hooks;
const world = useDirect({
  proxied: true,
  setUp({ lab, clusters }) {
    hooks = new ScriptedHooks(lab, 'route');
    clusters.orders.hooks = hooks.config;
  },
});
beforeEach(() => hooks.reset());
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

describe('an old primary that hangs as the promotion is sent', () => {
  test.each([
    ['holds up neither traffic nor the other replica', async (_, statement) => statement.send()],
    [
      'nor does it when the attempt is replaced too',
      async (run, statement) => statement.swallow().then(() => run.replaceAttempt()),
    ],
  ])('%s', async (_, promote) => {
    await enableSemiSync(world.set);
    const { run, writer, statement } = await world.switchoverStoppedAt('db2', PROMOTION);
    world.db('db1').process.signal('SIGSTOP');
    await promote(run, statement);
    await expect.poll(() => hooks.calls).toEqual(['route db2']);
    await world.db('db2').sql("INSERT INTO shop.orders VALUES ('acknowledged by db3', 1)");
    await expect.poll(() => replicaStatus(world.db('db2'))).toBeUndefined();
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_source_status')).toBe('ON');
    expect(run.text).toContain('db1: did not answer after the promotion');

    world.db('db1').process.signal('SIGCONT');
    await run.shows(/Succeeded|Needs attention/);
    if (run.state === 'needs-attention') await run.press('retry');
    await expectSwitched(world, run, writer, 'succeeded', 'db2');
  });

  test('is left out by a rescue, to which failover points', async () => {
    const { run, statement } = await world.switchoverStoppedAt('db2', PROMOTION);
    await statement.swallow();
    const terminating = run.terminate();
    statement.cut();
    await terminating;
    proxies.db1.reset({ down: true });
    expect(await world.refused('failover orders')).toContain('dbabot rescue --primary db2');
    expect(await diagnose(world.loaded.clusters[0], { primary: 'db2', without: ['db1'] })).toMatchObject({
      problems: [],
      steps: [
        expect.stringContaining('Route writes to db2'),
        'Remove the channel of db2',
        'Let db3 replicate from db2',
      ],
    });
  });
});

test('a backup lock on the candidate is named in the plan, and holds up only the removal of its channel', async () => {
  const backup = await holding(world.db('db2'), undefined, 'LOCK INSTANCE FOR BACKUP');
  const writer = await world.writer();
  const run = await awaitingApproval();
  expect(run.text).toContain(`A backup lock is held\nFound: connection ${backup.threadId}`);
  await (await run.approve()).reaches('needs-attention');
  expect(run.text).toContain(`under a backup lock, which is held by connection ${backup.threadId}`);
  expect(hooks.calls).toEqual(['route db2']);
  await expectNoLoss(writer, world.db('db2'));
  await world.set.awaitInStep(world.db('db2'));

  await backup.query('UNLOCK INSTANCE');
  await run.press('retry');
  await run.reaches('succeeded');
  await expectPrimary(world.set, 'db2');
});

test('if the cluster is renamed while its writes are paused, the card says that first, and what brings them back', async () => {
  const { run, writer } = await world.switchoverStoppedAt('db2', PROMOTION);
  await run.replaceAttempt(() => world.reconfigure({ clusters: { renamed: world.clusters.orders } }));
  await run.reaches('needs-attention');
  expect(run.text).toMatch(/Needs attention\. Writes may be stopped.*dbabot rescue.*needs that name again/);
  await world.reconfigure({});
  await run.press('retry');
  await expectSwitched(world, run, writer, 'rolled-back', 'db1');
});

test('the undo leaves the channel of an old primary that someone has made a replica meanwhile', async () => {
  const { run, statement } = await world.switchoverStoppedAt('db2', /WAIT_FOR_EXECUTED/);
  await world.db('db1').sql('SET GLOBAL super_read_only = ON; START REPLICA');
  await run.press('cancel');
  statement.send();
  await run.shows(/db1 replicates now, so its channel was left as it is/);
  await awaitReplicating(world.db('db1'));
});

test('a plan of an earlier release, whose cut-over removes the channel itself, is carried out', async () => {
  const { plan } = switchover;
  const older = vi.spyOn(switchover, 'plan').mockImplementation(async (...given) => {
    const made = await plan(...given);
    for (const { args } of made.steps) Object.assign(args, { finishedLater: undefined, finishes: undefined });
    return made;
  });
  onTestFinished(() => older.mockRestore());
  const writer = await world.writer();
  await expectSwitched(world, await world.approved('switchover orders to=db2'), writer, 'succeeded', 'db2');
});
