import { expect, test } from 'vitest';
import { useDirect } from '../support/direct.js';
import { expectPrimary } from '../support/mysql.js';
import { startBlankForShell } from '../support/mysqlsh.js';
import { FLAWLESS } from '../support/proxysql/clients.js';
import { putBehindProxysql } from '../support/proxysql/site.js';

let set;
const world = useDirect({
  mysql: false,
  async setUp(site) {
    ({ set } = await startBlankForShell(site));
    site.clusters.orders.proxysql = await putBehindProxysql(site, set);
  },
});

test('a new InnoDB ReplicaSet is entered into the proxies, and a switchover through Shell fails no write', async () => {
  await Promise.all(world.proxysql.map((proxy) => proxy.beforeReplicas({ members: set.members.slice(0, 1) })));
  const created = await world.approved('create-replicaset orders kind=innodb');
  await (await created.approveAt('Restart')).reaches('succeeded');
  const readers = ['db1', 'db2', 'db3'].map((name) => `20 ${name} ONLINE`);
  expect(await world.onProxies((proxy) => proxy.rows())).toEqual(['10 db1 ONLINE', ...readers]);

  const clients = await world.clients();
  const run = await (await world.approved('switchover orders to=db2 max-pause=60s')).reaches('succeeded');
  expect(run.text).toMatch(/Writes held: \d/);
  expect(await clients.tally(set.member('db2'))).toEqual(FLAWLESS);
  await expectPrimary(set, 'db2');
  expect(await world.onProxies((proxy) => proxy.rows('disk.mysql_servers'))).toEqual(['10 db2 ONLINE', ...readers]);
});
