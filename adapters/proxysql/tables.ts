/** The tables that LOAD MYSQL SERVERS publishes, in each of ProxySQL's three copies of them. */

import { type Admin, type Cell, literal } from './admin.js';

export type Row = Record<string, Cell>;

export interface Server extends Row {
  hostgroup_id: number;
  hostname: string;
  port: number;
  status: string;
  weight: number;
  comment: string;
}

interface Hostgroups extends Row {
  writer_hostgroup: number;
  reader_hostgroup: number;
}

export interface GaleraHostgroups extends Hostgroups {
  backup_writer_hostgroup: number;
  offline_hostgroup: number;
  active: number;
  max_writers: number;
}

export interface Tables extends Record<string, Row[]> {
  mysql_servers: Server[];
  mysql_replication_hostgroups: Hostgroups[];
  mysql_galera_hostgroups: GaleraHostgroups[];
}

/** `memory` is what admins edit, `runtime` is what routes, and `disk` is what a restart begins with. */
export type Copy = 'runtime' | 'memory' | 'disk';

/** By table, the rows to write, and those to delete. */
export type Patch = Record<string, { put: Row[]; remove: Row[] }>;

const PREFIXES: Record<Copy, string> = { runtime: 'main.runtime_', memory: 'main.', disk: 'disk.' };

const PUBLISHED = [
  ...['mysql_servers', 'mysql_replication_hostgroups', 'mysql_galera_hostgroups'],
  ...['mysql_group_replication_hostgroups', 'mysql_aws_aurora_hostgroups'],
  ...['mysql_hostgroup_attributes', 'mysql_servers_ssl_params'],
];

export class Schema {
  private constructor(private readonly tables: Map<string, { columns: string[]; key: string[] }>) {}

  /** Tables and columns come and go with ProxySQL's version. */
  static async read(admin: Admin): Promise<Schema> {
    const rows = await admin.query<'owner' | 'name' | 'pk'>(
      `SELECT t.name AS owner, c.name, c.pk FROM sqlite_master t, pragma_table_info(t.name) c
       WHERE t.name IN (${PUBLISHED.map(literal)}) ORDER BY t.name, c.cid`,
    );
    const tables = new Map<string, { columns: string[]; key: string[] }>();
    for (const { owner, name, pk } of rows) {
      const table = tables.get(String(owner)) ?? { columns: [], key: [] };
      table.columns.push(String(name));
      if (Number(pk) > 0) table.key.push(String(name));
      tables.set(String(owner), table);
    }
    if (!tables.has('mysql_galera_hostgroups'))
      throw new Error(`${admin.name} does not show this account the tables of ProxySQL 2 or later.`);
    return new Schema(tables);
  }

  /** In one statement, since each one that names the runtime has ProxySQL copy all of it out. */
  async readCopies<const Wanted extends Copy[]>(
    admin: Admin,
    ...copies: Wanted
  ): Promise<{ [Index in keyof Wanted]: Tables }> {
    const selects = copies.flatMap((copy) =>
      [...this.tables].map(
        ([name, { columns }]) =>
          `SELECT '${copy}' AS copy, '${name}' AS owner, json_array(${columns}) AS cells FROM ${PREFIXES[copy]}${name}`,
      ),
    );
    const rows = await admin.query<'copy' | 'owner' | 'cells'>(selects.join(' UNION ALL '));
    const tableOf = (copy: Copy, name: string, columns: string[]): Row[] =>
      rows
        .filter((row) => row.copy === copy && row.owner === name)
        .map(({ cells }) => JSON.parse(String(cells)) as Cell[])
        .map((cells) => Object.fromEntries(columns.map((column, index) => [column, cells[index] ?? null])))
        // The runtime lists a server that was removed until its last connection has gone.
        .filter(({ status }) => copy !== 'runtime' || status !== 'OFFLINE_HARD');
    return copies.map((copy) =>
      Object.fromEntries([...this.tables].map(([name, { columns }]) => [name, tableOf(copy, name, columns)])),
    ) as { [Index in keyof Wanted]: Tables };
  }

  /** Empty if they are the same. */
  patch(from: Tables, to: Tables): Patch {
    const patch: Patch = {};
    for (const [name, { columns, key }] of this.tables) {
      const without = (rows: Row[] = [], others: Row[] = [], by: string[]): Row[] => {
        const known = new Set(others.map((row) => tuple(row, by)));
        return rows.filter((row) => !known.has(tuple(row, by)));
      };
      const [put, remove] = [without(to[name], from[name], columns), without(from[name], to[name], key)];
      if (put.length + remove.length > 0) patch[name] = { put, remove };
    }
    return patch;
  }

  /** They change nothing unless `condition` holds. */
  statementsFor(patch: Patch, copy: Exclude<Copy, 'runtime'>, condition: string): string[] {
    return [...this.tables].flatMap(([name, { columns, key }]) => {
      const [{ put = [], remove = [] } = {}, table] = [patch[name], `${PREFIXES[copy]}${name}`];
      // A new row names only some columns, and the others get their defaults.
      const shapes = new Set(put.map((row) => columns.filter((column) => column in row).join()));
      const writes = [...shapes].map((shape) => {
        const rows = put.filter((row) => columns.filter((column) => column in row).join() === shape);
        const values = rows.map((row) => tuple(row, shape.split(',')));
        return `REPLACE INTO ${table} (${shape}) SELECT * FROM (VALUES ${values}) WHERE ${condition}`;
      });
      const removal = `DELETE FROM ${table} WHERE (${key}) IN (VALUES ${remove.map((row) => tuple(row, key))}) AND ${condition}`;
      return remove.length > 0 ? [...writes, removal] : writes;
    });
  }
}

const tuple = (row: Row, columns: string[]): string => `(${columns.map((column) => literal(row[column] ?? null))})`;

export const isEmpty = (patch: Patch): boolean => Object.keys(patch).length === 0;
