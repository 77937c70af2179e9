import type { Address } from '../address.js';
import type { Account, ClusterBase, Member } from '../cluster.js';

export interface MysqlMember extends Member {
  /** Where the other members reach this one. */
  replicationAddress: Address;
  promotable: boolean;
  memoryBytes?: number;
}

export interface MysqlCluster extends ClusterBase<MysqlMember> {
  engine: 'mysql';
  replication?: Account;
}
