import { MongoClient } from 'mongodb';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { useDirect } from '../../support/direct.js';

const world = useDirect({
  mysql: false,
  mongo: true,
  setUp(world) {
    world.clusters.events.access = { 'read@shop': '30min' };
  },
});
const GRANT = 'grant-access events account=alice role=read@shop';
const PASSWORD = 'a-secret-of-hers';
const admin = (command) => world.mongo.client.db('admin').command({ ...command, writeConcern: { w: 3 } });

function asAlice({ address }) {
  const client = new MongoClient(`mongodb://alice:${PASSWORD}@${address}`, {
    directConnection: true,
    retryReads: false,
  });
  onTestFinished(() => client.close());
  return client.db('shop').collection('t');
}

beforeEach(async () => {
  await world.mongo.client.db('shop').collection('t').insertOne({});
  await admin({ createUser: 'alice', pwd: PASSWORD, roles: [] });
});

afterEach(() => admin({ dropUser: 'alice' }));

test('the role is taken back after an election, and an operation that still has it is ended', async () => {
  const run = await world.planned(GRANT);
  expect(run.text).toMatch(/alice@admin has read@shop on every member for 30 min.*find/s);
  await (await run.approve()).reaches('waiting');
  expect(await world.lookUp('access events')).toMatchObject([
    { run: run.id, account: 'alice@admin', role: 'read@shop' },
  ]);
  await (await world.approved(`switchover events to=${world.mongo.members[1].name}`)).reaches('succeeded');

  const secondary = world.mongo.members[2];
  const slow = asAlice(secondary)
    .findOne({ $where: 'sleep(600000) || true' })
    .catch(({ codeName }) => codeName);
  const running = async () =>
    (await secondary.admin({ currentOp: 1, 'effectiveUsers.user': 'alice', ns: 'shop.t' })).inprog;
  await expect.poll(running).toHaveLength(1);
  await (await run.timeIsUp()).reaches('succeeded');
  expect(await slow).toBe('Interrupted');
  for (const member of world.mongo.members) await expect(asAlice(member).findOne()).rejects.toThrow(/not authorized/);
});

test('a role that the account had before is never taken away, and bad requests are refused', async () => {
  const run = await world.planned(GRANT);
  await admin({ grantRolesToUser: 'alice', roles: [{ role: 'read', db: 'shop' }] });
  await (await run.approve()).reaches('stale');
  await (await world.request(GRANT)).reaches('unchanged');
  await asAlice(world.mongo.members[0]).findOne();

  expect(await world.refused('grant-access events account=alice role=root')).toContain('one of read@shop');
  expect(await world.refused(GRANT.replace('alice', 'bob'))).toContain('dbabot creates no account');
  expect(await world.refused(GRANT.replace('alice', 'dbabot'))).toContain('which dbabot uses');
});
