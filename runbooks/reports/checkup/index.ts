import type { Cluster, EngineName } from '../../kit/cluster.js';
import { reportMembers } from '../status/index.js';
import type { Checkup } from '../types.js';
import * as mongodb from './mongodb/index.js';
import * as mysql from './mysql/index.js';
import { replicationRules } from './replication.js';
import { apply, conclude, orUnseen, Unseen } from './rule.js';

/** Configs name these, so a released one keeps its name. */
export const RULE_NAMES: Record<EngineName, string[]> = {
  mysql: [...Object.keys(replicationRules), ...mysql.RULE_NAMES],
  mongodb: [...Object.keys(replicationRules), ...mongodb.RULE_NAMES],
};

export async function checkUp(cluster: Cluster): Promise<Checkup> {
  const [report, results] = await Promise.all([
    orUnseen(reportMembers(cluster)),
    cluster.engine === 'mysql'
      ? mysql.takeSnapshot(cluster).then(mysql.judge)
      : mongodb.takeSnapshot(cluster).then(mongodb.judge),
  ]);
  const unread = report instanceof Unseen ? [] : report.problems.filter(({ kind }) => kind === 'unreachable');
  const ofReplication = [
    ...apply(replicationRules, cluster.name, report),
    ...unread.flatMap(({ member = '', seen = '' }) => apply(replicationRules, member, new Unseen(seen))),
  ];
  return conclude(cluster.name, [...ofReplication, ...results], cluster.silencedRules);
}
