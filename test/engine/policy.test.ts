import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { CHANNELS, ON_CALL_GROUP, USERS } from '../../infra/lab/slack/workspace.js';
import { cardWorkflowId } from '../../workflows/contract/temporal.js';
import { useEngine } from '../support/engine.js';
import { toy } from '../support/toy.js';

const { operator, approver, onCall } = USERS;
const channel = CHANNELS.changes.id;
const inTwoDays = DateTime.utc().plus({ days: 2 }).setLocale('en-US');

const world = useEngine({
  orders: {},
  payments: { approvals: 2, requireReason: true, channels: [channel] },
  sandbox: { approvals: 0 },
});

const withOrders = (policy, more) =>
  world.reconfigure({ clusters: { ...world.clusters, orders: { ...world.clusters.orders, ...policy } }, ...more });

describe('approvals', () => {
  test('two different approvers are needed where the policy says so, with a reason and in its channel', async () => {
    expect(await world.ask('toy payments reason=patch')).toMatch(/only in certain channels\. #changes/);
    expect(await world.ask('toy payments', { channel })).toContain('needs a reason');
    const run = await (await world.request('toy payments reason=patch', { channel })).approve();
    await run.shows(/2 approvers other than @Demo Operator.*So far: 1 of 2/);
    expect(await world.replyTo(run.press('approve'))).toContain('It needs 2 different people');
    expect(await world.replyTo(run.press('approve', operator))).toContain('someone else');
    expect(await world.home(approver)).toMatch(/Awaiting your decision\s+Nothing awaits your decision/);
    expect(await world.home(onCall)).toMatch(new RegExp(`Awaiting your decision\\s+✋ ${run.id}`));
    expect([run.state, toy.calls]).toEqual(['awaiting-approval', []]);

    await run.press('approve', onCall);
    await run.reaches('succeeded');
    expect((await run.records('intent'))[0].data.approvedBy.map(({ id }) => id)).toEqual([approver.id, onCall.id]);
  });

  test('perRunbook makes an exception for one runbook, and the trail says so', async () => {
    await withOrders({ approvals: 3 }, { perRunbook: { toy: { approvals: 0, roles: { operator: [onCall.id] } } } });
    expect(await world.ask('toy orders')).toContain('needs the operator role');
    await (await world.request('toy orders', { user: onCall })).reaches('succeeded');
    const [change] = await world.audit.find({ clusters: ['orders'], kinds: ['policy'], limit: 1 });
    expect(change.summary).toContain('approvals for toy: now 0');
  });

  test('one rejection outweighs an approval', async () => {
    const run = await (await world.request('toy payments reason=patch', { channel })).approve();
    await run.shows(/1 of 2/);
    await run.press('reject', onCall);
    await run.reaches('rejected');
  });

  test('a sandbox needs none, though still an operator, and its requester may retry', async () => {
    expect(await world.ask('toy sandbox', { user: onCall })).toContain('needs the operator role');
    toy.fail('sandbox: route');
    const run = await (await world.request('toy sandbox')).reaches('needs-attention');
    await run.press('retry', operator);
    await run.reaches('succeeded');
  });

  test('the worker counts by its own policy, so one that was tightened meanwhile holds', async () => {
    const run = await (await world.request('toy orders')).reaches('awaiting-approval');
    await withOrders({ approvals: 2 });
    await (await run.approve()).reaches('stale');
    expect(run.text).toContain('This needs 2 approvers, and has 1');
    const changes = await world.audit.find({ kinds: ['policy'], clusters: ['orders'] });
    expect(changes.at(-1).summary).toBe('Policy of orders: changed. approvals: now 2 and no longer 1');
    expect(changes.filter(({ summary }) => summary.includes('now 2'))).toHaveLength(1);
  });

  test('approvers are mentioned, and reminded once before the run expires', async () => {
    const run = await (await world.request('toy orders')).reaches('awaiting-approval');
    const redraw = () => world.client.workflow.getHandle(cardWorkflowId(run.id)).signal('redraw', true);
    await expect.poll(() => run.thread).toContain('Awaiting approval');
    world.skip('21min');
    await redraw();
    await expect.poll(() => run.thread).toContain('Reminder');
    await redraw();
    await run.press('reject');
    await expect.poll(() => run.thread).toContain('Rejected');
    const replies = world.slack.workspace.messages
      .filter(({ threadTs }) => threadTs === run.card.ts)
      .map(({ text }) => text);
    const asked = `<@${approver.id}> <!subteam^${ON_CALL_GROUP}>`;
    expect(replies.filter((text) => text.includes(asked))).toEqual([
      expect.stringContaining(`${asked} *Awaiting approval.*`),
      expect.stringContaining('*Reminder.*'),
    ]);
  });
});

describe('a scheduled run', () => {
  test("is read in the requester's zone, shown back with its date and in UTC, and can be cancelled", async () => {
    const local = inTwoDays.setZone(operator.tz).set({ hour: 14, minute: 30, second: 0, millisecond: 0 });
    const run = await world.approved(`toy orders at=${local.toISODate()} 2:30pm`);
    await run.reaches('scheduled');
    const day = local.toFormat('ccc d LLL yyyy');
    expect(run.text).toContain(
      `Starts on ${day} at 14:30 in Europe/Berlin, which is ${day} at ${local.toUTC().toFormat('HH:mm')} UTC`,
    );
    expect(await world.ask(`toy orders at=${local.toUTC().toISO()}`)).toContain(`already open as run ${run.id}`);

    // It holds no lock while it waits.
    await (await world.approved('toy orders')).reaches('succeeded');
    await run.press('cancel', operator);
    await run.reaches('cancelled');
  });

  test('starts at its time, after a restart too, and not before', async () => {
    const run = await world.request('toy sandbox at=+5s');
    await world.reconfigure({});
    await run.reaches('succeeded');
    const [requested, intent] = await run.records('requested', 'intent');
    expect(intent.at >= requested.data.request.start.at).toBe(true);
  });

  test('is checked again when it starts', async () => {
    toy.changed.add('sandbox');
    const run = await (await world.request('toy sandbox at=+3s')).reaches('stale');
    const [{ at, data }] = await run.records('finished');
    expect([at >= data.request.start.at, toy.calls]).toEqual([true, []]);
  });

  test('expires if nobody has approved by then', async () => {
    await (await world.request('toy orders at=+3s')).reaches('expired');
  });

  test("is refused when the requester's zone cannot be read, and for an emergency", async () => {
    world.slack.fault = (method) => (method === 'users.info' ? 'rate-limit' : undefined);
    expect(await world.ask('toy orders at=02:00')).toContain('your time zone is not known');
    expect(await world.ask('failover orders at=+1h')).toContain('takes no at=');
    expect(await world.ask('plan toy orders at=+1h')).toContain('takes no at=');
  });
});

test('outside its windows a cluster takes only scheduled runs and failovers, and a late approval is refused', async () => {
  const early = await (await world.request('toy orders')).reaches('awaiting-approval');
  await withOrders({ windows: [`${inTwoDays.toFormat('ccc')} 02:00-04:00 UTC`] });
  await (await early.approve()).reaches('refused');
  expect(early.text).toContain('orders is outside its maintenance windows');

  const opening = `${inTwoDays.toFormat('ccc d LLL yyyy')} at 02:00 UTC`;
  expect(await world.ask('toy orders')).toContain(`The next opens on ${opening}. Ask with at=window`);
  expect(await world.ask(`toy orders at=${inTwoDays.toISODate()} 04:00 UTC`)).toContain(
    'outside its maintenance windows',
  );
  const run = await (await world.approved('toy orders at=window')).reaches('scheduled');
  expect(run.text).toContain(`which is ${opening}`);
  const failover = await (await world.request('failover orders')).reaches('refused');
  expect(failover.text).not.toContain('window');
});
