/**
 * What the drill runs. `begin` readies the servers and starts an application that writes. It returns the check that the
 * servers are as the run's final state says.
 */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { bloat, MongoWriter } from '../../infra/lab/mongo-workload.js';
import { Writer } from '../../infra/lab/writer.js';
import { compactsOn, fileSizes, primaryName, resetMongoSet, termOf } from '../support/mongo.js';
import { enableSemiSync, expectNoLoss, expectPrimary, resetSet, statusOf } from '../support/mysql.js';

const MB = 1024 ** 2;
const WRITE_EVERY_MS = 25;

/** Members that are writable in two passes were so together, although no pass is one instant. */
function watchPrimaries(set) {
  const pass = () => Promise.all(set.members.map((member) => member.value('@@read_only').catch(() => 1)));
  const overlaps = new Set();
  let watching = true;
  const done = (async () => {
    for (; watching; await sleep(WRITE_EVERY_MS)) {
      const first = await pass();
      if (first.filter((readOnly) => readOnly === 0).length < 2) continue;
      const second = await pass();
      const both = set.members.filter((_, index) => first[index] === 0 && second[index] === 0);
      if (both.length > 1) overlaps.add(both.map(({ name }) => name).join(' and '));
    }
  })();
  return {
    overlaps,
    async stop() {
      watching = false;
      await done;
    },
  };
}

/** `prepare` returns the scenario's own check. `primaryAfter` says who takes writes in the end. */
export const onMysql = ({ prepare, primaryAfter = () => 'db1', ...scenario }) => ({
  ...scenario,
  async begin(world) {
    const { set } = world;
    await resetSet(set);
    const checkOwn = await prepare?.(world);
    const writer = await Writer.start(set.members, set.accounts.app, WRITE_EVERY_MS);
    const primaries = watchPrimaries(set);
    world.writers.push(writer, primaries);
    await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(0);
    return async (state, card) => {
      expect([...primaries.overlaps], 'members that were writable together').toEqual([]);
      const primary = set.member(primaryAfter(state));
      await expectNoLoss(writer, primary);
      await expectPrimary(set, primary.name);
      for (const member of set.members) {
        expect(await writer.missingOn(member), `acknowledged writes that ${member.name} lacks`).toEqual([]);
        expect(await member.value('@@gtid_executed')).toBe(await primary.value('@@gtid_executed'));
      }
      await checkOwn?.(state, card);
      return { pauseMs: writer.longestGapMs() };
    };
  },
});

/** Of each step, gate and the plan: its last change, or its first statement if it changes nothing. */
export function oneOfEachPlace(points) {
  const places = [...new Set(points.map(({ place }) => place))];
  return places.map((place) => {
    const here = points.filter((point) => point.place === place);
    return here.findLast(({ changes, nth }) => changes && nth === 1) ?? here[0];
  });
}

const isCutOver = ({ place }) => place.endsWith('cut-over');
const roles = { command: 'switchover orders to=db2', primaryAfter: (state) => (state === 'succeeded' ? 'db2' : 'db1') };

export const switchover = onMysql({
  ...roles,
  name: 'switchover',
  pick: (points) => [...oneOfEachPlace(points.filter((point) => !isCutOver(point))), ...points.filter(isCutOver)],
});

export const semiSyncSwitchover = onMysql({
  ...roles,
  name: 'switchover, semi-sync',
  pick: (points) =>
    points.filter(
      ({ changes, member, statement, ...point }) =>
        changes && (/semi_sync/.test(statement) || (isCutOver(point) && (member === 'db3' || /OFF/.test(statement)))),
    ),
  async prepare({ set }) {
    await enableSemiSync(set, { acknowledgements: 2 });
    return async (state) => {
      const sources = await Promise.all(set.members.map((member) => member.value('@@rpl_semi_sync_source_enabled')));
      expect(sources).toEqual(state === 'succeeded' ? [0, 1, 0] : [1, 0, 0]);
      const primary = set.member(roles.primaryAfter(state));
      await expect.poll(() => statusOf(primary, 'Rpl_semi_sync_source_clients')).toBe('2');
    };
  },
});

export const resize = onMysql({
  name: 'resize-buffer-pool',
  command: 'resize-buffer-pool orders size=256M',
  pick: (points) => [
    ...new Set([...oneOfEachPlace(points), ...points.filter((it) => it.changes && it.member === 'db1')]),
  ],
  async prepare({ set }) {
    const sizesOf = async (member) => {
      await expect.poll(() => statusOf(member, 'Innodb_buffer_pool_resize_status_code')).toBe('0');
      const persisted =
        "(SELECT MAX(variable_value) FROM performance_schema.persisted_variables WHERE variable_name = 'innodb_buffer_pool_size')";
      return [(await member.value('@@innodb_buffer_pool_size')) / MB, (await member.value(persisted)) / MB];
    };
    for (const member of set.members) await member.sql('SET GLOBAL innodb_buffer_pool_size = ?', [128 * MB]);
    for (const member of set.members) await expect.poll(() => sizesOf(member)).toEqual([128, 0]);
    return async (state) => {
      for (const member of set.members)
        expect(await sizesOf(member), member.name).toEqual(state === 'succeeded' ? [256, 256] : [128, 0]);
    };
  },
});

export const rebuild = onMysql({
  name: 'rebuild-replica',
  command: 'rebuild-replica orders member=db3',
  pick: (points) => [
    ...new Set([...oneOfEachPlace(points), ...points.filter((it) => it.changes && it.place.endsWith('.clone'))]),
  ],
  async prepare({ set }) {
    for (const member of set.members) {
      if (!(await member.value("EXISTS (SELECT 1 FROM mysql.plugin WHERE name = 'clone')"))) continue;
      const fenced = await member.value('@@super_read_only');
      await member.sql('SET GLOBAL super_read_only = OFF; UNINSTALL PLUGIN clone; SET GLOBAL super_read_only = ?', [
        fenced,
      ]);
    }
    const log = join(set.member('db3').folder, 'mysqld.log');
    const wipes = () => readFileSync(log, 'utf8').split(/removing all user data for provisioning: Started/).length;
    const earlier = wipes();
    return async (state) => expect(wipes() - earlier, 'wipes of db3').toBe(state === 'succeeded' ? 1 : 0);
  },
});

export const compact = {
  name: 'compact',
  command: 'compact events',
  pick: (points) => [...new Set([...oneOfEachPlace(points), ...points.filter((it) => it.changes && it.nth === 1)])],
  async begin(world) {
    const { mongo: set } = world;
    await resetMongoSet(set);
    await bloat(set.client, set.members);
    const term = Number(await termOf(set));
    const writer = new MongoWriter(set.client, WRITE_EVERY_MS);
    world.writers.push(writer);
    return async (state, { stepsDone, text }) => {
      const seen = writer.acknowledged.length;
      await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen);
      await writer.stop();
      expect(await writer.missingOn(set.client), 'acknowledged writes that are gone').toEqual([]);
      const steppedDown = stepsDone.includes('Step m1 down');
      expect(Number(await termOf(set)) - term, 'elections').toBe(Number(steppedDown));
      expect((await primaryName(set)) !== 'm1').toBe(steppedDown);

      const shrunk = (await fileSizes(set.members)).map((bytes) => bytes < 10 * MB);
      const compacted = set.members.map(({ name }) => stepsDone.some((title) => title.startsWith(`Compact ${name}`)));
      expect(compacted.every(Boolean)).toBe(state === 'succeeded');
      // MongoDB sometimes frees nothing, and the receipt then has to say so.
      const claimed = set.members.map(({ name }) => new RegExp(`^${name}: .* → \\d(\\.\\d+)? MB,`, 'm').test(text));
      expect(shrunk, 'files that shrank').toEqual(claimed);
      for (const member of set.members) expect(await compactsOn(member)).toEqual([]);
      // A member that was left frozen could not be elected.
      const electFirst = () => set.member('m1').admin({ replSetStepUp: 1 }).catch(String);
      await expect.poll(() => electFirst().then(() => primaryName(set))).toBe('m1');
      return {};
    };
  },
};
