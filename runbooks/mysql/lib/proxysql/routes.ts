/** One cluster's rows in one copy of a proxy's tables. */

import { type Address, formatAddress } from '../../../../adapters/address.js';
import { memberOf } from '../../../../adapters/cluster.js';
import type { MysqlCluster, MysqlMember } from '../../../../adapters/mysql/cluster.js';
import type { Proxysql } from '../../../../adapters/proxysql/proxysql.js';
import type { GaleraHostgroups, Server, Tables } from '../../../../adapters/proxysql/tables.js';

/** What dbabot does to a cluster's rows. Each gives the same result when it is repeated. */
export interface Routing {
  /** Makes the hold stick. Writes still flow. */
  beforeHold?(routes: Routes): Tables;
  hold(routes: Routes): Tables;
  /** Ends a hold, and changes nothing else. */
  release(routes: Routes, writer: string): Tables;
  route(routes: Routes, writer: string): Tables;
  /** The same, but the member that it replaces is to go on serving as many reads as it can. */
  pin(routes: Routes, writer: string): Tables;
  drain(routes: Routes, member: string): Tables;
  /** Takes back a drain of dbabot's, and no other. */
  restore(routes: Routes, member: string): Tables;
}

/** Before a row's own comment, where ProxySQL's monitors carry it along. */
const DRAINED = /^\[drained by dbabot(?:, weight (\d+))?\] ?/;

export const isDrained = ({ comment }: Server): boolean => DRAINED.test(comment);

export const markDrained = (row: Server, note = ''): Server => ({
  ...row,
  comment: `[drained by dbabot${note}] ${row.comment}`.trimEnd(),
});

export const unmark = (row: Server): Server => ({
  ...row,
  weight: Number(DRAINED.exec(row.comment)?.[1] ?? row.weight),
  comment: row.comment.replace(DRAINED, ''),
});

export function proxysqlOf({ proxysql, name }: MysqlCluster): Proxysql {
  if (!proxysql) throw new Error(`This worker's config has no proxysql for ${name}.`);
  return proxysql;
}

const SPELLINGS = ['proxyAddress', 'replicationAddress', 'address'] as const;

export const addressOf = ({ hostname, port }: Server): Address => ({ host: hostname, port });

const isRowOf = (row: Server, address?: Address): boolean =>
  address?.port === row.port && address.host.toLowerCase() === row.hostname.toLowerCase();

export class Routes {
  readonly hostgroups: Pick<Proxysql, 'writers' | 'readers'>;

  constructor(
    readonly cluster: MysqlCluster,
    readonly tables: Tables,
  ) {
    this.hostgroups = proxysqlOf(cluster);
  }

  get rows(): Server[] {
    return this.tables.mysql_servers;
  }

  get writerRows(): Server[] {
    return this.rows.filter((row) => this.isWriter(row));
  }

  get readerRows(): Server[] {
    return this.rows.filter((row) => this.isReader(row));
  }

  get galera(): GaleraHostgroups | undefined {
    return this.tables.mysql_galera_hostgroups.find((group) => group.writer_hostgroup === this.hostgroups.writers);
  }

  /** Where it sends writes. Under Galera the standbys are shunned, and otherwise a writer that it failed to reach. */
  get writers(): string[] {
    const serving = this.galera ? ['ONLINE'] : ['ONLINE', 'SHUNNED'];
    return this.writerRows.filter(({ status }) => serving.includes(status)).map((row) => this.nameAt(row));
  }

  get readers(): string[] {
    return this.readerRows
      .filter(({ status, weight }) => status === 'ONLINE' && weight > 0)
      .map((row) => this.nameAt(row))
      .sort();
  }

  get drained(): string[] {
    return [...new Set(this.rows.filter(isDrained).flatMap((row) => this.memberAt(row)?.name ?? []))];
  }

  get isHolding(): boolean {
    return this.writers.length === 0 && this.writerRows.some(({ status }) => status === 'OFFLINE_SOFT');
  }

  /** Writes go to that member alone, and no hold has left the Galera monitor off. */
  isSettledOn(writer: string): boolean {
    return this.writers.join() === writer && this.galera?.active !== 0;
  }

  isWriter(row: Server): boolean {
    return row.hostgroup_id === this.hostgroups.writers;
  }

  isReader(row: Server): boolean {
    return row.hostgroup_id === this.hostgroups.readers;
  }

  memberAt(row: Server): MysqlMember | undefined {
    return this.cluster.members.find((member) => SPELLINGS.some((spelling) => isRowOf(row, member[spelling])));
  }

  nameAt(row: Server): string {
    return this.memberAt(row)?.name ?? formatAddress(addressOf(row));
  }

  /** In any hostgroup. */
  rowsOf(member: string): Server[] {
    return this.rows.filter((row) => this.nameAt(row) === member);
  }

  /** With the settings of `model`, and the member's address as the proxy knows it, or else as it knows the others. */
  newRow(member: string, hostgroup: number, model?: Server): Server {
    const own = model && this.nameAt(model) === member ? model : this.rowsOf(member)[0];
    const known = memberOf(this.cluster, member);
    const usual = SPELLINGS.find((spelling) =>
      this.cluster.members.some((other) => this.rows.some((row) => isRowOf(row, other[spelling]))),
    );
    const { host, port } = own ? addressOf(own) : (known.proxyAddress ?? known[usual ?? 'address'] ?? known.address);
    return {
      ...(model ? unmark(model) : { weight: 1 }),
      ...{ hostgroup_id: hostgroup, hostname: host, port, status: 'ONLINE', comment: own ? unmark(own).comment : '' },
    };
  }

  with(rows: Server[]): Routes {
    return new Routes(this.cluster, { ...this.tables, mysql_servers: rows });
  }

  /** Replaces those that match, and drops one for which `change` gives none. */
  update(matches: (row: Server) => boolean, change: (row: Server) => Server | []): Routes {
    return this.with(this.rows.flatMap((row) => (matches(row) ? change(row) : row)));
  }
}
