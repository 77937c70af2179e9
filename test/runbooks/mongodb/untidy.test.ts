import { expect, test } from 'vitest';
import { bloat } from '../../../infra/lab/mongo-workload.js';
import { fileSizes } from '../../support/mongo.js';
import { useUntidyMongo } from '../../support/untidy.js';

const world = useUntidyMongo();

test('every member is compacted under writes', async () => {
  const { client, members } = world.mongo;
  await bloat(client, members);
  const before = await fileSizes(members);
  const run = await world.approved('compact events');
  await (await run.approveAt('Step m1 down')).reaches('succeeded');
  await world.application.stop();
  for (const [index, bytes] of (await fileSizes(members)).entries()) expect(bytes).toBeLessThan(before[index] / 3);
  expect(await world.application.missingOn(client)).toEqual([]);
});
