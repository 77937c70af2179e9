/** A world with several small clusters, for the tests of policies and fleets. */
import { beforeEach } from 'vitest';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { resetSet, writableMembers } from './mysql.js';
import { behindProxies } from './sql-proxy.js';
import { useWorld } from './world.js';

/** `policies` has each cluster's own keys by its name. Every member is behind a proxy. */
export function useTeam(policies, { settings = {}, setUp } = {}) {
  const sets = {};
  const proxies = {};
  const world = useWorld({
    mysql: false,
    async setUp(world) {
      for (const [name, policy] of Object.entries(policies)) {
        sets[name] = await MysqlSet.start(world.lab, { size: 2, tls: false });
        proxies[name] = {};
        world.clusters[name] = {
          ...(await behindProxies(world.lab, sets[name], proxies[name])),
          memory: '4G',
          ...policy,
        };
        for (const [member, proxy] of Object.entries(proxies[name])) world.proxies[`${name} ${member}`] = proxy;
      }
      world.settings = settings;
      await setUp?.(world);
    },
  });
  beforeEach(() => Promise.all(Object.values(sets).map(resetSet)));
  const primaryOf = async (name) => (await writableMembers(sets[name])).join();
  return { world, sets, proxies, primaryOf };
}
