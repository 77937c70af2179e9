/** A seeded sample of `npm run drill`: the four main runbooks through Slack, and every fault. */

import { describe, test } from 'vitest';
import { rehearse, useDrillWorld } from '../drill/drill.js';
import { runOnce } from '../drill/run-once.js';
import { rebuild } from '../drill/scenarios/members.js';
import { compact } from '../drill/scenarios/mongodb.js';
import { switchover } from '../drill/scenarios/roles.js';
import { resize } from '../drill/scenarios/settings.js';
import { fc } from '../support/properties.js';

describe.for([
  ['mysql', switchover, ['worker frozen', 'Temporal killed', 'cut after', 'member hangs']],
  ['mysql', rebuild, ['worker killed']],
  ['mysql', resize, ['cut before', 'Pause and Resume', 'Cancel']],
  ['mongodb', compact, ['bot killed']],
])('on %s,', ([engine, scenario, faults]) => {
  const world = useDrillWorld(engine);

  test(`${scenario.name} survives ${faults.join(', ')}`, async () => {
    const cases = await rehearse(world, scenario);
    for (const fault of faults) {
      const points = cases.filter((it) => it.fault === fault && it.point.changes).map(({ point }) => point);
      await runOnce(world, scenario, fault, fc.sample(fc.constantFrom(...points), 1)[0]);
    }
  });
});
