import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { MemberLocks } from '../../adapters/mysql/member-locks.js';
import type { Outcome } from '../../workflows/contract.js';
import { type Action, type ActionContext, defineAction, type Findings, type Probe } from '../runbook.js';

export interface MysqlContext extends ActionContext {
  cluster: MysqlCluster;
  /** Connections that can change the named members, each holding that member's lock. */
  lock: MemberLocks['take'];
  lockEndingClone: MemberLocks['takeEndingClone'];
  readers: Readers;
}

export function mysqlAction<Args>(
  name: string,
  run: (args: Args, context: MysqlContext) => Promise<Outcome>,
): Action<Args> {
  return defineAction(`mysql.${name}`, async (args: Args, context) => {
    const locks = new MemberLocks(context.cluster, context.confirmCurrent, context.log);
    const requireNamed = (names: string[]): void => {
      const stranger = names.find((member) => !context.members.includes(member));
      if (stranger) throw new Error(`The approved step does not name ${stranger}.`);
    };
    const locking: Pick<MysqlContext, 'lock' | 'lockEndingClone'> = {
      async lock(...names) {
        requireNamed(names);
        return locks.take(...names);
      },
      async lockEndingClone(member) {
        requireNamed([member]);
        return locks.takeEndingClone(member);
      },
    };
    try {
      return await Readers.use(context.cluster, (readers) => run(args, { ...context, ...locking, readers }));
    } finally {
      locks.release();
    }
  });
}

export function mysqlProbe<Args>(name: string, run: (args: Args, readers: Readers) => Promise<Findings>): Probe<Args> {
  return { name: `mysql.${name}`, run: (args, cluster) => Readers.use(cluster, (readers) => run(args, readers)) };
}
