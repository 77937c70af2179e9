/** set-variable, tune-flushing, resize-cache and rolling-restart on real servers. */
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { readRedo } from '../../adapters/mysql/redo.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MongoWriter } from '../../infra/lab/mongo-workload.js';
import { TOO_HIGH } from '../../runbooks/mysql/tune-flushing/judge.js';
import { sample } from '../../runbooks/mysql/tune-flushing/sampling.js';
import { DYNAMIC } from '../../runbooks/mysql/variables.js';
import { isFinal } from '../../workflows/contract.js';
import { ScriptedHooks } from '../support/hooks.js';
import { failCommand, primaryName, resetMongoSet, TEST_COMMANDS } from '../support/mongo.js';
import { enableSemiSync, expectPrimary, statusOf, stopAcknowledging } from '../support/mysql.js';
import { fillSysbench } from '../support/sysbench.js';
import { expectNoLoss, USERS, useWorld } from '../support/world.js';

const MB = 1024 ** 2;
let mongo;
let hooks;
const world = useWorld({
  proxied: true,
  async setUp({ lab, clusters }) {
    mongo = await MongoSet.start(lab, {
      args: [...TEST_COMMANDS, '--setParameter=shutdownTimeoutMillisForSignaledShutdown=100'],
    });
    hooks = new ScriptedHooks(lab, 'drain', 'restore', 'stop', 'start');
    clusters.events = { ...mongo.config, hooks: hooks.config };
  },
});

const planned = async (command) => (await world.request(command)).reaches('awaiting-approval');
const refused = async (command) => (await (await world.request(command)).reaches('refused')).text;

/** The value now, and the persisted one. */
async function settingOf(name, variable) {
  const [[now], [persisted]] = await Promise.all(
    ['global', 'persisted'].map((table) =>
      world
        .db(name)
        .sql(`SELECT variable_value AS value FROM performance_schema.${table}_variables WHERE variable_name = ?`, [
          variable,
        ]),
    ),
  );
  return [now.value, persisted?.value ?? null];
}

const onAll = (variable) => Promise.all(world.set.members.map(({ name }) => settingOf(name, variable)));

describe('set-variable', () => {
  test('goes replicas first, persists and reads back, and then has nothing to do', async () => {
    const run = await (await world.approved('set-variable orders name=TMP-table-size value=64 MB')).reaches(
      'succeeded',
    );
    const value = String(64 * MB);
    expect(await run.statements()).toEqual(
      ['db2', 'db3', 'db1'].flatMap((name) =>
        ['GLOBAL', 'PERSIST_ONLY'].map((scope) => `${name}: SET ${scope} \`tmp_table_size\` = ${value}`),
      ),
    );
    expect(await onAll('tmp_table_size')).toEqual(Array(3).fill([value, value]));
    expect(run.text).toContain(`Read back from db1: tmp_table_size = ${value}`);
    await (await world.request(`set-variable orders name=tmp_table_size value=${value}`)).reaches('unchanged');
  });

  test('undoes every member, as it was persisted, when the server takes another value than was given', async () => {
    await world.db('db2').sql('SET PERSIST_ONLY wait_timeout = 999');
    const run = await planned('set-variable orders name=wait_timeout value=600');
    const caught = world.proxies.db1.catch(/SET GLOBAL `wait_timeout`/);
    await run.approve();
    (await caught).send((sql) => sql.replace('600', '601'));
    await run.reaches('rolled-back');
    expect(run.text).toContain('db1 has wait_timeout = 601, not 600');
    expect(await onAll('wait_timeout')).toEqual([
      ['28800', null],
      ['28800', '999'],
      ['28800', null],
    ]);
  });

  test('flags lower durability, and is stale once someone else has changed the value', async () => {
    const run = await planned('set-variable orders name=sync_binlog value=0');
    expect(run.text).toMatch(/Risk: This lowers durability[\s\S]*Commits stay durable/);
    onTestFinished(() => world.db('db3').sql('SET GLOBAL sync_binlog = 1'));
    await world.db('db3').sql('SET GLOBAL sync_binlog = 5');
    await (await run.approve()).reaches('stale');
  });

  test('refuses what does not go with the rest of the server', async () => {
    expect(await refused('set-variable orders name=innodb_io_capacity value=900000')).toContain(
      'Set the other one first',
    );
    expect(await refused('set-variable orders name=max_connections value=100000')).toContain('open-files limit');
  });

  test('warns that a restart may clamp an I/O capacity, and mends for good one that the checkup finds clamped', async () => {
    const member = world.db('db3');
    const restart = () => member.stop().then(() => member.launch());
    onTestFinished(() => member.sql('SET GLOBAL innodb_io_capacity = 10000, innodb_io_capacity_max = 20000'));
    const set = async (name, value) => {
      const run = await planned(`set-variable orders member=db3 name=${name} value=${value}`);
      const warned = run.text.includes('a restart may clamp one');
      await (await run.approve()).reaches('succeeded');
      return warned;
    };
    const findings = async () =>
      (await world.cli('checkup', 'orders', '--json')).json().findings.filter(({ rule }) => rule === 'io-capacity');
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
  });

  test('can set and persist every variable of its allow-list', async () => {
    for (const [name, { parse }] of Object.entries(DYNAMIC)) {
      const [now] = await settingOf('db3', name);
      const value = name === 'long_query_time' ? '0.25' : (parse(now) ?? '400');
      await (await world.approved(`set-variable orders name=${name} value=${value} member=db3`)).reaches('succeeded');
      expect(await settingOf('db3', name)).toEqual([parse(value), parse(value)]);
    }
  });
});

describe('tune-flushing', () => {
  const knobs = () =>
    Promise.all(
      ['innodb_io_capacity', 'innodb_io_capacity_max', 'innodb_redo_log_capacity'].map((name) =>
        settingOf('db1', name),
      ),
    );
  const reader = () => ({ query: (sql, values) => world.db('db1').sql(sql, values) });

  async function underWrites({ redo, io, ioMax, rate }) {
    const primary = world.db('db1');
    const sysbench = await fillSysbench(world.set);
    // The replicas would take the cores that the primary needs.
    for (const name of ['db2', 'db3']) await world.db(name).sql('STOP REPLICA');
    const settle = async (bytes, least, most) => {
      await primary.sql(
        'SET GLOBAL innodb_io_capacity = 100, innodb_io_capacity_max = ?, innodb_io_capacity = ?, innodb_redo_log_capacity = ?',
        [most, least, bytes],
      );
      await expect.poll(async () => (await readRedo(reader())).capacity).toBe(bytes);
    };
    await settle(redo, io, ioMax);
    const writing = sysbench(primary, '--threads=4', `--rate=${rate}`, '--time=300', 'run').run();
    let stopping;
    const stop = () => (stopping ??= writing.kill());
    onTestFinished(() => stop().then(() => settle(32 * MB, 10_000, 20_000)));
    await expect.poll(async () => (await sample(reader(), 500)).redoPerSecond).toBeGreaterThan(30_000);
    return stop;
  }

  const untilAtMaximum = () => expect.poll(async () => (await sample(reader(), 1000)).peak).toBeGreaterThan(TOO_HIGH);

  test('leaves an idle server unchanged', async () => {
    const run = await (await world.request('tune-flushing orders')).reaches('unchanged');
    expect(run.text).toContain('db1 is idle');
  });

  test('under sysbench with too little redo, ends with checkpoint age below its maximum', {
    timeout: 300_000,
  }, async () => {
    await underWrites({ redo: 8 * MB, io: 100, ioMax: 100, rate: 300 });
    await untilAtMaximum();
    const run = await world.approved('tune-flushing orders sample=3s max-redo=128M max-io=800');
    // Six moves of up to ten samples each take longer than a run is usually waited for.
    await expect.poll(() => isFinal(run.state), { timeout: 240_000 }).toBe(true);
    await run.reaches('succeeded');
    expect(run.text).toMatch(
      /Checkpoint age before: [▁-█]{24} up to (8[5-9]|9\d|1\d\d)(\.\d)?%[\s\S]*Checkpoint age after: [▁-█]{24}[\s\S]*Persisted: /,
    );
    expect((await sample(reader(), 8000)).peak, run.text).toBeLessThan(TOO_HIGH);
    const [, [ioMax], [redo]] = await knobs();
    expect(Number(ioMax) > 100 || Number(redo) > 8 * MB).toBe(true);
    expect([Number(ioMax) <= 800, Number(redo) <= 128 * MB]).toEqual([true, true]);
    expect((await knobs()).filter(([now, persisted]) => persisted !== null && persisted !== now)).toEqual([]);
  });

  test('puts everything back when its bounds allow too little', async () => {
    await underWrites({ redo: 8 * MB, io: 100, ioMax: 100, rate: 300 });
    await untilAtMaximum();
    const before = await knobs();
    const run = await (await world.approved('tune-flushing orders sample=2s max-redo=8M max-io=110')).reaches(
      'rolled-back',
    );
    expect(run.text).toMatch(/stays at its maximum within these bounds[\s\S]*Checkpoint age before/);
    expect(await knobs()).toEqual(before);
  });

  test('lowers a needless I/O capacity, and takes back a move after which writes fell', async () => {
    const stop = await underWrites({ redo: 512 * MB, io: 10_000, ioMax: 20_000, rate: 50 });
    const run = await planned('tune-flushing orders sample=2s');
    const second = world.proxies.db1.catch(/SET GLOBAL `innodb_io_capacity_max` = 11250/);
    await run.approve();
    const statement = await second;
    await stop();
    statement.send();
    await run.reaches('succeeded');
    expect(run.text).toMatch(/at most 11250.*taken back, since writes fell/);
    expect((await knobs()).slice(0, 2)).toEqual([
      ['7500', '7500'],
      ['15000', '15000'],
    ]);
  });
});

describe('rolling-restart of MySQL', () => {
  const uptimes = () => Promise.all(world.set.members.map(async (member) => Number(await statusOf(member, 'Uptime'))));
  const starts = () => world.set.members.map(({ process }) => process.output.split('ready for connections').length);
  const since = (earlier) => starts().map((now, index) => now - earlier[index]);
  // What the tests set while the servers ran is not what they would start with.
  beforeEach(async () => {
    const names = ['source_enabled', 'replica_enabled', 'source_timeout', 'source_wait_for_replica_count'];
    for (const member of world.set.members)
      await member.sql(`SET PERSIST ${names.map((name) => `rpl_semi_sync_${name} = DEFAULT`)}`);
    await expect.poll(async () => Math.min(...(await uptimes()))).toBeGreaterThan(3);
  });

  test('warns of a setting that a restart would forget, and not of what sessions set for themselves', async () => {
    await world
      .db('db2')
      .sql("SET GLOBAL max_connect_errors = 777; SET SESSION time_zone = '+01:00', time_zone = DEFAULT");
    const plan = await world.ask('plan rolling-restart orders');
    await world.db('db2').sql('SET GLOBAL max_connect_errors = DEFAULT');
    expect(plan).toContain('max_connect_errors');
    expect(plan).not.toMatch(/autocommit|sql_mode|time_zone|foreign_key_checks/);
  });

  test('restarts each member once with its new settings and a warm pool, the primary after a switchover, and loses no write', async () => {
    const earlier = starts();
    const writer = await world.writer();
    const settings =
      'innodb_purge_threads=3,innodb_doublewrite_pages:64,innodb_doublewrite_files:2,innodb_flush_method:fsync,innodb_autoinc_lock_mode:2,innodb_page_cleaners:1,innodb_buffer_pool_instances:1,innodb_read_io_threads:2,innodb_write_io_threads:2,table_open_cache_instances:4';
    const run = await planned(`rolling-restart orders to=db3 settings=${settings}`);
    expect(run.text).toContain('its settings are put back');
    await run.approve();
    await run.shows(/Next: Switch over to db3, and restart db1/);
    expect(since(earlier)).toEqual([0, 1, 1]);
    await (await run.approve()).reaches('succeeded');
    expect(since(earlier)).toEqual([1, 1, 1]);
    await expectNoLoss(writer, world.db('db3'));
    await expectPrimary(world.set, 'db3');
    expect(await onAll('innodb_purge_threads')).toEqual(Array(3).fill(['3', '3']));
    expect(run.text.match(/with its buffer pool reloaded/g)).toHaveLength(3);
  });

  test('does not restart twice when its worker dies, waits for an unhealthy member, and ends partial if the switchover is rejected', async () => {
    const earlier = starts();
    const run = await planned('rolling-restart orders to=db2');
    expect(run.text).not.toContain('its settings are put back');
    const caught = world.proxies.db2.catch(/^.{0,8}RESTART/s);
    await run.approve();
    const restart = await caught;
    await world.db('db3').sql('STOP REPLICA');
    await restart.send();
    await world.worker.kill();
    await world.startWorker();
    await run.shows(/waiting: db3: Replication is running/);
    expect(since(earlier)).toEqual([0, 1, 0]);
    await world.db('db3').sql('START REPLICA');
    await run.shows(/Next: Switch over/);
    await run.press('reject');
    await run.reaches('partial');
    expect(since(earlier)).toEqual([0, 1, 1]);
    await expectPrimary(world.set, 'db1');
  });

  test('keeps semi-sync writes flowing, mends a receiver that came back silent, asks again when its RESTART is lost, and drains each member', async () => {
    const ownHooks = { drain: hooks.config.drain, restore: hooks.config.restore };
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, hooks: ownHooks } } });
    hooks.reset();
    await enableSemiSync(world.set);
    await world
      .db('db1')
      .sql('SET PERSIST rpl_semi_sync_source_enabled = ON, rpl_semi_sync_source_timeout = 4000000000');
    for (const name of ['db2', 'db3']) await world.db(name).sql('SET PERSIST rpl_semi_sync_replica_enabled = ON');
    const [earlier, writer] = [starts(), await world.writer()];
    const run = await planned('rolling-restart orders to=db2');
    const caught = world.proxies.db3.catch(/^.{0,8}RESTART/s);
    const back = world.proxies.db2.catch(/super_read_only/, { after: /^.{0,8}RESTART/s });
    await run.approve();
    const firstLook = await back;
    await stopAcknowledging(world.db('db2'));
    firstLook.send();
    const restart = await caught;
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_replica_status')).toBe('ON');
    restart.cut();
    await run.shows(/Next: Switch over/);
    await (await run.approve()).reaches('succeeded');
    await expectNoLoss(writer, world.db('db2'));
    expect(since(earlier)).toEqual([1, 1, 1]);
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_source_clients')).toBe('2');
    expect(hooks.calls).toEqual(['db2', 'db3', 'db1', 'db1'].flatMap((name) => [`drain ${name}`, `restore ${name}`]));
  });

  test('is refused where writes would wait for a restarting replica, or the server would not start as asked', async () => {
    expect(await refused('rolling-restart orders settings=innodb_buffer_pool_instances:8')).toContain(
      'The pool divides into its instances',
    );
    await enableSemiSync(world.set);
    await stopAcknowledging(world.db('db3'));
    expect(await refused('rolling-restart orders')).toContain('1 that acknowledge');
    await enableSemiSync(world.set, { acknowledgements: 2 });
    expect(await refused('rolling-restart orders')).toMatch(
      /Semi-sync survives a restart[\s\S]*Semi-sync can spare a replica/,
    );
  });
});

describe('MongoDB', () => {
  const caches = () =>
    Promise.all(
      mongo.members.map(
        async (member) => (await member.admin({ serverStatus: 1 })).wiredTiger.cache['maximum bytes configured'] / MB,
      ),
    );
  beforeEach(async () => {
    await resetMongoSet(mongo);
    hooks.reset();
  });

  test('resize-cache goes secondaries first, says that it does not last, and undoes a failure', async () => {
    const run = await planned('resize-cache events size=400M');
    expect(run.text).toContain('lasts only until a member restarts');
    await (await run.approve()).reaches('succeeded');
    expect((await run.statements()).map((statement) => statement.slice(0, 2))).toEqual(['m2', 'm3', 'm1']);
    expect(await caches()).toEqual([400, 400, 400]);
    await (await world.request('resize-cache events size=400M')).reaches('unchanged');

    const failing = await planned('resize-cache events size=300M');
    expect(failing.text).toContain('A smaller cache evicts at once');
    await failCommand(mongo.member('m1'), 'setParameter', 1, { errorCode: 2 });
    await (await failing.approve()).reaches('rolled-back');
    expect(await caches()).toEqual([400, 400, 400]);
  });

  test('resize-cache refuses more than half of memory unless that is overridden', async () => {
    expect(await refused('resize-cache events size=60% member=m2')).toContain('add override=yes');
    expect(await refused('resize-cache events size=40%')).toContain('with the others on its host');
    const run = await planned('resize-cache events size=60% member=m2 override=yes');
    expect(run.text).toContain('Warning, not met on m2: At most half of memory');
    expect(run.text).toContain('A larger cache takes memory');
    expect(run.text).not.toContain('A smaller cache');
    await (await run.approve()).reaches('succeeded');
  });

  test('rolling-restart takes one member at a time, the primary after a step-down, and loses no majority write', async () => {
    expect(await refused('rolling-restart events to=m2')).toContain('to=, which is for MySQL');
    const folders = mongo.members.map(({ name, dataFolder }) => `${name}) kill "$(cat '${dataFolder}/mongod.lock')";;`);
    hooks.script('stop', `case $DBABOT_MEMBER in ${folders.join(' ')} esac`);
    const writer = world.lab.own(new MongoWriter(mongo.client));
    // The test plays the hosts' service manager, so that the servers stay the lab's to clean up.
    const startWhenAsked = async (name) => {
      await expect.poll(() => hooks.calls).toContain(`start ${name}`);
      await mongo.member(name).stop();
      await mongo.member(name).launch();
    };
    const run = await world.approved('rolling-restart events');
    await startWhenAsked('m2');
    await startWhenAsked('m3');
    await run.shows(/Next: Step m1 down and restart it/);
    expect(await primaryName(mongo)).toBe('m1');
    await run.press('approve', USERS.onCall);
    await startWhenAsked('m1');
    await run.reaches('succeeded');
    await writer.stop();
    expect(hooks.calls).toEqual(
      ['m2', 'm3', 'm1'].flatMap((name) => ['drain', 'stop', 'start', 'restore'].map((hook) => `${hook} ${name}`)),
    );
    expect(await writer.missingOn(mongo.client)).toEqual([]);
  });
});
