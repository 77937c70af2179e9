/** Who may run what, and when: approvals, schedules, windows, pauses, freezes and breaking glass. */
import { DateTime } from 'luxon';
import { afterEach, describe, expect, test } from 'vitest';
import { $ } from 'zx/core';
import { ON_CALL_GROUP, ROLES } from '../../infra/lab/slack/workspace.js';
import { CLI } from '../../infra/paths.js';
import { plantErrant } from '../support/mysql.js';
import { callActivity } from '../support/raw-workflow.js';
import { FENCE, PROMOTION } from '../support/sql-proxy.js';
import { useTeam } from '../support/team.js';
import { CHANNELS, Run, textOf, USERS } from '../support/world.js';

const { operator, approver, onCall, guest } = USERS;
const channel = CHANNELS.changes.id;
const inTwoDays = DateTime.utc().plus({ days: 2 }).setLocale('en-US');

const { world, sets, proxies, primaryOf } = useTeam(
  {
    orders: {},
    payments: { approvals: 2, requireReason: true, channels: [channel] },
    sandbox: { approvals: 0 },
  },
  {
    settings: { roles: { ...ROLES, breakGlass: [operator.id] }, logins: { named: operator.id, unnamed: approver.id } },
  },
);

afterEach(async () => {
  if (!world.bot.isRunning) await world.startBot();
  for (const name of Object.keys(sets)) await world.ask(`unfreeze ${name}`);
});

const withOrders = (policy, more) =>
  world.reconfigure({ clusters: { ...world.clusters, orders: { ...world.clusters.orders, ...policy } }, ...more });
const posts = () =>
  world.slack.workspace.messages.filter(({ visibleTo, threadTs, broadcast }) => !visibleTo && (!threadTs || broadcast));
const poolsOf = (name) =>
  Promise.all(sets[name].members.map((member) => member.value('@@innodb_buffer_pool_size DIV 1048576')));

describe('approvals', () => {
  test('two different approvers are needed where the policy says so, with a reason and in its channel', async () => {
    expect(await world.ask('switchover payments reason=patch')).toMatch(/only in certain channels\. #changes/);
    expect(await world.ask('switchover payments', { channel })).toContain('needs a reason');
    const run = await (await world.request('switchover payments reason=patch', { channel })).approve();
    await run.shows(/2 approvers other than @Demo Operator.*So far: 1 of 2/);
    expect(await world.replyTo(run.press('approve'))).toContain('It needs 2 different people');
    expect(await world.replyTo(run.press('approve', operator))).toContain('someone else');
    expect(await world.home(approver)).toMatch(/Awaiting your decision\s+No run is/);
    expect(await world.home(onCall)).toMatch(new RegExp(`Awaiting your decision\\s+✋ ${run.id}`));
    expect([run.state, await primaryOf('payments')]).toEqual(['awaiting-approval', 'db1']);

    await run.press('approve', onCall);
    await run.reaches('succeeded');
    expect((await run.records('intent'))[0].data.approvedBy.map(({ id }) => id)).toEqual([approver.id, onCall.id]);
  });

  test('one rejection outweighs an approval', async () => {
    const run = await (await world.request('switchover payments reason=patch', { channel })).approve();
    await run.shows(/1 of 2/);
    await run.press('reject', onCall);
    await run.reaches('rejected');
  });

  test('a sandbox needs none, though still an operator, and its requester may retry', async () => {
    expect(await world.ask('switchover sandbox', { user: onCall })).toContain('needs the operator role');
    const promotion = proxies.sandbox.db2.catch(PROMOTION);
    const run = await world.request('switchover sandbox max-pause=60s');
    const held = await promotion;
    proxies.sandbox.db1.reset({ down: true });
    held.send();
    await run.reaches('needs-attention');
    proxies.sandbox.db1.reset();
    await run.press('retry', operator);
    await run.reaches('succeeded');
    expect(await primaryOf('sandbox')).toBe('db2');
  });

  test('the worker counts by its own policy, so one that was tightened meanwhile holds', async () => {
    const run = await (await world.request('switchover orders')).reaches('awaiting-approval');
    await withOrders({ approvals: 2 });
    await (await run.approve()).reaches('stale');
    expect(run.text).toContain('This needs 2 approvers, and has 1');
    const changes = await world.audit.find({ kinds: ['policy'], clusters: ['orders'] });
    expect(changes.at(-1).summary).toBe('Policy of orders: changed. approvals: now 2 and no longer 1');
    expect(changes.filter(({ summary }) => summary.includes('now 2'))).toHaveLength(1);
  });

  test('approvers are mentioned, and reminded once before the run expires', async () => {
    await withOrders({ approvalTimeout: '9s' });
    const run = await (await world.request('switchover orders')).reaches('expired');
    await expect.poll(() => run.thread).toContain('Expired');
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
    const run = await world.approved(`switchover orders at=${local.toISODate()} 2:30pm`);
    await run.reaches('scheduled');
    const day = local.toFormat('ccc d LLL yyyy');
    expect(run.text).toContain(
      `Starts on ${day} at 14:30 in Europe/Berlin, which is ${day} at ${local.toUTC().toFormat('HH:mm')} UTC`,
    );
    expect(await world.ask(`switchover orders at=${local.toUTC().toISO()}`)).toContain(`already open as run ${run.id}`);

    // It holds no lock while it waits.
    await (await world.approved('switchover orders')).reaches('succeeded');
    await run.press('cancel', operator);
    await run.reaches('cancelled');
  });

  test('starts at its time, after a restart too, and not before', async () => {
    const run = await (await world.approved('switchover orders at=+12s')).reaches('scheduled');
    await world.reconfigure({});
    await run.reaches('succeeded');
    const [requested, intent] = await run.records('requested', 'intent');
    expect(intent.at >= requested.data.request.start.at).toBe(true);
  });

  test('is checked again when it starts', async () => {
    const run = await (await world.approved('switchover orders at=+10s')).reaches('scheduled');
    await plantErrant(sets.orders.member('db2'), 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1');
    await run.reaches('stale');
    expect(await primaryOf('orders')).toBe('db1');
  });

  test('expires if nobody has approved by then', async () => {
    await (await world.request('switchover orders at=+3s')).reaches('expired');
  });

  test("is refused when the requester's zone cannot be read, and for an emergency", async () => {
    world.slack.fault = (method) => (method === 'users.info' ? 'rate-limit' : undefined);
    expect(await world.ask('switchover orders at=02:00')).toContain('your time zone is not known');
    expect(await world.ask('failover orders at=+1h')).toContain('takes no at=');
    expect(await world.ask('plan switchover orders at=+1h')).toContain('takes no at=');
  });
});

test('outside its windows a cluster takes only scheduled runs and failovers, and a late approval is stale', async () => {
  const early = await (await world.request('switchover orders')).reaches('awaiting-approval');
  await withOrders({ windows: [`${inTwoDays.toFormat('ccc')} 02:00-04:00 UTC`] });
  await (await early.approve()).reaches('stale');
  expect(early.text).toContain('In a maintenance window');

  const opening = `${inTwoDays.toFormat('ccc d LLL yyyy')} at 02:00 UTC`;
  expect(await world.ask('switchover orders')).toContain(`The next opens on ${opening}. Ask with at=window`);
  expect(await world.ask(`switchover orders at=${inTwoDays.toISODate()} 04:00 UTC`)).toContain(
    'outside its maintenance windows',
  );
  const run = await (await world.approved('switchover orders at=window')).reaches('scheduled');
  expect(run.text).toContain(`which is ${opening}`);
  const failover = await (await world.request('failover orders')).reaches('refused');
  expect(failover.text).not.toContain('window');
});

describe('a pause', () => {
  let size = 128;

  /** Between the replica's resize and the primary's. */
  async function pausedResize() {
    const before = (await poolsOf('orders'))[0];
    size += 128;
    const run = await (await world.request(`resize-buffer-pool orders size=${size}M`)).reaches('awaiting-approval');
    expect(await world.ask(`pause ${run.id}`)).toContain('Only a running run can be paused');
    const caught = proxies.orders.db2.catch(/SET PERSIST_ONLY innodb_buffer_pool_size/);
    await run.approve();
    const statement = await caught;
    await run.shows(/\[ Pause \]/);
    expect(await world.replyTo(run.press('pause', guest))).toContain('needs the operator or approver role');
    await run.press('pause', operator);
    await run.shows(/It will pause before the next step/);
    statement.send();
    await run.reaches('paused');
    expect(await poolsOf('orders')).toEqual([before, size]);
    return { run, before };
  }

  test('keeps the lock, does not end during a freeze, and goes on with Resume', async () => {
    const { run } = await pausedResize();
    const queued = await (await world.approved('switchover orders')).reaches('queued');
    await world.ask('freeze orders');
    await run.press('resume', operator);
    await run.shows(/Paused\. It cannot go on now[\s\S]*Demo Operator froze orders/);
    await world.ask('unfreeze orders');
    await world.ask(`resume ${run.id}`);
    await run.reaches('succeeded');
    expect(await poolsOf('orders')).toEqual([size, size]);
    await queued.reaches('succeeded');
  });

  test('ends in an undo with Cancel', async () => {
    const replica = (await poolsOf('orders'))[1];
    const { run, before } = await pausedResize();
    await run.press('cancel', operator);
    await run.reaches('cancelled');
    expect(await poolsOf('orders')).toEqual([before, replica]);
  });

  test('that outlasts the approval needs a new one', async () => {
    await withOrders({ approvalTimeout: '10s' });
    const { run } = await pausedResize();
    const [{ data }] = await run.records('decision');
    await expect.poll(() => new Date().toISOString() > data.expiresAt).toBe(true);
    await run.press('resume', operator);
    await run.shows(/Awaiting approval\. The approval ran out during the pause/);
    await (await run.approve()).reaches('succeeded');
  });

  test('is refused once traffic would wait for it', async () => {
    const run = await (await world.request('switchover orders max-pause=60s')).reaches('awaiting-approval');
    const caught = proxies.orders.db1.catch(FENCE);
    await run.approve();
    const fence = await caught;
    expect(await world.ask(`pause ${run.id}`)).toContain('No step is left before which the run could safely wait');
    fence.send();
    await run.reaches('succeeded');
  });
});

describe('a freeze', () => {
  test('is announced, refuses requests, stops runs that were asked for earlier, and survives a restart', async () => {
    const run = await (await world.request('switchover orders')).reaches('awaiting-approval');
    expect(await world.ask('freeze orders', { user: guest })).toContain('needs the operator or approver role');
    await world.ask('freeze orders reason=“<!channel> sale”');
    expect(textOf(posts().at(-1))).toMatch(new RegExp(`@Demo Operator froze orders[\\s\\S]*${run.id}`));
    expect(JSON.stringify(posts().at(-1))).not.toContain('<!channel>');
    await world.reconfigure({});

    await (await run.approve()).reaches('stale');
    for (const command of [
      'switchover orders to=db2',
      'failover orders',
      'status orders',
      'clusters',
      'readiness orders',
    ])
      expect(await world.ask(command)).toContain('Demo Operator froze orders: <!channel> sale');
    expect(await world.ask('freeze orders until=+1s')).toContain('Frozen already');

    const forged = {
      key: `${run.id}/thaw`,
      at: '',
      kind: 'unfreeze',
      run: run.id,
      cluster: 'orders',
      summary: '',
      data: {},
    };
    await callActivity(world.client, 'record', [forged]);
    expect(await world.ask('switchover orders')).toContain('/dba unfreeze orders');
    await world.ask('unfreeze orders', { user: onCall });
    await (await world.approved('switchover orders')).reaches('succeeded');
    expect(await world.ask('audit orders')).toMatch(/Demo Operator froze orders[\s\S]*Demo On-call unfroze orders/);
  });

  test('with until= lets a run be scheduled for afterwards, and ends by itself', async () => {
    await world.ask('freeze sandbox until=+4s');
    expect(await world.ask('switchover sandbox at=+1s')).toContain('froze sandbox until');
    await (await world.request('switchover sandbox at=+5s')).reaches('succeeded');
  });
});

describe('breaking glass', () => {
  const cli = (login, args, input = '') =>
    $({
      nothrow: true,
      quiet: true,
      input,
      env: { ...process.env, SUDO_USER: login },
    })`${process.execPath} ${CLI} break-glass ${args} --config ${world.configFile}`;
  const unreviewed = async () => (await world.cli('audit', '--unreviewed', '--json')).json().map(({ run }) => run);

  test('lets a named person run alone through a freeze, is announced, and stays flagged until another reviews it', async () => {
    await world.ask('freeze payments');
    const command = 'break-glass switchover payments';
    expect(await world.ask(`${command} reason=x`, { user: approver, channel })).toContain(
      'Demo Approver may not break glass',
    );
    expect(await world.ask(command, { channel })).toContain('needs a reason');
    const run = await (await world.request(`${command} reason=disk failing`, { channel })).reaches('awaiting-approval');
    expect(await unreviewed()).toEqual([]);
    await run.press('approve', operator);
    await run.reaches('succeeded');
    expect(await primaryOf('payments')).toBe('db2');
    await expect
      .poll(() => textOf(posts().at(-1)))
      .toMatch(/Break-glass\. @Demo Operator went ahead.*disk failing\n@Demo Approver @on-call/);

    expect(run.text).toContain('Not yet reviewed');
    for (const shown of [await world.ask('audit'), await world.home(approver)])
      expect(shown).toMatch(new RegExp(`nobody has reviewed\\n${run.id}`));
    expect(await world.replyTo(run.press('review', operator))).toContain('someone else has to review it');
    expect(await world.replyTo(run.press('review', guest))).toContain('needs the approver role');
    expect(await unreviewed()).toEqual([run.id]);
    await world.ask(`review ${run.id} note=right call`, { user: approver });
    expect(run.text).toMatch(/Reviewed by @Demo Approver.*right call/);
    expect(await world.ask(`review ${run.id}`, { user: onCall })).toContain('Demo Approver has reviewed it already');
    expect(await unreviewed()).toEqual([]);
  });

  test('works on the command line while Slack is down, and is announced once Slack is back', async () => {
    const args = ['switchover', 'payments', '--reason', 'Slack is down'];
    await world.bot.stop();
    expect((await cli('stranger', args)).stderr).toContain('The login stranger is not under logins');
    expect((await cli('unnamed', args)).stderr).toContain('may not break glass');
    expect((await cli('named', args.slice(0, 2))).stderr).toContain('needs a reason');
    expect(await cli('named', args, 'no\n')).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('Rejected'),
    });
    expect(await primaryOf('payments')).toBe('db1');

    const { exitCode, stdout, stderr } = await cli('named', args, 'payments\n');
    expect(stderr).toMatch(/What will happen[\s\S]*Type payments to go ahead/);
    expect([exitCode, await primaryOf('payments')]).toEqual([0, 'db2']);
    const [, id] = /Succeeded[\s\S]*Run (\w+) ·[\s\S]*Audit head/.exec(stdout);
    expect(await unreviewed()).toEqual([id]);

    await world.startBot();
    await expect.poll(() => posts().map(textOf).join()).toMatch(new RegExp(`Slack is down\\n.*review run ${id}`));
    const run = new Run(
      world,
      world.cards.find(({ metadata }) => metadata.event_payload.id === id),
    );
    expect([run.card.channel, run.state]).toEqual([channel, 'succeeded']);
    expect(await world.replyTo(run.press('review', operator))).toContain('someone else');
    expect(await world.replyTo(run.press('review'))).toContain('is recorded');
    const uses = await world.audit.find({ kinds: ['cli', 'denied'], limit: 20 });
    expect(uses.map(({ summary }) => summary).join('\n')).toMatch(
      /stranger@\S+ was refused[\s\S]*named@\S+ ran dbabot break-glass switchover payments/,
    );
  });
});
