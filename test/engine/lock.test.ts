import { describe, expect, test } from 'vitest';
import { Superseded } from '../../adapters/errors.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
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
    expect(await world.ask('runs')).toMatch(new RegExp(`${queued.id} queued[\\s\\S]*${run.id} needs-attention`));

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
