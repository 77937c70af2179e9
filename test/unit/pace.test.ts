import { expect, test } from 'vitest';
import { nextLook, ProgressBudget } from '../../bot/cards/pace.js';
import { fitForTemporal } from '../../workflows/activities/readiness.js';
import { heartbeatPause } from '../../workflows/activities/services.js';

test('thirty cards share half of the updates that Slack allows, and each gets its turn', () => {
  const [budget, drawn] = [new ProgressBudget(), []];
  for (let now = 0; now < 600_000; now += 1200)
    for (let run = 0; run < 30; run++) if (budget.admits(String(run), now + run) && now >= 60_000) drawn.push(run);
  expect(drawn.length / 9).toBeCloseTo(25, 0);
  const turns = Array.from({ length: 30 }, (_, run) => drawn.filter((each) => each === run).length);
  expect(Math.max(...turns) - Math.min(...turns)).toBeLessThanOrEqual(1);
});

test('a young step is looked at all the time, and an old one every 15 s', () => {
  const after = (ms) => nextLook({ state: 'running', request: {}, busySince: new Date(0).toISOString() }, ms);
  expect([after(5000), after(3_600_000)]).toEqual([undefined, 3_615_000]);
});

test('heartbeats slow down, but two always fit into their timeout', () => {
  expect([heartbeatPause(0), heartbeatPause(3_600_000), heartbeatPause(3_600_000, 3000)]).toEqual([500, 2000, 1200]);
});

test('a report on thousands of clusters in trouble fits into one answer of Temporal, with every cluster', () => {
  const problem = { title: 'Reachable', member: 'db1', status: 'fail', seen: 'x'.repeat(300), remedy: 'y'.repeat(300) };
  const report = Array(4000).fill({
    cluster: 'orders',
    primaries: [],
    problems: Array(3).fill(problem),
    moreProblems: 1,
  });
  const fitted = fitForTemporal(report);
  expect(JSON.stringify(fitted).length).toBeLessThan(1_500_000);
  expect(fitted.map(({ problems, moreProblems }) => problems.length + moreProblems)).toEqual(Array(4000).fill(4));
});
