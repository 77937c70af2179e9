/** Runs that change which member takes writes. */

import { expect, vi } from 'vitest';
import { FENCE } from '../../../adapters/mysql/write-mode.js';
import { MysqlSet } from '../../../infra/lab/mysql-set.js';
import { enableSemiSync, expectPrimary, killPrimary, resetSet, statusOf } from '../../support/mysql.js';
import { oneOfEachPlace, withChanges } from '../points.js';
import { askAgain, onMysql } from './on-mysql.js';

const inCutOver = ({ place }) => place.endsWith('cut-over');
const switched = ({ stepsDone }) => stepsDone.some((title) => title.startsWith('Fence db1 and promote db2'));
const toDb2 = {
  command: 'switchover orders to=db2',
  outcome: (_, card) => ({ primary: switched(card) ? 'db2' : 'db1' }),
};

export const switchover = onMysql({
  ...toDb2,
  name: 'switchover',
  pick: (points) => [...oneOfEachPlace(points.filter((point) => !inCutOver(point))), ...points.filter(inCutOver)],
});

const semiSyncSwitchover = onMysql({
  ...toDb2,
  name: 'switchover, semi-sync',
  pick: (points) =>
    points.filter(
      ({ changes, member, statement, ...point }) =>
        changes && (/semi_sync/.test(statement) || (inCutOver(point) && (member === 'db3' || /OFF/.test(statement)))),
    ),
  async prepare({ set }) {
    await enableSemiSync(set, { acknowledgements: 2 });
    return async (state) => {
      const sources = await Promise.all(set.members.map((member) => member.value('@@rpl_semi_sync_source_enabled')));
      expect(sources).toEqual(state === 'succeeded' ? [0, 1, 0] : [1, 0, 0]);
      await expect.poll(() => statusOf(set.members[sources.indexOf(1)], 'Rpl_semi_sync_source_clients')).toBe('2');
    };
  },
});

/** Acknowledged writes are in the relay log of db2 and nowhere else, and the successor has to fetch them from there. */
const failover = onMysql({
  name: 'failover',
  command: 'failover orders to=db3',
  pick: withChanges(({ place }) => /receivers|gather/.test(place)),
  prepare: ({ set }) => enableSemiSync(set),
  async upset({ set }, writer) {
    await set.member('db2').sql('STOP REPLICA SQL_THREAD');
    await set.member('db3').sql('STOP REPLICA IO_THREAD');
    const seen = writer.acknowledged.length;
    await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen + 20);
    await killPrimary(set);
  },
  repair: askAgain('failover orders to=db3'),
  outcome: () => ({ primary: 'db3', out: ['db1'], drained: ['db1'] }),
});

const fence = onMysql({
  name: 'fence',
  command: 'fence orders member=db3',
  rogues: ['db3'],
  async prepare({ set }) {
    await set.member('db3').sql('SET GLOBAL read_only = OFF');
  },
  repair: askAgain('fence orders member=db3'),
});

const reopen = onMysql({
  name: 'reopen',
  command: 'reopen orders',
  upset: ({ set }) => set.member('db1').sql(FENCE),
  repair: askAgain('reopen orders'),
});

const rollingRestart = onMysql({
  ...toDb2,
  name: 'rolling-restart',
  command: 'rolling-restart orders to=db2',
  // The switchover in it has a scenario of its own.
  pick: (points) => oneOfEachPlace(points).filter(({ place }) => /gate|restart/.test(place)),
  async prepare({ set }) {
    // What was set while they ran is not what they would start with.
    for (const member of set.members) {
      const changed = await member.sql(
        "SELECT variable_name AS name FROM performance_schema.variables_info WHERE variable_name LIKE 'rpl_semi%' AND variable_source = 'DYNAMIC'",
      );
      for (const { name } of changed) await member.sql('SET PERSIST ?? = DEFAULT', [name]);
    }
    const starts = () => set.members.map(({ process }) => process.output.split('ready for connections').length);
    const earlier = starts();
    return async (state) => {
      const restarts = starts().map((now, index) => now - earlier[index]);
      expect(Math.max(...restarts), 'restarts of one member').toBeLessThanOrEqual(1);
      if (state === 'succeeded') expect(restarts).toEqual([1, 1, 1]);
    };
  },
  // A cancelled run may leave a member in the middle of its restart.
  repair: ({ set }) =>
    Promise.all(set.members.map((member) => vi.waitFor(() => member.value('1'), { timeout: 60_000 }))),
});

/** The runs of a fleet are ordinary ones, so only its own part is struck at: its plan, its gate and each wave. */
const fleet = onMysql({
  name: 'fleet',
  command: 'fleet switchover drill:yes to=db2',
  pick: (points) => oneOfEachPlace(points).filter(({ place }) => /plan|gate|link-back|cut-over|repoint/.test(place)),
  async prepare(world) {
    world.stock ??= await MysqlSet.start(world.lab, { size: 2 });
    await resetSet(world.stock);
    if (world.overrides.clusters) return;
    const labels = { drill: 'yes' };
    const clusters = { orders: { ...world.clusters.orders, labels }, stock: { ...world.stock.config, labels } };
    await world.reconfigure({ clusters });
  },
  async outcome(state, { id }, { audit, stock }) {
    const endings = await Promise.all([1, 2].map((n) => audit.find({ run: `${id}-${n}`, kinds: ['finished'] })));
    const [primary, other] = endings.map(([ending]) => (ending?.data.state === 'succeeded' ? 'db2' : 'db1'));
    await expectPrimary(stock, other);
    if (state === 'succeeded') expect([primary, other]).toEqual(['db2', 'db2']);
    if (primary === 'db1') expect(other, 'the primary of the cluster after the canary').toBe('db1');
    return { primary };
  },
});

export const ROLE_SCENARIOS = [switchover, semiSyncSwitchover, failover, fence, reopen, rollingRestart, fleet];
