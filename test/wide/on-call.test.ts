/** Seeing and mending on the versions that the gate does not run. */

import { expect, onTestFinished, test } from 'vitest';
import { Lab } from '../../infra/lab/lab.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MongoWriter } from '../../infra/lab/mongo-workload.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { mysqlPrograms } from '../support/data.js';
import { useDirect } from '../support/direct.js';
import { buttonIn, clearIncidents } from '../support/incidents.js';
import { primaryName } from '../support/mongo.js';
import { locally } from '../support/mysql.js';
import { letPastMongos, startSharded } from '../support/sharded.js';

const world = useDirect({
  mysql: false,
  setUp({ clusters }) {
    clusters.events = { engine: 'mongodb', members: { unused: 'unused.invalid' }, user: 'none', password: '' };
  },
});
const ends = async (command, state = 'succeeded') => (await world.approved(command)).reaches(state);

function labOfTest() {
  const lab = new Lab();
  onTestFinished(() => lab.stop());
  return lab;
}

test.each(['8.0', '9'])('MySQL %s', async (series) => {
  const set = await MysqlSet.start(labOfTest(), { series });
  const orders = { ...set.config, maxLockWait: '1s', programs: await mysqlPrograms(series) };
  await world.reconfigure({ clusters: { orders } });
  await clearIncidents(world, set);

  await ends('verify-data orders');
  await locally(set.member('db3'), "DELETE FROM shop.orders WHERE writer = 'twice'");
  expect((await ends('verify-data orders', 'partial')).text).toContain('shop.orders differs on db3');

  await set.member('db1').sql('FLUSH BINARY LOGS');
  expect(await world.ask('space orders')).toMatch(/db1 .*binary logs[\s\S]*shop.orders/);
  await ends('purge-binlogs orders member=db1 keep=0s');
  expect(await set.member('db1').sql('SHOW BINARY LOGS')).toHaveLength(1);
});

async function keepHistory(members) {
  for (const member of members) await member.admin({ setParameter: 1, minSnapshotHistoryWindowInSeconds: 300 });
}

test.each(['6.0', '7.0'])('MongoDB %s', async (series) => {
  const lab = labOfTest();
  const set = await MongoSet.start(lab, { series });
  await world.reconfigure({ clusters: { events: { ...set.config, maxOperationTime: '1s' } } });
  const events = set.client.db('app').collection('events');
  await events.insertOne({ _id: 1 }, { writeConcern: { w: 3 } });

  const stuck = events.findOne({ $where: 'sleep(600000)' }).catch(({ codeName }) => codeName);
  await expect.poll(() => world.ask('status events')).toContain('1 operation stuck on m1');
  const [{ id }] = await world.lookUp('sessions events member=m1');
  expect(await world.ask('queries events for=1s')).toContain('$where');
  await ends(await buttonIn(world, 'status events', `Kill ${id}`));
  expect(await stuck).toBe('Interrupted');
  expect(await world.ask('space events')).toContain('app.events');

  const writer = lab.own(new MongoWriter(set.client));
  await keepHistory(set.members);
  await ends('verify-data events');
  await ends('switchover events to=m3 max-pause=60s');
  await writer.stop();
  expect([await primaryName(set), await writer.missingOn(set.client)]).toEqual(['m3', []]);
});

test('a sharded cluster is verified, and switched over one shard at a time', async () => {
  const lab = labOfTest();
  const { mongos, shards, config } = await startSharded(lab);
  await mongos.admin({ shardCollection: 'app.ticks', key: { _id: 'hashed' } });
  await world.reconfigure({ clusters: { events: config } });
  const writer = lab.own(new MongoWriter(mongos.client));

  await keepHistory(shards.flatMap(({ members }) => members));
  expect(await world.refused('verify-data events')).toContain('dbabot_data lacks issueDirectShardOperations');
  await letPastMongos(shards, 'dbabot_data');
  expect((await ends('verify-data events db=app')).text).toMatch(/Compare app[\s\S]*Compare app/);
  expect(await world.ask('space events')).toContain('app.ticks');
  expect(await world.refused('switchover events')).toContain("its shard's primary");
  await ends('switchover events to=w2 max-pause=60s');
  await writer.stop();
  expect(await Promise.all(shards.map(primaryName))).toEqual(['e1', 'w2']);
  expect(await writer.missingOn(mongos.client)).toEqual([]);
});
