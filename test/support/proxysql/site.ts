/** A cluster behind two proxies, each with a `SqlProxy` before its admin port. */

import { beforeEach, expect } from 'vitest';
import { useDirect } from '../direct.js';
import { GaleraCluster } from '../galera/index.js';
import { SqlProxy } from '../sql-proxy.js';
import { Clients, TICKS } from './clients.js';
import { configOf, Proxysql } from './index.js';

export async function putBehindProxysql(site, set) {
  site.proxysql = await Promise.all([1, 2].map(() => Proxysql.start(site.lab, set)));
  for (const [index, { adminPort }] of site.proxysql.entries())
    site.proxies[`proxy${index + 1}`] = site.lab.own(await SqlProxy.start(adminPort));
  site.clients = async (writer = set.members.find(({ process }) => process.isRunning).name) => {
    await set.member(writer).sql(TICKS);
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

export async function addGalera(site) {
  site.galera = await GaleraCluster.start(site.lab);
  site.clusters.orders = { ...site.galera.config, memory: '4G', proxysql: await putBehindProxysql(site, site.galera) };
}

/** The nodes' own rows show that each of these stopped writing before the next began, and the monitors are on again. */
export async function expectOneWriterAtATime({ galera, onProxies }, clients, names) {
  const rows = await galera
    .member(names.at(-1))
    .sql(
      'SELECT port, MIN(at) AS first, MAX(at) AS last FROM shop.ticks WHERE client IN (?) GROUP BY port ORDER BY first',
      [clients.ids],
    );
  expect(rows.map(({ port }) => port)).toEqual(names.map((name) => galera.member(name).port));
  for (const [index, { first }] of rows.slice(1).entries()) expect(first).toBeGreaterThan(rows[index].last);
  expect(await onProxies((proxy) => proxy.writers())).toEqual([names.at(-1)]);
  const monitors = await onProxies((proxy) => proxy.admin('SELECT active FROM runtime_mysql_galera_hostgroups'));
  expect(monitors).toEqual([{ active: '1' }]);
}

export function useGalera(setUp) {
  const world = useDirect({
    mysql: false,
    async setUp(site) {
      await addGalera(site);
      await setUp?.(site);
    },
  });
  beforeEach(async () => {
    await world.galera.reset();
    await Promise.all(world.proxysql.map((proxy) => proxy.beforeGalera()));
  });
  return world;
}
