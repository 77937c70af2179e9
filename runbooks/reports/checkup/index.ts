import type { Cluster, EngineName } from '../../kit/cluster.js';
import type { Checkup } from '../types.js';
import * as mongodb from './mongodb/index.js';
import * as mysql from './mysql/index.js';
import { conclude } from './rule.js';

/** Configs name these, so a released one keeps its name. */
export const RULE_NAMES: Record<EngineName, string[]> = { mysql: mysql.RULE_NAMES, mongodb: mongodb.RULE_NAMES };

export async function checkUp(cluster: Cluster): Promise<Checkup> {
  const results =
    cluster.engine === 'mysql'
      ? mysql.judge(await mysql.takeSnapshot(cluster))
      : mongodb.judge(await mongodb.takeSnapshot(cluster));
  return conclude(cluster.name, results, cluster.silencedRules);
}
