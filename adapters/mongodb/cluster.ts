import type { ClusterBase, Member } from '../cluster.js';

export interface MongoMember extends Member {
  /** Set on every member of a sharded cluster, and on none of a replica set. */
  shard?: string;
}

export interface MongoCluster extends ClusterBase<MongoMember> {
  engine: 'mongodb';
  authSource: string;
  minOplogWindowMs: number;
}
