/** The members of these clusters are at a port on which nothing listens, which is trouble enough. */

import { describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../infra/config/load.js';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { CHANNELS, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { Metrics } from '../../infra/monitoring/metrics.js';
import { startMonitoring } from '../../infra/monitoring/server.js';
import { freePort } from '../../infra/servers/supervised.js';
import { readLastLooks } from '../../workflows/watch/schedules.js';
import { useEngine } from '../support/engine.js';
import { textOf } from '../support/run.js';
import { SLOW } from '../support/slow.js';
import { toy, undoable } from '../support/toy.js';

const world = useEngine();
const WATCH = { channel: CHANNELS.changes.id, every: '1s', mention: ['S0000000077'] };
let count = 0;

/** Each test has a cluster of its own, since alerts outlast it. */
async function watching(own = {}, more = {}) {
  const name = `watched${++count}`;
  const cluster = { ...world.clusters.orders, members: { db1: world.clusters.orders.members.db1 }, ...own };
  await world.reconfigure({ clusters: { [name]: cluster }, ...more });
  const { messages } = world.slack.workspace;
  return { name, alerts: () => messages.filter(({ metadata }) => metadata?.event_payload.cluster === name) };
}

async function looksPass(looks = 3) {
  const made = async () => (await world.workflows("WorkflowType = 'watch' AND ExecutionStatus = 'Completed'")).length;
  const before = await made();
  await expect.poll(made).toBeGreaterThanOrEqual(before + looks);
}

const press = (message, label, user = USERS.operator) =>
  world.slack.press(user, message, buttonsOf(message.blocks).find(({ text }) => text.text === label).action_id);

test('trouble is posted once, also if the answer is lost, is a metric, and starts no run', async () => {
  const faults = ['lose-answer'];
  world.slack.fault = (method) => (method === 'chat.postMessage' ? faults.pop() : undefined);
  const [port, cards] = [await freePort(), world.cards.length];
  const { name, alerts } = await watching({}, { watch: WATCH });
  await expect.poll(alerts).toHaveLength(1);
  await looksPass();
  expect(alerts()).toMatchObject([{ channel: WATCH.channel, text: expect.stringContaining('<!subteam^S0000000077>') }]);
  expect(textOf(alerts()[0])).toMatch(new RegExp(`${name}: db1 does not answer\nCannot reach db1`));
  expect([faults, world.cards.length]).toEqual([[], cards]);

  const monitoring = await startMonitoring(
    { host: '127.0.0.1', port },
    {
      ...{ metrics: new Metrics(world.audit), phase: 'ready', probes: {} },
      lastLooks: () => readLastLooks(world.client, loadConfig(world.configFile, []).policies),
    },
  );
  onTestFinished(() => monitoring.stop());
  const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(metrics).toContain(`dbabot_trouble{cluster="${name}",kind="unreachable",member="db1"} 1`);
  expect(metrics).toMatch(/dbabot_watch_last_look_timestamp_seconds{cluster="watched\d+"} \d{10}/);
});

test('a snoozed alert says so, and reminds people when the snooze is over', SLOW, async () => {
  const { name, alerts } = await watching({ watch: WATCH });
  await expect.poll(alerts).toHaveLength(1);
  const [alert] = alerts();
  expect(await world.replyTo(press(alert, 'Snooze 1 h', USERS.guest))).toContain('operator or approver role');
  expect(await world.replyTo(press(alert, 'Snooze 1 h'))).toContain(`snoozed unreachable/db1 on ${name} for 1 h`);
  await expect.poll(() => textOf(alert)).toContain('snoozed by @Demo Operator');
  await world.ask(`snooze ${name} trouble=unreachable/db1 for=0s`);
  const replies = () => world.slack.workspace.messages.filter(({ threadTs }) => threadTs === alert.ts);
  await expect
    .poll(replies)
    .toMatchObject([{ broadcast: true, text: expect.stringMatching(/S0000000077.*Still, after its snooze/) }]);
  expect(await world.ask(`snooze ${name} trouble=lag/db1`)).toContain('There is no alert named');
});

test('it is quiet about what a step is causing, and only while that is at work', SLOW, async () => {
  const { name } = await watching({ watch: WATCH });
  const sightings = async () =>
    (await readLastLooks(world.client, loadConfig(world.configFile, []).policies))[0]?.sightings;
  toy.plan.steps = [undoable('work', { members: ['db1'] })];
  for (const [runbook, expected] of [
    ['chore', []],
    ['toy', [{ kind: 'unreachable' }]],
  ]) {
    const working = toy.hold(`${name}: work`);
    const run = await world.approved(`${runbook} ${name}`);
    const { release } = await working;
    await looksPass(2);
    await expect.poll(sightings).toMatchObject(expected);
    release();
    await run.reaches('succeeded');
    await expect.poll(sightings).toMatchObject([{ kind: 'unreachable' }]);
  }
});

describe('someone is always mentioned', () => {
  const approver = `<@${USERS.approver.id}>`;
  const onlyPeople = { roles: { ...ROLES, approver: [USERS.approver.id] } };

  test('for a scheduled backup that fails, and one that is overdue, without a watch too', async () => {
    const backups = { folder: world.lab.subfolder('backups'), schedule: 'daily 02:00 UTC', channel: CHANNELS.dba.id };
    const { name, alerts } = await watching({}, { backups, ...onlyPeople });
    const trigger = (id) =>
      expect
        .poll(() =>
          world.client.schedule
            .getHandle(id)
            .trigger('SKIP')
            .then(
              () => true,
              () => false,
            ),
        )
        .toBe(true);
    const run = await (await world.cardAfter(() => trigger(`dbabot-routine/${name}/backup/1`).then(() => {}))).reaches(
      'refused',
    );
    await expect
      .poll(() => world.slack.workspace.messages.find(({ threadTs }) => threadTs === run.card.ts)?.text)
      .toContain(approver);

    await expect.poll(() => trigger('dbabot-watch/900s/1').then(alerts), { interval: 500 }).toHaveLength(1);
    expect(alerts()[0].text).toMatch(new RegExp(`${approver}.*The backup of ${name} is overdue`));
    expect(textOf(alerts()[0])).toContain('[ Back up now ]');
  });

  test('for a run that needs attention, where nobody approves', async () => {
    await world.reconfigure({ approvals: 0, roles: { operator: [USERS.operator.id, USERS.onCall.id] } });
    toy.fail('route');
    const run = await (await world.request('toy orders')).reaches('needs-attention');
    await expect.poll(() => run.thread).toMatch(new RegExp(`@${USERS.onCall.realName} Needs attention`));
  });
});
