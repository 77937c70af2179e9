import { describe, expect, test } from 'vitest';
import { galeraRouting, wouldTakeOver } from '../../runbooks/mysql/lib/proxysql/galera-routing.js';
import { replicationRouting } from '../../runbooks/mysql/lib/proxysql/replication-routing.js';
import { Routes } from '../../runbooks/mysql/lib/proxysql/routes.js';
import { fc } from '../support/properties.js';

const NAMES = ['a', 'b', 'c'];
const cluster = {
  members: NAMES.map((name) => ({ name, address: { host: name, port: 3306 } })),
  proxysql: { writers: 10, readers: 20 },
};
const GROUP = {
  writer_hostgroup: 10,
  reader_hostgroup: 20,
  backup_writer_hostgroup: 30,
  offline_hostgroup: 40,
  active: 1,
};

const row = (hostgroup_id, hostname, more) => ({
  hostgroup_id,
  hostname,
  port: 3306,
  status: 'ONLINE',
  weight: 1,
  comment: '',
  ...more,
});
const FOREIGN = [row(50, 'x', { status: 'SHUNNED' }), row(51, 'y', { weight: 7 })];
const routesOf = (rows, groups = []) =>
  new Routes(cluster, { mysql_servers: [...rows, ...FOREIGN], mysql_galera_hostgroups: groups });
const listed = ({ rows }) => rows.map((each) => JSON.stringify(Object.entries(each).sort())).sort();

const member = fc.constantFrom(...NAMES);
const weight = fc.constantFrom(1, 2, 100, 1000, 10_000_000);
const reader = fc.record({
  weight,
  status: fc.constantFrom('ONLINE', 'OFFLINE_SOFT'),
  comment: fc.constantFrom('', 'rack 4'),
});

const replicas = fc
  .tuple(...NAMES.map(() => fc.option(reader)))
  .map((readers) =>
    routesOf([row(10, 'a'), ...NAMES.flatMap((name, at) => (readers[at] ? row(20, name, readers[at]) : []))]),
  );

const nodes = fc.tuple(weight, weight, weight).map((weights) => {
  const rowsOf = (name, at) => [
    row(10, name, { weight: weights[at], status: at === 0 ? 'ONLINE' : 'SHUNNED' }),
    row(20, name, { weight: weights[at] }),
  ];
  return routesOf(NAMES.flatMap(rowsOf), [GROUP]);
});

describe.each([
  ['replication', replicationRouting, replicas],
  ['Galera', galeraRouting, nodes],
])('routing under %s', (_, routing, tables) => {
  const after = (routes, edit, name) => new Routes(cluster, routing[edit](routes, name));
  const edits = fc.array(fc.tuple(fc.constantFrom('hold', 'route', 'pin', 'drain', 'restore'), member), {
    maxLength: 5,
  });
  const untidy = fc.tuple(tables, edits).map(([routes, all]) => all.reduce((now, edit) => after(now, ...edit), routes));

  test('an edit can be repeated, keeps to its own hostgroups, and leaves rows that ProxySQL takes', () => {
    const edit = fc.constantFrom('hold', 'release', 'route', 'pin', 'drain', 'restore');
    fc.assert(
      fc.property(untidy, edit, member, (routes, ...change) => {
        const once = after(routes, ...change);
        expect(listed(after(once, ...change))).toEqual(listed(once));
        expect(once.rows.filter(({ hostgroup_id }) => hostgroup_id >= 50)).toEqual(FOREIGN);
        expect(new Set(once.rows.map((each) => `${each.hostgroup_id} ${each.hostname}`)).size).toBe(once.rows.length);
        expect(once.rows.filter((each) => each.weight < 0 || each.weight > 10_000_000)).toEqual([]);
      }),
    );
  });

  test('whatever came before, a route leaves one writer that nobody would replace', () => {
    fc.assert(
      fc.property(untidy, fc.constantFrom('route', 'pin'), member, (routes, edit, name) => {
        const routed = after(routes, edit, name);
        expect([routed.writers, routed.drained.includes(name)]).toEqual([[name], false]);
        if (routed.galera) expect([routed.galera.active, wouldTakeOver(routed)]).toEqual([1, []]);
      }),
    );
  });

  test('a hold leaves no writer and removes no row, and a release gives back what there was', () => {
    fc.assert(
      fc.property(tables, (routes) => {
        const held = after(routes, 'hold');
        expect([held.isHolding, held.rows.length]).toEqual([true, routes.rows.length]);
        expect(listed(after(held, 'release', 'a'))).toEqual(listed(routes));
      }),
    );
  });

  test('a drained member gets no reads, and is then as it was', () => {
    fc.assert(
      fc.property(tables, fc.constantFrom('b', 'c'), (routes, name) => {
        const before = routes.galera ? after(routes, 'pin', 'a') : routes;
        const drained = after(before, 'drain', name);
        expect([drained.readers.includes(name), drained.writers]).toEqual([false, ['a']]);
        expect(after(drained, 'restore', name).rowsOf(name)).toEqual(before.rowsOf(name));
      }),
    );
  });
});
