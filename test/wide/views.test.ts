import { expect, test } from 'vitest';
import { optionsOf } from '../../infra/lab/slack/views.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { freePort } from '../../infra/servers/supervised.js';
import { fieldsOf, openForm } from '../support/form.js';
import { textOf } from '../support/run.js';
import { useWorld } from '../support/world.js';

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

test('the form and the App Home cope with 200 clusters, over signed HTTP too', async () => {
  const port = await freePort();
  const many = Array.from({ length: 200 }, (_, index) => [`cluster-${index}`, absent(index + 2)]);
  await world.reconfigure({
    clusters: { ...world.clusters, ...Object.fromEntries(many) },
    slack: { mode: 'http', port, appToken: undefined },
  });
  world.slack.requestUrl = `http://127.0.0.1:${port}/slack/events`;
  await openForm(world, 'switchover', 'orders');
  expect(optionsOf(fieldsOf(world)[1])).toHaveLength(202);
  await (await world.cardAfter(() => views().submit(operator))).reaches('awaiting-approval');
  expect(await world.home(approver)).toMatch(/🔴 cluster-0[\s\S]*And 176 more[\s\S]*🟢 orders \(db1\)/);
  expect(await world.ask('readiness')).toContain('1 of 202 clusters');
});

test("the App Home shows each person what awaits them, the other runs, and their clusters' health", async () => {
  const run = await (await world.request('switchover orders')).reaches('awaiting-approval');
  await world.ask('freeze events reason=audit');
  const listed = `✋ ${run.id} Awaiting approval · switchover orders .* Open the card`;
  expect(await world.home(onCall)).toMatch(
    new RegExp(
      `decision\\s+${listed}\\s+Other open runs\\s+No other run is open.\\s+Cluster health\\s+🟢 orders \\(db1\\)`,
    ),
  );
  expect(await world.home(operator)).toMatch(
    new RegExp(
      `Nothing awaits your decision.\\s+Other open runs\\s+${listed}[\\s\\S]*froze events: audit\\s+🔴 events`,
    ),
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
