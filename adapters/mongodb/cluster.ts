import type { Address } from '../address.js';
import type { ClusterBase, Member } from '../cluster.js';

export interface MongoMember extends Member {
  /** Set on every member of a sharded cluster, and on none of a replica set. */
  shard?: string;
  /** Its address in the set's own config, where that is another. */
  replicationAddress?: Address;
}

export interface MongoCluster extends ClusterBase<MongoMember> {
  engine: 'mongodb';
  authSource: string;
  minOplogWindowMs: number;
  /** An operation that runs longer is trouble. */
  maxOperationMs: number;
}
