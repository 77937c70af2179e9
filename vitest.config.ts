import { defineConfig } from 'vitest/config';

const onServers = (name: string, more = {}) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    globalSetup: 'test/support/install.ts',
    // Each file starts its own servers and mostly waits for them, so two files suit even two cores.
    maxWorkers: 2,
    sequence: { groupOrder: 1 },
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
    ...more,
  },
});

const TUNING = 'test/wide/tuning.test.ts';

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 } },
      onServers('live'),
      onServers('wide', { exclude: [TUNING] }),
      // It tunes a server to a steady workload, which a second file on the same cores would make unsteady.
      onServers('tuning', { include: [TUNING], sequence: { groupOrder: 3 } }),
      onServers('install', { testTimeout: 600_000 }),
      // One test here is dozens of runs, which mostly wait for timeouts.
      onServers('drill', { maxWorkers: 3, testTimeout: 3_600_000, sequence: { groupOrder: 2 } }),
    ],
  },
});
