/** Neither Debian nor conda-forge has gh-ost, so a stand-in plays it, unless DBABOT_GH_OST names the real one. */
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { packagePath } from '../../../infra/paths.js';
import { processesWith, tablesIn, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { sharedDefinition, tableOf, WIDEN } from '../../support/schema.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  async setUp(world) {
    await withFolders(world);
    const folder = world.lab.subfolder('gh-ost');
    const [bin, conf] = ['bin', 'my.cnf'].map((name) => join(folder, name));
    mkdirSync(bin);
    symlinkSync(process.env.DBABOT_GH_OST ?? packagePath('test', 'support', 'gh-ost.sh'), join(bin, 'gh-ost'));
    writeFileSync(conf, '[client]\nuser=ghost\npassword=its-own\n');
    const PATH = [bin, ...world.settings.programs, process.env.PATH].join(':');
    const env = { PATH, GH_OST_CONF: conf, GH_OST_DIR: folder };
    world.clusters.orders.hooks = { copyTable: { command: packagePath('infra', 'hooks', 'gh-ost.sh'), env } };
    world.conf = conf;
  },
});

beforeEach(async () => {
  await world.db('db1').sql(`${tableOf(3000)}; CREATE USER ghost IDENTIFIED BY 'its-own'; GRANT ALL ON *.* TO ghost`);
  await world.set.awaitInStep(world.db('db1'));
});

afterEach(async () => {
  await world.db('db1').sql('DROP USER ghost');
  await world.set.awaitInStep(world.db('db1'));
});

async function expectTidy() {
  expect(await tablesIn(world.db('db1'), 'shop')).toEqual(['orders', 't']);
  expect(processesWith(world.conf)).toEqual([]);
}

test('the hook copies, a new attempt follows the same copy, and the swap waits for its approval', SLOW, async () => {
  const run = await world.approved(WIDEN);
  await run.shows(/\d+%/);
  await run.replaceAttempt();
  await run.shows(/Next: Swap/);
  expect(await sharedDefinition(world.set)).toContain('`amount` int');
  await (await run.approve()).reaches('succeeded');
  expect(await sharedDefinition(world.set)).toContain('`amount` bigint');
  expect(await world.db('db3').value('(SELECT COUNT(*) FROM shop.t)')).toBe(3000);
  expect((await run.statements()).filter((line) => line.includes('copyTable hook'))).toHaveLength(3);
  await expectTidy();
});

test('Cancel ends the tool, and leaves nothing', SLOW, async () => {
  const run = await world.approved(WIDEN);
  await run.shows(/Next: Swap/);
  await run.press('cancel');
  await run.reaches('cancelled');
  expect(await sharedDefinition(world.set)).toContain('`amount` int');
  await expectTidy();
});
