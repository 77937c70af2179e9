import { beforeEach, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import { locally } from '../../support/mysql.js';
import { sharedDefinition, tableOf } from '../../support/schema.js';

const world = useDirect();
const db1 = () => world.db('db1');
const drop = (index = 'by_amount') => `drop-index orders table=shop.t index=${index}`;

beforeEach(async () => {
  await db1().sql(tableOf(300));
  await world.set.awaitInStep(db1());
});

test('it shows the uses on each member, hides the index, and drops it after a second approval', async () => {
  await world.db('db3').sql('SELECT id FROM shop.t WHERE amount = 7');
  const run = await world.planned(drop('BY_AMOUNT'));
  expect(run.text).toMatch(/db1: 0 row reads in .*db3: 3 row reads in /s);
  await (await run.approve()).shows(/Next: Drop/);
  expect(run.text).toMatch(/Used on db3: 3 row reads/);
  expect(await sharedDefinition(world.set)).toContain('INVISIBLE');
  await (await run.approve()).reaches('succeeded');
  expect(await sharedDefinition(world.set)).not.toContain('by_amount');
  await (await world.request(drop())).reaches('unchanged');
});

test('Cancel brings it back, also on a new primary', async () => {
  const before = await sharedDefinition(world.set);
  const run = await world.approved(drop());
  await run.shows(/Next: Drop/);
  await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  await run.press('cancel');
  await run.reaches('cancelled');
  expect(await sharedDefinition(world.set, { primary: 'db2' })).toBe(before);
});

test('one that was invisible before stays so', async () => {
  await db1().sql('ALTER TABLE shop.t ALTER INDEX by_amount INVISIBLE');
  const before = await sharedDefinition(world.set);
  const run = await world.approved(drop());
  await run.shows(/Next: Drop/);
  await run.press('reject');
  await run.reaches('rejected');
  expect(await sharedDefinition(world.set)).toBe(before);
});

test('an index that is needed, or that a member lacks, is refused', async () => {
  expect(await world.refused(drop('PRIMARY'))).toContain('it is the primary key of shop.t');
  expect((await (await world.request(drop('by_amont'))).reaches('unchanged')).text).toContain(
    'Did you mean by_amount?',
  );
  expect(await world.ask('drop-index orders index=by_amount')).toContain('either table= or collection=');
  await db1().sql(`ALTER TABLE shop.t ADD n INT AUTO_INCREMENT, ADD KEY counter (n), ADD parent INT, ADD KEY up (parent),
    ADD CONSTRAINT fk FOREIGN KEY (parent) REFERENCES t (id)`);
  await world.set.awaitInStep(db1());
  expect(await world.refused(drop('up'))).toContain('the foreign key fk of shop.t needs it');
  expect(await world.refused(drop('counter'))).toContain('AUTO_INCREMENT on n needs it');
  await locally(world.db('db2'), 'ALTER TABLE shop.t DROP INDEX by_amount');
  expect(await world.refused(drop())).toContain('only on db1 and db3');
});
