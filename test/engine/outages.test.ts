import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { ConnectionLost } from '../../adapters/errors.js';
import { RateLimits } from '../../infra/lab/slack/limits.js';
import { attach } from '../../runbooks/kit/attachments.js';
import { useEngine } from '../support/engine.js';
import { step, toy, undoable } from '../support/toy.js';
import { breakTrail } from '../support/trail.js';

const world = useEngine();

const awaitingApproval = async () => (await world.request('toy orders')).reaches('awaiting-approval');

describe('while the audit trail cannot be written', () => {
  async function breakTrailAt(call) {
    const holding = toy.hold(call);
    const run = await world.approved('toy orders');
    const { release } = await holding;
    const mend = breakTrail(world);
    release();
    return { run, mend };
  }

  const trailOf = async (run) =>
    (await run.records('intent', 'outcome')).map(({ kind, data }) => `${data.phase} ${data.step} ${kind}`);

  test('no run starts', async () => {
    const mend = breakTrail(world);
    const run = await (await world.request('toy orders')).reaches('refused');
    expect(run.text).toContain('The audit trail cannot be written');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
  });

  test('no further change starts, but undo runs, and is recorded later', async () => {
    toy.plan = { steps: [undoable('a'), step('b')] };
    const { run, mend } = await breakTrailAt('a');
    await run.reaches('rolled-back');
    expect(toy.calls).toEqual(['a', 'undo a']);
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
    expect((await trailOf(run)).slice(-2)).toEqual(['undo step-1 intent', 'undo step-1 outcome']);
  });

  test('the steps that bring traffic back run, and are recorded later', async () => {
    const { run, mend } = await breakTrailAt('switch');
    await run.reaches('succeeded');
    mend();
    await expect.poll(() => run.records('finished')).toHaveLength(1);
    expect(await trailOf(run)).toEqual([1, 2, 3].flatMap((n) => [`do step-${n} intent`, `do step-${n} outcome`]));
  });
});

describe('Slack is only a view', () => {
  test('while it answers 429 to everything the run goes through, and the final state arrives afterwards', async () => {
    const run = await awaitingApproval();
    world.slack.fault = () => 'rate-limit';
    await run.press('approve');
    await expect.poll(() => run.records('finished')).toMatchObject([{ summary: 'succeeded' }]);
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
    expect(toy.calls).toEqual([]);
  });
});

describe("a plan's list", () => {
  beforeEach(() => {
    toy.plan.attachments = [attach('things.csv', 'Things', { columns: ['thing'], rows: [['kettle']] })];
  });

  test('is posted once, as a file in the thread', async () => {
    const run = await (await world.approved('toy orders')).reaches('succeeded');
    await expect.poll(() => run.thread).toContain('Succeeded');
    expect(run.files.map(({ content }) => String(content))).toEqual([expect.stringContaining('kettle')]);
  });

  test('that the Slack app lacks the scope to post does not hold up the card, and the thread says where it is', async () => {
    const { scopes } = world.slack;
    world.slack.scopes = scopes.filter((scope) => scope !== 'files:write');
    onTestFinished(() => {
      world.slack.scopes = scopes;
    });
    const run = await (await world.request('toy orders')).reaches('awaiting-approval');
    await expect.poll(() => run.thread).toContain('lacks the scope files:write');
    expect(world.slack.malformed.splice(0)).toEqual(['files.getUploadURLExternal: missing_scope']);
    const { records } = JSON.parse((await world.cli('show', run.id, '--json')).stdout);
    expect(records.find(({ kind }) => kind === 'attachment').data.table.rows[0]).toContain('kettle');
  });
});

test.each([
  [undefined, 'rolled-back'],
  ['resumes', 'succeeded'],
])('a step that is lengthy: %s, and loses its connection four times, ends %s', async (lengthy, state) => {
  toy.plan = { steps: [step('load', { lengthy })] };
  for (let n = 0; n < 4; n++) toy.fail('load', new ConnectionLost('It is away.'));
  await (await world.approved('toy orders')).reaches(state);
});
