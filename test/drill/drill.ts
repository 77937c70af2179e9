import { describe, expect, test } from 'vitest';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { withFolders } from '../support/data.js';
import { SqlProxy } from '../support/sql-proxy.js';
import { useWorld } from '../support/world.js';
import { FAULTS } from './faults.js';
import { runOnce } from './run-once.js';

/** Real servers, each behind a proxy. */
export const useDrillWorld = ({ mysql = true, mongo = false, data = false }) =>
  useWorld({
    proxied: true,
    mysql,
    mongo,
    async setUp(world) {
      const { lab, clusters, proxies } = world;
      if (mysql) clusters.orders.memory = '4G';
      if (data) await withFolders(world);
      if (!mongo) return;
      for (const { name, port } of world.mongo.members) proxies[name] = lab.own(await SqlProxy.start(port));
      const members = Object.fromEntries(world.mongo.members.map(({ name }) => [name, proxies[name].address]));
      clusters.events = {
        ...world.mongo.config,
        members,
        programs: data ? await foldersOf(MONGODUMP, mongod('8.0')) : undefined,
      };
    },
  });

/** A run without a fault shows which statements there are to strike at. */
export async function rehearse(world, scenario) {
  const { state, points } = await runOnce(world, scenario);
  await world.tidy({});
  expect(state).toBe('succeeded');
  return scenario.pick(points);
}

/** Every fault in `faults`, at every point of the scenario in turn. `DBABOT_DRILL` narrows that by a pattern. */
export function drill(world, scenario, faults = Object.keys(FAULTS)) {
  const wanted = new RegExp(process.env.DBABOT_DRILL ?? '');
  describe(scenario.name, () => {
    let points;
    test('without a fault', async () => {
      points = await rehearse(world, scenario);
    });

    test.for(faults)('%s', async (fault, { task }) => {
      task.meta.runs = [];
      for (const point of points) {
        const name = `${scenario.name}: ${fault} at ${point.name}`;
        if (!wanted.test(name)) continue;
        const { points: _, ...result } = await runOnce(world, scenario, fault, point).catch((error) => ({
          violation: error.message,
        }));
        task.meta.runs.push({ runbook: scenario.name, fault, ...result });
        console.log(
          `${name} → ${result.violation ? `VIOLATION\n${result.violation}` : result.state}${result.retried ? ', after Retry' : ''}`,
        );
        expect.soft(result.violation, name).toBeUndefined();
        await world.tidy({});
      }
    });
  });
}
