import { describe, expect, test } from 'vitest';
import { CHANNELS, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';
import { callActivity } from '../support/raw-workflow.js';
import { textOf } from '../support/run.js';

const { operator, approver, onCall, guest } = USERS;
const channel = CHANNELS.changes.id;

const world = useEngine(
  { orders: {}, payments: { approvals: 2, requireReason: true, channels: [channel] }, sandbox: { approvals: 0 } },
  { roles: { ...ROLES, breakGlass: [operator.id] } },
);

const posts = () =>
  world.slack.workspace.messages.filter(({ visibleTo, threadTs, broadcast }) => !visibleTo && (!threadTs || broadcast));

describe('a freeze', () => {
  test('is announced, refuses requests, stops runs that were asked for earlier, and survives a restart', async () => {
    const run = await (await world.request('toy orders')).reaches('awaiting-approval');
    expect(await world.ask('freeze orders', { user: guest })).toContain('needs the operator or approver role');
    await world.ask('freeze orders reason=“<!channel> sale”');
    expect(textOf(posts().at(-1))).toMatch(new RegExp(`@Demo Operator froze orders[\\s\\S]*${run.id}`));
    expect(JSON.stringify(posts().at(-1))).not.toContain('<!channel>');
    await world.reconfigure({});

    await (await run.approve()).reaches('refused');
    expect(run.text).toMatch(/orders is frozen[\s\S]*Demo Operator froze orders: <!channel> sale. It has no end/);
    for (const command of ['toy orders to=db2', 'failover orders', 'status orders', 'clusters', 'readiness orders'])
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
    expect(await world.ask('toy orders')).toContain('/dba unfreeze orders');
    await world.ask('unfreeze orders', { user: onCall });
    await (await world.approved('toy orders')).reaches('succeeded');
    expect(await world.ask('audit orders')).toMatch(/Demo Operator froze orders[\s\S]*Demo On-call unfroze orders/);
  });

  test('with until= lets a run be scheduled for afterwards, and ends by itself', async () => {
    await world.ask('freeze sandbox until=+1h');
    expect(await world.ask('toy sandbox at=+30min')).toContain('froze sandbox until');
    await (await world.request('toy sandbox at=+2h')).reaches('scheduled');
    world.skip('61min');
    await (await world.request('toy sandbox')).reaches('succeeded');
  });
});

describe('breaking glass', () => {
  const unreviewed = async () => (await world.cli('audit', '--unreviewed', '--json')).json().map(({ run }) => run);

  test('lets a named person run alone through a freeze, is announced, and stays flagged until another reviews it', async () => {
    await world.ask('freeze payments');
    const command = 'break-glass toy payments';
    expect(await world.ask(`${command} reason=x`, { user: approver, channel })).toContain(
      'Demo Approver may not break glass',
    );
    expect(await world.ask(command, { channel })).toContain('needs a reason');
    const run = await (await world.request(`${command} reason=disk failing`, { channel })).reaches('awaiting-approval');
    expect(await unreviewed()).toEqual([]);
    await run.press('approve', operator);
    await run.reaches('succeeded');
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
    await world.ask('unfreeze payments');
  });
});
