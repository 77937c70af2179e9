/** Each rule on real servers: quiet on a healthy set, and heard once its fault is planted. */
import { readFileSync } from 'node:fs';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { $ } from 'zx/core';
import { readFromMonitor, readRedo } from '../../adapters/mysql/redo.js';
import { renderCheckup } from '../../bot/render/checkup.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { bloat } from '../../infra/lab/mongo-workload.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { parseHost } from '../../runbooks/reports/checkup/host.js';
import { checkUp } from '../../runbooks/reports/checkup/index.js';
import { clusterFrom } from '../support/config.js';
import { ScriptedHooks } from '../support/hooks.js';
import { holding } from '../support/mysql.js';
import { textOf } from '../support/run.js';
import { definitionOn, withSchemaTools } from '../support/schema.js';
import { World } from '../support/world.js';

const MB = 1024 ** 2;
const GOOD_HOST =
  'transparent_hugepages=always madvise [never]\nswappiness=1\nallocator=jemalloc\noom_score_adj=-800\nfilesystem=xfs';
const world = new World();
let mongo;
let hooks;

beforeAll(async () => {
  await world.start({
    mysql: { size: 2, options: ['innodb-flush-method=O_DIRECT'] },
    async setUp({ lab, clusters, set }) {
      await withSchemaTools(world);
      hooks = new ScriptedHooks(lab, 'inspect');
      mongo = await MongoSet.start(lab);
      Object.assign(clusters.orders, { memory: '4G', hooks: hooks.config });
      // The lab's members share this host.
      clusters.events = { ...mongo.config, hooks: hooks.config, checkup: { silence: ['shared-host'] } };
      // The lab's own table has a UUID for its key.
      await set.members[0].sql('DROP TABLE shop.orders; CREATE TABLE shop.items (id INT PRIMARY KEY, sku CHAR(36))');
    },
  });
  hostSays(GOOD_HOST);
  return () => world.stop();
});
afterEach(() => {
  hostSays(GOOD_HOST);
  expect(world.slack.malformed).toEqual([]);
});

const hostSays = (text) => hooks.script('inspect', `echo '${text}'`);
const checkOf = (section) => checkUp(clusterFrom(world.lab, section));
const brief = ({ findings }) => findings.map(({ rule, subject }) => `${rule} ${subject}`);
const found = async (changes = {}, name = 'orders') => brief(await checkOf({ ...world.clusters[name], ...changes }));

async function everywhere(statement, undo) {
  onTestFinished(() => Promise.all(world.set.members.map((member) => member.sql(undo))));
  await Promise.all(world.set.members.map((member) => member.sql(statement)));
}

/** A server of its own, for faults that take a restart or that stay in its counters. */
async function alone(options, series) {
  const set = await MysqlSet.start(world.lab, { size: 1, series, options });
  onTestFinished(() => set.members[0].stop());
  const findingsOf = async () =>
    Object.fromEntries((await checkOf({ ...set.config, memory: '4G' })).findings.map((it) => [it.rule, it]));
  return { set, server: set.members[0], findingsOf };
}

describe('MySQL', () => {
  test('a healthy set has no finding, nothing is changed, and what cannot be seen is not called healthy', async () => {
    const executed = await world.db('db1').value('@@gtid_executed');
    const result = await world.cli('checkup', 'orders', '--json');
    expect(result.json()).toMatchObject({ findings: [], notChecked: [{ rule: 'contention', subject: 'db1, db2' }] });
    expect(result.exitCode).toBe(0);
    expect(await world.db('db1').value('@@gtid_executed')).toBe(executed);

    const blind = await checkOf({ ...world.set.config, members: { ...world.set.config.members, db3: '127.0.0.1:1' } });
    expect(blind.notChecked).toContainEqual({
      rule: 'swappiness',
      subject: 'db1, db2',
      why: 'the cluster has no inspect hook',
    });
    expect(blind.notChecked).toContainEqual({
      rule: 'pool-memory',
      subject: 'db1, db2',
      why: expect.stringContaining('memory'),
    });
    expect(blind.notChecked).toContainEqual({
      rule: 'durability',
      subject: 'db3',
      why: expect.stringContaining('Cannot reach'),
    });
    expect(blind.notChecked).toContainEqual({
      rule: 'flush-method',
      subject: 'db1, db2',
      why: 'the cluster has no inspect hook',
    });
    expect(blind.passed).toEqual([
      'engine',
      'primary-key',
      'random-key',
      'large-values',
      'reclaimable-space',
      'auto-increment',
      'duplicate-index',
    ]);
  });

  test.each([
    ['durability', 'sync_binlog', '0'],
    ['durability', 'innodb_flush_log_at_trx_commit', '2'],
    ['pool-warm-up', 'innodb_buffer_pool_dump_at_shutdown', 'OFF'],
    ['stats-on-metadata', 'innodb_stats_on_metadata', 'ON'],
    ['thread-concurrency', 'innodb_thread_concurrency', '8'],
    ['isolation', 'transaction_isolation', "'READ-UNCOMMITTED'"],
    ['isolation', 'transaction_isolation', "'SERIALIZABLE'"],
    ['collation', 'collation_server', "'utf8mb4_general_ci'"],
    ['open-files', 'max_connections', '100000'],
  ])('%s is found with %s = %s', async (rule, name, value) => {
    await everywhere(`SET GLOBAL ${name} = ${value}`, `SET GLOBAL ${name} = DEFAULT`);
    expect(await found()).toEqual([`${rule} db1, db2`]);
  });

  test('stopped replication is critical, and what the server tunes itself is no drift', async () => {
    const replica = world.db('db2');
    onTestFinished(() => replica.sql('SET GLOBAL innodb_thread_sleep_delay = DEFAULT; START REPLICA'));
    await replica.sql('SET GLOBAL innodb_thread_sleep_delay = 123; STOP REPLICA SQL_THREAD');
    expect((await checkOf(world.clusters.orders)).findings).toMatchObject([
      { rule: 'replication', subject: 'db2', severity: 'critical', evidence: expect.stringContaining('SQL thread') },
    ]);
  });

  test('each fix has a button of its own', async () => {
    await everywhere('SET GLOBAL sync_binlog = 0', 'SET GLOBAL sync_binlog = DEFAULT');
    await everywhere('SET GLOBAL innodb_stats_on_metadata = ON', 'SET GLOBAL innodb_stats_on_metadata = DEFAULT');
    const blocks = renderCheckup(await checkOf(world.clusters.orders), '/dba');
    expect(new Set(buttonsOf(blocks).map(({ action_id }) => action_id)).size).toBe(2);
  });

  test('faulty tables are named, and not passed when dbabot may not see them', async () => {
    const primary = world.db('db1');
    onTestFinished(() => primary.sql('DROP DATABASE scratch; GRANT REFERENCES ON *.* TO dbabot'));
    await primary.sql(`CREATE DATABASE scratch; USE scratch;
      CREATE TABLE \`<!channel>\` (a INT); CREATE TABLE old (id INT PRIMARY KEY) ENGINE = MyISAM;
      CREATE TABLE keyed (id CHAR(36) PRIMARY KEY); CREATE TABLE docs (id INT PRIMARY KEY, body LONGTEXT, note TINYTEXT);
      CREATE VIEW seen AS SELECT body FROM docs; USE shop`);
    expect(await found()).toEqual([
      'engine scratch.old',
      'primary-key scratch.<!channel>',
      'random-key scratch.keyed',
      'large-values scratch.docs',
    ]);
    expect((await world.cli('checkup', 'orders')).exitCode).toBe(1);
    const { replies } = await world.slack.command(USERS.operator, '/dba checkup orders');
    await expect.poll(() => replies.map(textOf).join()).toContain('scratch.<!channel>');
    expect(JSON.stringify(replies)).not.toContain('<!channel>');
    expect(await found({ checkup: { silence: ['engine', 'primary-key', 'large-values'] } })).toEqual([
      'random-key scratch.keyed',
    ]);

    await primary.sql('REVOKE REFERENCES ON *.* FROM dbabot');
    expect((await checkOf(world.clusters.orders)).notChecked).toContainEqual(
      expect.objectContaining({ rule: 'engine' }),
    );
  });

  test('duplicate indexes and counters near their limit are found, and their buttons fix them', async () => {
    const primary = world.db('db1');
    onTestFinished(() => primary.sql('DROP TABLE shop.t'));
    await primary.sql(`CREATE TABLE shop.t (id SMALLINT AUTO_INCREMENT PRIMARY KEY COMMENT "it's = \\"x\\"", a INT, b INT,
      KEY one (a), KEY two (a, b), UNIQUE KEY once (b), KEY back (b, a)); INSERT INTO shop.t (id) VALUES (30000)`);
    await world.set.awaitInStep(primary);
    const { findings, notChecked } = await checkOf(world.clusters.orders);
    expect(findings).toMatchObject([
      { rule: 'auto-increment', severity: 'critical', evidence: 'id (smallint) has used 91.6% of its values.' },
      { rule: 'duplicate-index', evidence: 'The index one (a) is covered by two (a, b).' },
    ]);
    expect(notChecked).toContainEqual(expect.objectContaining({ rule: 'unused-index' }));

    const { replies } = await world.slack.command(USERS.operator, '/dba checkup orders');
    await expect.poll(() => replies.flatMap(({ blocks }) => buttonsOf(blocks))).toHaveLength(2);
    for (const [index, { value }] of replies.flatMap(({ blocks }) => buttonsOf(blocks)).entries())
      await (await (await world.approved(value)).approveAt(['Swap', 'Drop'][index])).reaches('succeeded');
    expect(await found()).toEqual([]);
    expect(await definitionOn(primary)).toContain(`COMMENT 'it''s = "x"'`);
  });

  test("the host's settings come from the inspect hook, and one that fails passes nothing", async () => {
    hostSays(
      'transparent_hugepages=[always] never\r\nswappiness = 60\nallocator=glibc\noom_score_adj=0\nfilesystem=zfs',
    );
    expect(await found()).toEqual(
      ['flush-method', 'huge-pages', 'allocator', 'swappiness', 'oom-score'].map((rule) => `${rule} db1, db2`),
    );
    hooks.script('inspect', 'echo swappiness=1; exit 3');
    expect((await checkOf(world.clusters.orders)).passed).not.toContain('swappiness');
    const shipped = parseHost((await $`infra/hooks/inspect.sh`).stdout);
    expect(shipped).toMatchObject({
      swappiness: readFileSync('/proc/sys/vm/swappiness', 'utf8').trim(),
      oom_score_adj: expect.stringMatching(/^-?\d+$/),
    });
  });

  test('a pool that does not fit its host is found, and so are connections near their limit', async () => {
    expect(await found({ memory: '128M' })).toEqual(['pool-memory db1', 'pool-memory db2']);
    const { server, findingsOf } = await alone(['max-connections=20']);
    const clients = await Promise.all(Array.from({ length: 17 }, () => server.connect()));
    expect((await findingsOf()).connections).toMatchObject({ severity: 'critical' });
    for (const client of clients) await client.end();
  });

  test('a button starts the fix with its parameters, for an operator only, and the finding is gone afterwards', async () => {
    onTestFinished(() =>
      Promise.all(world.set.members.map((member) => member.sql('RESET PERSIST IF EXISTS sync_binlog'))),
    );
    await world.db('db2').sql('SET GLOBAL sync_binlog = 0');
    const { replies } = await world.slack.command(USERS.onCall, '/dba checkup orders');
    await expect.poll(() => replies).toHaveLength(1);
    expect(textOf(replies[0])).toMatch(
      /critical: durability · db2\nsync_binlog is 0[\s\S]*advice: drift · sync_binlog\ndb1 has 1, db2 has 0/,
    );
    expect(buttonsOf(replies[0].blocks)).toHaveLength(1);
    expect(await world.replyTo(world.slack.press(USERS.onCall, replies[0], 'fix'))).toContain(
      'needs the operator role',
    );

    const run = await world.cardAfter(() => world.slack.press(USERS.operator, replies[0], 'fix'));
    await (await run.approve()).reaches('succeeded');
    expect(run.text).toMatch(/Set sync_binlog to 1 on orders[\s\S]*Reason: checkup: durability/);
    expect(await found()).toEqual([]);
    expect(await world.ask('checkup orders', { user: USERS.guest })).toContain('role');
  });

  test.each(['8.0', '9'])('on %s, settings that take a restart are found', async (series) => {
    const { server, findingsOf } = await alone(
      [
        'innodb-doublewrite=OFF',
        'innodb-flush-method=fsync',
        'innodb-autoinc-lock-mode=1',
        'innodb-buffer-pool-load-at-startup=OFF',
        'character-set-server=utf8mb4',
        'collation-server=utf8mb4_0900_ai_ci',
      ],
      series,
    );
    const findings = await findingsOf();
    expect(Object.keys(findings)).toEqual([
      'doublewrite',
      'flush-method',
      'pool-warm-up',
      'autoinc-lock-mode',
      'random-key',
    ]);
    expect(findings['flush-method'].fix).toEqual({
      runbook: 'rolling-restart',
      params: { settings: 'innodb_flush_method:O_DIRECT' },
    });

    // Servers before 8.0.30 show their checkpoint only in the monitor's text.
    const reader = { query: (sql, values) => server.sql(sql, values) };
    await expect.poll(async () => (await readFromMonitor(reader)).lsn - (await readRedo(reader)).lsn).toBe(0);
  });

  test('a growing history list names the transaction that holds it up, in any time zone', async () => {
    const options = ['innodb-flush-log-at-trx-commit=0', 'sync-binlog=0', 'default-time-zone=-12:59'];
    const { server, findingsOf } = await alone(options);
    await server.sql(`CREATE TABLE shop.counter (id INT PRIMARY KEY, n INT); INSERT INTO shop.counter VALUES (1, 0);
      CREATE PROCEDURE shop.churn() REPEAT UPDATE shop.counter SET n = n + 1; SET @n = IFNULL(@n, 0) + 1; UNTIL @n > 10500 END REPEAT`);
    const reader = await holding(server, undefined, 'START TRANSACTION WITH CONSISTENT SNAPSHOT');
    await server.sql('CALL shop.churn()');
    await expect
      .poll(async () => (await findingsOf()).purge?.evidence)
      .toContain(`Connection ${reader.threadId} (root@`);
    await reader.end();
    await expect.poll(async () => (await findingsOf()).purge).toBeUndefined();
  });

  test('a pool that is too small, a log buffer that is, and free space in a file are found', async () => {
    const { server, findingsOf } = await alone([
      'innodb-buffer-pool-size=16M',
      'innodb-lru-scan-depth=100',
      'innodb-log-buffer-size=256K',
      'innodb-redo-log-capacity=256M',
      'skip-log-bin',
    ]);
    await server.sql(`CREATE TABLE shop.\`big-one\` (id INT PRIMARY KEY, pad VARCHAR(7000)); SET cte_max_recursion_depth = 10000;
      INSERT INTO shop.\`big-one\` WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8000) SELECT i, REPEAT('x', 7000) FROM n`);
    // An idle server empties so small a pool by itself, so the reading goes on during the checkup.
    let reading = true;
    const scan = async () => {
      while (reading) await server.sql('SELECT SUM(LENGTH(pad)) FROM shop.`big-one`');
    };
    const scanning = scan();
    const full = await findingsOf().finally(() => {
      reading = false;
    });
    await scanning;
    expect(Object.keys(full)).toEqual(expect.arrayContaining(['pool-fit', 'log-buffer']));
    expect(full['pool-fit'].fix).toEqual({ runbook: 'resize-buffer-pool', params: { size: 'auto', member: 'db1' } });
    expect(full['log-buffer'].fix.params).toEqual({ name: 'innodb_log_buffer_size', value: '16M' });
    expect(full['reclaimable-space']).toBeUndefined();
    await server.sql('DELETE FROM shop.`big-one` WHERE id > 100');
    await expect.poll(async () => (await findingsOf())['reclaimable-space']?.subject).toBe('shop.big-one');
  });
});

describe('MongoDB', () => {
  const configure = (member, setting) => member.admin({ setParameter: 1, wiredTigerEngineRuntimeConfig: setting });

  test('a healthy set has no finding but that it shares this host, which can be silenced', async () => {
    expect((await world.cli('checkup', 'events', '--json')).json()).toMatchObject({
      findings: [],
      notChecked: [],
      silenced: ['shared-host'],
    });
    expect(await found({ checkup: undefined }, 'events')).toEqual(['shared-host m1, m2, m3']);
  });

  test('a cache above half of memory is found, and as drift', async () => {
    const member = mongo.member('m2');
    const { wiredTiger } = await member.admin({ serverStatus: 1 });
    const { system } = await member.admin({ hostInfo: 1 });
    onTestFinished(() => configure(member, `cache_size=${wiredTiger.cache['maximum bytes configured']}`));
    await configure(member, `cache_size=${Math.round(system.memSizeMB * 0.6)}M`);
    expect(await found({}, 'events')).toEqual(['cache-size m2', 'drift wiredTigerCacheSize']);
    expect(await world.ask('diff events')).toMatch(
      /1 difference between[\s\S]*wiredTigerCacheSize: events\/m1 \d+, events\/m2/,
    );
  });

  test('a dirty cache is found', async () => {
    const member = mongo.member('m1');
    await configure(member, 'eviction_dirty_target=60,eviction_dirty_trigger=70');
    onTestFinished(() => configure(member, 'eviction_dirty_target=5,eviction_dirty_trigger=20'));
    await expect
      .poll(async () => {
        await mongo.client
          .db('dirty')
          .collection('a')
          .insertMany(Array.from({ length: 100 }, () => ({ pad: 'x'.repeat(MB / 10) })));
        return found({}, 'events');
      })
      .toContainEqual(expect.stringMatching(/^dirty-cache m1/));
  });

  test('a duplicate index is found, with drop-index as its fix', async () => {
    const collection = mongo.client.db('app').collection('people');
    onTestFinished(() => collection.drop());
    await collection.createIndexes([
      { key: { a: 1 } },
      { key: { a: 1, b: 1 } },
      { key: { b: 1 } },
      { key: { b: 1, c: 1 }, sparse: true },
    ]);
    const { findings } = await checkOf(world.clusters.events);
    expect(findings.filter(({ rule }) => rule.endsWith('-index')).map(({ fix }) => fix)).toEqual([
      { runbook: 'drop-index', params: { collection: 'app.people', index: 'a_1' } },
    ]);
  });

  test('reclaimable space is found, with compact as its fix', async () => {
    await bloat(mongo.client, mongo.members);
    const { findings } = await checkOf(world.clusters.events);
    expect(findings.find(({ rule }) => rule === 'reclaimable-space')).toMatchObject({
      evidence: expect.stringContaining('app.events'),
      fix: { runbook: 'compact' },
    });
  });
});

test('diff shows what differs between members, clusters and versions, without their identity', async () => {
  expect(await world.ask('diff orders')).toContain('0 differences between orders/db1, orders/db2');
  await world.db('db2').sql('SET GLOBAL wait_timeout = 77, init_connect = \'SET @key = "hunter2"\'');
  for (const command of ['diff orders', 'diff orders db1 DB2', 'diff orders/db2', 'diff orders/db1 orders/db2'])
    expect(await world.ask(command)).toMatch(
      /^1 difference[\s\S]*Changed\nwait_timeout: orders\/db1 28800, orders\/db2 77/,
    );
  expect(await world.ask('diff orders events')).toContain('different engines');

  const { set } = await alone([], '8.0');
  await world.reconfigure({ clusters: { ...world.clusters, old: set.config } });
  expect(await world.ask('diff old orders')).toMatch(
    /Changed[\s\S]*version: old\/db1 8\.0\.33, orders\/db1 8\.4\.2[\s\S]*New, since old\/db1 lacks them[\s\S]*Gone[\s\S]*expire_logs_days/,
  );
  const { differences } = (await world.cli('diff', 'old', 'orders', '--json')).json();
  expect(differences).toContainEqual({ name: 'expire_logs_days', values: ['0', null] });
});
