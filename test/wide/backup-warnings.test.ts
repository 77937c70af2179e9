/** What a backup's own plan warns of, on servers that are set up for it. */
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { backUp, contentOf, withFolders } from '../support/data.js';
import { useDirect } from '../support/direct.js';

let mongo;
const world = useDirect({
  mysql: { series: '8.0', size: 1, options: ['early-plugin-load=keyring_file.so', 'keyring-file-data=../keyring'] },
  async setUp(world) {
    await withFolders(world, '8.0');
    // Entries that are written while the set is idle would widen the window.
    const args = ['--setParameter=writePeriodicNoops=false'];
    mongo = await MongoSet.start(world.lab, { members: { m1: {} }, oplogMegabytes: 1, args });
    world.clusters.events = { ...mongo.config, programs: await foldersOf(MONGODUMP, mongod('8.0')) };
  },
});

test('an encrypted table, which is restored but cannot be recovered', async () => {
  const [primary, warning] = [world.db('db1'), /Found: shop.cards. .* it has no keyring/];
  expect(await world.ask('plan backup orders')).not.toMatch(warning);
  await primary.sql("CREATE TABLE shop.cards (id INT PRIMARY KEY) ENCRYPTION = 'Y'; INSERT INTO shop.cards VALUES (1)");
  expect(await world.ask('plan backup orders')).toMatch(warning);
  await backUp(world);
  expect(await world.ask('plan verify-backup orders')).toMatch(warning);

  await (await world.approved('restore orders')).reaches('succeeded');
  expect(await contentOf(primary, 'shop_restored')).toEqual({ cards: [[1]], orders: [] });
  expect(
    await primary.sql("SELECT name AS name FROM information_schema.innodb_tablespaces WHERE encryption = 'Y'"),
  ).toEqual([{ name: 'shop/cards' }, { name: 'shop_restored/cards' }]);
});

test('an oplog that covers less time than the dump takes', async () => {
  const warning = /The oplog may roll over during the dump.*a window of.*replSetResizeOplog/s;
  expect(await world.ask('plan backup events')).not.toMatch(warning);
  const events = mongo.client.db('app').collection('events');
  for (let n = 0; n < 100; n++) await events.insertOne({ filler: randomBytes(1024 ** 2) });
  // The oplog is cut after a checkpoint, when it is next written to.
  async function planAfterWrite() {
    await mongo.member('m1').admin({ fsync: 1 });
    await events.insertOne({ filler: randomBytes(1024 ** 2) });
    return world.ask('plan backup events');
  }
  await expect.poll(planAfterWrite).toMatch(warning);
});
