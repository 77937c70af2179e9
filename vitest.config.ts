import { defineConfig } from 'vitest/config';

const onServers = (name: string, folder = name, more = {}) => ({
  test: {
    name,
    include: [`test/${folder}/**/*.test.ts`],
    tags: [{ name: 'slow' }],
    globalSetup: 'test/support/install.ts',
    // A process then keeps its servers from one file to the next.
    isolate: false,
    // Files mostly wait for their servers, so three suit even two cores.
    maxWorkers: 3,
    sequence: { groupOrder: 1 },
    testTimeout: 240_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
    ...more,
  },
});

export default defineConfig({
  test: {
    tags: [{ name: 'slow' }],
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      onServers('engine'),
      onServers('mysql', 'runbooks/mysql'),
      onServers('mongodb', 'runbooks/mongodb'),
      onServers('stack'),
      onServers('wide', 'wide', { isolate: true }),
      onServers('install', 'install', { testTimeout: 900_000 }),
      // One test here is dozens of runs, which mostly wait for timeouts.
      onServers('drill', 'drill', { maxWorkers: 4, sequence: { groupOrder: 2 }, testTimeout: 3_600_000 }),
      onServers('bench'),
    ],
  },
});
