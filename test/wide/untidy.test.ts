/** The runbooks that the gate does not run on the untidy set. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backUp, contentOf } from '../support/data.js';
import { clearIncidents } from '../support/incidents.js';
import {
  expectNoLoss,
  expectPrimary,
  installClone,
  persistSemiSyncDefaults,
  replicaStatus,
  settingOf,
  settingOnAll,
  writableMembers,
} from '../support/mysql.js';
import { withRunbook } from '../support/own-runbooks.js';
import { sharedDefinition } from '../support/schema.js';
import { sharedCertificates } from '../support/servers.js';
import { useUntidy } from '../support/untidy.js';

const world = useUntidy();
const succeeds = async (command) => (await world.approved(command)).reaches('succeeded');

test('without a certificate the login is refused, and the remedy names it', async () => {
  const { cert: _, key: __, ...orders } = world.clusters.orders;
  await world.reconfigure({ clusters: { orders } });
  expect(await world.refused('switchover orders')).toContain('One with REQUIRE X509 needs cert and key');
});

test('a switchover, where the config lacks the names that the members use', async () => {
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, members: world.set.config.members } } });
  await succeeds('switchover orders to=db3');
  await expectNoLoss(world.application, world.db('db3'));
  expect(await writableMembers(world.set)).toEqual(['db3']);
});

test('rolling-restart', async () => {
  await persistSemiSyncDefaults(world.set);
  const run = await world.approved('rolling-restart orders to=db2');
  await (await run.approveAt('Switch over')).reaches('succeeded');
  expect(run.text.match(/with its buffer pool reloaded, [\d.]+ MB of 128 MB filled/g)).toHaveLength(3);
  await expectNoLoss(world.application, world.db('db2'));
  await expectPrimary(world.set, 'db2');
});

test('remove-replica and add-replica', async () => {
  await succeeds('remove-replica orders member=db3');
  await succeeds('add-replica orders member=db3');
  await expectNoLoss(world.application, world.db('db1'));
  await expectPrimary(world.set, 'db1');
});

test('a primary that has restarted read-only is reopened, and a second writer is fenced', async () => {
  await world.db('db1').stop();
  await world.db('db1').launch();
  await succeeds('reopen orders');
  await expectNoLoss(world.application, world.db('db1'));
  await world.db('db3').sql('SET GLOBAL read_only = OFF');
  await succeeds('fence orders member=db3');
  await expectPrimary(world.set, 'db1');
});

test('set-variable, import-table, and the reports', async () => {
  await succeeds('set-variable orders name=max_connections value=300');
  expect(await settingOnAll(world.set, 'max_connections')).toEqual(Array(3).fill(['300', '300']));
  writeFileSync(join(world.folders.imports, 'rows.csv'), 'n\n2\n3\n');
  await succeeds('import-table orders table=shop.report file=rows.csv');
  expect((await contentOf(world.db('db3'), 'shop')).report).toEqual([[1], [2], [3]]);
  expect(await world.ask('status orders')).toMatch(/db1 \(primary\): writable/);
  expect(await world.ask('find-transactions orders db=shop table=report since=10min')).toContain(
    'insert shop.report (2 rows)',
  );
  expect(await world.ask('plan rolling-restart orders')).not.toContain('local_infile');
});

test('alter-table, rolling and by a copy, under writes', async () => {
  const alter = 'alter-table orders table=shop.orders';
  const copying = await world.approved(`${alter} change="MODIFY n BIGINT NOT NULL"`);
  await (await copying.approveAt('Swap')).reaches('succeeded');
  const rolling = await world.approved(`${alter} change="ADD INDEX by_n (n)" method=rolling to=db2`);
  await (await rolling.approveAt('Switch over')).reaches('succeeded');
  await expectNoLoss(world.application, world.db('db2'));
  expect(await sharedDefinition(world.set, { primary: 'db2', table: 'shop.orders' })).toMatch(/`n` bigint[\s\S]*by_n/);
});

test('incidents are cleared by their buttons, the data is verified, and the logs are purged', async () => {
  await clearIncidents(world, world.set);
  await succeeds('verify-data orders');
  for (const member of world.set.members) await member.sql('FLUSH BINARY LOGS');
  await world.set.awaitInStep(world.db('db1'));
  await succeeds('purge-binlogs orders member=db1 keep=0s');
  expect(await world.db('db1').sql('SHOW BINARY LOGS')).toHaveLength(1);
  await expectNoLoss(world.application, world.db('db1'));
});

test('a backup by clone is verified and restored', async () => {
  await installClone(world.db('db2'));
  await backUp(world, 'backup orders method=clone member=db2');
  await succeeds('verify-backup orders');
  await succeeds('restore orders db=shop table=report');
  expect(await contentOf(world.db('db3'), 'shop_restored')).toEqual({ report: [[1]] });
});

test('checkup reads every member, and tune-flushing persists what it finds', async () => {
  expect((await world.ask('checkup orders')).match(/^❔.*/gm)).toEqual([
    expect.stringContaining('no inspect hook'),
    expect.stringContaining('latches are not timed'),
  ]);
  const run = await succeeds('tune-flushing orders sample=2s');
  const [now, persisted] = await settingOf(world.db('db1'), 'innodb_io_capacity');
  expect(persisted).toBe(now);
  expect(run.text).toContain(`→ I/O capacity ${now},`);
});

test("a team's own runbook", async () => {
  await withRunbook(world, 'mysql', { steps: [{ title: 'Add', sql: 'INSERT INTO shop.report VALUES (7)' }] });
  await succeeds('own orders');
  await expectPrimary(world.set, 'db1');
  expect((await contentOf(world.db('db3'), 'shop')).report).toEqual([[1], [7]]);
});

test("create-replicaset, whose new channels get the config's certificate", async () => {
  for (const member of world.set.members.slice(1)) {
    await member.stop();
    await member.launch();
    await member.sql('STOP REPLICA; RESET REPLICA ALL; DROP DATABASE shop; RESET BINARY LOGS AND GTIDS');
  }
  const [{ cert, key }, { orders }] = [(await sharedCertificates()).client, world.clusters];
  await world.reconfigure({ clusters: { orders: { ...orders, replication: { ...orders.replication, cert, key } } } });
  await succeeds('create-replicaset orders to=db1');
  await expectNoLoss(world.application, world.db('db1'));
  await expectPrimary(world.set, 'db1');
  expect((await replicaStatus(world.db('db3'))).Source_SSL_Cert).toBe(cert);
});
