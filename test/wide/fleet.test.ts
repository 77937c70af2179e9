import { parse } from 'csv-parse/sync';
import { DateTime } from 'luxon';
import { describe, expect, test } from 'vitest';
import { READINESS_SCHEDULE } from '../../bot/readiness.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { bloat } from '../../infra/lab/mongo-workload.js';
import { CHANNELS, USERS } from '../../infra/lab/slack/workspace.js';
import { mysqlPrograms } from '../support/data.js';
import { fileSizes, reconfigureSet } from '../support/mongo.js';
import { textOf } from '../support/run.js';
import { sharedDefinition } from '../support/schema.js';
import { FENCE, PROMOTION } from '../support/sql-proxy.js';
import { useTeam } from '../support/team.js';

const NAMES = ['a', 'b', 'c', 'd'];
let mongo;
const { world, sets, proxies, primaryOf } = useTeam(
  {
    a: { labels: { env: 'prod', tier: 'one' } },
    b: { labels: { env: 'prod', tier: 'one' }, approvals: 0 },
    c: { labels: { env: 'prod' } },
    d: { labels: { env: 'Prod' } },
  },
  {
    async setUp({ lab, clusters, settings }) {
      settings.programs = await mysqlPrograms();
      mongo = await MongoSet.start(lab);
      clusters.events = { ...mongo.config, labels: { env: 'prod' } };
    },
  },
);

const primaries = async () => (await Promise.all(NAMES.map(primaryOf))).join(' ');
const planned = async (command) => (await world.request(`fleet ${command}`)).reaches('awaiting-approval');

/** A fleet that is held in the write pause of one cluster. */
async function heldAt(name, command, member = 'db1', statement = FENCE) {
  const run = await planned(`switchover ${command} max-pause=60s`);
  const caught = proxies[name][member].catch(statement);
  await run.approve();
  return { run, held: await caught };
}

describe('a fleet', () => {
  test('runs the canary alone and then waves, under one approval and on one card', async () => {
    const cards = world.cards.length;
    const { run, held } = await heldAt('c', 'ENV:prod canary=c wave=2');
    await run.shows(/▶️ Canary: c[\s\S]*c: Fence db1[\s\S]*Wave 1: a, b\n.*Wave 2: d/);
    expect(await primaries()).toBe('db1 db1 db1 db1');
    held.send();
    await run.reaches('succeeded');
    expect(await primaries()).toBe('db2 db2 db2 db2');
    expect(run.text).toContain(`Wave 1: runs ${run.id}-2 to ${run.id}-3 succeeded`);
    expect(world.cards).toHaveLength(cards + 1);

    const order = (await world.audit.find({ kinds: ['requested', 'finished'], limit: 9 })).map(
      ({ kind, cluster }) => `${kind[0]}${cluster}`,
    );
    expect(order.join(' ')).toMatch(/^rc fc r[ab] r[ab] f[ab] f[ab] rd fd fenv:prod$/);
    const rows = parse(run.files[0].content, { bom: true, columns: true });
    expect(rows[3]).toMatchObject({
      wave: 'Wave 2',
      cluster: 'd',
      effects: expect.stringContaining('db2: replica → primary'),
    });
    expect(await world.ask(`show ${run.id}-4`)).toMatch(
      /Approved by @Demo Approver[\s\S]*with the rest of run[\s\S]*SET PERSIST super_read_only/,
    );
    expect(await world.ask('runs')).toContain(`${run.id} Succeeded · fleet switchover env:prod`);
  });

  test('survives its worker, and can be paused and cancelled between waves', async () => {
    const { run, held } = await heldAt('a', 'env:prod', 'db2', PROMOTION);
    await world.ask(`pause ${run.id}`);
    held.send();
    await expect.poll(() => primaryOf('a')).toBe('db2');
    await world.worker.kill();
    await world.startWorker();
    await run.reaches('paused');
    await run.press('cancel', USERS.operator);
    await run.reaches('cancelled');
    expect(await primaries()).toBe('db2 db1 db1 db1');
    expect(await world.audit.find({ run: `${run.id}-1`, kinds: ['requested', 'denied'] })).toHaveLength(1);
  });

  test('with soak= stops when a cluster that is done turns unhealthy', async () => {
    const run = await planned('set-variable tier:one name=wait_timeout value=600 soak=1s');
    await sets.a.member('db2').sql('STOP REPLICA');
    await (await run.approve()).reaches('partial');
    expect(run.text).toContain('a is not healthy after its run');
    const timeouts = ['a', 'b'].map((name) => sets[name].member('db1').value('@@global.wait_timeout'));
    expect(await Promise.all(timeouts)).toEqual([600, 28_800]);
  });

  test('alters a table on every shard, and passes over those that have the change', async () => {
    const index = 'ADD INDEX by_n (n)';
    await sets.b.member('db1').sql(`ALTER TABLE shop.orders ${index}`);
    await sets.b.awaitInStep(sets.b.member('db1'));
    const command = `alter-table env:prod table=shop.orders change="${index}" wave=2`;
    const run = await planned(command);
    expect(run.text).toMatch(/nothing to do on b[\s\S]*\+ +KEY by_n/);
    await (await run.approve()).reaches('succeeded');
    for (const name of NAMES) expect(await sharedDefinition(sets[name], { table: 'shop.orders' })).toContain('by_n');
    await (await world.request(`fleet ${command}`)).reaches('unchanged');
  });

  test("covers its runs' later gates, and says so", async () => {
    await bloat(mongo.client, mongo.members);
    const run = await planned('compact env:prod');
    expect(run.text).toContain('Nobody is asked again at their later gates');
    await (await run.approve()).reaches('succeeded');
    expect((await fileSizes(mongo.members)).map((bytes) => bytes < 10 * 1024 ** 2)).toEqual([true, true, true]);
  });
});

describe('readiness', () => {
  test('names the clusters that could not switch over, and why', async () => {
    await sets.b.member('db2').sql('STOP REPLICA');
    proxies.c.db1.reset({ down: true });
    const primary = (await mongo.primary()).name;
    const priorities = (priority) =>
      Object.fromEntries(mongo.members.filter(({ name }) => name !== primary).map(({ name }) => [name, { priority }]));
    await reconfigureSet(mongo, priorities(0));
    const report = await world.ask('readiness');
    await reconfigureSet(mongo, priorities(1));
    expect(report).toMatch(
      /2 of 5 clusters[\s\S]*🔴 b\n.*Replication has stopped[\s\S]*🔴 c\n.*db1: It does not answer[\s\S]*🔴 events\n.*can take over[\s\S]*Ready.*\na \(db1\), d \(db1\)/,
    );
    expect(report).not.toMatch(/events.*→/);
    expect((await world.cli('readiness', 'tier:one')).exitCode).toBe(1);
    expect((await world.cli('readiness', 'events', '--json')).json()).toMatchObject([
      { primaries: [primary], problems: [] },
    ]);
  });

  test('tells a primary that someone moved from one that a run moved, also when it was moved back', async () => {
    const movesOf = async (name) =>
      (await world.cli('readiness', name, '--json')).json()[0].moves.map(({ from, to }) => `${from}>${to}`);
    const earlier = await movesOf('a');
    await (await world.approved('switchover a')).reaches('succeeded');
    expect(await movesOf('a')).toEqual(earlier);
    await (await world.approved('switchover a')).reaches('succeeded');

    const [one, two] = sets.a.members;
    await one.sql('SET GLOBAL super_read_only = ON');
    await two.sql('STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF');
    await sets.a.attach(one, two);
    for (const _ of ['noticed', 'still shown'])
      expect(await world.ask('readiness a')).toMatch(/outside dbabot\n[\s\S]*a: db1 → db2, noticed/);
    expect(await movesOf('a')).toEqual([...earlier, 'db1>db2'].slice(-3));
  });

  test('is posted on a Temporal Schedule that follows the config', async () => {
    const channel = CHANNELS.changes.id;
    const handle = world.client.schedule.getHandle(READINESS_SCHEDULE);
    const nextTime = async (zone) =>
      DateTime.fromJSDate((await handle.describe()).info.nextActionTimes[0], { zone, locale: 'en-US' }).toFormat(
        'ccc HH:mm',
      );
    await world.reconfigure({ readiness: { schedule: 'Sun 08:15 Asia/Tokyo', channel } });
    expect(await nextTime('Asia/Tokyo')).toBe('Sun 08:15');
    await world.reconfigure({ readiness: { schedule: 'Tue 23:00 UTC', channel } });
    expect(await nextTime('UTC')).toBe('Tue 23:00');

    await handle.trigger();
    await expect
      .poll(() => world.slack.workspace.messages.filter((message) => message.channel === channel).map(textOf))
      .toEqual([expect.stringContaining('5 of 5 clusters could switch over')]);
    await world.reconfigure({});
    await expect(handle.describe()).rejects.toThrow(/not found|already completed/i);
  });
});
