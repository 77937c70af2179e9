/** A primary and its replicas. It comes out the same with ProxySQL's read_only monitor and without. */

import type { Server } from '../../../../adapters/proxysql/tables.js';
import { isDrained, markDrained, type Routes, type Routing, unmark } from './routes.js';

const STANDS_IN = '[added by dbabot while no replica takes reads]';

const backOnline = (row: Server): Server => (isDrained(row) ? { ...unmark(row), status: 'ONLINE' } : row);

export const replicationRouting: Routing = {
  // OFFLINE_HARD, or removing the row, would have ProxySQL send running writes again.
  hold: (routes) =>
    routes.update(
      (row) => routes.isWriter(row),
      (row) => ({ ...row, status: 'OFFLINE_SOFT' }),
    ).tables,

  release: (routes, writer) => writeTo(routes, writer).tables,
  route: (routes, writer) => writeTo(routes, writer).tables,
  pin: (routes, writer) => writeTo(routes, writer).tables,

  // The monitor passes over a server whose every row is OFFLINE_SOFT, so a former primary that returns gets no writes.
  drain(routes, member) {
    const demoted = routes.writerRows.some((row) => routes.nameAt(row) !== member) ? demote(routes, member) : routes;
    const isServing = (row: Server): boolean =>
      routes.nameAt(row) === member && !routes.isWriter(row) && !row.status.startsWith('OFFLINE');
    return keepReading(demoted.update(isServing, (row) => ({ ...markDrained(row), status: 'OFFLINE_SOFT' }))).tables;
  },

  restore: (routes, member) => keepReading(routes.update((row) => routes.nameAt(row) === member, backOnline)).tables,
};

/** For a member that the proxy does not know yet. */
export function addReader(routes: Routes, member: string): Routes {
  if (routes.rowsOf(member).length > 0) return routes;
  const model = routes.readerRows[0] ?? routes.writerRows[0];
  return keepReading(routes.with([...routes.rows, routes.newRow(member, routes.hostgroups.readers, model)]));
}

const withoutStandIns = (routes: Routes): Routes =>
  routes.update(
    (row) => routes.isReader(row) && row.comment === STANDS_IN,
    () => [],
  );

function writeTo(given: Routes, writer: string): Routes {
  const routes = withoutStandIns(given).update((row) => given.nameAt(row) === writer, backOnline);
  const isOwn = (row: Server): boolean => routes.nameAt(row) === writer;
  const former = routes.writerRows
    .filter((row) => !isOwn(row) && routes.memberAt(row))
    .map((row) => routes.nameAt(row));
  const model = routes.writerRows.find(isOwn) ?? routes.writerRows[0] ?? routes.rowsOf(writer)[0];
  // Where the writer served no reads, its successor does not either.
  const leavesReaders = former.some((name) => !routes.readerRows.some((row) => routes.nameAt(row) === name));
  const rest = former
    .reduce((changed, name) => demote(changed, name, routes.readerRows.find(isOwn)), routes)
    .update(
      (row) => isOwn(row) && (routes.isWriter(row) || (leavesReaders && routes.isReader(row))),
      () => [],
    );
  const result = rest.with([...rest.rows, routes.newRow(writer, routes.hostgroups.writers, model)]);
  return routes.rows.length < given.rows.length ? keepReading(result) : result;
}

/** Out of the writers, and among the readers. */
function demote(routes: Routes, member: string, model?: Server): Routes {
  const rows = routes.rowsOf(member);
  const asWriter = rows.find((row) => routes.isWriter(row));
  if (!asWriter) return routes;
  const added = rows.some((row) => routes.isReader(row))
    ? []
    : [routes.newRow(member, routes.hostgroups.readers, model ?? asWriter)];
  return routes.with([...routes.rows.filter((row) => row !== asWriter), ...added]);
}

/** Reads would wait and then fail if every reader were drained, so the writer takes them for that time. */
function keepReading(given: Routes): Routes {
  const routes = withoutStandIns(given);
  const [writer] = routes.writerRows;
  const isBare = routes.readerRows.length > 0 && routes.readerRows.every(({ status }) => status.startsWith('OFFLINE'));
  if (!writer || !isBare || routes.readerRows.some((row) => routes.nameAt(row) === routes.nameAt(writer)))
    return routes;
  return routes.with([...routes.rows, { ...writer, hostgroup_id: routes.hostgroups.readers, comment: STANDS_IN }]);
}
