import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseCommand } from '../../bot/grammar.js';
import { paginate } from '../../bot/render/blocks.js';
import { renderCheckup } from '../../bot/render/checkup.js';
import { refuseMessage } from '../../infra/lab/slack/limits.js';
import { DYNAMIC, STATIC } from '../../runbooks/mysql/lib/variables.js';
import { chart, nextMove, whyWorse } from '../../runbooks/mysql/tune-flushing/judge.js';
import { findLevel, mostSamples } from '../../runbooks/mysql/tune-flushing/sampling.js';
import { builtIn } from '../../runbooks/registry.js';
import { RULE_NAMES } from '../../runbooks/reports/checkup/index.js';
import { judge as judgeMongo } from '../../runbooks/reports/checkup/mongodb/index.js';
import { settingRules } from '../../runbooks/reports/checkup/mysql/setting-rules.js';
import { workloadRules } from '../../runbooks/reports/checkup/mysql/workload-rules.js';
import { abridge, conclude, Unseen } from '../../runbooks/reports/checkup/rule.js';
import { resolveProcedure } from '../../runbooks/resolve.js';
import { fc } from '../support/properties.js';

const [MB, GB] = [1024 ** 2, 1024 ** 3];
const clusters = [{ name: 'orders', engine: 'mysql', members: ['db1'] }];

function resolve(typed) {
  const { words, params } = parseCommand(typed);
  return resolveProcedure(builtIn.pick(words[0]), words.slice(1), params, clusters).meaning;
}

describe('variables', () => {
  test.each([
    ['name=Slow-Query-Log value=on', 'ON'],
    ['name=long_query_time value=0.5', '0.500000'],
    ['name=transaction_isolation value=read committed', 'READ-COMMITTED'],
    ['name=innodb_redo_log_capacity value=2 GiB', String(2 * GB)],
  ])('set-variable %s is %s', (typed, value) => {
    expect(resolve(`set-variable orders ${typed}`).value).toBe(value);
  });

  test.each([
    ['set-variable orders name=read_only value=OFF', 'a variable on the allow-list'],
    ['set-variable orders name=constructor value=1', 'a variable on the allow-list'],
    ['set-variable orders name=max_conections value=100', 'such as max_connections'],
    ['set-variable orders name=innodb_purge_threads value=4', 'see rolling-restart'],
    ['set-variable orders name=innodb_buffer_pool_size value=1G', 'resize-buffer-pool'],
    ['set-variable orders name=max_connections value=1,000', 'a whole number from 20 to 100,000'],
    ['set-variable orders name=max_connections value=5; DROP TABLE x', 'a whole number'],
    ['set-variable orders name=innodb_log_buffer_size value=1500K', 'in steps of 1 MB'],
    ['set-variable orders name=max_connections', 'value= is required'],
    ['rolling-restart orders settings=datadir:/', 'name:value pairs'],
    ['rolling-restart orders settings=innodb_purge_threads:99', 'from 1 to 32'],
    ['rolling-restart orders settings=innodb_purge_threads:2,innodb_purge_threads:4', 'once'],
  ])('%s is refused', (typed, cause) => {
    expect(() => resolve(typed)).toThrow(cause);
  });

  test('whatever is accepted is a plain word or number, and reads back as itself', () => {
    const typed = fc.oneof(fc.string(), fc.nat().map(String), fc.stringMatching(/^\d{1,3}(\.\d{1,7})? ?[KMG]?$/));
    fc.assert(
      fc.property(fc.constantFrom(...Object.values({ ...DYNAMIC, ...STATIC })), typed, ({ parse }, text) => {
        const value = parse(text);
        return value === undefined || (/^[\w.-]+$/.test(value) && parse(value) === value);
      }),
    );
  });

  test.each([
    ['runbooks/set-variable', Object.keys(DYNAMIC)],
    ['runbooks/rolling-restart', Object.keys(STATIC)],
    ['running/checkup', Object.values(RULE_NAMES).flat()],
  ])('the page of %s names them all', (page, names) => {
    const text = readFileSync(`docs/${page}.md`, 'utf8');
    expect(names.filter((name) => !text.includes(`\`${name}\``))).toEqual([]);
  });
});

describe('tuning flushing', () => {
  const knobs = { io: 1000, ioMax: 2000, redo: GB };
  const bounds = { minIo: 500, maxIo: 8000, maxRedo: 4 * GB };

  test.each([
    ['flushes all that it may', { peak: 0.9, pagesPerSecond: 1900 }, { io: 2000, ioMax: 4000, redo: GB }],
    ['does not reach its setting', { peak: 0.9, pagesPerSecond: 300 }, { ...knobs, redo: 2 * GB }],
    ['has room to spare', { peak: 0.2, pagesPerSecond: 300 }, { io: 750, ioMax: 1500, redo: GB }],
    ['has room, but flushes much', { peak: 0.2, pagesPerSecond: 1400 }, undefined],
    ['is just under its maximum', { peak: 0.8, pagesPerSecond: 300 }, undefined],
  ])('a server that %s', (_, sample, move) => {
    expect(nextMove(knobs, sample, bounds)).toEqual(move);
  });

  test('no run of moves leaves the bounds, or puts the capacity above its maximum', () => {
    const sample = fc.record({ peak: fc.double({ min: 0, max: 1.2, noNaN: true }), pagesPerSecond: fc.nat(20_000) });
    fc.assert(
      fc.property(fc.array(sample), (samples) => {
        const { io, ioMax, redo } = samples.reduce((now, each) => nextMove(now, each, bounds) ?? now, knobs);
        return io >= 100 && io <= ioMax && ioMax >= 500 && ioMax <= 8000 && redo >= GB && redo <= 4 * GB;
      }),
    );
  });

  test('a move is worse if writes fell, or the age reached its maximum', () => {
    const before = { peak: 0.4, rowsPerSecond: 100 };
    expect(whyWorse(before, { peak: 0.7, rowsPerSecond: 90 })).toBeUndefined();
    expect(whyWorse(before, { peak: 0.9, rowsPerSecond: 100 })).toContain('reached its maximum');
    expect(whyWorse(before, { peak: 0.1, rowsPerSecond: 50 })).toContain('fell to 50%');
    expect(chart({ shares: [0, 0.5, 1, 1.3] })).toBe('▁▄██');
  });

  /** Plays one sample of a second for each entry, and counts how many were asked for. */
  function playing(samples) {
    let now = { at: 0, lsn: 0, pagesFlushed: 0, rowsChanged: 0, maxAge: 1 };
    const take = async () => {
      const { peak, redo = 1e6, rows = 1200 } = samples[take.count++];
      const first = { ...now, age: peak };
      now = { ...first, at: now.at + 1000, lsn: now.lsn + redo, rowsChanged: now.rowsChanged + rows };
      return [first, now];
    };
    return Object.assign(take, { count: 0 });
  }
  const usual = { peak: 0.9, redoPerSecond: 1e6, rowsPerSecond: 1200 };

  test('less redo for the same rows is no fall in writes, and fewer rows for the same redo is one', async () => {
    const after = (sample) => findLevel(playing(Array(6).fill({ peak: 0.5, ...sample })), usual);
    expect(whyWorse(usual, await after({ redo: 4e5 }))).toBeUndefined();
    expect(whyWorse(usual, await after({ rows: 600 }))).toContain('fell to 50%');
  });

  test('two samples that agree between two peaks do not pass a move, and the watch ends at the maximum', async () => {
    const take = playing([0.49, 0.67, 0.69, 0.6, 0.94, 0.5].map((peak) => ({ peak })));
    expect((await findLevel(take, usual)).peak).toBe(0.94);
    expect(take.count).toBe(5);
  });

  test('an age that never settles takes as many samples as the plan allows for', async () => {
    const take = playing(Array.from({ length: 30 }, (_, index) => ({ peak: index % 2 ? 0.6 : 0.3 })));
    expect([(await findLevel(take)).settled, (await findLevel(take, usual)).settled]).toEqual([false, false]);
    expect(take.count).toBe(mostSamples(1));
  });
});

describe('rules that need hardware which the lab lacks', () => {
  const host = new Unseen('no hook');

  test.each([
    [140 * GB, 8, 64],
    [140 * GB, 16, undefined],
    [16 * GB, 1, 8],
    [16 * GB, 8, undefined],
  ])('a pool of %d bytes in %d instances wants %s', (size, instances, wanted) => {
    expect(settingRules['pool-instances']({ pool: { size, instances } }).fix?.params.settings).toBe(
      wanted && `innodb_buffer_pool_instances:${wanted}`,
    );
  });

  test('NUMA interleaving matters above 128 GB', () => {
    const on = (memory, value) => Boolean(settingRules.numa({ memory, variables: { innodb_numa_interleave: value } }));
    expect([on(256 * GB, 'OFF'), on(256 * GB, 'ON'), on(128 * GB, 'OFF')]).toEqual([true, false, false]);
  });

  test('doublewrite may be off on ZFS alone', () => {
    const off = (seen) => settingRules.doublewrite({ host: seen, variables: { innodb_doublewrite: 'OFF' } }).severity;
    expect([{ filesystem: 'zfs' }, { filesystem: 'xfs' }, host].map(off)).toEqual([undefined, 'critical', 'critical']);
  });

  test('purge that falls behind with no old transaction wants more threads, by a command that is accepted', () => {
    const { fix } = workloadRules.purge({ history: [2e6, 2.1e6], variables: { innodb_purge_threads: '4' } });
    expect(resolve(`${fix.runbook} orders settings=${fix.params.settings}`).settings).toEqual({
      innodb_purge_threads: '8',
    });
    expect(workloadRules.purge({ history: [2e6, 1.9e6] })).toBe(false);
  });

  test("waits on an index's latch name the table to partition", () => {
    const latches = { waits: [{ name: 'index_tree_rw_lock', seconds: 900 }], busiestTable: 'shop.orders' };
    expect(workloadRules.contention({ latches, status: [{}, { Uptime: '3600' }] }).remedy).toMatch(
      /Partitioning.*shop\.orders/,
    );
    expect(workloadRules.contention({ latches, status: [{}, { Uptime: '3600000' }] })).toBe(false);
  });

  test('MongoDB on hosts of its own is quiet, until its checkpoints are slow or an old version has huge pages', () => {
    const member = (name, { checkpointMs = 900, version = '8.0.1' } = {}) => ({
      name,
      member: {
        ...{ name, version, parameters: {}, collections: [], machine: { name: `host-${name}`, memory: 8 * GB } },
        cache: { bytes: 3 * GB, dirtyBytes: 20 * MB, checkpointMs },
        host: { transparent_hugepages: 'always', swappiness: '1', oom_score_adj: '-800' },
      },
    });
    const found = (...members) =>
      conclude('c', judgeMongo({ cluster: 'c', members, indexes: { tables: [] } }), []).findings.map(
        ({ rule, subject }) => `${rule} ${subject}`,
      );
    expect(found(member('a'), member('b'))).toEqual([]);
    expect(found(member('a', { checkpointMs: 45_000 }), member('b', { version: '7.0.1' }))).toEqual([
      'checkpoint-time a',
      'huge-pages b',
    ]);
  });
});

test('findings on 10,000 tables are counted, and fit into what Slack takes', () => {
  const verdict = Array.from({ length: 10_000 }, (_, n) => ({
    severity: 'warning',
    subject: `s.t${n}`,
    evidence: 'e',
    remedy: 'r',
  }));
  const blocks = renderCheckup(abridge(conclude('c', [{ rule: 'primary-key', subject: 'c', verdict }], []), 5), '/dba');
  expect(JSON.stringify(blocks)).toMatch(/10,000 findings.*And 9,995 more/);
  expect(paginate(blocks).map((page) => refuseMessage({ blocks: page }))).toEqual([undefined]);
});

test('a log that was full gets more room while its age climbs or nears the maximum, and never less flushing', () => {
  const [knobs, bounds] = [
    { io: 400, ioMax: 800, redo: 32 },
    { minIo: 100, maxIo: 800, maxRedo: 128 },
  ];
  const low = { peak: 0.3, pagesPerSecond: 10 };
  expect(nextMove(knobs, { ...low, climbing: true }, bounds, true)).toMatchObject({ redo: 64 });
  expect(nextMove(knobs, { ...low, climbing: false }, bounds, true)).toBeUndefined();
  expect(nextMove(knobs, { ...low, peak: 0.83, climbing: false }, bounds, true)).toMatchObject({ redo: 64 });
  expect(nextMove(knobs, { ...low, climbing: false }, bounds)).toMatchObject({ ioMax: 600 });
});
