import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readClock } from '../../adapters/mysql/settings.js';
import { FENCE, readModeAgeMs } from '../../adapters/mysql/write-mode.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { MYSQL_SERIES } from '../../infra/lab/programs.js';
import { backUp, expectEverywhere, filesIn, mistakeIn, mysqlPrograms, withFolders } from '../support/data.js';
import { useDirect } from '../support/direct.js';
import { awaitReplicating, enableSemiSync, expectNoLoss, expectPrimary, holding, statusOf } from '../support/mysql.js';
import { roundTrip } from '../support/random-tables.js';
import { ADD_NOTE, findPtOsc, sharedDefinition, tableOf, WIDEN } from '../support/schema.js';

const sets = {};
const world = useDirect({
  mysql: false,
  async setUp(world) {
    const { lab, clusters } = world;
    await withFolders(world);
    for (const series of MYSQL_SERIES) sets[`v${series}`] = await MysqlSet.start(lab, { series });
    sets.pair = await MysqlSet.start(lab, { size: 2, tls: false });
    for (const [name, set] of Object.entries(sets)) {
      // MySQL 9 tells its host's memory itself.
      const programs = [...(await mysqlPrograms(set.members[0].series)), await findPtOsc()];
      clusters[name] = { ...set.config, memory: name === 'v9' ? undefined : '4G', programs };
    }
  },
});

// The other tests of these run on 8.4. They come first, while db1 is the primary.
test.each(['8.0', '9'])('MySQL %s backs up, recovers a database in place, and imports', async (series) => {
  const [cluster, mistake] = [`v${series}`, mistakeIn('books')];
  const primary = sets[cluster].member('db1');
  await primary.sql(`${mistake.before}; CREATE TRIGGER books.keep BEFORE UPDATE ON books.baz FOR EACH ROW DO 1`);
  await sets[cluster].awaitInStep(primary);
  await backUp(world, `backup ${cluster}`);
  const { drop, emptying, skip } = await mistake.make(primary);
  expect(await world.ask(`find-transactions ${cluster} db=books kind=drop,delete`)).toMatch(
    new RegExp(`${emptying} .*5 rows.*\\n${drop} `),
  );
  const run = await world.approved(`recover-database ${cluster} db=books skip=${skip} replace=yes`);
  for (const gate of ['Load the rebuilt', 'Replace']) await run.approveAt(gate);
  await run.reaches('succeeded');
  writeFileSync(join(world.folders.imports, 'rows.csv'), '6,imported\n');
  await (await world.approved(`import-table ${cluster} table=books.baz file=rows.csv`)).reaches('succeeded');
  const { recovered } = mistake;
  await expectEverywhere(sets[cluster], 'books', { ...recovered, baz: [...recovered.baz, [6, 'imported']] });
  expect(await primary.sql('SHOW TRIGGERS FROM books')).toHaveLength(1);
});

test.each(['8.0', '9'])('MySQL %s alters a table instantly and by a copy, and drops its index', async (series) => {
  const [cluster, set] = [`v${series}`, sets[`v${series}`]];
  await set.member('db1').sql(tableOf(100));
  await set.awaitInStep(set.member('db1'));
  await (await world.approved(ADD_NOTE.replace('orders', cluster))).reaches('succeeded');
  for (const [command, gate] of [
    [WIDEN.replace('orders', cluster), 'Swap'],
    [`drop-index ${cluster} table=shop.t index=by_amount`, 'Drop'],
  ])
    await (await (await world.approved(command)).approveAt(gate)).reaches('succeeded');
  expect(await sharedDefinition(set)).toMatch(/`amount` bigint.*\n.*`note` text.*\n.*PRIMARY KEY \(`id`\)\n/);
});

describe("a server's limits on reads", () => {
  async function limited(series) {
    const set = sets[`v${series}`];
    const [primary, replica] = set.members;
    await primary.sql(`CREATE DATABASE long_read; CREATE TABLE long_read.t (id INT PRIMARY KEY, filler LONGTEXT);
      INSERT INTO long_read.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
        SELECT i, CONCAT(REPEAT('x', 200000), ' row ', i) FROM n`);
    await set.awaitInStep(primary);
    onTestFinished(async () => {
      await replica.sql('SET GLOBAL sql_select_limit = DEFAULT, max_execution_time = DEFAULT');
      await primary.sql('DROP DATABASE long_read');
      await set.awaitInStep(primary);
    });
    await replica.sql('SET GLOBAL sql_select_limit = 2, max_execution_time = 1');
    return `backup v${series} member=${replica.name}`;
  }

  test.each(MYSQL_SERIES)('do not cut a backup short on %s', async (series) => {
    const { id } = await backUp(world, await limited(series));
    const pieces = filesIn(world.folders.backups).filter((path) => path.includes(id) && path.includes('long_read'));
    expect(
      pieces
        .map((path) => gunzipSync(readFileSync(path)))
        .join('')
        .match(/ row \d+/g),
    ).toHaveLength(50);
  });
});

test.each(
  MYSQL_SERIES.flatMap((series, index) =>
    ['dump', 'clone'].map((method) => [series, method, 10 * index + method.length]),
  ),
)('on MySQL %s, random tables come back from a %s bit for bit', async (series, method, seed) => {
  const set = await MysqlSet.start(world.lab, { series, size: 1, options: ['plugin-load-add=mysql_clone.so'] });
  onTestFinished(() => set.members[0].stop());
  await world.reconfigure({ clusters: { random: { ...set.config, programs: await mysqlPrograms(series) } } });
  const { found, expected } = await roundTrip(world, 'random', set, { seed, method, tables: 60 });
  expect(found).toEqual(expected);
});

test.each(MYSQL_SERIES)("MySQL %s's clock and the age of a fence are right when summer time ends", async (series) => {
  const began = Date.now();
  const winterBegins = Math.floor(began / 1000) + 600;
  const later = winterBegins + 600.25;
  const connection = await holding(
    sets[`v${series}`].member('db2'),
    undefined,
    'SET sql_log_bin = 0',
    'SET GLOBAL super_read_only = OFF',
    "INSERT INTO mysql.time_zone VALUES (1, 'N')",
    "INSERT INTO mysql.time_zone_name VALUES ('Changing', 1)",
    "INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 7200, 1, 'summer'), (1, 1, 3600, 0, 'winter')",
    `INSERT INTO mysql.time_zone_transition VALUES (1, ${winterBegins - 86_400}, 0), (1, ${winterBegins}, 1)`,
    FENCE,
    `SET time_zone = 'Changing', timestamp = ${later}`,
  );
  onTestFinished(() => connection.destroy());
  const reader = { query: async (sql) => (await connection.query(sql))[0] };
  expect(await readClock(reader)).toBe(later);
  const fencedAt = later * 1000 - (await readModeAgeMs(reader));
  expect(fencedAt).toBeGreaterThanOrEqual(began);
  expect(fencedAt).toBeLessThanOrEqual(Date.now());
});

async function switchUnderWrites(cluster, to) {
  const set = sets[cluster];
  const writer = await world.writer(set.accounts.app, set);
  await (await world.approved(`switchover ${cluster} to=${to}`)).reaches('succeeded');
  await expectNoLoss(writer, set.member(to));
  await expectPrimary(set, to);
}

/** There without semi-sync, back again, and there once more with it. */
async function switchEveryWay(cluster) {
  const set = sets[cluster];
  await switchUnderWrites(cluster, 'db2');
  await switchUnderWrites(cluster, 'db1');
  await enableSemiSync(set);
  await switchUnderWrites(cluster, 'db2');
  expect(await statusOf(set.member('db2'), 'Rpl_semi_sync_source_status')).toBe('ON');
  expect(Number(await statusOf(set.member('db2'), 'Rpl_semi_sync_source_yes_tx'))).toBeGreaterThan(0);
}

test.each(MYSQL_SERIES)('MySQL %s switches over with TLS, events and semi-sync', async (series) => {
  const set = sets[`v${series}`];
  expect(await set.member('db1').value('@@version')).toMatch(new RegExp(`^${series}\\.`));
  await set.member('db1').sql('CREATE DEFINER = app EVENT shop.daily ON SCHEDULE EVERY 1 DAY DO DO 1');
  await switchEveryWay(`v${series}`);
  const [event] = await set.member('db2').sql('SHOW EVENTS FROM shop');
  expect(event).toMatchObject({ Status: 'ENABLED', Definer: 'app@%' });
});

test.each(MYSQL_SERIES)('MySQL %s resizes its buffer pool', async (series) => {
  await (await world.approved(`resize-buffer-pool v${series} size=256M member=db3`)).reaches('succeeded');
  expect(await statusOf(sets[`v${series}`].member('db3'), 'Innodb_buffer_pool_resize_status')).toMatch(/^Completed/);
  expect(await sets[`v${series}`].member('db3').value('@@innodb_buffer_pool_size')).toBe(256 * 1024 ** 2);
});

async function rebuild(cluster, member) {
  const set = sets[cluster];
  const writer = await world.writer(set.accounts.app, set);
  await set.member(member).sql('STOP REPLICA; RESET REPLICA ALL');
  await (await world.approved(`rebuild-replica ${cluster} member=${member}`)).reaches('succeeded');
  await writer.stop();
  await expectPrimary(set, writer.acknowledged[0].member);
  expect(await writer.missingOn(set.member(member))).toEqual([]);
}

// The other tests of the rebuild run on 8.4.
test.each(['8.0', '9'])('MySQL %s rebuilds a replica', (series) => rebuild(`v${series}`, 'db3'));

test('a two-member set without TLS is rebuilt and switches over, with and without semi-sync', async () => {
  await rebuild('pair', 'db2');
  await switchEveryWay('pair');
  await rebuild('pair', 'db1');
  expect(await statusOf(sets.pair.member('db2'), 'Rpl_semi_sync_source_clients')).toBe('1');
});

test('semi-sync follows the roles with the older master and slave plugins too', async () => {
  const set = await MysqlSet.start(world.lab, { series: '8.0', size: 2 });
  for (const member of set.members) {
    await member.sql(`
      STOP REPLICA; SET GLOBAL super_read_only = OFF;
      UNINSTALL PLUGIN rpl_semi_sync_source; UNINSTALL PLUGIN rpl_semi_sync_replica;
      INSTALL PLUGIN rpl_semi_sync_master SONAME 'semisync_master.so';
      INSTALL PLUGIN rpl_semi_sync_slave SONAME 'semisync_slave.so'`);
  }
  await set.member('db2').sql('SET GLOBAL rpl_semi_sync_slave_enabled = ON, super_read_only = ON; START REPLICA');
  await set
    .member('db1')
    .sql('SET GLOBAL rpl_semi_sync_master_timeout = 4000000000, rpl_semi_sync_master_enabled = ON');
  await awaitReplicating(set.member('db2'));
  sets.older = set;
  await world.reconfigure({ clusters: { older: set.config } });

  await switchUnderWrites('older', 'db2');
  expect(await statusOf(set.member('db2'), 'Rpl_semi_sync_master_status')).toBe('ON');
  expect(await statusOf(set.member('db1'), 'Rpl_semi_sync_master_status')).toBe('OFF');
});
