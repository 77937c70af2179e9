import { expect, test } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { Unsettled } from '../../runbooks/kit/action.js';
import { useEngine } from '../support/engine.js';
import { gate, step, toy } from '../support/toy.js';

const world = useEngine();

async function lent(ms) {
  const lockless = true;
  toy.plan = {
    steps: [step('give', { lockless, lease: { ms, endedBy: 'Revoke' }, ...gate('undo', { lockless }) })],
    always: [step('take back', { lockless })],
  };
  return (await world.approved('toy orders')).reaches('waiting');
}

test('the wait holds no lock, and outlasts its approval, the worker and the bot', async () => {
  const run = await lent(3_600_000);
  expect(buttonsOf(run.card.blocks).map(({ text }) => text.text)).toEqual(['Revoke']);
  toy.plan = { steps: [step('other')] };
  await (await world.approved('toy orders to=db2')).reaches('succeeded');

  await Promise.all([world.worker.stop(), world.bot.stop()]);
  world.skip('45min');
  await Promise.all([world.startWorker(), world.startBot()]);
  await world.ask('freeze orders');
  await run.press('cancel', USERS.operator);
  await run.reaches('cancelled');
  expect(toy.calls).toEqual(['give', 'other', 'take back']);
  await world.ask('unfreeze orders');
});

test('it ends by itself, and a failure to take it back mentions someone and is tried again', async () => {
  toy.fail('take back', new Unsettled('It is still lent.'));
  const again = toy.hold('take back');
  const run = await lent(3000);
  await run.reaches('needs-attention');
  await expect.poll(() => run.thread).toMatch(/@on-call Needs attention.*It is still lent/);
  (await again).release();
  await run.reaches('succeeded');
});
