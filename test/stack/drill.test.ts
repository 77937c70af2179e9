/** A seeded sample of `npm run drill`: the four main runbooks through Slack, and every fault. */

import { test } from 'vitest';
import { rehearse, useDrillWorld } from '../drill/drill.js';
import { runOnce } from '../drill/run-once.js';
import { rebuild } from '../drill/scenarios/members.js';
import { compact } from '../drill/scenarios/mongodb.js';
import { switchover } from '../drill/scenarios/roles.js';
import { resize } from '../drill/scenarios/settings.js';
import { fc } from '../support/properties.js';

const world = useDrillWorld();

test.for(
  [
    [switchover, ['worker frozen', 'Temporal killed', 'cut after', 'member hangs']],
    [rebuild, ['worker killed']],
    [resize, ['cut before', 'Pause and Resume', 'Cancel']],
    [compact, ['bot killed']],
  ].map(([scenario, faults]) => ({ name: scenario.name, scenario, faults })),
)('$name survives $faults', async ({ scenario, faults }) => {
  const cases = await rehearse(world, scenario);
  for (const fault of faults) {
    const points = cases.filter((it) => it.fault === fault && it.point.changes).map(({ point }) => point);
    await runOnce(world, scenario, fault, fc.sample(fc.constantFrom(...points), 1)[0]);
  }
});
