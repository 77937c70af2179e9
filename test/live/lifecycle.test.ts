import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startProduct } from '../../infra/lab/product.js';
import { RateLimits } from '../../infra/lab/slack/limits.js';
import { packagePath } from '../../infra/paths.js';
import { expectPrimary, holding, replicaStatus, writableMembers } from '../support/mysql.js';
import { FENCE, PROMOTION } from '../support/sql-proxy.js';
import { expectNoLoss, Run, textOf, USERS, useWorld } from '../support/world.js';

const world = useWorld({ proxied: true });
const { proxies } = world;

const awaitingApproval = async (params = 'to=db2') =>
  (await world.request(`switchover orders ${params}`)).reaches('awaiting-approval');

/** A run that has promoted db2, cannot repoint db3, and so holds the lock. */
async function stuckRun() {
  const run = await awaitingApproval('to=db2 max-pause=60s');
  const caught = proxies.db2.catch(PROMOTION);
  await run.approve();
  const promotion = await caught;
  proxies.db3.reset({ down: true });
  promotion.send();
  return run.reaches('needs-attention');
}

describe('approval', () => {
  test('needs an approver other than the requester, and a role may come from a user group', async () => {
    const run = await awaitingApproval();
    expect(await world.replyTo(run.press('approve', USERS.operator))).toContain('someone else has to approve it');
    expect(await world.replyTo(run.press('approve', USERS.guest))).toContain('needs the approver role on orders');
    expect(await world.replyTo(run.press('cancel', USERS.guest))).toContain('needs the operator or approver role');
    expect((await run.records('denied')).map(({ actor }) => actor.name)).toEqual([
      'Demo Operator',
      'Demo Guest',
      'Demo Guest',
    ]);
    expect(run.state).toBe('awaiting-approval');

    await run.press('approve', USERS.onCall);
    await run.reaches('succeeded');
  });

  test.each([0, 5, 10])(
    'when ten approvals race a rejection (sent as number %i), one stands and the others are told',
    async (position) => {
      const run = await awaitingApproval();
      const card = structuredClone(run.card);
      const verdicts = Array(10).fill('approve').toSpliced(position, 0, 'reject');
      const exchanges = await Promise.all(
        verdicts.map((verdict, index) => world.slack.press(index % 2 ? USERS.approver : USERS.onCall, card, verdict)),
      );
      const replies = () => exchanges.flatMap((exchange) => exchange.replies.map(textOf));
      await expect.poll(() => replies().length).toBe(10);
      for (const reply of replies()) expect(reply).toMatch(/Demo (Approver|On-call) (had )?already/);

      const winner = verdicts[exchanges.findIndex((exchange) => exchange.replies.length === 0)];
      await run.reaches(winner === 'approve' ? 'succeeded' : 'rejected');
      expect((await run.records('decision')).map(({ data }) => data.verdict)).toEqual([winner]);
      await expectPrimary(world.set, winner === 'approve' ? 'db2' : 'db1');
    },
  );

  test('survives a restart of the bot, the worker and Temporal', async () => {
    const run = await awaitingApproval();
    await Promise.all([world.bot.kill(), world.worker.kill(), world.temporal.process.kill()]);
    await world.temporal.launch();
    await Promise.all([world.startBot(), world.startWorker()]);
    await (await run.approve()).reaches('succeeded');
  });

  test('expires when nobody decides, and also while the run is queued', async () => {
    const holder = await stuckRun();
    proxies.db3.reset();
    await world
      .db('db3')
      .sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_PORT = ?; START REPLICA', [world.db('db2').port]);
    await world.reconfigure({ approvalTimeout: '5s' });

    const ignored = await awaitingApproval('to=db1');
    const card = structuredClone(ignored.card);
    const queued = await world.approved('switchover orders to=db3');
    await queued.reaches('expired');
    expect(queued.text).toContain("Demo Approver's approval ran out");
    await ignored.reaches('expired');
    expect(await world.replyTo(world.slack.press(USERS.approver, card, 'approve'))).toContain('is over');
    expect(holder.state).toBe('needs-attention');
    await expectPrimary(world.set, 'db2');
  });

  test('that the bot did not sign is refused and recorded, and so is a copied request', async () => {
    const run = await awaitingApproval();
    const handle = await world.handleOf(run);
    const [{ data }] = await run.records('planned');
    const by = { id: USERS.approver.id, name: 'Demo Approver' };
    const payload = {
      run: run.id,
      cluster: 'orders',
      verdict: 'approve',
      gate: 'gate-1',
      planHash: data.planHash,
      by,
      expiresAt: '2999-01-01',
    };
    const result = await handle.executeUpdate('decide', { args: [{ payload, signature: 'forged' }] });
    expect(result).toEqual({ accepted: false, reason: expect.stringContaining('not signed by the bot') });
    expect(await run.records('denied')).toHaveLength(1);

    const [started] = (await handle.fetchHistory()).events;
    const signed = JSON.parse(started.workflowExecutionStartedEventAttributes.input.payloads[0].data);
    expect(
      await world.client.workflow.execute('run', { workflowId: 'copy', taskQueue: 'dbabot', args: [signed] }),
    ).toBe('refused');
    await (await run.approve()).reaches('succeeded');
    expect((await run.records('finished')).map(({ summary }) => summary)).toEqual(['succeeded']);
  });
});

describe('the same request', () => {
  test('sent again while Temporal is stalled is acknowledged in time, and makes one run', async () => {
    const earlier = world.cards.length;
    world.temporal.process.signal('SIGSTOP');
    // The local Slack throws unless a command is acknowledged within its 3 s.
    const first = await world.slack.command(USERS.operator, '/dba switchover orders to=db2');
    const second = await world.slack.command(USERS.operator, '/dba Switchover ORDERS --to DB2 max-pause=5000ms');
    world.temporal.process.signal('SIGCONT');

    await expect.poll(() => [...first.replies, ...second.replies].map(textOf).join()).toContain('already open as run');
    await expect.poll(() => world.cards.length).toBe(earlier + 1);
    const run = await new Run(world, world.cards[earlier]).reaches('awaiting-approval');
    expect([...first.replies, ...second.replies].map(textOf).join()).toContain(run.id);
    expect(await world.workflows("WorkflowType = 'run' AND ExecutionStatus = 'Running'")).toHaveLength(1);
  });

  test("makes a new run once the first is over, and the old card's buttons do nothing to it", async () => {
    const first = await awaitingApproval();
    const oldCard = structuredClone(first.card);
    await first.press('reject');
    await first.reaches('rejected');
    const second = await awaitingApproval();
    expect(await world.replyTo(world.slack.press(USERS.onCall, oldCard, 'approve'))).toContain(
      `Run ${first.id} ended rejected`,
    );
    expect(await second.records('decision')).toEqual([]);
  });
});

describe('cancel', () => {
  test('by command, before approval, changes nothing', async () => {
    const run = await awaitingApproval();
    expect(await world.ask(`cancel ${run.id.toUpperCase()}`)).toContain('is being cancelled');
    await run.reaches('cancelled');
    expect(run.text).toContain('Nothing was changed');
  });

  test('stops a step that shows what it is waiting for, and undoes the steps before it', async () => {
    const run = await awaitingApproval();
    const caught = proxies.db1.catch(/CHANGE REPLICATION SOURCE/);
    await run.approve();
    const link = await caught;
    const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders READ');
    onTestFinished(() => blocker.destroy());
    await world.db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
    link.send();
    await run.shows(/✅ Prove.*\n▶️ Let db2 catch up.*\n\s+waiting: db2 is 1 transaction behind db1/);
    expect(await replicaStatus(world.db('db1'))).toBeDefined();

    await run.press('cancel', USERS.operator);
    await run.reaches('cancelled');
    expect(run.text).toMatch(/Prove that db1 can replicate from db2 \(undone\)/);
    await blocker.end();
    await expectPrimary(world.set, 'db1');
  });

  test('does not interrupt the write pause, not even from Temporal', async () => {
    const run = await awaitingApproval('to=db2 max-pause=60s');
    const caught = proxies.db1.catch(/XA RECOVER/, { after: FENCE });
    await run.approve();
    const statement = await caught;
    expect(await world.ask(`cancel ${run.id}`)).toContain('too late to cancel');
    await (await world.handleOf(run)).cancel();
    statement.send();
    await run.reaches('succeeded');
    await expectPrimary(world.set, 'db2');
  });
});

describe('a failure past the point of no return', () => {
  test("keeps the lock, says each member's state, and Retry by a second person finishes the run", async () => {
    const run = await stuckRun();
    expect(run.text).toMatch(
      /Cannot reach db3[\s\S]*db1 \(replica\): read-only, replicates from db2[\s\S]*db2 \(primary\): writable[\s\S]*db3 \(unknown\)/,
    );
    await expect.poll(() => run.thread).toContain('Needs attention');
    expect(await world.ask(`cancel ${run.id}`)).toContain('Retry or Abandon');

    const queued = await (await world.approved('switchover orders to=db1 without=db3')).reaches('queued');
    expect(queued.text).toContain(`Waiting for run ${run.id}`);
    expect(await world.ask('runs')).toMatch(new RegExp(`${queued.id} queued[\\s\\S]*${run.id} needs-attention`));

    proxies.db3.reset();
    expect(await world.replyTo(run.press('retry', USERS.operator))).toContain('someone else has to retry it');
    await run.press('retry');
    await run.reaches('succeeded');
    await queued.reaches('succeeded');
  });

  test('Abandon needs an approver, leaves the servers as they are and frees the lock', async () => {
    const run = await stuckRun();
    const queued = await (await world.approved('switchover orders to=db1 without=db3')).reaches('queued');
    expect(await world.replyTo(run.press('abandon', USERS.guest))).toContain('approver role');
    await run.press('abandon');
    await run.reaches('abandoned');
    expect(run.text).toContain('db2 (primary)');
    await queued.reaches('succeeded');
  });

  test('a holder that is terminated in Temporal passes the lock on, and its card and record say so', async () => {
    const run = await stuckRun();
    const queued = await (await world.approved('switchover orders to=db1 without=db3')).reaches('queued');
    await (await world.handleOf(run)).terminate();
    await queued.reaches('succeeded');
    await run.reaches('abandoned');
    await expect.poll(async () => (await run.records('finished'))[0]?.summary).toContain('It was ended in Temporal');
  });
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

test('a worker that stands still inside workflow code lives on, and finishes the run', async () => {
  const trigger = join(world.lab.folder, 'stall');
  await world.worker.stop();
  world.worker = await startProduct(world.lab, 'worker', world.configFile, {
    ...process.env,
    NODE_OPTIONS: `--require ${JSON.stringify(packagePath('test', 'support', 'stall-workflow-code.cjs'))}`,
    STALL_TRIGGER: trigger,
  });
  const run = await awaitingApproval();
  writeFileSync(trigger, '');
  await run.approve();
  await expect.poll(() => run.state === 'succeeded' || !world.worker.isRunning).toBe(true);
  expect(existsSync(trigger), 'the stall is still to come').toBe(false);
  expect(world.worker.isRunning, world.worker.output.slice(-2000)).toBe(true);
  await world.worker.stop();
});

describe('while the audit trail cannot be written', () => {
  function breakTrail() {
    const database = new Database(join(world.lab.folder, 'data', 'audit.db'), { timeout: 5000 });
    database.exec("CREATE TRIGGER full BEFORE INSERT ON audit_records BEGIN SELECT RAISE(ABORT, 'disk full'); END");
    const mend = () => database.exec('DROP TRIGGER IF EXISTS full');
    onTestFinished(mend);
    return mend;
  }

  async function breakTrailAt(member, pattern) {
    const run = await awaitingApproval('to=db2 max-pause=60s');
    const caught = proxies[member].catch(pattern);
    await run.approve();
    const statement = await caught;
    const mend = breakTrail();
    statement.send();
    return { run, mend };
  }

  test('no run starts', async () => {
    const mend = breakTrail();
    const run = await (await world.request('switchover orders to=db2')).reaches('refused');
    expect(run.text).toContain('The audit trail cannot be written');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
  });

  test('no further change starts, but undo runs, and is recorded later', async () => {
    const { run, mend } = await breakTrailAt('db1', /START REPLICA IO_THREAD/);
    await run.reaches('rolled-back');
    await expectPrimary(world.set, 'db1');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
    expect(await run.statements()).toContain("db1: RESET REPLICA ALL FOR CHANNEL ''");
  });

  test('a cut-over that has not fenced yet does not', async () => {
    const { run, mend } = await breakTrailAt('db2', /GET_LOCK/);
    await run.reaches('rolled-back');
    expect(run.text).toContain('Writes were not paused');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
  });

  test('one that has is carried through', async () => {
    const { run, mend } = await breakTrailAt('db1', FENCE);
    await run.reaches('succeeded');
    await expectPrimary(world.set, 'db2');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
    expect(await run.records('intent')).toHaveLength(5);
    expect(await run.records('outcome')).toHaveLength(5);
  });
});

describe('Slack is only a view', () => {
  test('while it answers 429 to everything the run goes through, and the final state arrives afterwards', async () => {
    const writer = await world.writer();
    const run = await awaitingApproval();
    world.slack.fault = () => 'rate-limit';
    await run.press('approve');
    await expect.poll(() => run.records('finished')).toMatchObject([{ summary: 'succeeded' }]);
    await expectNoLoss(writer, world.db('db2'));
    await expect
      .poll(() => world.workflows("WorkflowType = 'clusterLock' AND ExecutionStatus = 'Running'"))
      .toEqual([]);
    expect(run.state).toBe('awaiting-approval');

    world.slack.fault = () => undefined;
    world.slack.rateLimits = new RateLimits();
    await run.reaches('succeeded');
    expect(world.cards.filter((card) => card.metadata.event_payload.id === run.id)).toHaveLength(1);
  });

  test('when its answer to posting the card is lost, there is still one card', async () => {
    const earlier = world.cards.length;
    world.slack.fault = (method) =>
      method === 'chat.postMessage' && world.cards.length === earlier ? 'lose-answer' : undefined;
    const run = await awaitingApproval();
    await expect.poll(() => run.thread).toContain('Checks passed');
    expect(world.cards.slice(earlier)).toEqual([run.card]);
  });

  test('a card that someone deleted is posted again', async () => {
    const run = await awaitingApproval();
    await expect.poll(() => run.thread).toContain('Checks passed');
    const { messages } = world.slack.workspace;
    messages.splice(messages.indexOf(run.card), 1);
    await world.ask(`cancel ${run.id}`);
    await expect.poll(() => world.cards.at(-1).metadata.event_payload).toEqual({ id: run.id, state: 'cancelled' });
    expect(await writableMembers(world.set)).toEqual(['db1']);
  });
});
