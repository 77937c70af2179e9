import { describe, expect, test } from 'vitest';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { freePort } from '../../infra/servers/supervised.js';
import { copyRunbooks } from '../support/own-runbooks.js';
import { addGalera, putBehindProxysql } from '../support/proxysql/site.js';
import { withSchemaTools } from '../support/schema.js';
import { SqlProxy } from '../support/sql-proxy.js';
import { useWorld } from '../support/world.js';
import { CRASHES, FAULTS } from './faults.js';
import { Hosts } from './hosts.js';
import { oneOfEachPlace } from './points.js';
import { runOnce } from './run-once.js';
import { SCENARIOS } from './scenarios/index.js';

/** One for each file that runs the drill, so that even a single runbook keeps every core busy. */
const SHARES = 4;

/** Real servers, each behind a proxy, with hooks and an endpoint or else with ProxySQL. */
export const useDrillWorld = (engine) =>
  useWorld({
    proxied: true,
    mysql: ['mysql', 'proxysql'].includes(engine),
    mongo: engine === 'mongodb',
    async setUp(world) {
      const { lab, clusters, proxies, set, mongo } = world;
      await withSchemaTools(world);
      world.settings.scratch.address = `127.0.0.1:${await freePort()}`;
      world.settings.runbooks = [copyRunbooks(lab.subfolder('runbooks'))];
      const hosts = await Hosts.start(world);
      if (engine === 'galera') await addGalera(world);
      Object.assign(world, { hosts, servers: set || mongo || world.galera });
      if (engine === 'proxysql') clusters.orders.proxysql = await putBehindProxysql(world, set);
      if (world.proxysql) return;
      if (set) {
        const hooks = hosts.hooks('drain', 'restore', 'route', 'fence');
        return Object.assign(clusters.orders, {
          memory: '4G',
          hooks,
          endpoint: hosts.endpoint.address,
          access: { reader: '1h' },
        });
      }
      for (const { name, port } of mongo.members) proxies[name] = lab.own(await SqlProxy.start(port));
      Object.assign(clusters.events, {
        members: Object.fromEntries(mongo.members.map(({ name }) => [name, proxies[name].address])),
        hooks: hosts.hooks('drain', 'restore', 'stop', 'wipe', 'start'),
        access: { 'read@app': '1h' },
        programs: await foldersOf(MONGODUMP, mongod('8.0')),
      });
    },
  });

/** A run without a fault shows which statements there are to strike at. Returns each fault with each of its points. */
export async function rehearse(world, scenario) {
  const { points } = await runOnce(world, scenario);
  const inSteps = oneOfEachPlace(points).filter(({ place }) => /step|clean-up/.test(place));
  const picked = (scenario.pick ?? oneOfEachPlace)(points);
  return Object.keys(FAULTS).flatMap((fault) =>
    (fault in CRASHES ? picked : inSteps).map((point) => ({ fault, point })),
  );
}

/** This share of the faults of every scenario. `DBABOT_DRILL` narrows them by a pattern. */
export function drill(share) {
  describe.each(Object.keys(SCENARIOS))('on %s,', (engine) => {
    const world = useDrillWorld(engine);
    for (const scenario of SCENARIOS[engine])
      test(scenario.name, ({ task }) => strike(world, scenario, share, task.meta));
  });
}

async function strike(world, scenario, share, meta) {
  const wanted = new RegExp(process.env.DBABOT_DRILL ?? '');
  const cases = (await rehearse(world, scenario))
    .map((each) => ({ ...each, name: `${scenario.name}: ${each.fault} at ${each.point.name}` }))
    .filter(({ name }) => wanted.test(name))
    .filter((_, index) => index % SHARES === share);
  meta.runs = [];
  for (const { name, fault, point } of cases) {
    const { points: _, ...result } = await runOnce(world, scenario, fault, point).catch((error) => ({
      violation: error.message,
    }));
    meta.runs.push({ runbook: scenario.name, fault, ...result });
    console.log(
      `${name} → ${result.violation ? `VIOLATION\n${result.violation}` : result.state}${result.retried ? ', after Retry' : ''}`,
    );
    expect.soft(result.violation, name).toBeUndefined();
  }
}
