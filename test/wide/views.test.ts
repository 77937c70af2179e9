/** The form, the App Home and the audit commands, through Slack's wire protocol. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { inputsOf, optionsOf } from '../../infra/lab/slack/views.js';
import { directChannelOf, ON_CALL_GROUP, ROLES } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/lab/supervised.js';
import { describeParameters, runbooks } from '../../runbooks/registry.js';
import { expectPrimary } from '../support/mysql.js';
import { textOf, USERS, useWorld } from '../support/world.js';

const { operator, approver, onCall, guest } = USERS;

/** A port on which nothing listens, for clusters that only have to be in the config. */
let deadPort;
const absent = (index, more) => ({
  engine: 'mysql',
  members: { db1: `127.0.0.${index}:${deadPort}` },
  user: 'a',
  password: 'b',
  ...more,
});

const world = useWorld({
  async setUp({ clusters }) {
    deadPort = await freePort();
    clusters.events = absent(1, { engine: 'mongodb', roles: { approver: [operator.id] } });
  },
});

const views = () => world.slack.views;
const fieldsOf = (user = operator) => inputsOf(views().modalOf(user).view);

async function openForm(runbook, cluster, user = operator) {
  await world.ask('', { user });
  await views().fill(user, 'Runbook', [runbook]);
  await expect.poll(() => world.formText(user)).toMatch(/Cluster|operator of no/);
  if (!cluster) return;
  await views().fill(user, 'Cluster', [cluster]);
  await expect.poll(() => world.formText(user)).toContain('Reason');
}

describe('the form', () => {
  test('asks for a run with the values that were chosen', async () => {
    await openForm('switchover', 'orders');
    expect(world.formText()).toContain('Runbook Cluster To? Max-pause? Without? Reason? At?');
    await views().fill(operator, 'To', ['db3']);
    await views().fill(operator, 'Max-pause', ['5']);
    await views().fill(operator, 'Reason', ['<!channel> & co']);
    await views().submit(operator);
    expect(views().modalOf(operator).errors).toEqual({
      'max-pause switchover orders': expect.stringContaining('expected a duration'),
    });

    await views().fill(operator, 'Max-pause', [' 8 s ']);
    const run = await world.cardAfter(() => views().submit(operator));
    await expect.poll(() => world.formText()).toContain('card is in #dba');
    await (await run.approve()).reaches('succeeded');
    expect(run.text).toMatch(/Reason: <!channel> & co[\s\S]*switchover orders to=db3 max-pause=8 s/);
    await expectPrimary(world.set, 'db3');
  });

  test.each(runbooks)('has a field for each parameter of $name', async ({ name, engine, params }) => {
    await openForm(name, engine === 'mongodb' ? 'events' : 'orders');
    const fields = fieldsOf()
      .slice(2)
      .map(({ label, optional }) => [label.text.toLowerCase(), !optional]);
    expect(fields.filter(([label]) => !['reason', 'at'].includes(label))).toEqual(
      describeParameters(params).map((it) => [it.name, it.required]),
    );
  });

  test('keeps what was filled in when the request is refused, and schedules in the own zone', async () => {
    await openForm('switchover', 'orders');
    const time = DateTime.now().plus({ days: 1 }).startOf('minute').setZone(operator.tz);
    await views().fill(operator, 'Without', ['db2', 'db3']);
    await views().fill(operator, 'At', [String(time.minus({ days: 2 }).toSeconds())]);
    await views().submit(operator);
    await expect.poll(() => world.formText()).toContain('has passed');
    views().close(operator, { back: true });
    await views().fill(operator, 'Without', []);
    await views().fill(operator, 'At', [String(time.toSeconds())]);
    const run = await (await world.cardAfter(() => views().submit(operator))).reaches('awaiting-approval');
    expect(run.text).toContain(`at ${time.toFormat('HH:mm')} in Europe/Berlin`);
  });

  test('offers only the clusters that the person may operate, and drops nothing that was drawn for another runbook', async () => {
    await openForm('switchover', undefined, guest);
    expect(world.formText(guest)).toContain('You are an operator of no mysql cluster');
    await views().submit(guest);
    expect(world.formText(guest)).toContain('Choose a runbook and a cluster');

    await openForm('switchover', 'orders');
    world.slack.fault = (method) => (method === 'views.update' ? 'rate-limit' : undefined);
    await views().fill(operator, 'Runbook', ['failover']);
    await views().submit(operator);
    expect(world.formText()).toContain('wait for their fields');
  });

  test('and the App Home cope with 200 clusters, over signed HTTP too', async () => {
    const port = await freePort();
    const many = Array.from({ length: 200 }, (_, index) => [`cluster-${index}`, absent(index + 2)]);
    await world.reconfigure({
      clusters: { ...world.clusters, ...Object.fromEntries(many) },
      slack: { mode: 'http', port, appToken: undefined },
    });
    world.slack.requestUrl = `http://127.0.0.1:${port}/slack/events`;
    await openForm('switchover', 'orders');
    expect(optionsOf(fieldsOf()[1])).toHaveLength(201);
    await (await world.cardAfter(() => views().submit(operator))).reaches('awaiting-approval');
    expect(await world.home(approver)).toMatch(/🔴 cluster-0[\s\S]*And 176 more[\s\S]*🟢 orders \(db1\)/);
    expect(await world.ask('readiness')).toContain('1 of 202 clusters');
  });
});

test("the App Home shows each person what awaits them, the other runs, and their clusters' health", async () => {
  const run = await (await world.request('switchover orders')).reaches('awaiting-approval');
  await world.ask('freeze events reason=audit');
  const listed = `✋ ${run.id} awaiting-approval · switchover orders .* Open the card`;
  expect(await world.home(onCall)).toMatch(
    new RegExp(`decision\\s+${listed}\\s+Other open runs\\s+There are none.\\s+Cluster health\\s+🟢 orders \\(db1\\)`),
  );
  expect(await world.home(operator)).toMatch(
    new RegExp(`No run is.\\s+Other open runs\\s+${listed}[\\s\\S]*froze events: audit\\s+🔴 events`),
  );
  expect(await world.home(guest)).toMatch(/^You have no role/);

  await run.press('reject');
  await run.reaches('rejected');
  await expect
    .poll(async () => {
      await views().pressOnHome(onCall, 'refresh');
      return textOf(views().homeOf(onCall));
    })
    .not.toContain(run.id);
});

describe('the audit trail', () => {
  const filesFor = ({ id }) =>
    world.slack.workspace.messages.flatMap(({ channel, file }) => (channel === directChannelOf(id) && file) || []);

  test('is filtered by cluster, person, runbook, outcome and dates', async () => {
    const done = await (await world.approved('switchover orders to=db2')).reaches('succeeded');
    const rejected = await (await world.request('remove-replica orders member=db3')).reaches('awaiting-approval');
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
    expect(await found('runbook=remove-replica')).toEqual([false, true]);
    expect(await found('outcome=Succeeded')).toEqual([true, false]);
    for (const none of ['cluster=events', `since=${day(2)}`, 'quarter=2020-Q1'])
      expect(await found(none)).toEqual([false, false]);
    expect(await world.ask('audit person=nobody')).toContain('Nobody in the audit trail is called');
    expect(await world.ask('audit since=12/01/2026')).toContain('is not a date');
    expect(await world.ask('audit events', { user: onCall })).toContain('needs the viewer, operator or approver role');
  });

  test('is sent as a file to the one who asks, with only their clusters, and its cells stay text', async () => {
    await (await world.request('switchover orders reason==HYPERLINK("x")')).reaches('awaiting-approval');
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
    const run = await (await world.approved('switchover orders to=db2')).reaches('succeeded');
    const [, head] = /Audit head (\S+)/.exec(run.text);
    const [{ seq, hash }] = await run.records('finished');
    expect(head).toBe(`${seq}:${hash}`);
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
