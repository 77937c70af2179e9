import { expect, test } from 'vitest';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { MYSQL_SERIES } from '../../infra/lab/programs.js';
import { enableSemiSync, expectPrimary, statusOf } from '../support/mysql.js';
import { expectNoLoss, useWorld } from '../support/world.js';

const sets = {};
const world = useWorld({
  mysql: false,
  async setUp({ lab, clusters }) {
    for (const series of MYSQL_SERIES) sets[`v${series}`] = await MysqlSet.start(lab, { series });
    sets.pair = await MysqlSet.start(lab, { size: 2, tls: false });
    for (const [name, set] of Object.entries(sets)) clusters[name] = set.config;
  },
});

async function switchUnderWrites(cluster, to) {
  const set = sets[cluster];
  const writer = await world.writer(set.accounts.app, set);
  await (await world.approved(`switchover ${cluster} to=${to}`)).reaches('succeeded');
  await expectNoLoss(writer, set.member(to));
  await expectPrimary(set, to);
}

/** There without semi-sync, back again, and there once more with it. */
async function switchEveryWay(cluster) {
  const set = sets[cluster];
  await switchUnderWrites(cluster, 'db2');
  await switchUnderWrites(cluster, 'db1');
  await enableSemiSync(set);
  await switchUnderWrites(cluster, 'db2');
  expect(await statusOf(set.member('db2'), 'Rpl_semi_sync_source_status')).toBe('ON');
  expect(Number(await statusOf(set.member('db2'), 'Rpl_semi_sync_source_yes_tx'))).toBeGreaterThan(0);
}

test.each(MYSQL_SERIES)('MySQL %s switches over with TLS, events and semi-sync', async (series) => {
  const set = sets[`v${series}`];
  expect(await set.member('db1').value('@@version')).toMatch(new RegExp(`^${series}\\.`));
  await set.member('db1').sql('CREATE DEFINER = app EVENT shop.daily ON SCHEDULE EVERY 1 DAY DO DO 1');
  await switchEveryWay(`v${series}`);
  const [event] = await set.member('db2').sql('SHOW EVENTS FROM shop');
  expect(event).toMatchObject({ Status: 'ENABLED', Definer: 'app@%' });
});

test('a two-member set without TLS switches over, with and without semi-sync', () => switchEveryWay('pair'));
