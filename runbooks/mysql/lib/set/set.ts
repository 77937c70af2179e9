import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';

export interface Replica extends Snapshot {
  /** Transactions that the primary does not have. Unknown while there is no single primary. */
  errant?: GtidSet;
}

export interface Readings {
  members: Snapshot[];
  unreadable: { name: string; error: unknown }[];
}

/** `members` and `unreadable` are those in the set, apart from any that are left out. */
export interface ReplicaSet extends Readings {
  /** The writable member, if there is exactly one. */
  primary?: Snapshot;
  replicas: Replica[];
  /** In the config, but not yet or no longer in the set. */
  outside: { name: string; reason: string }[];
  /** Writable beside the primary that replaced them. */
  former: string[];
}
