import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { escapeId } from 'mysql2';
import { expect, onTestFinished, vi } from 'vitest';

/** For what also runs outside a test, where `expect.poll` does not. */
const PATIENCE = { timeout: 60_000, interval: 20 };

const resetLogs = (member) => (member.series === '8.0' ? 'RESET MASTER' : 'RESET BINARY LOGS AND GTIDS');

const SETTINGS = `SELECT variable_name AS name, variable_value AS value FROM performance_schema.global_variables
  WHERE variable_name NOT RLIKE '^(gtid_(executed|owned|purged)|(super_)?read_only|clone_.*|rpl_semi_sync.*)$'`;

/** `resetSet` puts them back from now on. */
export async function rememberSettings(member) {
  member.settings = new Map((await member.sql(SETTINGS)).map(({ name, value }) => [name, value]));
  member.optionFile = readFileSync(join(member.folder, 'my.cnf'));
}

/**
 * For a member that files share. Its old data is not used again, since now and then mysqld 8.4.2 cannot start after a
 * kill (it fails an assertion in trx0purge.cc), and every later file would fail too.
 */
async function renew(set, member) {
  writeFileSync(join(member.folder, 'my.cnf'), member.optionFile);
  await member.reinstall();
  await set.createAccounts(member);
  await set.createApplication(member);
  await member.sql(resetLogs(member));
}

/** Some take effect slowly, in a certain order, or only with a restart, and a new start is right for them all. */
async function restoreSettings(set, member) {
  const changed = async () =>
    (await member.sql(SETTINGS)).filter(({ name, value }) => member.settings.get(name) !== value);
  const found = await changed();
  for (const { name } of found.filter(({ name }) => !/^innodb_(buffer_pool_size|redo_log)/.test(name))) {
    const value = member.settings.get(name);
    await member.sql('SET GLOBAL ?? = ?', [name, /^[\d.]+$/.test(value) ? Number(value) : value]).catch(() => {});
  }
  // A session keeps the settings that it began with.
  if (found.length > 0) await member.disconnect();
  const sameFile = member.optionFile.equals(readFileSync(join(member.folder, 'my.cnf')));
  if ((await changed()).length > 0 || member.unsupervised || !sameFile) await renew(set, member);
}

/** Makes the set as good as new, whatever a test did to it, with db1 as a primary that has never replicated. */
export async function resetSet(set) {
  await Promise.all(
    set.members.map(async (member) => {
      if (member.process.isRunning) member.process.signal('SIGCONT');
      else await (member.settings ? renew(set, member) : member.launch());
      // A test that failed may have left it in the middle of a restart.
      await vi.waitFor(() => member.value('1'), PATIENCE);
      // Every member stops first, or one would apply another's scrubbing on top of its own.
      await member.sql('SET GLOBAL rpl_semi_sync_source_enabled = OFF; STOP REPLICA');
    }),
  );
  await Promise.all(set.members.map((member) => scrub(set, member)));
  const [primary, ...replicas] = set.members;
  await Promise.all(replicas.map((replica) => set.attach(replica, primary)));
  await Promise.all(replicas.map(awaitReplicating));
}

const hasClonePlugin = (member) => member.value("EXISTS (SELECT 1 FROM mysql.plugin WHERE name = 'clone')");

async function scrub(set, member) {
  const clients = await member.sql(
    "SELECT id FROM information_schema.processlist WHERE user IN ('app', 'dbabot', 'dbabot_data', 'dbabot_shell')",
  );
  for (const { id, ID } of clients) await member.sql('KILL ?', [id ?? ID]).catch(() => {});
  const databases = await member.sql(
    "SELECT schema_name AS name FROM information_schema.schemata WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')",
  );
  await member.sql(`
    RESET REPLICA ALL; RESET PERSIST;
    SET GLOBAL read_only = OFF, offline_mode = OFF, event_scheduler = ON, binlog_format = ROW,
      rpl_semi_sync_replica_enabled = OFF, rpl_semi_sync_source_timeout = DEFAULT,
      rpl_semi_sync_source_wait_for_replica_count = DEFAULT;
    CHANGE REPLICATION FILTER REPLICATE_IGNORE_DB = ();
    SET foreign_key_checks = 0;
    ${databases.map(({ name }) => `DROP DATABASE ${escapeId(name, true)};`).join(' ')}
    SET foreign_key_checks = 1;
    CREATE DATABASE shop;
    CREATE TABLE shop.orders (writer CHAR(36) NOT NULL, n INT NOT NULL, PRIMARY KEY (writer, n));
    ${(await hasClonePlugin(member)) ? 'UNINSTALL PLUGIN clone;' : ''}
    ${resetLogs(member)}`);
  if (member.settings) await restoreSettings(set, member);
}

export const replicaStatus = async (member) => (await member.sql('SHOW REPLICA STATUS'))[0];

export async function awaitReplicating(member) {
  const running = { Replica_IO_Running: 'Yes', Replica_SQL_Running: 'Yes' };
  await vi.waitFor(async () => expect(await replicaStatus(member)).toMatchObject(running), PATIENCE);
}

export async function writableMembers(set) {
  const running = set.members.filter((member) => member.process.isRunning);
  const modes = await Promise.all(running.map((member) => member.value('@@super_read_only')));
  return running.filter((_, index) => modes[index] === 0).map(({ name }) => name);
}

/** The one writable member has no channel, and every other running member replicates from it and is in step. */
export async function expectPrimary(set, name, { except = [] } = {}) {
  const primary = set.member(name);
  expect(await writableMembers(set)).toEqual([name]);
  expect(await primary.value('@@read_only')).toBe(0);
  expect(await replicaStatus(primary)).toBeUndefined();
  const replicas = set.members.filter((member) => member !== primary && !except.includes(member.name));
  for (const replica of replicas) {
    await awaitReplicating(replica);
    expect((await replicaStatus(replica)).Source_Port).toBe(set.sourceAddress(primary).port);
  }
  await set.awaitInStep(primary, replicas);
}

export async function enableSemiSync(set, { acknowledgements = 1 } = {}) {
  const [primary, ...replicas] = set.members;
  for (const replica of replicas) {
    await replica.sql('SET GLOBAL rpl_semi_sync_replica_enabled = ON; STOP REPLICA IO_THREAD; START REPLICA IO_THREAD');
  }
  await primary.sql(
    `SET GLOBAL rpl_semi_sync_source_timeout = 4000000000, rpl_semi_sync_source_wait_for_replica_count = ?,
       rpl_semi_sync_source_enabled = ON`,
    [acknowledgements],
  );
  await expect.poll(() => statusOf(primary, 'Rpl_semi_sync_source_clients')).toBe(String(replicas.length));
  await Promise.all(replicas.map(awaitReplicating));
}

/** What `resetSet` sets while the servers run would otherwise look like something that a restart forgets. */
export async function persistSemiSyncDefaults(set) {
  const names = [
    'source_enabled',
    'replica_enabled',
    'source_timeout',
    'source_wait_for_replica_count',
    'source_wait_point',
    'source_wait_no_replica',
  ];
  for (const member of set.members)
    await member.sql(`SET PERSIST ${names.map((name) => `rpl_semi_sync_${name} = DEFAULT`)}`);
}

/** Leaves the replica as a restart sometimes does: set to acknowledge, with a receiver that does not. */
export async function stopAcknowledging(replica) {
  await replica.sql('SET GLOBAL rpl_semi_sync_replica_enabled = OFF; STOP REPLICA IO_THREAD; START REPLICA IO_THREAD');
  await expect
    .poll(() => replicaStatus(replica))
    .toMatchObject({ Replica_IO_State: 'Waiting for source to send event' });
  await replica.sql('SET PERSIST rpl_semi_sync_replica_enabled = ON');
  expect(await statusOf(replica, 'Rpl_semi_sync_replica_status')).toBe('OFF');
}

export const statusOf = async (member, name) => (await member.sql('SHOW GLOBAL STATUS LIKE ?', [name]))[0].Value;

export async function delay(replica, seconds) {
  await replica.sql('STOP REPLICA SQL_THREAD; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = ?; START REPLICA', [seconds]);
}

/** Commits an empty transaction with this GTID on a read-only member, as a careless administrator might. */
export async function plantErrant(member, gtid) {
  await member.sql(
    `SET GLOBAL super_read_only = OFF; SET gtid_next = ?; BEGIN; COMMIT; SET gtid_next = AUTOMATIC;
     SET GLOBAL super_read_only = ON`,
    [gtid],
  );
}

/** Holds a connection that has run these statements until the test ends or `end` is called. */
export async function holding(member, login, ...statements) {
  const connection = await member.connect(login);
  onTestFinished(() => connection.destroy());
  for (const statement of statements) await connection.query(statement);
  return connection;
}

/** Waits until the application writes to this member, stops it, and checks that nothing it was promised is lost. */
export async function expectNoLoss(writer, member, through = member.name) {
  const seen = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.slice(seen).at(-1)?.member).toBe(through);
  await writer.stop();
  expect(await writer.missingOn(member)).toEqual([]);
}

/** The run ends in this state, with this primary, which has every write.  */
export async function expectSwitched(world, run, writer, state, primary) {
  await run.reaches(state);
  await expectNoLoss(writer, world.db(primary));
  await expectPrimary(world.set, primary);
}

/** The value now, and the persisted one. */
export async function settingOf(member, variable) {
  const read = (table) =>
    member.sql(`SELECT variable_value AS value FROM performance_schema.${table}_variables WHERE variable_name = ?`, [
      variable,
    ]);
  const [[now], [persisted]] = await Promise.all(['global', 'persisted'].map(read));
  return [now.value, persisted?.value ?? null];
}

export const settingOnAll = (set, variable) => Promise.all(set.members.map((member) => settingOf(member, variable)));

export const rowsOn = (member) => member.value('(SELECT COUNT(*) FROM shop.orders)');

export async function killPrimary(set) {
  const [primary, ...replicas] = set.members;
  await primary.process.kill();
  for (const replica of replicas)
    await expect.poll(async () => (await replicaStatus(replica)).Replica_IO_Running).not.toBe('Yes');
}

/** The primary commits rows that this replica alone receives, and does not apply. */
export async function leaveInRelayLog(set, replica, rows) {
  const [primary, ...replicas] = set.members;
  for (const each of replicas) await each.sql(`STOP REPLICA ${each === replica ? 'SQL' : 'IO'}_THREAD`);
  for (let n = 1; n <= rows; n++) await primary.sql("INSERT INTO shop.orders VALUES ('relayed', ?)", [n]);
  await expect.poll(async () => (await replicaStatus(replica)).Retrieved_Gtid_Set).toMatch(new RegExp(`1-${rows}$`));
}

/** Runs statements on a read-only member, outside its binary log. */
export const locally = (member, statements) =>
  member.sql(
    `SET GLOBAL super_read_only = OFF; SET sql_log_bin = 0; ${statements}; SET sql_log_bin = 1; SET GLOBAL super_read_only = ON`,
  );

export async function installClone(replica) {
  if ((await replica.sql("SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'clone'")).length === 0)
    await locally(replica, "INSTALL PLUGIN clone SONAME 'mysql_clone.so'");
}
