import { describe, expect, test } from 'vitest';
import { renderButtons } from '../../bot/render/buttons.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';
import { textOf } from '../support/run.js';
import { gate, step, toy, undoable } from '../support/toy.js';
import { SlackRun } from '../support/world.js';

const world = useEngine();

const awaitingApproval = async (params = 'to=db2') =>
  (await world.request(`toy orders ${params}`)).reaches('awaiting-approval');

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
      expect(toy.calls).toHaveLength(winner === 'approve' ? 3 : 0);
    },
  );

  test('outlasts the bot, the worker and Temporal', async () => {
    const run = await awaitingApproval();
    await Promise.all([world.bot.stop(), world.worker.stop()]);
    await world.temporal.process.kill();
    await world.temporal.launch();
    await Promise.all([world.startBot(), world.startWorker()]);
    await (await run.approve()).reaches('succeeded');
  });

  test('expires when nobody decides, and a button that was left over does nothing', async () => {
    await world.reconfigure({ approvalTimeout: '1s' });
    const run = await (await world.request('toy orders')).reaches('expired');
    const gate = { id: 'gate-1', kind: 'approval' };
    const earlier = { ...run.card, blocks: renderButtons({ request: { id: run.id }, gate, decisions: [] }, '') };
    expect(await world.replyTo(world.slack.press(USERS.approver, earlier, 'approve'))).toContain('is over');
    expect(toy.calls).toEqual([]);
  });

  test('that has run out by the time that the worker looks starts nothing', async () => {
    const routing = toy.hold('route');
    const holder = await world.approved('toy orders to=db1');
    const { release } = await routing;
    const queued = await (await world.approved('toy orders to=db3')).reaches('queued');
    world.skip('31min');
    release();
    await holder.reaches('succeeded');
    await queued.reaches('expired');
    expect(queued.text).toContain("Demo Approver's approval ran out");
    expect(toy.calls).toEqual(['prepare', 'switch', 'route']);
  });

  test('that runs out while the run is queued ends its wait', async () => {
    toy.fail('route');
    const holder = await (await world.approved('toy orders to=db1')).reaches('needs-attention');
    const queued = await awaitingApproval();
    // The bot signs by the timeout that it has now, and the gate stays open for the one that it was planned with.
    await world.reconfigure({ approvalTimeout: '2s' });
    await (await queued.approve()).reaches('expired');
    expect(queued.text).toContain("Demo Approver's approval ran out");
    expect(holder.state).toBe('needs-attention');
  });

  test('that nobody gives at a later gate ends the run as partial', async () => {
    await world.reconfigure({ approvalTimeout: '8s' });
    toy.plan = { steps: [undoable('a'), step('b', gate('partial'))], always: [step('tidy')] };
    const run = await (await world.approved('toy orders')).reaches('partial');
    expect(run.text).toContain('Nobody approved it in time');
    expect(toy.calls).toEqual(['a', 'tidy']);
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
    const first = await world.slack.command(USERS.operator, '/dba toy orders to=db2');
    const second = await world.slack.command(USERS.operator, '/dba Toy ORDERS --to DB2 max-pause=5000ms');
    world.temporal.process.signal('SIGCONT');

    await expect.poll(() => [...first.replies, ...second.replies].map(textOf).join()).toContain('already open as run');
    await expect.poll(() => world.cards.length).toBe(earlier + 1);
    const run = await new SlackRun(world, world.cards[earlier]).reaches('awaiting-approval');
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

  test('does not interrupt a point of no return, not even from Temporal', async () => {
    const switching = toy.hold('switch');
    const run = await world.approved('toy orders');
    const { context, release } = await switching;
    expect(await world.ask(`cancel ${run.id}`)).toContain('too late to cancel');
    await (await world.handleOf(run)).cancel();
    await run.shows(/▶️ switch/);
    await context.confirmCurrent();
    release();
    await run.reaches('succeeded');
    expect(run.text).toContain('cancelled too late to stop it');
    expect([context.signal.aborted, ...toy.calls]).toEqual([false, 'prepare', 'switch', 'route']);
  });
});
