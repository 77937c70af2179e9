import { afterAll, beforeEach, expect, test } from 'vitest';
import { packagePath } from '../../../infra/paths.js';
import { useDirect } from '../../support/direct.js';
import { withRunbook } from '../../support/own-runbooks.js';

const grant = (site, verb) =>
  site.mongo.client
    .db('admin')
    .command({ [verb]: 'dbabot_data', roles: ['readWriteAnyDatabase', 'dbAdminAnyDatabase'], writeConcern: { w: 3 } });

const world = useDirect({ mysql: false, mongo: true, setUp: (site) => grant(site, 'grantRolesToUser') });
afterAll(() => grant(world, 'revokeRolesFromUser'));

const own = (keys) => withRunbook(world, 'mongodb', { db: 'app', ...keys });
const carts = () => world.mongo.client.db('app').collection('carts');

beforeEach(() =>
  carts().insertMany(
    [1, 40, 50].map((age) => ({ _id: age, age, seen: new Date(Date.UTC(2020, 0, age)) })),
    { writeConcern: { w: 3 } },
  ),
);

test('a command gets typed values, and is repeated until it changes nothing', async () => {
  await own({
    params: { days: { type: 'integer', help: 'Days.' } },
    checks: [{ title: 'One stays', command: { count: 'carts', query: { age: { $lte: ':days' } } }, expect: '> 0' }],
    steps: [
      {
        title: 'Delete',
        command: { delete: 'carts', deletes: [{ q: { age: { $gt: ':days' } }, limit: 1 }] },
        repeat: 'until-no-rows',
      },
    ],
  });
  expect(await world.refused('own events days=0')).toMatch(/One stays\s+Found: 0/);
  const run = await (await world.approved('own events days=30')).reaches('succeeded');
  expect([await carts().distinct('_id'), (await run.figure('Changed on m1')).value]).toEqual([[1], 2]);
});

test('a write that fails is a failure, although MongoDB answers ok', async () => {
  await own({ steps: [{ title: 'Insert', command: { insert: 'carts', documents: [{ _id: 1 }] } }] });
  expect((await (await world.approved('own events')).reaches('needs-attention')).text).toContain('duplicate key');
});

test('a lookup shows documents, takes a time, and cannot write or be given a field path', async () => {
  const params = { since: { type: 'time', help: 'When.' }, tag: { type: 'string', optional: true, help: 'A tag.' } };
  await own({
    params,
    query: { find: 'carts', filter: { seen: { $gt: ':since' }, tag: ':tag' }, projection: { age: 1, _id: 0 } },
  });
  expect(await world.ask('own events since=2020-02-01T00:00:00Z')).toMatch(/age\s+40\s+50\s+2 rows, from m1/);
  await expect(world.ask('own events since=2020-02-01T00:00:00Z tag=$age')).rejects.toThrow('may not begin with $');
  for (const query of [{ drop: 'carts' }, { aggregate: 'carts', pipeline: [{ $limit: 1 }, { $out: 'carts' }] }]) {
    await own({ query });
    await expect(world.ask('own events')).rejects.toThrow('is for reading');
  }
  expect(await carts().countDocuments()).toBe(3);
});

test('the example hides an index, and shows it again on Reject or drops it on Approve', async () => {
  await world.reconfigure({ runbooks: [packagePath('infra', 'examples')] });
  await carts().createIndex({ age: 1 });
  const index = async () => (await carts().indexes()).find(({ name }) => name === 'age_1');
  const first = await world.approved('retire-index events collection=carts index=age_1');
  await first.shows(/Next: Drop the index/);
  expect((await index()).hidden).toBe(true);
  await first.press('reject');
  await first.reaches('rejected');
  expect((await index()).hidden).toBeFalsy();
  const second = await world.approved('retire-index events collection=carts index=age_1');
  await (await second.approveAt('Drop the index')).reaches('succeeded');
  expect(await index()).toBeUndefined();
});
