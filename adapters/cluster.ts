/** What clusters of every engine have in common. */
import type { Address } from './address.js';
import type { Secret } from './secret.js';

export interface Account {
  user: string;
  password: Secret;
}

export interface Member {
  name: string;
  address: Address;
}

export interface ClusterBase<Each extends Member = Member> extends Account {
  name: string;
  members: Each[];
  tls: 'verify' | 'required' | 'off';
  /** PEM text. Without it, `verify` trusts the authorities that Node.js trusts. */
  ca?: string;
  maxLagMs: number;
}

/** Something that was sent to a member to change it, as the audit trail shows it. */
export interface Statement {
  member: string;
  /** SQL, or a MongoDB command, with secrets masked. */
  sql: string;
  at: string;
  error?: string;
}

export function memberOf<Each extends Member>(cluster: ClusterBase<Each>, name: string): Each {
  const member = cluster.members.find((candidate) => candidate.name === name);
  if (!member) throw new Error(`${name} is not a member of ${cluster.name} in this worker's config.`);
  return member;
}
