import { expect, onTestFinished, test, vi } from 'vitest';
import { ConnectionLost } from '../../adapters/errors.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { builtIn, Registry } from '../../runbooks/registry.js';
import { useEngine } from '../support/engine.js';
import { step, toy, undoable } from '../support/toy.js';

const { operator, guest } = USERS;
const world = useEngine();

async function pausedRun(plan = {}) {
  toy.plan = { steps: [undoable('a'), undoable('b')], ...plan };
  const holding = toy.hold('a');
  const run = await (await world.request('toy orders')).reaches('awaiting-approval');
  expect(await world.ask(`pause ${run.id}`)).toContain('Only a running run can be paused');
  await run.approve();
  const { release } = await holding;
  await run.shows(/\[ Pause \]/);
  expect(await world.replyTo(run.press('pause', guest))).toContain('needs the operator or approver role');
  await run.press('pause', operator);
  await run.shows(/It will pause before the next step/);
  release();
  await run.reaches('paused');
  expect(toy.calls).toEqual(['a']);
  return run;
}

test('a pause keeps the lock, does not end during a freeze, and goes on with Resume', async () => {
  const run = await pausedRun();
  toy.plan = { steps: [step('other')] };
  const queued = await (await world.approved('toy orders to=db2')).reaches('queued');
  await world.ask('freeze orders');
  await run.press('resume', operator);
  await run.shows(/Paused\. It cannot go on now[\s\S]*Demo Operator froze orders/);
  await world.ask('unfreeze orders');
  await world.ask(`resume ${run.id}`);
  await run.reaches('succeeded');
  await queued.reaches('succeeded');
  expect(toy.calls).toEqual(['a', 'b', 'other']);
});

test('it ends in an undo with Cancel', async () => {
  const run = await pausedRun();
  await run.press('cancel', operator);
  await run.reaches('cancelled');
  expect(toy.calls).toEqual(['a', 'undo a']);
});

test('one that outlasts the approval needs a new one', async () => {
  const run = await pausedRun();
  world.skip('31min');
  await run.press('resume', operator);
  await run.shows(/Awaiting approval\. The approval ran out during the pause/);
  await (await run.approve()).reaches('succeeded');
});

test('it is refused once traffic would wait for it', async () => {
  const switching = toy.hold('switch');
  const run = await world.approved('toy orders');
  const { release } = await switching;
  expect(await world.ask(`pause ${run.id}`)).toContain('No step is left before which the run could safely wait');
  release();
  await run.reaches('succeeded');
});

test('a plan of an earlier release that has no gate for Retry goes by the checks of its first', async () => {
  const unvalidated = vi.spyOn(Registry.prototype, 'plan');
  unvalidated.mockImplementation((_, cluster) => builtIn.pick('toy').plan({}, cluster));
  onTestFinished(() => unvalidated.mockRestore());
  toy.fail('b');
  const run = await pausedRun({
    steps: [undoable('a'), step('b', { undo: 'point-of-no-return' })],
    retryGate: undefined,
  });
  toy.changed.add('orders');
  await run.press('resume', operator);
  await run.shows(/It cannot go on now[\s\S]*colour/);
  toy.changed.clear();
  await run.press('resume', operator);
  await run.reaches('needs-attention');
  await run.press('retry');
  await run.reaches('succeeded');
});

test('Cancel waits for a step that is not repeatable, and then undoes it', async () => {
  toy.plan = { steps: [undoable('a', { once: true }), step('b')] };
  const held = toy.hold('a');
  const run = await world.approved('toy orders');
  const { release, context } = await held;
  await run.shows(/▶️ a/);
  await run.press('cancel');
  await run.shows(/Cancelled by/);
  expect(context.signal.aborted).toBe(false);
  release();
  await run.reaches('cancelled');
  expect(toy.calls).toEqual(['a', 'undo a']);
});

test('one that was cut off is neither repeated nor undone until someone decides', async () => {
  toy.plan = { steps: [undoable('a', { once: true })] };
  toy.fail('a', new ConnectionLost('gone'));
  const run = await (await world.approved('toy orders')).reaches('needs-attention');
  expect(toy.calls).toEqual(['a']);
  await run.press('retry');
  await run.reaches('succeeded');
  expect(toy.calls).toEqual(['a', 'a']);
});

test('a step that looks for a pause is held in its middle', async () => {
  toy.plan = { steps: [step('long', { pausable: true })] };
  const holding = toy.hold('long');
  const run = await world.approved('toy orders');
  const { context, release } = await holding;
  expect(await context.isPaused()).toBe(false);
  await run.shows(/\[ Pause \]/);
  await run.press('pause', operator);
  await run.reaches('paused');
  await expect.poll(() => context.isPaused()).toBe(true);
  await run.press('resume', operator);
  await expect.poll(() => context.isPaused()).toBe(false);
  release();
  await run.reaches('succeeded');
  expect(toy.calls).toEqual(['long']);
});
