import { expect, onTestFinished, test } from 'vitest';
import { DYNAMIC } from '../../../runbooks/mysql/lib/variables.js';
import { useDirect } from '../../support/direct.js';
import { settingOf, settingOnAll } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const MB = 1024 ** 2;
const world = useDirect({ proxied: true });

test('goes replicas first, persists and reads back, and then has nothing to do', async () => {
  const run = await (await world.approved('set-variable orders name=TMP-table-size value=64 MB')).reaches('succeeded');
  const value = String(64 * MB);
  expect(await run.statements()).toEqual(
    ['db2', 'db3', 'db1'].flatMap((name) =>
      ['GLOBAL', 'PERSIST_ONLY'].map((scope) => `${name}: SET ${scope} \`tmp_table_size\` = ${value}`),
    ),
  );
  expect(await settingOnAll(world.set, 'tmp_table_size')).toEqual(Array(3).fill([value, value]));
  expect(run.text).toContain(`Read back from db1: tmp_table_size = ${value}`);
  await (await world.request(`set-variable orders name=tmp_table_size value=${value}`)).reaches('unchanged');
});

test('undoes every member, as it was persisted, when the server takes another value than was given', async () => {
  await world.db('db2').sql('SET PERSIST_ONLY wait_timeout = 999');
  const run = await world.planned('set-variable orders name=wait_timeout value=600');
  const caught = world.proxies.db1.catch(/SET GLOBAL `wait_timeout`/);
  await run.approve();
  (await caught).send((sql) => sql.replace('600', '601'));
  await run.reaches('rolled-back');
  expect(run.text).toContain('db1 has wait_timeout = 601, not 600');
  expect(await settingOnAll(world.set, 'wait_timeout')).toEqual([
    ['28800', null],
    ['28800', '999'],
    ['28800', null],
  ]);
});

test('flags lower durability, and is stale once someone else has changed the value', async () => {
  const run = await world.planned('set-variable orders name=sync_binlog value=0');
  expect(run.text).toMatch(/Risk: This lowers durability[\s\S]*Commits can be lost in a crash/);
  onTestFinished(() => world.db('db3').sql('SET GLOBAL sync_binlog = 1'));
  await world.db('db3').sql('SET GLOBAL sync_binlog = 5');
  await (await run.approve()).reaches('stale');
});

test('refuses what does not go with the rest of the server', async () => {
  expect(await world.refused('set-variable orders name=innodb_io_capacity value=900000')).toContain(
    'Set the other one first',
  );
  expect(await world.refused('set-variable orders name=max_connections value=100000')).toContain('open-files limit');
});

test(
  'warns that a restart may clamp an I/O capacity, and mends for good one that the checkup finds clamped',
  SLOW,
  async () => {
    const member = world.db('db3');
    const restart = () => member.stop().then(() => member.launch());
    onTestFinished(() => member.sql('SET GLOBAL innodb_io_capacity = 10000, innodb_io_capacity_max = 20000'));
    const set = async (name, value) => {
      const run = await world.planned(`set-variable orders member=db3 name=${name} value=${value}`);
      const warned = run.text.includes('a restart may clamp one');
      await (await run.approve()).reaches('succeeded');
      return warned;
    };
    const findings = async () =>
      (await world.inquire({ kind: 'checkup', cluster: 'orders' })).findings.filter(
        ({ rule }) => rule === 'io-capacity',
      );
    expect(await set('innodb_io_capacity_max', 50_000)).toBe(false);
    expect(await set('innodb_io_capacity', 40_000)).toBe(false);
    expect(await set('innodb_io_capacity_max', 60_000)).toBe(true);
    expect(await findings()).toEqual([]);

    await restart();
    const [{ subject, evidence, fix }] = await findings();
    expect([subject, evidence]).toEqual(['db3', 'innodb_io_capacity is 20000, but 40000 is persisted.']);
    expect(await set(fix.params.name, fix.params.value)).toBe(false);
    await restart();
    expect(await member.value("CONCAT(@@innodb_io_capacity, ' ', @@innodb_io_capacity_max)")).toBe('40000 60000');
  },
);

test('can set and persist every variable of its allow-list', async () => {
  for (const [name, { parse }] of Object.entries(DYNAMIC)) {
    const [now] = await settingOf(world.db('db3'), name);
    const value = name === 'long_query_time' ? '0.25' : (parse(now) ?? '400');
    await (await world.approved(`set-variable orders name=${name} value=${value} member=db3`)).reaches('succeeded');
    expect(await settingOf(world.db('db3'), name)).toEqual([parse(value), parse(value)]);
  }
});

test("a cluster's variables widen the allow-list, and their values are spelt as the server spells them", async () => {
  const wanted = {
    general_log: ['on', 'ON'],
    max_allowed_packet: ['128M', '134217728'],
    log_timestamps: ['system', 'SYSTEM'],
    innodb_max_dirty_pages_pct_lwm: ['12.5', '12.500000'],
  };
  expect(await world.ask('set-variable orders name=general_log value=on')).toContain(
    "A cluster's variables: in dbabot's config",
  );
  const variables = [...Object.keys(wanted), 'innodb_page_size'];
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, variables } } });
  for (const [name, [typed, shown]] of Object.entries(wanted)) {
    await (await world.approved(`set-variable orders name=${name} value=${typed} member=db2`)).reaches('succeeded');
    expect(await settingOf(world.db('db2'), name)).toEqual([shown, shown]);
  }
  expect(
    (await (await world.approved('set-variable orders name=innodb_page_size value=4096')).reaches('rolled-back')).text,
  ).toContain('read only variable');
  await expect(
    world.reconfigure({ clusters: { orders: { ...world.clusters.orders, variables: ['super-read-only'] } } }),
  ).rejects.toThrow('not about roles');
});
