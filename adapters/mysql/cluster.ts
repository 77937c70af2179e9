import type { Address } from '../address.js';
import { formatAddress } from '../address.js';
import type { Account, ClientCertificate, ClusterBase, Member } from '../cluster.js';
import type { Proxysql } from '../proxysql/proxysql.js';
import type { Place } from '../storage/store.js';

/** On the host of the server that presents it. */
export type CertificateFiles = Pick<ClientCertificate, 'certFile' | 'keyFile'>;

export interface MysqlMember extends Member {
  /** Where the other members reach this one. */
  replicationAddress: Address;
  /** Where ProxySQL reaches it, if that is neither of its other addresses. */
  proxyAddress?: Address;
  /** Its administrative port, for when it has no connection to spare. */
  adminPort?: number;
  promotable: boolean;
  memoryBytes?: number;
}

export interface MysqlCluster extends ClusterBase<MysqlMember> {
  engine: 'mysql';
  /** Every other topology is told from the servers. */
  topology?: 'galera';
  proxysql?: Proxysql;
  replication?: Account & { certificate?: CertificateFiles };
  /** The file that `ca` was read from, for programs that need its name. */
  caFile?: string;
  /** Where applications write. */
  endpoint?: Address;
  shell: Account & { command: string[] };
  /** Members that a run has removed or failed over, and that none has brought back. */
  departed: string[];
  /** Members that a run has brought in, and that none has taken out. */
  joined: string[];
  /** Where the files are that may be imported. */
  imports?: Place;
  /** What set-variable may set beyond its own list. */
  variables: string[];
}

export const isAt = ({ address, replicationAddress }: MysqlMember, place: string): boolean =>
  [address, replicationAddress].some((own) => formatAddress(own).toLowerCase() === place.toLowerCase());

/** The users under which dbabot, its programs and replication log in. */
export const ownUsersOf = ({ user, data, replication, shell }: MysqlCluster): string[] =>
  [user, data.user, shell.user, replication?.user ?? []].flat();
