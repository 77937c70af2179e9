import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { MemberLocks } from '../../adapters/mysql/member-locks.js';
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
  const locking: Pick<MysqlContext, 'lock' | 'lockEndingClone'> = {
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
    locks.release();
  }
}

export function mysqlProbe<Args>(name: string, run: (args: Args, readers: Readers) => Promise<Findings>): Probe<Args> {
  return {
    name: `mysql.${name}`,
    run: (args, cluster) => Readers.use(ofEngine('mysql', cluster), (readers) => run(args, readers)),
  };
}
