import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { type LockedMember, MemberLocks } from '../../adapters/mysql/member-locks.js';
import type { Outcome } from '../../workflows/contract.js';
import {
  type Action,
  type ActionContext,
  defineAction,
  type Findings,
  ofEngine,
  type Probe,
  requireNamed,
} from '../runbook.js';

export interface MysqlContext extends ActionContext {
  cluster: MysqlCluster;
  /** Connections that can change the named members, each holding that member's lock. */
  lock: MemberLocks['take'];
  lockEndingClone: MemberLocks['takeEndingClone'];
  /** The same for the data account. An action that writes rows in parallel takes a lane for each connection. */
  lockData(member: string, lane?: number): Promise<LockedMember>;
  readers: Readers;
}

export const mysqlAction = <Args>(
  name: string,
  run: (args: Args, context: MysqlContext) => Promise<Outcome>,
): Action<Args> => defineAction(`mysql.${name}`, (args: Args, context) => withMysql(context, (it) => run(args, it)));

export async function withMysql<Result>(
  context: ActionContext,
  work: (context: MysqlContext) => Promise<Result>,
  { rescuing = false } = {},
): Promise<Result> {
  const cluster = ofEngine('mysql', context.cluster);
  const locks = new MemberLocks(cluster, context.confirmCurrent, context.log, rescuing);
  const lanes: MemberLocks[] = [];
  const locking: Pick<MysqlContext, 'lock' | 'lockEndingClone' | 'lockData'> = {
    async lockData(member, lane = 0) {
      requireNamed(context, [member]);
      lanes[lane] ??= new MemberLocks(cluster, context.confirmCurrent, context.log, false, lane);
      const [connection] = await lanes[lane].take(member);
      return connection;
    },
    async lock(...names) {
      requireNamed(context, names);
      return locks.take(...names);
    },
    async lockEndingClone(member) {
      requireNamed(context, [member]);
      return locks.takeEndingClone(member);
    },
  };
  try {
    return await Readers.use(cluster, (readers) => work({ ...context, ...locking, cluster, readers }));
  } finally {
    for (const held of [locks, ...lanes]) held?.release();
  }
}

export function mysqlProbe<Args>(name: string, run: (args: Args, readers: Readers) => Promise<Findings>): Probe<Args> {
  return {
    name: `mysql.${name}`,
    run: (args, cluster) => Readers.use(ofEngine('mysql', cluster), (readers) => run(args, readers)),
  };
}
