/** Runs on a cluster behind two ProxySQL, whose clients never try a write again. */

import { expect } from 'vitest';
import { expectPrimary, resetSet } from '../../support/mysql.js';
import { FLAWLESS } from '../../support/proxysql/clients.js';
import { expectOneWriterAtATime } from '../../support/proxysql/site.js';
import { at } from '../points.js';
import { askAgain, watchWriters } from './on-mysql.js';

/** Long enough that the faults which strike in the hold find it still on. */
const PAUSE = 'max-pause=20s';
const IN_THE_HOLD = [
  /(cut-over|galera-switch), proxy1: REPLACE INTO main.mysql_servers/,
  /(cut-over|galera-switch), proxy2: LOAD/,
  /(cut-over|galera-switch), proxy1: SELECT SUM\(ConnUsed/,
  /(cut-over|galera-switch), proxy1: LOAD.*no\. 2/,
  /(cut-over|galera-switch), proxy2: REPLACE INTO disk/,
];

const PENDING = 99;

/** Someone else has left an edit unpublished. */
async function startClients(world, writer) {
  const edit = `INSERT INTO mysql_servers (hostgroup_id, hostname, port) VALUES (${PENDING}, '127.0.0.1', 1)`;
  await Promise.all(world.proxysql.map((proxy) => proxy.admin(edit)));
  return world.clients(writer);
}

const writerAfter = ({ stepsDone }, from, to) =>
  stepsDone.some((title) => /^(Fence|Hold writes)/.test(title)) ? to : from;

async function expectRouted(world, writer, clients, { fault }) {
  await expect.poll(() => world.onProxies((proxy) => proxy.writers()), { message: 'the writers' }).toEqual([writer]);
  for (const proxy of world.proxysql) {
    for (const copy of ['mysql_servers', 'disk.mysql_servers'])
      expect((await proxy.rows(copy)).join(), `a hold in ${copy}`).not.toContain('OFFLINE');
    const pending = (copy) => proxy.admin(`SELECT 1 FROM ${copy}mysql_servers WHERE hostgroup_id = ${PENDING}`);
    const found = await Promise.all(['runtime_', '', 'disk.'].map(pending));
    expect(
      found.map(({ length }) => length),
      "someone's pending edit, in each copy",
    ).toEqual([0, 1, 0]);
  }
  const tally = await clients.tally(world.servers.member(writer));
  // With no run at all, ProxySQL gives up on a primary that hangs: it fails transactions, and sends autocommit writes again.
  const resent = Math.min(tally.doubled, clients.ids.length / 2);
  expect(tally).toEqual(fault === 'member hangs' ? { errors: tally.errors, lost: 0, doubled: resent } : FLAWLESS);
  return { pauseMs: clients.longestStallMs() };
}

const switchover = {
  name: 'switchover, behind ProxySQL',
  command: `switchover orders to=db2 ${PAUSE}`,
  pick: at(...IN_THE_HOLD, /cut-over, db1: SET PERSIST super_read_only = ON/, /cut-over, db2: SET GLOBAL.*OFF/),
  async begin(world) {
    await resetSet(world.set);
    await Promise.all(world.proxysql.map((proxy) => proxy.beforeReplicas()));
    const [clients, writers] = [await startClients(world), watchWriters(world.set.members)];
    world.writers.push(writers);
    return async (_, card) => {
      const primary = writerAfter(card, 'db1', 'db2');
      const figures = await expectRouted(world, primary, clients, card);
      expect(writers.overlaps(), 'members that were writable together').toEqual([]);
      expect(await world.onProxies((proxy) => proxy.writers('disk.mysql_servers'))).toEqual([primary]);
      await expectPrimary(world.set, primary);
      return figures;
    };
  },
};

async function resetGalera({ galera, proxysql }, weights) {
  await galera.reset();
  await Promise.all(proxysql.map((proxy) => proxy.beforeGalera(weights)));
}

const galeraSwitchover = {
  name: 'switchover, Galera',
  command: `switchover orders to=g2 ${PAUSE}`,
  pick: at(...IN_THE_HOLD, /galera-switch, proxy1: LOAD.*no\. 3/, /galera-switch, proxy2: LOAD.*no\. 3/),
  async begin(world) {
    await resetGalera(world);
    const clients = await startClients(world);
    return async (_, card) => {
      const writer = writerAfter(card, 'g1', 'g2');
      const figures = await expectRouted(world, writer, clients, card);
      await expectOneWriterAtATime(world, clients, [...new Set(['g1', writer])]);
      return figures;
    };
  },
};

const pinWriter = {
  name: 'pin-writer',
  command: 'pin-writer orders',
  pick: at(/route, proxy1: REPLACE INTO main/, /route, proxy2: LOAD/, /route, proxy1: REPLACE INTO disk/),
  async begin(world) {
    const failed = world.galera.member('g1');
    await resetGalera(world, [1000, 100, 10]);
    await failed.sql("SET GLOBAL wsrep_reject_queries = 'ALL'");
    await expect.poll(() => world.onProxies((proxy) => proxy.writers())).toEqual(['g2']);
    const clients = await startClients(world, 'g2');
    return async (state, card) => {
      await askAgain('pin-writer orders')(world, state);
      await failed.sql("SET GLOBAL wsrep_reject_queries = 'NONE'");
      await expect.poll(() => world.onProxies((proxy) => proxy.rows())).toContain('10 g1 SHUNNED');
      expect(await world.onProxies((proxy) => proxy.rows('disk.mysql_servers', 'weight'))).toContain('20 g2 1000');
      const figures = await expectRouted(world, 'g2', clients, card);
      await expectOneWriterAtATime(world, clients, ['g2']);
      return figures;
    };
  },
};

export const PROXYSQL_SCENARIOS = [switchover];
export const GALERA_SCENARIOS = [galeraSwitchover, pinWriter];
