import { Context } from '@temporalio/activity';
import { describe, expect, test } from 'vitest';
import { Superseded } from '../../adapters/errors.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { lockWorkflowId } from '../../workflows/contract/temporal.js';
import { useEngine } from '../support/engine.js';
import { gate, step, toy } from '../support/toy.js';

const world = useEngine();

/** A run that has failed past its point of no return, and so holds the lock. */
async function stuckRun() {
  toy.fail('route');
  return (await world.approved('toy orders')).reaches('needs-attention');
}

describe('a failure past the point of no return', () => {
  test('keeps the lock, names each member, and Retry by a second person finishes the run', async () => {
    const run = await stuckRun();
    expect(run.text).toMatch(/route went wrong[\s\S]*db1 \(unknown\)[\s\S]*db3 \(unknown\)/);
    await expect.poll(() => run.thread).toContain('Needs attention');
    expect(await world.ask(`cancel ${run.id}`)).toContain('Retry or Abandon');

    const queued = await (await world.approved('toy orders to=db1')).reaches('queued');
    expect(queued.text).toContain(`Waiting for run ${run.id}`);
    expect(await world.ask('runs')).toMatch(new RegExp(`${queued.id} Queued[\\s\\S]*${run.id} Needs attention`));

    expect(await world.replyTo(run.press('retry', USERS.operator))).toContain('someone else has to retry it');
    await run.press('retry');
    await run.reaches('succeeded');
    await queued.reaches('succeeded');
  });

  test('Abandon needs an approver, leaves the servers as they are and frees the lock', async () => {
    const run = await stuckRun();
    const queued = await (await world.approved('toy orders to=db1')).reaches('queued');
    expect(await world.replyTo(run.press('abandon', USERS.guest))).toContain('approver role');
    await run.press('abandon');
    await run.reaches('abandoned');
    expect(run.text).toContain('db2 (unknown)');
    await queued.reaches('succeeded');
  });

  test('a holder that is terminated in Temporal passes the lock on, and its card and record say so', async () => {
    const run = await stuckRun();
    const queued = await (await world.approved('toy orders to=db1')).reaches('queued');
    await (await world.handleOf(run)).terminate();
    await queued.reaches('succeeded');
    await run.reaches('abandoned');
    await expect.poll(async () => (await run.records('finished'))[0]?.summary).toContain('It was ended in Temporal');
  });
});

test('a gate that preempts does not wait behind another run, which is abandoned', async () => {
  const preparing = toy.hold('prepare');
  const holder = await world.approved('toy orders');
  const { context } = await preparing;

  // One that turns out stale stops nobody.
  toy.plan = { steps: [step('take over', gate('undo', { preempts: true }))] };
  const stale = await (await world.request('toy orders to=db3')).reaches('awaiting-approval');
  toy.changed.add('orders');
  await (await stale.approve()).reaches('stale');
  await context.confirmCurrent();

  toy.changed.clear();
  const run = await (await world.approved('toy orders to=db2')).reaches('succeeded');
  await holder.reaches('abandoned');
  expect(holder.text).toContain(`It was stopped for the toy of run ${run.id}`);
  await expect(context.confirmCurrent()).rejects.toThrow(Superseded);
});

test("the holder's card lists what it left, and the run that stopped it cleans up where that is safe", async () => {
  toy.plan.always = [step('sweep'), step('mop'), step('dust', { members: ['db1'] })];
  const preparing = toy.hold('prepare');
  const holder = await world.approved('toy orders');
  await preparing;

  toy.plan = { steps: [step('take over', gate('undo', { preempts: true }))] };
  toy.script('take over', (context) => context.recordMembership('db1', false));
  toy.fail('mop');
  const run = await (await world.approved('toy orders to=db2')).reaches('succeeded');
  await holder.reaches('abandoned');
  expect(holder.text).toContain('Undo left to do: undo prepare. Clean-up left to do: sweep; mop; dust.');
  expect(toy.calls).toEqual(['prepare', 'take over', 'sweep', 'mop']);
  expect(run.text).toContain('"sweep" is done. "mop" is left to do: mop went wrong. "dust" is left to do: db1 is out');
  expect((await holder.records('outcome')).map(({ summary }) => summary)).toContain('done: It did sweep.');
});

describe("when the lock's workflow is terminated under a run", () => {
  async function loseLockIn(call) {
    const holding = toy.hold(call);
    const run = await world.approved('toy orders');
    const { release } = await holding;
    await world.client.workflow.getHandle(lockWorkflowId('orders')).terminate();
    const handle = await world.handleOf(run);
    await expect
      .poll(async () =>
        (await handle.fetchHistory()).events.some((it) => it.childWorkflowExecutionTerminatedEventAttributes),
      )
      .toBe(true);
    return { run, release };
  }

  test('it takes no further step, and undoes with the lock back', async () => {
    const { run, release } = await loseLockIn('prepare');
    release();
    await run.reaches('rolled-back');
    expect(run.text).toContain("Someone ended this run's lock in Temporal");
    expect(toy.calls).toEqual(['prepare', 'undo prepare']);
  });

  test('traffic is brought back if the lock is free', async () => {
    const { run, release } = await loseLockIn('switch');
    release();
    await run.reaches('succeeded');
  });

  test('it changes nothing while another run has the lock', async () => {
    const { run, release } = await loseLockIn('switch');
    toy.plan = { steps: [step('other')] };
    const holding = toy.hold('other');
    const other = await world.approved('toy orders to=db2');
    const held = await holding;
    release();
    await run.shows(/another run holds it now[\s\S]*orders is not locked/);
    held.release();
    await other.reaches('succeeded');
    await run.press('retry');
    await run.reaches('succeeded');
    expect(toy.calls).toEqual(['prepare', 'switch', 'other', 'route']);
  });
});

describe('a bug holds no lock for ever', () => {
  /** The workflow gets an answer that it cannot read. */
  const answerWithNonsense = () => world.client.activity.complete(Context.current().info.taskToken, null);

  async function expectLockFree() {
    toy.plan = { steps: [step('other')] };
    await (await world.approved('toy orders to=db3')).reaches('succeeded');
  }

  test('in the workflow, before the point of no return: the run is undone', async () => {
    toy.script('prepare', answerWithNonsense);
    const run = await (await world.approved('toy orders')).reaches('rolled-back');
    expect(run.text).toContain('dbabot met an error of its own');
    expect(toy.calls).toEqual(['prepare', 'undo prepare']);
    await expectLockFree();
  });

  test('in the workflow, after it: the run needs attention, and Abandon ends it', async () => {
    toy.script('route', answerWithNonsense);
    const run = await (await world.approved('toy orders')).reaches('needs-attention');
    await run.press('abandon');
    await run.reaches('abandoned');
    await expectLockFree();
  });

  test('in the worker: the step fails, and is not repeated', async () => {
    toy.script('route', () => ({
      get summary() {
        throw new Error('Oops');
      },
    }));
    const run = await (await world.approved('toy orders')).reaches('needs-attention');
    expect(run.text).toContain('dbabot met an error of its own: Oops.');
  });
});

test('a step that is retried can be cancelled', async () => {
  toy.plan = { steps: [step('wipe', { undo: 'point-of-no-return' }), step('wait', { cancelLeaves: 'It goes on.' })] };
  toy.fail('wait');
  const waiting = toy.hold('wait');
  const run = await (await world.approved('toy orders')).reaches('needs-attention');
  await run.press('retry');
  await waiting;
  await run.shows(/\[ Cancel \]/);
  await run.press('cancel');
  await run.reaches('cancelled');
});

describe('an urgent run', () => {
  async function behind(runbook) {
    const working = toy.hold('prepare');
    const holder = await world.approved(`${runbook} orders`);
    return { holder, ...(await working) };
  }

  test('names the holder before it is approved, and cancels routine work, whose undo comes first', async () => {
    const { holder } = await behind('chore');
    toy.plan = { steps: [step('hurry')], overtakes: true };
    const run = await world.planned('toy orders');
    expect(run.text).toMatch(
      new RegExp(
        `run ${holder.id} holds its lock: chore orders, which Demo Operator asked for .* Approving cancels that chore`,
      ),
    );
    expect(toy.calls).toEqual(['prepare']);
    await (await run.approve()).reaches('succeeded');
    expect((await holder.reaches('cancelled')).text).toContain(
      `Demo Approver cancelled it, by approving the toy of run ${run.id}`,
    );
    expect(toy.calls).toEqual(['prepare', 'undo prepare', 'hurry']);
  });

  test.each([
    ['toy', true],
    ['chore', false],
  ])('waits behind a %s if overtakes is %s', async (runbook, overtakes) => {
    const { holder, release } = await behind(runbook);
    toy.plan = { steps: [step('hurry')], overtakes };
    const run = await world.planned('toy orders to=db2');
    expect(run.text).toContain('Approving puts this run behind it');
    await (await run.approve()).reaches('queued');
    release();
    await holder.reaches('succeeded');
    await run.reaches('succeeded');
  });

  test('that takes no lock goes on beside the holder, which stays the holder', async () => {
    const { holder, release } = await behind('toy');
    toy.plan = { steps: [step('beside', { lockless: true, ...gate('undo', { lockless: true }) })] };
    const run = await world.planned('toy orders to=db2');
    expect(run.text).not.toContain('holds its lock');
    await (await run.approve()).reaches('succeeded');
    expect(await world.ask('status orders')).toContain(`Run ${holder.id} holds the lock`);
    release();
    await holder.reaches('succeeded');
  });
});
