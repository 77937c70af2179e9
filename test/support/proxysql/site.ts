/** A cluster behind two proxies, each with a `SqlProxy` before its admin port. */

import { beforeEach } from 'vitest';
import { useDirect } from '../direct.js';
import { GaleraCluster } from '../galera/index.js';
import { SqlProxy } from '../sql-proxy.js';
import { Clients, TICKS } from './clients.js';
import { configOf, Proxysql } from './index.js';

export async function putBehindProxysql(site, set) {
  site.proxysql = await Promise.all([1, 2].map(() => Proxysql.start(site.lab, set)));
  for (const [index, { adminPort }] of site.proxysql.entries())
    site.proxies[`proxy${index + 1}`] = site.lab.own(await SqlProxy.start(adminPort));
  site.clients = async () => {
    await set.members.find(({ process }) => process.isRunning).sql(TICKS);
    const clients = await Clients.start(site.proxysql);
    site.writers.push(clients);
    return clients;
  };
  /** What both show. */
  site.onProxies = async (read) => {
    const [first, second] = await Promise.all(site.proxysql.map(read));
    return JSON.stringify(first) === JSON.stringify(second) ? first : { first, second };
  };
  return configOf(site.proxysql, (_, index) => site.proxies[`proxy${index + 1}`].port);
}

export function useProxysql(options = {}) {
  const world = useDirect({
    proxied: true,
    ...options,
    async setUp(site) {
      Object.assign(site.clusters.orders, { proxysql: await putBehindProxysql(site, site.set), memory: '4G' });
      await options.setUp?.(site);
    },
  });
  beforeEach(() => Promise.all(world.proxysql.map((proxy) => proxy.beforeReplicas())));
  return world;
}

export function useGalera(setUp) {
  const world = useDirect({
    mysql: false,
    async setUp(site) {
      site.galera = await GaleraCluster.start(site.lab);
      site.clusters.orders = {
        ...site.galera.config,
        memory: '4G',
        proxysql: await putBehindProxysql(site, site.galera),
      };
      await setUp?.(site);
    },
  });
  beforeEach(async () => {
    await world.galera.reset();
    await Promise.all(world.proxysql.map((proxy) => proxy.beforeGalera()));
  });
  return world;
}
