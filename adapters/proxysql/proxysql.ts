import type { Address } from '../address.js';
import type { Account } from '../cluster.js';
import type { Transport } from '../mysql/transport.js';

/** The proxies in front of one cluster. */
export interface Proxysql extends Account, Transport {
  admins: { name: string; address: Address }[];
  /** Hostgroups. */
  writers: number;
  readers: number;
}
