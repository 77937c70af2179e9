/**
 * The order of steps, gates, undos and clean-ups. Each test runs in the workflow, and in the player that takes its place
 * in test/runbooks, so the two cannot drift apart.
 */

import { beforeEach, describe, expect, test } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { Reverted, Unsettled } from '../../runbooks/kit/action.js';
import { RESTORES_SERVICE } from '../../runbooks/kit/steps.js';
import { useDirect } from '../support/direct.js';
import { toyClusters, useEngine } from '../support/engine.js';
import { gate, step, toy, undoable } from '../support/toy.js';

const point = { undo: 'point-of-no-return' };

describe.each([
  ['the workflow', () => useEngine()],
  ['the player', () => useDirect(toyClusters())],
])('%s', (_, useIt) => {
  const world = useIt();
  beforeEach(() => toy.reset());

  function start(...steps) {
    toy.plan = { steps, always: [step('tidy')] };
    return world.approved('toy orders');
  }

  async function expectEnding(run, state, ...calls) {
    await run.reaches(state);
    expect(toy.calls).toEqual(calls);
  }

  async function decide(run, verdict) {
    await run.reaches('needs-attention');
    await run.press(verdict);
  }

  test.each([
    ['approve', 'partial', false, ['succeeded', 'a', 'b', 'tidy']],
    ['reject', 'partial', false, ['partial', 'a', 'tidy']],
    ['approve', 'partial', true, ['partial', 'a', 'tidy']],
    ['reject', 'undo', false, ['rejected', 'a', 'undo a', 'tidy']],
    ['approve', 'undo', true, ['stale', 'a', 'undo a', 'tidy']],
  ])(
    '%s at a later gate whose refusal means %s, with the cluster changed: %s',
    async (verdict, refusal, changed, ending) => {
      const run = await start(undoable('a'), step('b', gate(refusal)));
      await run.shows(/Next: Go on/);
      if (changed) toy.changed.add('orders');
      await run.press(verdict);
      await expectEnding(run, ...ending);
    },
  );

  test('a run that was never approved has nothing to clean up', async () => {
    toy.plan.always = [step('tidy')];
    const run = await (await world.request('toy orders')).reaches('awaiting-approval');
    await run.press('reject');
    await expectEnding(run, 'rejected');
  });

  test('undo runs in reverse, for the failed step too, and before the clean-ups', async () => {
    toy.fail('c');
    const run = await start(undoable('a'), step('b'), undoable('c'), step('d'));
    await expectEnding(run, 'rolled-back', 'a', 'b', 'c', 'undo c', 'undo a', 'tidy');
  });

  test('a failure after a checkpoint undoes nothing before it', async () => {
    toy.fail('c');
    const run = await start(undoable('a'), step('b', { checkpoint: true }), undoable('c'));
    await expectEnding(run, 'partial', 'a', 'b', 'c', 'undo c', 'tidy');
  });

  test('Cancel stops a step that says what it is waiting for, and its undo cannot be cancelled', async () => {
    const [holding, undoing] = [toy.hold('b'), toy.hold('undo b')];
    const run = await start(undoable('a'), undoable('b'), step('c'));
    const { context } = await holding;
    context.progress({ text: 'for the kettle', waiting: true });
    await run.shows(/✅ a\n▶️ b\n\s+waiting: for the kettle/);
    await run.press('cancel');
    const undo = await undoing;
    expect(context.isCancelled()).toBe(true);
    await run.shows(/being undone/);
    expect(buttonsOf(run.card.blocks)).toEqual([]);
    undo.release();
    await expectEnding(run, 'cancelled', 'a', 'b', 'undo b', 'undo a', 'tidy');
  });

  test('a failed undo needs attention, and Retry completes the rollback', async () => {
    toy.fail('b');
    toy.fail('undo a');
    const run = await start(undoable('a'), step('b'));
    await run.shows(/The undo of "a" failed/);
    await decide(run, 'retry');
    await expectEnding(run, 'rolled-back', 'a', 'b', 'undo a', 'undo a', 'tidy');
  });

  test('a point of no return that left nothing behind is not crossed', async () => {
    toy.fail('b', new Reverted('Nothing happened.'));
    await expectEnding(await start(undoable('a'), step('b', point)), 'rolled-back', 'a', 'b', 'undo a', 'tidy');
  });

  test('an unsettled step needs attention, and goes on settling meanwhile', async () => {
    toy.fail('b', new Unsettled('Nobody knows.'));
    const settling = toy.hold('b');
    const run = await (await start(undoable('a'), step('b', point))).reaches('needs-attention');
    (await settling).release();
    await expectEnding(run, 'succeeded', 'a', 'b', 'b', 'tidy');
  });

  test.each([
    ['abandon', ['abandoned', 'a', 'wipe', 'tidy']],
    ['retry', ['succeeded', 'a', 'wipe', 'wipe', 'rejoin', 'tidy']],
  ])('cancelling a point of no return needs attention, and %s undoes nothing', async (verdict, ending) => {
    const [wiping, cancelLeaves] = [toy.hold('wipe'), 'It stays empty.'];
    const run = await start(undoable('a'), step('wipe', { ...point, cancelLeaves }), step('rejoin', { cancelLeaves }));
    await wiping;
    await run.shows(/▶️ wipe/);
    await run.press('cancel');
    await decide(run, verdict);
    await expectEnding(run, ...ending);
  });

  test('cancelling a later step ends the run, and says what it leaves', async () => {
    const waiting = toy.hold('catch up');
    const run = await start(
      undoable('a'),
      step('wipe', point),
      step('catch up', { cancelLeaves: 'It goes on.' }),
      step('z'),
    );
    await waiting;
    await run.shows(/▶️ catch up/);
    await run.press('cancel');
    await expectEnding(run, 'cancelled', 'a', 'wipe', 'catch up', 'tidy');
    expect(run.text).toContain('cancelled it. It goes on.');
  });

  test('Cancel lets a step that brings traffic back finish, and says what the next one leaves', async () => {
    const restoring = toy.hold('restore');
    const run = await start(
      step('a', { checkpoint: true }),
      step('restore', RESTORES_SERVICE),
      step('wait', { cancelLeaves: 'It goes on.' }),
    );
    const { context, release } = await restoring;
    await run.shows(/▶️ restore/);
    await run.press('cancel');
    await run.shows(/Cancelled by/);
    release();
    await expectEnding(run, 'cancelled', 'a', 'restore', 'tidy');
    expect([context.signal.aborted, run.text]).toEqual([false, expect.stringMatching(/It goes on[\s\S]*✅ restore/)]);
  });

  test('a step that did only a part of its work makes the run partial, wherever it stands', async () => {
    toy.script('a', () => ({ summary: 'Half of it.', endsAs: 'partial' }));
    const run = await start(undoable('a'), step('b'));
    await expectEnding(run, 'partial', 'a', 'b', 'tidy');
    expect(run.text).toContain('Half of it.');
  });

  test('a failed clean-up needs attention until Retry gets it through', async () => {
    toy.fail('tidy');
    const run = await start(step('a'));
    await decide(run, 'retry');
    await expectEnding(run, 'succeeded', 'a', 'tidy', 'tidy');
  });
});
