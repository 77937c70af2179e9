/** With max_writers=1, ProxySQL's Galera monitor makes the healthy node of the highest weight the writer. */

import type { Server, Tables } from '../../../../adapters/proxysql/tables.js';
import { isDrained, markDrained, type Routes, type Routing, unmark } from './routes.js';

export const galeraRouting: Routing = {
  // The monitor would undo the hold.
  beforeHold: (routes) => withMonitor(routes, 0),

  hold: (routes) =>
    withMonitor(
      routes.update(
        (row) => routes.isWriter(row),
        (row) => ({ ...row, status: 'OFFLINE_SOFT' }),
      ),
      0,
    ),

  release: (routes, writer) => (routes.galera?.active ? routes.tables : withMonitor(writeTo(routes, writer), 1)),
  route: (routes, writer) => withMonitor(writeTo(favour(routes, writer, 'swap'), writer), 1),
  pin: (routes, writer) => withMonitor(writeTo(favour(routes, writer, 'next'), writer), 1),

  // The monitor undoes a status, and keeps a weight. A server that weighs nothing gets no new query.
  drain: (routes, member) =>
    routes.update(
      (row) => routes.nameAt(row) === member && !isDrained(row),
      (row) => ({ ...markDrained(row, `, weight ${row.weight}`), weight: 0 }),
    ).tables,

  restore(routes, member) {
    const restored = routes.update((row) => routes.nameAt(row) === member, unmark);
    const [writer, another] = routes.writers;
    // It must not take the writes back by returning.
    return (
      writer && !another && wouldTakeOver(restored).includes(member) ? favour(restored, writer, 'next') : restored
    ).tables;
  },
};

function rowsOfGroup({ rows, galera, hostgroups }: Routes): Server[] {
  const own = [hostgroups.writers, hostgroups.readers, galera?.backup_writer_hostgroup, galera?.offline_hostgroup];
  return rows.filter((row) => own.includes(row.hostgroup_id));
}

/** The monitor copies a node's weight from its row among the writers to all its others. */
function decidingRows(routes: Routes): Server[] {
  const rows = rowsOfGroup(routes).toSorted((a, b) => Number(routes.isWriter(b)) - Number(routes.isWriter(a)));
  return rows.filter((row) => rows.find((other) => routes.nameAt(other) === routes.nameAt(row)) === row);
}

const preference = (a: Server, b: Server): number =>
  b.weight - a.weight || Number(b.hostname > a.hostname) - Number(b.hostname < a.hostname) || b.port - a.port;

/** The nodes in the order in which the monitor prefers them. */
export const inOrderOfWeight = (routes: Routes): string[] =>
  decidingRows(routes)
    .sort(preference)
    .map((row) => routes.nameAt(row));

/** The nodes that would take the writes from the present writer, once they are healthy. */
export function wouldTakeOver(routes: Routes): string[] {
  const [order, [writer]] = [inOrderOfWeight(routes), routes.writers];
  return writer ? order.slice(0, order.indexOf(writer)) : [];
}

/** Whoever weighed most gets the writer's earlier weight, or comes `next` after it and so gets most of the other reads. */
function favour(given: Routes, writer: string, outranked: 'swap' | 'next'): Routes {
  const routes = given.update((row) => given.nameAt(row) === writer, unmark);
  const weights = new Map(decidingRows(routes).map((row) => [routes.nameAt(row), row.weight]));
  const [own, top] = [weights.get(writer) ?? 0, Math.max(2, ...weights.values())];
  if ([...weights].every(([name, weight]) => name === writer || weight < own)) return routes;
  const lower = outranked === 'swap' && own > 0 ? Math.min(own, top - 1) : top - 1;
  const group = rowsOfGroup(routes);
  return routes.update(
    (row) => group.includes(row) && (routes.nameAt(row) === writer || weights.get(routes.nameAt(row)) === top),
    (row) => ({ ...row, weight: routes.nameAt(row) === writer ? top : lower }),
  );
}

/** Left to the monitor, there would be no writer or three until its next check. A copy that lists no writer stays so. */
function writeTo(routes: Routes, writer: string): Routes {
  const [model] = routes.rowsOf(writer);
  const isListed = routes.writerRows.length === 0 || routes.writerRows.some((row) => routes.nameAt(row) === writer);
  const listed = isListed
    ? routes
    : routes.with([...routes.rows, routes.newRow(writer, routes.hostgroups.writers, model)]);
  return listed.update(
    (row) => routes.isWriter(row),
    (row) => ({ ...row, status: routes.nameAt(row) === writer ? 'ONLINE' : 'SHUNNED' }),
  );
}

const withMonitor = ({ tables, galera }: Routes, active: number): Tables => ({
  ...tables,
  mysql_galera_hostgroups: tables.mysql_galera_hostgroups.map((group) =>
    group === galera ? { ...group, active } : group,
  ),
});
