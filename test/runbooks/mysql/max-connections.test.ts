import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { MysqlSet } from '../../../infra/lab/mysql-set.js';
import { freePort } from '../../../infra/servers/supervised.js';
import { useDirect } from '../../support/direct.js';
import { writableMembers } from '../../support/mysql.js';

let adminPort;
const world = useDirect({
  mysql: false,
  async setUp(site) {
    adminPort = await freePort();
    site.set = await MysqlSet.start(site.lab, { size: 2, options: ['max-connections=15'] });
    const [primary] = site.set.members;
    appendFileSync(join(primary.folder, 'my.cnf'), `admin-address=127.0.0.1\nadmin-port=${adminPort}\n`);
    await primary.stop();
    site.clusters.orders = site.set.config;
  },
});

/** The last is the one that MySQL keeps for an administrator. */
beforeEach(async () => {
  const held = [];
  onTestFinished(() => Promise.all(held.map((connection) => connection.end())));
  const fill = async () => held.push(await world.db('db1').connect()) && fill();
  await expect(fill()).rejects.toMatchObject({ errno: 1040 });
});

test('a primary with no connection to spare is said to be so, and is not failed over', async () => {
  expect(await world.refused('switchover orders')).toMatch(
    /db1: It is at max_connections\n.*Too many connections.*adminPort/,
  );
  expect(await world.refused('failover orders')).toContain('it answers: db1 refused the login');
});

test('an adminPort that is closed does not make it look dead', async () => {
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, adminPort: await freePort() } } });
  expect(await world.refused('failover orders')).toMatch(/it answers: .* On its adminPort: Cannot reach db1/);
});

test('with adminPort, it is switched away from', async () => {
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, adminPort } } });
  await (await world.approved('switchover orders')).reaches('succeeded');
  expect(await writableMembers(world.set)).toEqual(['db2']);
});
