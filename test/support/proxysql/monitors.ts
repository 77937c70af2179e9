/** How the stand-in's monitors move servers between hostgroups. Each takes the runtime's rows, and gives them anew. */

export const placeOf = ({ hostname, port }) => `${hostname}:${port}`;

const inGroup = (rows, ...hostgroups) => rows.filter((row) => hostgroups.includes(row.hostgroup_id));
const placed = (row, hostgroup_id, status = 'ONLINE') => ({ ...row, hostgroup_id, status });

/** `states` has the variables of each server that answered, by its place. */
export function byReadOnly(given, { writer_hostgroup: writers, reader_hostgroup: readers }, states, writerAlsoReads) {
  let rows = given;
  for (const [place, { read_only }] of states) {
    const [[writer], [reader]] = [writers, readers].map((id) =>
      inGroup(rows, id).filter((row) => placeOf(row) === place),
    );
    if (![writer, reader].some((row) => row && row.status !== 'OFFLINE_SOFT')) continue;
    if (read_only === 'OFF' && !writer)
      rows = [...rows.filter((row) => writerAlsoReads || row !== reader), placed(reader, writers)];
    if (read_only === 'ON' && writer)
      rows = [...rows.filter((row) => row !== writer), ...(reader ? [] : [placed(writer, readers)])];
  }
  return rows;
}

export function byGalera(rows, group, states) {
  const { writer_hostgroup: writers, backup_writer_hostgroup: backups, reader_hostgroup: readers } = group;
  const own = [writers, backups, readers, group.offline_hostgroup].flatMap((id) => inGroup(rows, id));
  const nodes = own
    .filter((row) => own.find((other) => placeOf(other) === placeOf(row)) === row)
    .sort((a, b) => b.weight - a.weight || b.hostname.localeCompare(a.hostname) || b.port - a.port);
  const isHealthy = (node) => {
    const { wsrep_local_state, wsrep_reject_queries, wsrep_desync } = states.get(placeOf(node)) ?? {};
    return wsrep_local_state === '4' && wsrep_reject_queries === 'NONE' && wsrep_desync === 'OFF';
  };
  const writable = nodes.filter((node) => isHealthy(node) && states.get(placeOf(node)).read_only === 'OFF');
  const rowsFor = (node) => {
    if (!isHealthy(node)) return [placed(node, group.offline_hostgroup)];
    if (!writable.includes(node)) return [placed(node, readers)];
    const asWriter =
      node === writable[0] ? [placed(node, writers)] : [placed(node, writers, 'SHUNNED'), placed(node, backups)];
    return [...asWriter, ...(group.writer_is_also_reader ? [placed(node, readers)] : [])];
  };
  return [...rows.filter((row) => !own.includes(row)), ...nodes.flatMap(rowsFor)];
}
