import type { Address } from '../address.js';
import type { Secret } from '../secret.js';

export interface Account {
  user: string;
  password: Secret;
}

export interface MysqlMember {
  name: string;
  address: Address;
  /** Where the other members reach this one. */
  replicationAddress: Address;
  promotable: boolean;
  memoryBytes?: number;
}

export interface MysqlCluster extends Account {
  engine: 'mysql';
  name: string;
  members: MysqlMember[];
  replication?: Account;
  tls: 'verify' | 'required' | 'off';
  /** PEM text. Without it, `verify` trusts the authorities that Node.js trusts. */
  ca?: string;
  maxLagMs: number;
}

export function memberOf(cluster: MysqlCluster, name: string): MysqlMember {
  const member = cluster.members.find((candidate) => candidate.name === name);
  if (!member) throw new Error(`${name} is not a member of ${cluster.name} in this worker's config.`);
  return member;
}
