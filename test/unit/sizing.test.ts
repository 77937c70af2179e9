import { expect, test } from 'vitest';
import {
  checkSize,
  estimatePeak,
  explainRounding,
  parseWanted,
  planGrowth,
  targetSize,
} from '../../runbooks/mysql/lib/pool-sizing.js';
import { fc } from '../support/properties.js';

const MB = 1024 ** 2;
const GB = 1024 ** 3;

const host = (memory, pool = {}, version = '8.4.2') => ({
  name: 'db1',
  version,
  memory,
  pool: {
    size: 2 * GB,
    chunkSize: 128 * MB,
    instances: 8,
    keyBuffer: 8 * MB,
    temporaryTables: 16 * MB,
    perConnection: 17 * MB,
    usedConnections: 20,
    maxConnections: 100,
    dataBytes: GB,
    resize: { state: 'idle' },
    ...pool,
  },
});

const findings = (on, target) =>
  checkSize(on, target, 'orders')
    .filter(({ status }) => status !== 'pass')
    .map(({ status, title }) => `${status}: ${title}`);

test('sizes, percentages and auto are read as people type them', () => {
  expect(['8 GB', '8gib', '75 %', 'AUTO'].map(parseWanted)).toEqual([
    { bytes: 8 * GB },
    { bytes: 8 * GB },
    { percent: 75 },
    'auto',
  ]);
  expect(['8', '1K', '0%', '100%', '-5%', 'big', '9999999T'].filter(parseWanted)).toEqual([]);
});

test.each([
  [8, 6],
  [16, 12],
  [64, 52],
  [256, 230],
  [377, 339],
])('auto on a host with %i GB is %i GB', (memory, size) => {
  expect(targetSize('auto', host(memory * GB))).toBe(size * GB);
});

test('auto takes less when connections need the room', () => {
  expect(targetSize('auto', host(16 * GB, { usedConnections: 400 }))).toBe(7 * GB);
});

test('a large host with many connections is healthy, and auto does not shrink its pool', () => {
  const connections = { usedConnections: 2500, maxConnections: 3000, perConnection: MB };
  const on = host(640 * GB, { size: 500 * GB, temporaryTables: 4 * GB, ...connections });
  expect(findings(on, 500 * GB)).toEqual([]);
  expect(targetSize('auto', on)).toBe(576 * GB);
});

test('a pool grows by 100 GB in steps, and shrinks in one', () => {
  expect(planGrowth(host().pool, 102 * GB)).toEqual({ steps: 25, stallMs: 320 });
  expect(planGrowth(host().pool, GB)).toEqual({ steps: 0, stallMs: 0 });
});

test('a target is one that the server will not round, and auto is refused only if nothing could fit', () => {
  const hosts = fc.tuple(fc.integer({ min: 2, max: 2000 }), fc.integer({ min: 1, max: 64 }), fc.nat(3000));
  fc.assert(
    fc.property(hosts, fc.integer({ min: 5, max: 500_000 }), ([memory, instances, usedConnections], megabytes) => {
      const on = host(memory * GB, { instances, usedConnections });
      const unit = 128 * MB * instances;
      const [given, auto] = [targetSize({ bytes: megabytes * MB }, on), targetSize('auto', on)];
      expect([given % unit, auto % unit]).toEqual([0, 0]);
      expect(given - megabytes * MB).toBeGreaterThanOrEqual(0);
      expect(given - megabytes * MB).toBeLessThan(unit);
      expect(auto === unit || estimatePeak(on.pool, auto, usedConnections) <= on.memory).toBe(true);
    }),
  );
});

test.each([
  ['fits', host(16 * GB), 12 * GB, []],
  ['does not fit', host(16 * GB), 16 * GB, ['fail: Fits in memory']],
  ['barely fits', host(16 * GB), 14 * GB, ['warn: Leaves room for the system', 'warn: Fits at max_connections']],
  ['grows into unknown memory', host(undefined), 3 * GB, ["fail: The host's memory is known"]],
  ['shrinks in unknown memory', host(undefined), GB, []],
  [
    'would be ignored',
    host(16 * GB, { instances: 2, dataBytes: 0 }),
    512 * MB,
    ['fail: Large enough for its instances'],
  ],
  ['comes during a resize', host(16 * GB, { resize: { state: 'resizing' } }), 4 * GB, ['fail: No resize under way']],
  ['is for an old server', host(16 * GB, {}, '8.0.30'), 4 * GB, ['fail: Supported server']],
])('a size that %s', (_, on, target, expected) => {
  expect(findings(on, target)).toEqual(expected);
});

test('the plan says why a size is rounded', () => {
  const server = { pool: { chunkSize: GB / 8, instances: 8 } };
  expect(explainRounding({ bytes: 1.5 * GB }, server, 2 * GB)).toBe(
    '1.5 GB is rounded up to 2 GB, since InnoDB takes only a multiple of 1 GB (innodb_buffer_pool_chunk_size × 8 instances).',
  );
  expect(explainRounding({ bytes: 2 * GB }, server, 2 * GB)).toBeUndefined();
});
