/** Slack as large or strict workspaces have it. */

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RateLimits } from '../../infra/lab/slack/limits.js';
import { CHANNELS, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { attach } from '../../runbooks/kit/attachments.js';
import { RunControl } from '../../workflows/client/run-control.js';
import { cardWorkflowId, redrawSignal } from '../../workflows/contract/temporal.js';
import { useEngine } from '../support/engine.js';
import { textOf } from '../support/run.js';
import { SLOW } from '../support/slow.js';
import { step, toy } from '../support/toy.js';

const world = useEngine();
const threadless = () =>
  world.slack.workspace.messages
    .filter(({ threadTs }) => !threadTs)
    .map(textOf)
    .join('\n');

describe('a refusal that lasts', () => {
  test('of a channel sends the card to the fallback channel', async () => {
    await world.reconfigure({ slack: { channel: CHANNELS.changes.id } });
    world.slack.fault = (_, { channel }) =>
      channel === CHANNELS.dba.id ? { error: 'restricted_action_read_only_channel' } : undefined;
    expect(await world.ask('toy orders')).toContain('is in #changes');
    expect(world.cards.at(-1).channel).toBe(CHANNELS.changes.id);
  });

  test('of threads puts the replies into the channel, and leaves one card', async () => {
    world.slack.fault = (_, { thread_ts }) => thread_ts && { error: 'restricted_action_non_threadable_channel' };
    const run = await (await world.approved('toy orders')).reaches('succeeded');
    await expect.poll(threadless).toMatch(new RegExp(`Succeeded.\\s+About run ${run.id}`));
    expect(world.cards.filter(({ metadata }) => metadata.event_payload.id === run.id)).toHaveLength(1);
  });

  test('of its blocks gives a plain card that can be approved, and failing that a line of text', async () => {
    world.slack.fault = (_, { blocks }) => (blocks?.includes('mrkdwn') ? { error: 'invalid_blocks' } : undefined);
    const run = await world.planned('toy orders');
    expect(run.text).toMatch(/Play with orders[\s\S]*refused this message's usual form \(invalid_blocks\)/);
    world.slack.fault = (_, { blocks }) => (blocks?.includes('type') ? { error: 'invalid_blocks' } : undefined);
    await (await run.approve()).reaches('succeeded');
    expect(run.card.text).toMatch(/^Succeeded.*\nSlack refused the rest/);
  });
});

test("Slack's own trouble at start-up is waited out", async () => {
  const errors = ['internal_error'];
  world.slack.fault = (method) => (method === 'auth.test' && errors.length > 0 ? { error: errors.pop() } : undefined);
  await world.reconfigure({});
  expect(errors).toEqual([]);
  await world.planned('toy orders');
});

test('thirty runs that make progress at once share a budget, and all their endings are drawn', {
  ...SLOW,
  timeout: 400_000,
}, async () => {
  const names = Array.from({ length: 30 }, (_, n) => `shard${n}`);
  const { orders } = world.clusters;
  const own = (n) => ({ ...orders, members: { db1: orders.members.db1.replace('.0.1:', `.${n + 1}.1:`) } });
  await world.reconfigure({ clusters: Object.fromEntries(names.map((name, n) => [name, own(n)])) });
  toy.plan.steps = [step('work')];
  const [holds, runs] = [names.map((name) => toy.hold(`${name}: work`)), []];
  for (const name of names) runs.push(await (await world.approved(`toy ${name}`)).reaches('running'));
  const [held, began] = [await Promise.all(holds), performance.now()];

  let updates = 0;
  world.slack.fault = (method) => {
    if (method === 'chat.update') updates++;
  };
  const ticker = setInterval(() => {
    for (const { context } of held) context.progress({ text: `turn ${updates}, at ${Date.now()}` });
  }, 200);
  onTestFinished(() => clearInterval(ticker));
  // Each card gets its turn, although there is budget for 20 at once and then one in 2.4 s.
  await expect.poll(() => runs.filter(({ text }) => !/turn \d/.test(text)).length, { timeout: 200_000 }).toBe(0);
  expect(updates).toBeLessThanOrEqual(20 + (performance.now() - began) / 2400 + 1);

  world.slack.rateLimits = new RateLimits();
  for (const { release } of held) release();
  for (const run of runs) await run.reaches('succeeded');
});

test('an approver in the last of 30 user groups gets in, within the rate limits', async () => {
  const groups = Array.from({ length: 30 }, (_, n) => `S00000001${n}`);
  for (const group of groups) world.slack.workspace.groups.set(group, group === groups.at(-1) ? [USERS.guest.id] : []);
  await world.reconfigure({ roles: { ...ROLES, approver: groups } });
  world.slack.rateLimits = new RateLimits();
  const run = await world.planned('toy orders');
  await run.press('approve', USERS.guest);
  await run.reaches('succeeded');
});

test('a list arrives although its upload outlasts the timeout of other calls', async () => {
  toy.plan.attachments = [attach('things.csv', 'Things', { columns: ['thing'], rows: [['kettle']] })];
  const { beforeUpload } = world.slack;
  world.slack.beforeUpload = () => sleep(4500);
  onTestFinished(() => void Object.assign(world.slack, { beforeUpload }));
  const run = await world.planned('toy orders');
  await expect.poll(() => run.files).toHaveLength(1);
});

test('a card is still found after its workflow has continued as new', async () => {
  const run = await world.planned('toy orders');
  const handle = world.client.workflow.getHandle(cardWorkflowId(run.id));
  const { runId } = await handle.describe();
  // Temporal suggests it from a history of 4 MB on.
  for (let n = 0; n < 3; n++) await handle.signal(redrawSignal, false, 'x'.repeat(1_500_000));
  const hasContinued = async () => {
    await handle.signal(redrawSignal, true);
    return (await handle.describe()).runId !== runId;
  };
  await expect.poll(hasContinued).toBe(true);
  expect(await new RunControl(world.client).cardOf(run.id)).toMatchObject({ ts: run.card.ts });
  await (await run.approve()).reaches('succeeded');
});

test('under another slash command, all advice names that one', async () => {
  await world.reconfigure({ slack: { command: '/db-eu' } });
  world.slack.slashCommand = '/db-eu';
  onTestFinished(() => void Object.assign(world.slack, { slashCommand: '/dba' }));
  const texts = [await world.home(USERS.operator)];
  for (const command of ['help', 'help restore', 'help fleet', 'nonsense'])
    texts.push(await world.replyTo(world.slack.command(USERS.operator, `/db-eu ${command}`)));
  for (const said of texts) expect(new Set(said.match(/\/db[\w-]+/g))).toEqual(new Set(['/db-eu']));
});
