/** A seeded sample of `npm run drill`: every runbook of the four, and every fault. */
import { test } from 'vitest';
import { rehearse, useDrillWorld } from '../drill/drill.js';
import { runOnce } from '../drill/run-once.js';
import { compact, rebuild, resize, switchover } from '../drill/scenarios.js';
import { fc } from '../support/properties.js';

const world = useDrillWorld({ mongo: true });

test.for(
  [
    [switchover, ['worker frozen', 'Temporal killed', 'cut after']],
    [rebuild, ['worker killed']],
    [resize, ['cut before']],
    [compact, ['bot killed']],
  ].map(([scenario, faults]) => ({ name: scenario.name, scenario, faults })),
)('$name survives $faults', async ({ scenario, faults }) => {
  const changes = (await rehearse(world, scenario)).filter((point) => point.changes);
  const points = fc.sample(fc.constantFrom(...changes), faults.length);
  for (const [index, fault] of faults.entries()) {
    await runOnce(world, scenario, fault, points[index]);
    await world.tidy({});
  }
});
