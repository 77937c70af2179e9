import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { directChannelOf, ON_CALL_GROUP, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';

const { operator, approver, onCall, guest } = USERS;
const world = useEngine({ orders: {}, events: { engine: 'mongodb', roles: { approver: [operator.id] } } });

describe('the audit trail', () => {
  const filesFor = ({ id }) =>
    world.slack.workspace.messages.flatMap(({ channel, file }) => (channel === directChannelOf(id) && file) || []);

  test('is filtered by cluster, person, runbook, outcome and dates', async () => {
    const done = await (await world.approved('toy orders to=db2')).reaches('succeeded');
    const rejected = await (await world.request('toy orders to=db3')).reaches('awaiting-approval');
    const refused = await (await world.request('remove-replica orders member=db3')).reaches('refused');
    await rejected.press('reject', onCall);
    await rejected.reaches('rejected');
    const found = async (filters) => {
      const listed = await world.ask(`audit ${filters}`);
      return [done, rejected].map(({ id }) => listed.includes(id));
    };
    const day = (days) => DateTime.utc().plus({ days }).toISODate();
    expect(await found(`orders since=${day(-1)} until=${day(1)}`)).toEqual([true, true]);
    expect(await found('person=@on-call')).toEqual([false, true]);
    expect(await found('person=demo approver')).toEqual([true, false]);
    expect(await found('runbook=remove-replica')).toEqual([false, false]);
    expect(await world.ask('audit runbook=remove-replica')).toContain(refused.id);
    expect(await found('outcome=Succeeded')).toEqual([true, false]);
    for (const none of ['cluster=events', `since=${day(2)}`, 'quarter=2020-Q1'])
      expect(await found(none)).toEqual([false, false]);
    expect(await world.ask('audit person=nobody')).toContain('Nobody in the audit trail is called');
    expect(await world.ask('audit since=12/01/2026')).toContain('is not a date');
    expect(await world.ask('audit events', { user: onCall })).toContain('needs the viewer, operator or approver role');
  });

  test('reads a time in the zone of the one who asks, and says so, and what was approved', async () => {
    const run = await (await world.approved('toy orders to=db2')).reaches('succeeded');
    const ago = (minutes) => DateTime.now().setZone(operator.tz).minus({ minutes }).toFormat('HH:mm');
    const listed = await world.ask(`audit since=${ago(10)}`);
    expect(listed).toMatch(/From .*\d\d:\d\d.*Europe\/Berlin/);
    expect(listed).toContain(`orders toy ${run.id} · Demo Approver approved "Go on"`);
    expect(await world.ask(`audit until=${ago(10)}`)).not.toContain(run.id);
  });

  test('is sent as a file to the one who asks, with only their clusters, and its cells stay text', async () => {
    await (await world.request('toy orders reason==HYPERLINK("x")')).reaches('awaiting-approval');
    await world.audit.append({
      key: 'formula',
      at: new Date().toISOString(),
      kind: 'test',
      cluster: 'orders',
      summary: '=1+1',
      data: null,
    });
    expect(await world.ask('audit export', { user: onCall })).toContain('in a direct message');
    const rows = parse(filesFor(onCall)[0].content, { bom: true, columns: true });
    expect(new Set(rows.map(({ cluster }) => cluster))).toEqual(new Set(['orders']));
    expect(rows.at(-1).summary).toBe("'=1+1");
    expect(
      Object.values(rows)
        .flatMap(Object.values)
        .filter((cell) => /^[=+@-]/.test(cell)),
    ).toEqual([]);

    await world.ask('audit export format=jsonl');
    for (const { name, content } of [...filesFor(onCall), ...filesFor(operator)]) {
      writeFileSync(join(world.lab.folder, name), content);
      expect((await world.cli('audit', 'verify', join(world.lab.folder, name))).stdout).toContain(
        'The export is intact',
      );
    }
    expect(await world.ask('audit')).toContain('Demo On-call exported');
    expect(await world.ask('audit export', { user: guest })).toContain('no role');
  });

  test('agrees with the head on a receipt', async () => {
    const run = await (await world.approved('toy orders to=db2')).reaches('succeeded');
    const [, head] = /Audit head (\S+)/.exec(run.text);
    const [{ seq, hash }] = await run.records('finished');
    expect(head).toBe(`${seq}:${hash}`);
    expect(await world.ask('audit verify')).toMatch(/head \d+:[0-9a-f]{64}/);
    expect(await world.ask(`audit verify head=${head}`)).toContain('It agrees with 1 receipt');
    expect(await world.ask(`audit verify head=${seq + 1000}:${hash}`)).toContain('its end was cut off');
  });

  test('records changes to roles, in the config and in a user group, and who used the command line', async () => {
    await world.ask('clusters', { user: onCall });
    await expect.poll(() => world.audit.find({ kinds: ['group'] })).toHaveLength(1);
    world.slack.workspace.groups.set(ON_CALL_GROUP, [onCall.id, guest.id]);
    await world.reconfigure({
      roles: { ...ROLES, operator: [operator.id, onCall.id] },
      clusters: { orders: world.clusters.orders },
    });
    await world.ask('clusters', { user: guest });
    await world.cli('status', 'orders');
    const summaries = async () => (await world.audit.find({ limit: 5 })).map(({ summary }) => summary);
    await expect
      .poll(summaries)
      .toEqual(
        expect.arrayContaining([
          `Policy of orders: changed. operator: now ${onCall.id} and no longer ${approver.id}`,
          'Policy of events: removed',
          `User group ${ON_CALL_GROUP}: changed. members: now ${guest.id}`,
          expect.stringMatching(/^\S+@\S+ ran dbabot status orders$/),
        ]),
      );
    expect((await world.cli('audit', 'events')).stdout).toContain('Policy of events: removed');
  });
});
