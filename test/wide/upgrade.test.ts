/** Real upgrades through the hooks, one series up. */

import { describe, expect, test } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { MongoWriter } from '../../infra/lab/mongo-workload.js';
import { useDirect } from '../support/direct.js';
import { ScriptedHooks, stopAndStart } from '../support/hooks.js';
import { expectNoLoss, expectPrimary, persistSemiSyncDefaults } from '../support/mysql.js';

let hooks;

describe('MySQL', () => {
  const world = useDirect({
    mysql: { series: '8.0' },
    setUp({ lab, clusters }) {
      hooks = new ScriptedHooks(lab, 'stop', 'start');
      clusters.orders.hooks = hooks.config;
    },
  });

  test('goes from 8.0 to 8.4, replicas first, and not in another order', { timeout: 400_000 }, async () => {
    await persistSemiSyncDefaults(world.set);
    expect(await world.refused('rolling-restart orders version=9.6.0')).toMatch(
      /would skip a series\nFound: from 8.0.33 to 9.6.0. Expected: 8.4 first/,
    );
    expect(await world.refused('rolling-restart orders version=8.4.2 member=db1')).toContain(
      'The primary would be upgraded before its replicas',
    );
    hooks.script('start', 'test "$DBABOT_VERSION" = 8.4.2');
    const upgrade = (name) =>
      stopAndStart(hooks, world.db(name), () => Object.assign(world.db(name), { series: '8.4' }));
    const writer = await world.writer();
    const canary = await world.approved('rolling-restart orders version=8.4.2 member=db3');
    await upgrade('db3');
    expect((await canary.reaches('succeeded')).text).toContain('as version 8.4.2');

    const run = await world.approved('rolling-restart orders version=8.4.2 to=db2');
    await upgrade('db2');
    await run.approveAt('Switch over');
    await upgrade('db1');
    await run.reaches('succeeded');
    expect(hooks.calls.filter((call) => call.startsWith('stop'))).toEqual(['stop db3', 'stop db2', 'stop db1']);
    await expectNoLoss(writer, world.db('db2'));
    await expectPrimary(world.set, 'db2');
    await (await world.request('rolling-restart orders version=8.4.2')).reaches('unchanged');
  });
});

describe('MongoDB', () => {
  const world = useDirect({
    mysql: false,
    async setUp(site) {
      hooks = new ScriptedHooks(site.lab, 'stop', 'start');
      site.old = await MongoSet.start(site.lab, {
        series: '7.0',
        args: ['--setParameter=shutdownTimeoutMillisForSignaledShutdown=100'],
      });
      site.clusters.events = { ...site.old.config, hooks: hooks.config };
    },
  });

  test('goes from 7.0 to 8.0, the primary last', { timeout: 400_000 }, async () => {
    const { old: set } = world;
    const upgrade = (name) =>
      stopAndStart(hooks, set.member(name), () => {
        set.member(name).options = { ...set.member(name).options, series: '8.0' };
      });
    const writer = world.lab.own(new MongoWriter(set.client));
    const run = await world.approved('rolling-restart events version=8.0.23');
    await upgrade('m2');
    await upgrade('m3');
    await run.approveAt('Step m1 down');
    await upgrade('m1');
    expect((await run.reaches('succeeded')).text.match(/as version 8.0.23/g)).toHaveLength(3);
    await writer.stop();
    expect(await writer.missingOn(set.client)).toEqual([]);
    expect(await world.refused('rolling-restart events version=8.2.0')).toMatch(
      /feature compatibility version .*\nFound: 7.0. Expected: 8.0/,
    );
  });
});
