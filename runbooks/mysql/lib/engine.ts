import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers, readUuid } from '../../../adapters/mysql/connection.js';
import { type LockedMember, MemberLocks } from '../../../adapters/mysql/member-locks.js';
import { type Action, type ActionContext, defineAction, requireNamed } from '../../kit/action.js';
import { must } from '../../kit/checks.js';
import { ofEngine } from '../../kit/cluster.js';
import type { Survey } from '../../kit/define.js';
import { type Engine, probeOn } from '../../kit/engine.js';
import type { Outcome } from '../../kit/plan.js';
import type { Probe } from '../../kit/probe.js';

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
  const ownRun = context.lockless ? context.run : undefined;
  const locks = new MemberLocks(cluster, context.confirmCurrent, context.log, { rescuing, ownRun });
  const lanes: MemberLocks[] = [];
  const locking: Pick<MysqlContext, 'lock' | 'lockEndingClone' | 'lockData'> = {
    async lockData(member, lane = 0) {
      requireNamed(context, [member]);
      lanes[lane] ??= new MemberLocks(cluster, context.confirmCurrent, context.log, { lane, ownRun });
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

const reading: Pick<Engine<Readers>, 'name' | 'read'> = {
  name: 'mysql',
  read: (cluster, work) => Readers.use(ofEngine('mysql', cluster), work),
};

export const mysqlProbe = <Args>(
  name: string,
  survey: (args: Args, readers: Readers) => Promise<Survey<unknown>>,
): Probe<Args> => probeOn(reading, name, survey);

/**
 * The check behind Retry. People may have repaired a lot by hand, which actions allow for, but the names must still
 * mean the same servers. A member that is down is no obstacle here: a step that needs it fails by itself.
 */
export const sameServers = mysqlProbe('same-servers', async (uuids: Record<string, string>, readers) => {
  const checks = await Promise.all(
    Object.entries(uuids).map(async ([name, expected]) => {
      const seen = await readers
        .of(name)
        .then(readUuid)
        .catch(() => undefined);
      const remedy = 'It is another server now. Abandon this run and ask for a new plan.';
      return seen
        ? [
            must('Same server as in the plan', name, seen === expected, {
              problem: 'It is another server than in the plan',
              expected,
              seen,
              remedy,
            }),
          ]
        : [];
    }),
  );
  return { checks: checks.flat() };
});

export const mysql: Engine<Readers> = {
  ...reading,
  async retryCheck(readers, matters) {
    const servers = (await readers.identify()).filter(([member, uuid]) => matters(member, uuid));
    return sameServers.expects(Object.fromEntries(servers), {});
  },
};
