import { describe, expect, test } from 'vitest';
import { deliverOverHttp } from '../../infra/lab/slack/delivery.js';
import { CHANNELS, ON_CALL_GROUP, USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';
import { textOf } from '../support/run.js';

const world = useEngine({ orders: {}, events: { engine: 'mongodb' } });

test('help lists the commands, and a runbook its parameters, to anyone', async () => {
  const user = USERS.guest;
  expect(await world.ask('', { user })).toMatch(/switchover[\s\S]*clusters[\s\S]*audit/);
  expect(await world.ask('help switchover', { user })).toMatch(
    /to=.*\nmax-pause=.*Default: 5s[\s\S]*without=[\s\S]*reason=/,
  );
});

test.each([
  ['swichover orders', 'Did you mean switchover?'],
  ['switchover ordres', 'Did you mean orders?'],
  ['switchover', 'Name a cluster'],
  ['switchover orders to=db22', 'Did you mean db2?'],
  ['switchover orders to=127.0.0.1:3306', 'no member of orders named'],
  ['switchover orders too=db2', 'Did you mean to?'],
  ['switchover orders db2', 'Did you mean to=db2?'],
  ['switchover orders to=db2 to=db3', 'to= is given twice'],
  ['switchover orders max-pause=5', 'max-pause=5: expected a duration'],
  ['switchover orders max-pause=8 GB', 'max-pause=8 GB: expected a duration'],
  ['switchover orders reason=“half a quote', 'is never closed'],
  ['xyzzy orders', 'There is no runbook or command "xyzzy". Choose from'],
  ['freeze orders --dry-run', 'freeze has no dry run'],
  ['rebuild-replica orders db3 from db1', 'is not name=value. Give each value with its name.'],
  ['rebuild-replica orders db3', 'Give each value with its name.'],
  ['rebuild-replica orders member=db33', '"db33". Choose from db1, db2 and db3.'],
  ['failover orders db1', 'Give each value with its name.'],
  ['switchover orders to=db9', 'Choose from db1, db2 and db3.'],
  ['switchover orders to db2', 'Did you mean to=db2?'],
  ['status orders now', '"now" does not belong'],
  ['show nothing', 'There is no run "nothing"'],
  ['constructor', 'There is no runbook or command'],
])('/dba %s gets a private reply with the cause and the usage', async (command, cause) => {
  const earlier = world.cards.length;
  const reply = await world.ask(command);
  expect(reply).toContain(cause);
  expect(reply).toContain('Usage: /dba');
  expect(world.cards).toHaveLength(earlier);
});

test.each([
  'SwitchOver Orders TO=DB3',
  'switchover orders --to db3',
  'orders switchover to=db3',
  'switchover orders —to=db3',
  'switchover orders to=“db3” max_pause = 2 s',
])('/dba %s is understood', async (command) => {
  const run = await (await world.request(command)).reaches('refused');
  expect(run.text).toContain('Make db3 the primary of orders');
});

test.each([
  ['processlist orders', /Sessions|Cannot reach/],
  ['lag orders', /db1 \(unknown\)/],
  ['orders', /db1 \(unknown\)/],
  ['promote orders', /\/dba switchover orders.*\n\/dba failover orders[\s\S]*Nothing was started/],
  ['reclone orders', /has:\n\/dba rebuild-replica orders member=db3.*\nNothing/],
  ['reclone events', /has:\n\/dba resync events member=db3.*\nNothing/],
  ['pitr', /\/dba recover-database orders db=/],
  ['approve', /Approve is a button on the run's card/],
  ['--help', /switchover[\s\S]*clusters[\s\S]*audit/],
  ['switchover orders to=db2 -h', /Parameters\nto=/],
  ['audit --help', /\/dba audit \[/],
  ['help compact', /Example\n\/dba compact events/],
  ['toy orders --dry-run to=db2', /This is only a plan/],
  ['break-glass toy orders —dry-run', /This is only a plan/],
])('/dba %s leads to the right place, and starts nothing', async (command, answer) => {
  const earlier = world.cards.length;
  expect(await world.ask(command)).toMatch(answer);
  expect(world.cards).toHaveLength(earlier);
});

test('approve with a run brings its button, and approves nothing', async () => {
  const run = await world.planned('toy orders');
  expect(await world.ask(`approve ${run.id}`, { user: USERS.approver })).toMatch(/Here it is[\s\S]*\[ Approve \]/);
  expect(await run.records('decision')).toEqual([]);
});

test('a reason stays text', async () => {
  const run = await world.request('switchover orders reason=“<!channel> & *all* of you”');
  const sent = JSON.stringify(run.card);
  expect(sent).toContain('&lt;!channel&gt; &amp; `*all*` of you');
  expect(sent).not.toContain('<!channel>');
  await expect.poll(() => world.ask('audit orders')).toContain('<!channel> & *all* of you');
});

test('people without the role are refused, and that is recorded with their name', async () => {
  const reading = ['status orders', 'checkup orders', 'find-transactions orders', 'plan switchover orders'];
  for (const command of ['switchover orders', ...reading, 'clusters', 'runs', 'audit']) {
    expect(await world.ask(command, { user: USERS.guest })).toMatch(/⛔.*role/);
  }
  expect(await world.ask('switchover orders', { user: USERS.onCall })).toContain('needs the operator role');
  expect(await world.ask('status orders', { user: USERS.onCall })).toContain('db1 (unknown)');
  const denials = await world.audit.find({ kinds: ['denied'] });
  expect(denials.filter(({ actor }) => actor.id === USERS.guest.id && actor.name === 'Demo Guest')).toHaveLength(8);
});

test("a cluster's own roles replace the general ones, and a group that Slack will not list grants nothing", async () => {
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, roles: { operator: [ON_CALL_GROUP] } } } });
  world.slack.fault = (method) => (method.startsWith('usergroups.') ? 'rate-limit' : undefined);
  expect(await world.ask('switchover orders', { user: USERS.onCall })).toContain('Slack would not list the members');
  world.slack.fault = () => undefined;
  expect(await world.ask('switchover orders')).toContain('needs the operator role');
  await (await world.request('toy orders', { user: USERS.onCall })).reaches('awaiting-approval');
});

describe('where the bot cannot post', () => {
  const places = [CHANNELS.direct.id, CHANNELS.random.id];

  test('the reply says how to fix it, and no run stays open', async () => {
    for (const channel of places) {
      expect(await world.ask('toy orders', { channel })).toMatch(/\/invite @dbabot.*slack\.channel/);
    }
    await expect.poll(() => world.workflows("WorkflowType = 'run' AND ExecutionStatus = 'Running'")).toEqual([]);
  });

  test('the card goes to the configured channel', async () => {
    await world.reconfigure({ slack: { channel: CHANNELS.dba.id } });
    for (const [index, channel] of places.entries()) {
      expect(await world.ask(`toy orders to=db${index + 2}`, { channel })).toContain('is in #dba');
      expect(world.cards.at(-1).channel).toBe(CHANNELS.dba.id);
      expect(textOf(world.cards.at(-1))).toContain(`to=db${index + 2}`);
    }
  });
});

test('a request with a wrong or old signature is turned away', async () => {
  const url = world.slack.requestUrl;
  const envelope = { type: 'slash_commands', payload: { command: '/dba', text: 'help', user_id: USERS.operator.id } };
  await expect(deliverOverHttp(url, 'another secret', envelope)).rejects.toThrow('401');
  await expect(
    deliverOverHttp(url, world.slack.credentials.signingSecret, envelope, Date.now() - 600_000),
  ).rejects.toThrow('401');
});
