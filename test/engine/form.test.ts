import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { describeParameters } from '../../runbooks/kit/parameters.js';
import { labelOf } from '../../runbooks/labels.js';
import { builtInRunbooks } from '../../runbooks/registry.js';
import { useEngine } from '../support/engine.js';
import { fieldsOf, openForm } from '../support/form.js';

const { operator, guest } = USERS;
const world = useEngine({ orders: {}, events: { engine: 'mongodb', roles: { approver: [operator.id] } } });

const views = () => world.slack.views;

describe('the form', () => {
  test('asks for a run with the values that were chosen', async () => {
    await openForm(world, 'toy', 'orders');
    expect(world.formText()).toContain('Runbook Cluster New primary? Longest write pause? Reason? Start at?');
    await views().fill(operator, 'New primary', ['db3']);
    await views().fill(operator, 'Longest write pause', ['5']);
    await views().fill(operator, 'Reason', ['<!channel> & co']);
    await views().submit(operator);
    expect(views().modalOf(operator).errors).toEqual({
      'max-pause toy orders': expect.stringContaining('Expected a duration'),
    });

    await views().fill(operator, 'Longest write pause', [' 8 s ']);
    const run = await world.cardAfter(() => views().submit(operator));
    await expect.poll(() => world.formText()).toContain('card is in #dba');
    await (await run.approve()).reaches('succeeded');
    expect(run.text).toMatch(/Reason: <!channel> & co[\s\S]*toy orders to=db3 max-pause=8 s/);
  });

  test.each(builtInRunbooks)('has a field for each parameter of $name', async ({ name, engine, params }) => {
    await openForm(world, name, engine === 'mongodb' ? 'events' : 'orders');
    const fields = fieldsOf(world)
      .slice(2)
      .map(({ label, optional }) => [label.text, !optional]);
    expect(fields.filter(([label]) => !['Reason', 'Start at'].includes(label))).toEqual(
      describeParameters(params)
        .filter(({ proxies }) => proxies !== 'only')
        .map((it) => [labelOf(it.name, true), it.required]),
    );
  });

  test.each([
    [{ Database: 'shop' }, 'skip', 'until='],
    [{ Database: 'shop', 'Up to the time': 'teatime' }, 'until', 'time'],
    [{ Database: 'shop', 'Up to the time': '1h ago', 'New name': 'x'.repeat(70) }, 'as', 'name'],
  ])('says what is wrong with %j at the field for %s', async (values, field, words) => {
    await openForm(world, 'recover-database', 'orders');
    for (const [label, value] of Object.entries(values)) await views().fill(operator, label, [value]);
    await views().submit(operator);
    expect(views().modalOf(operator).errors).toEqual({
      [`${field} recover-database orders`]: expect.stringContaining(words),
    });
  });

  test('says in a menu how each member is', async () => {
    await openForm(world, 'switchover', 'orders');
    expect(fieldsOf(world)[2].element.options[0]).toMatchObject({
      value: 'db1',
      text: { text: 'db1 (does not answer)' },
    });
  });

  test('offers proxies to leave out where the cluster has some', async () => {
    const proxysql = { admins: ['127.0.0.1:2'], user: 'dbabot', password: 'x', tls: 'off', writers: 10, readers: 20 };
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, proxysql } } });
    await openForm(world, 'pin-writer', 'orders');
    await views().fill(operator, 'Leave out', ['proxy1']);
    const run = await (await world.cardAfter(() => views().submit(operator))).reaches('refused');
    expect(run.text).toContain('pin-writer orders without=proxy1');
  });

  test('says at its field that a time has passed, and schedules in the own zone', async () => {
    await openForm(world, 'switchover', 'orders');
    const time = DateTime.now().plus({ days: 1 }).startOf('minute').setZone(operator.tz);
    await views().fill(operator, 'Leave out', ['db2', 'db3']);
    await views().fill(operator, 'Start at', [String(time.minus({ days: 2 }).toSeconds())]);
    await views().submit(operator);
    expect(views().modalOf(operator).errors).toEqual({ 'at switchover orders': expect.stringContaining('has passed') });
    await views().fill(operator, 'Leave out', []);
    await views().fill(operator, 'Start at', [String(time.toSeconds())]);
    const run = await (await world.cardAfter(() => views().submit(operator))).reaches('refused');
    const [{ data }] = await run.records('requested');
    expect(data.request).toMatchObject({ params: {}, start: { zone: 'Europe/Berlin' } });
    expect(Date.parse(data.request.start.at)).toBe(time.toMillis());
  });

  test('offers only the clusters that the person may operate, and drops nothing that was drawn for another runbook', async () => {
    await openForm(world, 'failover', undefined, guest);
    expect(world.formText(guest)).toContain('You are an operator of no mysql cluster');
    await views().submit(guest);
    expect(world.formText(guest)).toContain('Choose a runbook and a cluster');

    await openForm(world, 'switchover', 'orders');
    world.slack.fault = (method) => (method === 'views.update' ? 'rate-limit' : undefined);
    await views().fill(operator, 'Runbook', ['failover']);
    await views().submit(operator);
    expect(world.formText()).toContain('wait for their fields');
  });
});
